"""The one decision: is a place right?"""

from dataclasses import dataclass

from uavloc.verify.reasons import Reason, Refused

_SELF_STANDING_SCORE = 12.0
_FRESH_SPANS, _FAR_SPANS = 0.7, 1.5
_MAX_MISS_SIGMAS = 4.0


@dataclass(frozen=True)
class Accepted:
    pass


@dataclass(frozen=True)
class Evidence:
    """What is known for and against one place."""

    score: float
    fresh_spans: float = 0.0
    flown_spans: float = 0.0
    miss_sigmas: float = 0.0

    @classmethod
    def of_track(
        cls, best_score: float, fresh_spans: float, flown_spans: float, miss_sigmas: float = 0.0
    ) -> "Evidence":
        """For a group of fixes in one flight.

        `fresh_spans` is how far apart, in footprints, the fixes that bear each other out lie, and
        `flown_spans` how far the flight went on where the map could have borne them out.
        `miss_sigmas` is a fix's distance from where an established track predicts it.
        """
        return cls(best_score, fresh_spans, flown_spans, miss_sigmas)


def decide(evidence: Evidence) -> Accepted | Refused:
    if evidence.miss_sigmas > _MAX_MISS_SIGMAS:
        return Refused(Reason.CONTRADICTED)
    alone = evidence.fresh_spans <= _FRESH_SPANS and evidence.flown_spans > _FAR_SPANS
    if alone and evidence.score < _SELF_STANDING_SCORE:
        return Refused(Reason.UNCONFIRMED)
    return Accepted()
