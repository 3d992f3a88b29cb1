"""The proposers from cheapest to dearest, until the verifier accepts a place."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.runtime.tasks import Task
from uavloc.search.keypoints import KeypointSearch
from uavloc.search.loading import LearnedExtra
from uavloc.search.region import Hint
from uavloc.settings import Settings
from uavloc.track.verdict import Candidate, Verifier
from uavloc.verify.reasons import Reason, Refused

# The shares of the remaining budget that the first view, and then each trial tilt, is swept with.
# The first view has what is left at the end.
_FIRST_SHARE, _TILT_SHARE = 0.25, 0.2

_BATCH_WORK = (40.0, 400.0)

Proposal = tuple[Verifier, list[Floats], str]


@dataclass(frozen=True)
class Effort:
    """How far one search goes. With no blocks to sweep, it ends after the keypoints."""

    blocks: float
    learned: bool = True


class Cascade:
    """One search. `verifiers` has one for each rectification to try, the likeliest first."""

    def __init__(
        self,
        verifiers: Iterator[Verifier],
        hint: Callable[[View], Hint],
        settings: Settings,
        learned: LearnedExtra,
    ) -> None:
        self._verifiers, self._hint, self._learned = verifiers, hint, learned
        self._settings, self._proposers = settings, settings.search.proposers
        self._reason = Reason.NOT_FOUND

    def run(self, effort: Effort) -> Task[tuple[View, Candidate] | Refused]:
        """The accepted place and the view that it is for, or the reason that there is none."""
        doubt = None
        for verifier, guesses, method in self._proposals(effort):
            winner = verifier.judge(guesses, method)
            yield _BATCH_WORK[method == "sweep"]
            if winner:
                return verifier.view, winner
            doubt = verifier.doubt or doubt
            if verifier.settled:
                break
        stopped_short = self._reason == Reason.OUT_OF_BUDGET and doubt == Reason.COMMONPLACE
        return Refused(self._reason if stopped_short or not doubt else doubt)

    def _proposals(self, effort: Effort) -> Iterator[Proposal]:
        first = next(self._verifiers)
        yield from self._by_keypoints(first)
        if not effort.blocks:
            return
        from uavloc.search.schedule import Budget, Schedule  # slow to import

        budget = Budget(effort.blocks if "sweep" in self._proposers else 0)
        sweep = Schedule(first.view, first.site, first.region, self._hint(first.view), first.mapper)
        yield from _labelled(first, sweep.guesses(budget, _FIRST_SHARE), "sweep")
        if effort.learned and first.view.frames == 1 and (learned := self._learned.proposer()):
            yield from _labelled(
                first, learned.guesses(first.view, self._hint(first.view), first.mapper), "learned"
            )
        for tilted in self._verifiers:
            yield from self._by_keypoints(tilted)
            hint = self._hint(tilted.view)
            schedule = Schedule(tilted.view, tilted.site, tilted.region, hint, tilted.mapper)
            guesses = schedule.guesses(budget, _TILT_SHARE)
            yield from _labelled(tilted, guesses, "sweep")
        yield from _labelled(first, sweep.guesses(budget), "sweep")
        if "sweep" in self._proposers and not sweep.finished:
            self._reason = Reason.OUT_OF_BUDGET

    def _by_keypoints(self, verifier: Verifier) -> Iterator[Proposal]:
        if not {"filtered", "single-match"} & set(self._proposers):
            return
        searches = []
        for quick in (True, False):
            searches.append(
                KeypointSearch(verifier.view, verifier.site, verifier.region, quick=quick)
            )
            if "filtered" in self._proposers and (found := searches[-1].filtered(self._settings)):
                yield verifier, [found.grid_from_view], self._settings.filter.name
        if "single-match" in self._proposers:
            yield from _labelled(
                verifier, (s.single_matches() for s in searches[::-1]), "single-match"
            )


def _labelled(
    verifier: Verifier, batches: Iterable[list[Floats]], method: str
) -> Iterator[Proposal]:
    return ((verifier, guesses, method) for guesses in batches)
