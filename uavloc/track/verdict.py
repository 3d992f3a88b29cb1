"""The verifier: every proposer's guesses for a view are judged here, against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.geometry.homography import centre, transform
from uavloc.maps.store.map import Map
from uavloc.runtime.threads import Mapper
from uavloc.search.keypoints import twins
from uavloc.search.region import Region
from uavloc.verify.chance import (
    LEAD,
    is_beyond_doubt,
    look_alike_threshold,
    sliver_surcharge,
    threshold,
)
from uavloc.verify.reasons import Reason
from uavloc.verify.registration import Registration, align_coarsely, align_finely

_FINALISTS = 3
_COARSE_FLOOR = 11.0  # places that go on to pass start from 13 and more
_MIDDLING = (6.5, 10.0)
_DECOY_SCALES, _DECOY_BLOCKS, _DECOY_GUESSES = (0.85, 1.0, 1.18), 3, 14


@dataclass(frozen=True, eq=False)
class Candidate:
    registration: Registration
    method: str

    @property
    def score(self) -> float:
        return self.registration.score


class Verifier:
    """Collects a view's candidates. `doubt` says why the best of them was turned down, and
    `settled` that no further proposal can change that."""

    def __init__(self, view: View, site: Map, region: Region, mapper: Mapper = map) -> None:
        self.view, self.site, self.region, self.mapper = view, site, region, mapper
        self.candidates: list[Candidate] = []
        self.doubt: Reason | None = None
        self.settled = False
        self._decoys: list[Registration] = []
        self._decoy_spans: list[float] = []
        self._challenged: list[Candidate] = []

    def judge(self, guesses: Sequence[Floats], method: str) -> Candidate | None:
        """Try these too. The winner, if one is now clear of chance and of every rival."""
        self._add(guesses, method)
        while self.candidates and not self.settled:
            best = self.candidates[0]
            span = self.view.ground_span(best.registration.grid_from_view)
            if best.score < threshold(max(self.region.area / span**2, 1)):
                return None
            if doubt := self._objection(best):
                self.doubt = doubt
                return None
            if best in self._challenged:
                return best
            self._challenged.append(best)
            self._challenge(best, span)
        return None

    def _objection(self, best: Candidate) -> Reason | None:
        rivals, sure = (
            [rival.score for rival in self.candidates[1:]],
            is_beyond_doubt(best.registration),
        )
        if rivals and rivals[0] * LEAD > best.score:
            self.settled = sure
            return Reason.AMBIGUOUS if sure else Reason.COMMONPLACE
        if sure:
            return None
        if any(is_beyond_doubt(decoy) for decoy in self._decoys):
            self.settled = True
            return Reason.MIRRORED
        wrong = rivals + [decoy.score for decoy in self._decoys]
        needed = look_alike_threshold(wrong) + sliver_surcharge(best.registration)
        return Reason.COMMONPLACE if best.score < needed else None

    def _challenge(self, best: Candidate, span: float) -> None:
        """Look for the rivals that a proposer may have missed."""
        found = best.registration
        self._add(twins(self.view, self.site, found.grid_from_view), best.method)
        if is_beyond_doubt(found):
            return
        from uavloc.search.sweep import Sweep  # scipy takes a quarter second to import

        middle = transform(found.grid_from_view, centre(self.view.size))
        spans = [span * factor for factor in _DECOY_SCALES]
        if best.method != "sweep":  # which has met the places around already
            self._add(Sweep.around(self.view, self.site, middle, spans), best.method)
        if any(abs(np.log(span / earlier)) < 0.3 for earlier in self._decoy_spans):
            return
        # The mirror image has all of the view's look, and no right place.
        mirrored = self.view.mirrored()
        sweep = Sweep(mirrored, self.site)
        blocks = [b for s in spans for b in sweep.nearest_blocks(s, middle, _DECOY_BLOCKS)]
        self._decoys += self._verified(mirrored, sweep.best(blocks, _DECOY_GUESSES, self.mapper), 0)
        self._decoy_spans.append(span)

    def _add(self, guesses: Sequence[Floats], method: str) -> None:
        allowed = [guess for guess in guesses if self._is_allowed(guess)]
        for found in self._verified(self.view, allowed, _COARSE_FLOOR):
            same = [
                candidate
                for candidate in self.candidates
                if self.view.lies_alike(candidate.registration.grid_from_view, found.grid_from_view)
            ]
            if all(found.score > 1.05 * candidate.score for candidate in same):
                others = [candidate for candidate in self.candidates if candidate not in same]
                self.candidates = sorted(
                    [*others, Candidate(found, method)], key=lambda c: -c.score
                )

    def _is_allowed(self, guess: Floats) -> bool:
        if not self.region.confined:
            return True
        middle = transform(guess, self.view.anchor)
        return bool(self.region.holds(middle, self.view.ground_span(guess) / 2))

    def _verified(self, view: View, guesses: Sequence[Floats], floor: float) -> list[Registration]:
        """The best few distinct places among the guesses, finely aligned."""
        rough = self.mapper(lambda guess: align_coarsely(view, self.site, guess), guesses)
        finalists: list[Floats] = []
        for found in sorted(rough, key=lambda found: -found.score):
            if found.score <= floor or len(finalists) == _FINALISTS:
                break
            if not any(view.lies_alike(found.grid_from_view, other) for other in finalists):
                finalists.append(found.grid_from_view)
        return list(self.mapper(lambda guess: self._polished(view, guess), finalists))

    def _polished(self, view: View, guess: Floats) -> Registration:
        """A middling score is often a fit that stopped early, and gets a second start."""
        found = align_finely(view, self.site, guess)
        if not _MIDDLING[0] < found.score < _MIDDLING[1]:
            return found
        restart = align_coarsely(view, self.site, found.grid_from_view, radius=4, steps=1)
        again = align_finely(view, self.site, restart.grid_from_view)
        return again if again.score > found.score else found
