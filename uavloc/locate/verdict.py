"""The verifier: every proposer's guesses for a view are judged here, against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uavloc.geometry.arrays import Floats
from uavloc.geometry.homography import centre, corners, scale_at, transform
from uavloc.locate.proposers.keypoints import twins
from uavloc.locate.region import Region
from uavloc.locate.registration import Registration, align_coarsely, align_finely
from uavloc.locate.view import View
from uavloc.maps.store import Map
from uavloc.threads import Mapper

AMBIGUOUS = "two places on the map match it equally well: choose one with --near"
MIRRORED = "its mirror image matches the map as well or better: is the image or the map flipped?"

# The best of n wrong places scores about sqrt(2 ln n) times a constant. That constant, and a
# margin, come from the off-map and mirrored frames of scripts/false_fixes.py.
_CHANCE = 1.0
_MARGIN = 1.2
# One alignment chooses the best of about this many distinguishable homographies.
_TRIALS_PER_ALIGNMENT = 1e4
# Headings x scales x tilts that a search tells apart, and positions per footprint of area.
_TRIALS_PER_FOOTPRINT = 50 * 10 * 400
LEAD = 1.35
"""The winner's score over its best rival's."""
# Symmetric ground (a boulevard, a roundabout) agrees with its own turned, shifted or mirrored
# image in up to half of its patches. Past these, the whole view agrees and no such test is needed.
_BEYOND_DOUBT_SCORE, _BEYOND_DOUBT_SHARE = 22.0, 0.55
_FINALISTS = 3
_COARSE_FLOOR = 10.0  # no place that went on to pass has been seen to start lower
_SAME_PLACE = 0.12  # of the footprint's span


def threshold(searched: float = 0) -> float:
    """The score that chance does not reach, over an area of this many footprints."""
    trials = _TRIALS_PER_ALIGNMENT * max(searched * _TRIALS_PER_FOOTPRINT, 1)
    return float(_CHANCE * np.sqrt(2 * np.log(trials)) + _MARGIN)


def ground_span(view: View, grid_from_view: Floats) -> float:
    """The side of a square as large as the footprint, in grid pixels."""
    return view.span * scale_at(grid_from_view, centre(view.size))


@dataclass(frozen=True)
class Candidate:
    registration: Registration
    method: str

    @property
    def score(self) -> float:
        return self.registration.score


class Verifier:
    """Collects a view's candidates. `refusal` is set once no place can be trusted."""

    def __init__(self, view: View, site: Map, region: Region, mapper: Mapper = map) -> None:
        self.view, self.site, self.region, self.mapper = view, site, region, mapper
        self.candidates: list[Candidate] = []
        self.refusal = ""
        self._challenged: list[Candidate] = []

    def judge(self, guesses: Sequence[Floats], method: str) -> Candidate | None:
        """Try these too. The winner, if one is now clear of chance and of every rival."""
        self._add(guesses, method)
        while self.candidates and not self.refusal:
            best = self.candidates[0]
            span = ground_span(self.view, best.registration.grid_from_view)
            if best.score < threshold(max(self.region.area / span**2, 1)):
                return None
            if any(rival.score * LEAD > best.score for rival in self.candidates[1:2]):
                return None
            if any(best is earlier for earlier in self._challenged):
                return best
            self._challenged.append(best)
            self._challenge(best)
        return None

    @property
    def doubt(self) -> str:
        """Why places that are clear of chance were not accepted, if there were any."""
        scores = [candidate.score for candidate in self.candidates[:2]]
        tied = len(scores) == 2 and scores[1] > threshold(1)
        return self.refusal or (AMBIGUOUS if tied else "")

    def _add(self, guesses: Sequence[Floats], method: str) -> None:
        for found in self._verified(self.view, [g for g in guesses if self._is_allowed(g)]):
            same = [
                candidate
                for candidate in self.candidates
                if is_same_place(self.view, candidate.registration, found)
            ]
            if all(found.score > 1.05 * candidate.score for candidate in same):
                others = [c for c in self.candidates if not any(c is s for s in same)]
                winner = Candidate(found, same[0].method if same else method)
                self.candidates = sorted([*others, winner], key=lambda c: -c.score)

    def _is_allowed(self, guess: Floats) -> bool:
        if not self.region.confined:
            return True
        middle = transform(guess, self.view.anchor)
        return bool(self.region.holds(middle, ground_span(self.view, guess) / 2))

    def _verified(self, view: View, guesses: Sequence[Floats]) -> list[Registration]:
        rough = self.mapper(lambda guess: align_coarsely(view, self.site, guess), guesses)
        finalists: list[Registration] = []
        for found in sorted(rough, key=lambda found: -found.score):
            hopeless = found.score < max([_COARSE_FLOOR, *(f.score / 2 for f in finalists)])
            if hopeless or len(finalists) == _FINALISTS:
                break
            if not any(is_same_place(view, found, other) for other in finalists):
                finalists.append(found)
        return list(
            self.mapper(
                lambda found: align_finely(view, self.site, found.grid_from_view, threshold() - 2),
                finalists,
            )
        )

    def _challenge(self, best: Candidate) -> None:
        """Look for the rivals that a proposer may have missed."""
        found = best.registration
        self._add(twins(self.view, self.site, found.grid_from_view), best.method)
        if is_beyond_doubt(found):
            # Nothing better will turn up, so a tie is final.
            if any(rival.score * LEAD > best.score for rival in self.candidates[1:2]):
                self.refusal = AMBIGUOUS if self.candidates[0].score < LEAD * best.score else ""
            return
        from uavloc.locate.proposers.sweep import Sweep  # scipy takes a quarter second to import

        middle = transform(found.grid_from_view, centre(self.view.size))
        span, mirrored = ground_span(self.view, found.grid_from_view), self.view.mirrored()
        # A sweep has met the plain rivals already.
        views = [mirrored] if best.method == "sweep" else [mirrored, self.view]
        flipped, *plain = self.mapper(
            lambda view: Sweep.around(view, self.site, middle, [span]), views
        )
        for guesses in plain:
            self._add(guesses, best.method)
        leader = self.candidates[0].score
        for rival in self._verified(mirrored, flipped):
            if rival.score > leader:
                self.refusal = MIRRORED


def is_beyond_doubt(found: Registration) -> bool:
    return found.score > _BEYOND_DOUBT_SCORE and found.inliers > _BEYOND_DOUBT_SHARE * found.patches


def is_same_place(view: View, a: Registration, b: Registration) -> bool:
    spots = (corners(view.size) + centre(view.size)) / 2
    gaps = transform(a.grid_from_view, spots) - transform(b.grid_from_view, spots)
    return bool(np.hypot(*gaps.T).mean() < _SAME_PLACE * ground_span(view, a.grid_from_view))
