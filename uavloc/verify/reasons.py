"""Why a frame has no place. Code compares the members; the sentences are only for people."""

from dataclasses import dataclass
from enum import Enum, auto


class Reason(Enum):
    UNREADABLE = auto()
    FROZEN = auto()
    BLANK = auto()
    HORIZON = auto()
    NOT_FOUND = auto()
    OUT_OF_BUDGET = auto()
    SEARCHING = auto()
    NOT_SEARCHED = auto()
    FEW_MATCHES = auto()
    AMBIGUOUS = auto()
    COMMONPLACE = auto()
    MIRRORED = auto()
    PARTIAL = auto()
    OUTSIDE = auto()
    UNCONFIRMED = auto()
    CONTRADICTED = auto()
    STRAYED = auto()
    TOO_FAR = auto()


@dataclass(frozen=True)
class Refused:
    reason: Reason
    detail: str = ""
    """What only this case can say, such as a decoder's message."""


_SENTENCES = {
    Reason.UNREADABLE: "it cannot be decoded",
    Reason.FROZEN: "the video is frozen: it repeats an earlier picture",
    Reason.BLANK: "too little texture: water, bare ground, sky or a blank frame",
    Reason.HORIZON: "the camera looks too near the horizon to show usable ground",
    Reason.NOT_FOUND: (
        "no place on the map matches it: is it on the map, and has the ground changed?"
    ),
    Reason.OUT_OF_BUDGET: (
        "no match before the search reached its budget: if it is on the map, narrow the search "
        "with --near and --radius, give --height, or use --config thorough"
    ),
    Reason.SEARCHING: "no match yet: the search goes on with the next frames",
    Reason.NOT_SEARCHED: (
        "no fix before the next cut, and repeated searches had failed: try --independent"
    ),
    Reason.FEW_MATCHES: "too few matches agree on a place to pin the frame down",
    Reason.AMBIGUOUS: "two places on the map match it equally well: choose one with --near",
    Reason.COMMONPLACE: (
        "the best match is no better than look-alikes elsewhere: roads or a repeated pattern"
    ),
    Reason.MIRRORED: "its mirror image matches the map better: is the image or the map flipped?",
    Reason.PARTIAL: "only one part of it matches the map: an inset map, or the ground has changed",
    Reason.OUTSIDE: "it matches a place outside the --near circle: move or widen the circle",
    Reason.UNCONFIRMED: "one weak match, which the ground flown over next did not bear out",
    Reason.CONTRADICTED: "the fixes around it contradict each other or the image motion",
    Reason.STRAYED: (
        "the map no longer matches where image motion leads: cloud, a dissolve, or changed ground"
    ),
    Reason.TOO_FAR: (
        "too far from any fix for image motion to place it: off the map, or the ground changed"
    ),
}


def sentence(refused: Refused) -> str:
    """The text of track.csv's `reason`."""
    if refused.reason is Reason.UNREADABLE and refused.detail:
        return refused.detail
    text = _SENTENCES[refused.reason]
    return f"{text} ({refused.detail})" if refused.detail else text
