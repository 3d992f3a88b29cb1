"""The proposers from cheapest to dearest, until a place is accepted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.maps.store.map import Map
from uavloc.runtime.tasks import Task
from uavloc.runtime.threads import Mapper
from uavloc.search.keypoints import KeypointSearch
from uavloc.search.loading import LearnedExtra
from uavloc.search.region import Region
from uavloc.settings import Settings
from uavloc.track.candidates import Candidates, Found
from uavloc.track.hints import hint_for
from uavloc.track.picture import Picture
from uavloc.track.tilts import best_tilt
from uavloc.verify.reasons import Reason, Refused

# The shares of the remaining budget that the first view, and then each trial tilt, is swept with.
# The first view has what is left at the end.
_FIRST_SHARE, _TILT_SHARE = 0.25, 0.2
# No further guess can lift these.
_FINAL = (Reason.AMBIGUOUS, Reason.MIRRORED)
# A search that stopped short is a likelier cause than these.
_WEAK = (Reason.NOT_FOUND, Reason.COMMONPLACE, Reason.PARTIAL)
_SAME_MIDDLE_SPANS = 0.05

Batch = Task[list[Floats]]
"""Works out some guesses at grid_from_view."""
Proposal = tuple[Candidates, Batch, str]


@dataclass(frozen=True)
class Effort:
    """How far one search goes. With no blocks to sweep, it ends after the keypoints."""

    blocks: float
    learned: bool = True


@dataclass
class Cascade:
    """One search for one picture. With `may_tilt`, its tilt is unknown and is found on the way."""

    picture: Picture
    site: Map
    region: Region
    settings: Settings
    learned: LearnedExtra
    mapper: Mapper
    last: Floats | None
    may_tilt: bool
    _stopped_short: bool = False

    def run(self, views: Iterator[View], effort: Effort) -> Task[Found | Refused]:
        """`views` are the rectifications to try, the likeliest first."""
        reason = Reason.NOT_FOUND
        for candidates, batch, method in self._proposals(views, effort):
            outcome = yield from self._judged(candidates, (yield from batch), method)
            if isinstance(outcome, Found):
                return outcome
            if outcome.reason in _FINAL:
                return outcome
            if outcome.reason is not Reason.NOT_FOUND:
                reason = outcome.reason
        return Refused(Reason.OUT_OF_BUDGET if self._stopped_short and reason in _WEAK else reason)

    def _judged(
        self, candidates: Candidates, guesses: Sequence[Floats], method: str
    ) -> Task[Found | Refused]:
        before = candidates.partial
        outcome = yield from candidates.judge(guesses, method)
        if isinstance(outcome, Found):
            held: Found | None = outcome
        elif candidates.partial not in (None, before) and outcome.reason not in _FINAL:
            held = candidates.partial  # under a wrong tilt, the right place is partial too
        else:
            return outcome
        if not (self.may_tilt and held):
            return outcome
        tilted = yield from best_tilt(self.picture, held, self.site, self.mapper)
        if tilted is held:
            return outcome
        guess = tilted.registration.grid_from_view
        verdict = yield from self._candidates(tilted.view).judge([guess], held.method)
        if isinstance(verdict, Found) or isinstance(outcome, Refused):
            return verdict
        if tilted.is_partial:
            candidates.withdraw(outcome)
            return verdict
        # A better match that does not stand leaves the first one standing only if they are one.
        moved = np.hypot(*(tilted.middle - held.middle)) > _SAME_MIDDLE_SPANS * held.span
        return Refused(Reason.AMBIGUOUS) if moved else outcome

    def _candidates(self, view: View) -> Candidates:
        return Candidates(view, self.site, self.region, self.mapper)

    def _proposals(self, views: Iterator[View], effort: Effort) -> Iterator[Proposal]:
        first = self._candidates(next(views))
        yield from self._by_keypoints(first)
        if not effort.blocks:
            return
        hint = hint_for(first.view, self.picture, self.site, self.last)
        sweep = None
        if "sweep" in self.settings.search.proposers:
            from uavloc.search.schedule import Budget, Schedule  # slow to import

            budget = Budget(effort.blocks)
            sweep = Schedule(first.view, self.site, self.region, hint, self.mapper)
            yield from _labelled(first, sweep.batches(budget, _FIRST_SHARE), "sweep")
        if effort.learned and first.view.frames == 1 and (learned := self.learned.proposer()):
            batches = learned.batches(first.view, hint, self.settings.filter, self.mapper)
            yield from _labelled(first, batches, "learned")
        for tilted in map(self._candidates, views):
            yield from self._by_keypoints(tilted)
            if sweep:
                hint = hint_for(tilted.view, self.picture, self.site, self.last)
                schedule = Schedule(tilted.view, self.site, self.region, hint, self.mapper)
                yield from _labelled(tilted, schedule.batches(budget, _TILT_SHARE), "sweep")
        if sweep:
            yield from _labelled(first, sweep.batches(budget), "sweep")
            self._stopped_short = not sweep.finished

    def _by_keypoints(self, candidates: Candidates) -> Iterator[Proposal]:
        quick, full = (
            KeypointSearch(candidates.view, self.site, self.region, quick=quick)
            for quick in (True, False)
        )
        if "filtered" in self.settings.search.proposers:
            batches = (self._filtered(search) for search in (quick, full))
            yield from _labelled(candidates, batches, self.settings.filter.name)
        if "single-match" in self.settings.search.proposers:
            batches = (search.single_matches() for search in (full, quick))
            yield from _labelled(candidates, batches, "single-match")

    def _filtered(self, search: KeypointSearch) -> Batch:
        found = yield from search.filtered(self.settings)
        return [found.grid_from_view] if found else []


def _labelled(candidates: Candidates, batches: Iterable[Batch], method: str) -> Iterator[Proposal]:
    return ((candidates, batch, method) for batch in batches)
