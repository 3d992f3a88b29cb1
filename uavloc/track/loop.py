"""The loop over keyframes: extend the solution, confirm it on the map, and search when lost.

A recorded flight and a live one run the same loop. The recorded one lets each search finish, and
then looks back; the live one pauses whenever a call has done its share of work.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from uavloc.arrays import Floats
from uavloc.runtime.tasks import Task
from uavloc.solve.model import Sighting
from uavloc.track.cascade import Effort
from uavloc.track.journal import Journal
from uavloc.track.matching import Match, Pictures, match_on_relief, search_alone
from uavloc.track.odometry import KEY_FRAMES, Key
from uavloc.track.search import STILL_BUDGET, Searcher
from uavloc.track.section import Place, Section, grown, tilt_from_motion
from uavloc.verify.decision import Accepted
from uavloc.verify.reasons import Reason, Refused

# Distances are in spans: sides of a footprint.
_CHECK_EVERY = 0.22
_STRIP_LENGTH, STRIP_KEYFRAMES = 1.8, 14
_LEAST_BASELINE = 0.1  # before this much motion there is no relief to draw on
_SHORTEST_STRIP = 0.5  # in a shorter one, there is no telling which keyframes match
_MAX_SIGMA = 0.2  # a standard error past which a prediction is not worth trying
_RIVAL_OUTLASTS = 2.0  # a place that contradicts the track replaces it after holding this long
# After this many checks without a fix comes a full search, each with twice the budget of the
# last; then one at every multiple of the last number.
_FULL_SEARCH_AT = (0, 4, 9, 15, 23, 36, 72)
_QUICK_SEARCH_EVERY = 4
# Blocks of a sweep. The first covers the larger footprints of a map this large, and grows with it.
_FIRST_BUDGET, _FIRST_BUDGET_PX, _MAX_BUDGET = 130.0, 25e6, 3000.0
_RECENT_FIXES = 8
_LAST_CHANCES, _ENOUGH_SEARCHES = 2, 4


@dataclass
class Keyframe:
    key: Key
    refusal: Refused | None = None
    """Why it has no place, where something more is known than that none was found."""
    searched_in_full: bool = False

    @property
    def progress(self) -> float:
        """Since the keyframe before, in spans. A long hover counts as a move."""
        return max(self.key.sighting.novelty, _CHECK_EVERY * self.key.frames / KEY_FRAMES)


class Loop:
    def __init__(
        self, searcher: Searcher, pictures: Pictures, journal: Journal, *, is_live: bool = False
    ) -> None:
        self._searcher, self._pictures, self._journal = searcher, pictures, journal
        self._is_live = is_live
        self.keyframes: dict[int, Keyframe] = {}
        self.count = 0
        self.sections: list[Section] = []
        self.current: Section | None = None
        """The section that reaches the latest keyframe worked on."""
        self.rivals: list[Match] = []
        """Matches since its last fix that contradict it."""
        self.search: tuple[int, Task[Match | Refused]] | None = None
        """A full search under way, and the keyframe that it is for."""
        self.done = 0
        """How many keyframes have been worked on."""
        self.is_busy = False
        """Whether `work` is in the midst of anything but a full search."""
        self._unchecked, self._misses, self._adrift = 0.0, 0, 0
        self._last: Floats | None = None
        self._calls = count()
        self._levels: deque[float] = deque(maxlen=_RECENT_FIXES)

    def add(self, key: Key) -> None:
        self.keyframes[self.count] = Keyframe(key)
        self.count += 1

    def work(self) -> Task[None]:
        """Until there is none left. New keyframes come before a search that is under way."""
        while self.done < self.count or self.search:
            self.is_busy = self.done < self.count
            if self.is_busy:
                self.done += 1
                yield from self._advance(self.done - 1)
            elif self.search:
                number, task = self.search
                try:
                    yield next(task)
                except StopIteration as stop:
                    self.search, self.is_busy = None, True
                    yield from self._consider(number, stop.value)
        self.is_busy = False

    def look_back(self) -> Task[None]:
        """At the end of a recording: search as for a still in each stretch between cuts that has
        no fix, longest first, until failures outnumber successes."""
        while self.rivals:
            yield from self._found(self.rivals[-1])
            yield from self.work()
        self.current, chances = None, _LAST_CHANCES
        effort = Effort(STILL_BUDGET * self._searcher.settings.search.effort)
        fixed = {number for section in self.sections for number in section.fixes}
        for chain in sorted(self.chains(), key=len, reverse=True):
            searches = sum(self.keyframes[number].searched_in_full for number in chain)
            if not chances or searches >= _ENOUGH_SEARCHES or not fixed.isdisjoint(chain):
                continue
            number = chain[len(chain) * 2 // 3]
            match = yield from self._full_search(number, effort, as_strip=True)
            if isinstance(match, Refused):
                self.keyframes[number].refusal = match
                chances -= match.reason is not Reason.BLANK
            elif section := (
                yield from Section.founded(match, self._sighting, self._searcher.site, self._levels)
            ):
                self.sections.append(section)
                self._last, chances = match.grid_from_frame, chances + 1
                yield from self._grow(section, range(section.model.first - 1, chain.start - 1, -1))
                yield from self._grow(section, range(section.model.last + 1, chain.stop))

    def chains(self) -> list[range]:
        """The keyframes' numbers, split at the cuts."""
        starts = [n for n, keyframe in self.keyframes.items() if keyframe.key.motion is None]
        return [range(start, stop) for start, stop in pairwise([*starts, self.count])]

    def forget(self, before: int) -> None:
        """Drop all that is older than this keyframe."""
        self.keyframes = {n: keyframe for n, keyframe in self.keyframes.items() if n >= before}
        self.sections = [self.current] if self.current else []
        self.rivals = [match for match in self.rivals if min(match.numbers) >= before]
        if self.search and self.search[0] - STRIP_KEYFRAMES < before:
            self.search = None
        if self.current:
            self.current.forget(before)

    def _advance(self, number: int) -> Task[None]:
        keyframe, section = self.keyframes[number], self.current
        is_cut, place = keyframe.key.motion is None, None
        if section and not is_cut:
            place = yield from self._extend(section, number)
        if not place:
            if self.rivals and not (self._is_live and is_cut):
                yield from self._found(self.rivals[-1])
                return
            self.current, self.rivals, section = None, [], None
        if is_cut:
            self.search = None
        self._unchecked += keyframe.progress
        if self._unchecked < _CHECK_EVERY:
            return
        self._unchecked = 0.0
        if section and place:
            match = yield from self._confirm(section, number, place, self._misses)
            if (yield from self._consider(number, match, place)):
                return
            section.note_failure(number, match, place, self._searcher.site)
        self._misses += 1
        if self._is_live and number < self.count - 1:  # catching up comes first
            return
        soon = self._misses <= 3 and not (section and isinstance(section.beyond(1), Accepted))
        if is_cut or self.rivals or soon or self._misses % _QUICK_SEARCH_EVERY == 0:
            match = yield from self._recalled(lambda: self._search_alone(number, Effort(0)))
            if (yield from self._consider(number, match, place)):
                return
        if not self.search and not (section and place and self._holds(section, place)):
            self._plan_search(number)

    def _holds(self, section: Section, place: Place) -> bool:
        """Whether the track is still good enough to go on without searching the whole map."""
        drift_m = 2.45 * (place.sigma - section.place(max(section.fixes)).sigma)
        trusted = isinstance(section.beyond(1), Accepted)
        return trusted and drift_m < self._searcher.settings.track.max_drift_m / 2

    def _plan_search(self, number: int) -> None:
        waited, self._adrift = self._adrift, self._adrift + 1
        if waited not in _FULL_SEARCH_AT and waited % _FULL_SEARCH_AT[-1]:
            return
        attempt = int(np.searchsorted(_FULL_SEARCH_AT, waited))
        growth = max(self._searcher.region.area / _FIRST_BUDGET_PX, 1)
        blocks = min(_FIRST_BUDGET * 2 ** min(attempt, 2) * growth, _MAX_BUDGET)
        # Loading the learned model takes seconds, and cannot be paused.
        learned = attempt > 0 and not self._is_live
        effort = Effort(blocks * self._searcher.settings.search.effort, learned)
        self.search = number, self._full_search(number, effort, as_strip=attempt != 3)

    def _consider(
        self, number: int, match: Match | Refused, place: Place | None = None
    ) -> Task[bool]:
        """Take a match into the current section, hold it as a rival, or start anew from it."""
        if isinstance(match, Refused):
            if match.reason is not Reason.NOT_FOUND or not self.keyframes[number].refusal:
                self.keyframes[number].refusal = match
            return False
        section = self.current
        if section and section.model.first <= number:
            verdict = section.judge(match, place or section.place(number))
            if isinstance(verdict, Accepted):
                yield section.take(match, section.model.last, at_once=self._is_live)
                if number not in match.numbers:
                    return False
                self._fixed(match)
                return True
            if verdict.reason is not Reason.CONTRADICTED:
                return False
            self.rivals.append(match)
            held = sum(self.keyframes[n].progress for n in range(self.rivals[0].numbers[0], number))
            if held < _RIVAL_OUTLASTS:
                return False
        yield from self._found(match)
        return True

    def _fixed(self, match: Match) -> None:
        self._last, self.search, self.rivals = match.grid_from_frame, None, []
        self._misses = self._adrift = 0

    def _found(self, match: Match) -> Task[None]:
        """Start a section, and go on from its last keyframe."""
        self.current, self.rivals = None, []
        section = yield from Section.founded(
            match, self._sighting, self._searcher.site, self._levels
        )
        if section is None:
            return
        self._fixed(match)
        if not self._is_live:
            yield from self._grow_back(section)
        self.sections.append(section)
        self.current, self.done, self._unchecked = section, section.model.last + 1, 0.0

    def _grow_back(self, later: Section) -> Task[None]:
        """As far as a cut, or the last fix of the section before. Each keyframe that both reach
        goes to the surer one. If they disagree, a link is wrong and there is no telling which:
        each keeps only the fixes over ground that the other does not match."""
        behind = list(self._behind(later.model.first))[1:]
        earlier = self.sections[-1] if self.sections else None
        last = max(earlier.fixes) if earlier else -1
        yield from self._grow(later, [number for number in behind if number >= last], last)
        if earlier is None or later.model.first > earlier.model.last:
            return
        shared = later.model.stations.keys() & earlier.model.stations.keys()
        pairs = {number: (earlier.place(number), later.place(number)) for number in sorted(shared)}
        middle = min(pairs, key=lambda number: max(place.sigma for place in pairs[number]))
        ours, theirs = pairs[middle]
        verdict = ours.against(theirs)
        if isinstance(verdict, Accepted):
            start = min(max(middle, last) + 1, min(later.fixes))
            end = start - 1
        else:
            rest = [
                number for number in behind if earlier.model.first <= number < later.model.first
            ]
            yield from self._grow(later, rest, patience=2)
            end = earlier.surely_until(later, 1)
            start = max(later.surely_until(earlier, -1), end + 1)
            start, end = min(start, max(later.fixes)), min(end, max(later.fixes) - 1)
            for number in range(end, start):
                self.keyframes[number].refusal = verdict
            earlier.is_broken = True
        earlier.keep(earlier.model.first, end)
        later.keep(start, later.model.last)
        if not earlier.fixes:
            self.sections.pop()

    def _grow(
        self,
        section: Section,
        numbers: Sequence[int],
        unchecked: int = -1,
        patience: float = np.inf,
    ) -> Task[None]:
        """Extend a section over these keyframes, confirming it on the way but for one of them,
        until `patience` checks in a row have failed."""
        progress, misses = 0.0, 0
        for number in numbers:
            if misses >= patience or not (place := (yield from self._extend(section, number))):
                return
            progress += self.keyframes[number].progress
            if progress < _CHECK_EVERY or number == unchecked:
                continue
            match = yield from self._confirm(section, number, place, misses)
            progress, misses = 0.0, misses + 1
            if isinstance(match, Match) and isinstance(section.judge(match, place), Accepted):
                yield section.take(match, number)
            if number in section.fixes:
                misses = 0
            else:
                section.note_failure(number, match, place, self._searcher.site)

    def _extend(self, section: Section, number: int) -> Task[Place | None]:
        """Add a keyframe at either end. None if the section cannot carry its place that far."""
        model = section.model
        ends = model.first, model.last
        if not model.extend(number, self._sighting(number)):
            return None
        yield 2 + model.adjust_end(number)
        yield from section.settle()
        place = section.place(number)
        if place.sigma < _MAX_SIGMA * place.span:
            return place
        model.keep(*ends)
        return None

    def _confirm(
        self, section: Section, number: int, place: Place, misses: int
    ) -> Task[Match | Refused]:
        """Try the keyframe alone, then as a strip with those next to it that have failed alone."""
        model = section.model

        def confirm() -> Task[Match | Refused]:
            def attempt(numbers: list[int]) -> Task[Match | Refused]:
                sigma_m = place.sigma
                return match_on_relief(
                    self._searcher, model, numbers, self._pictures, sigma_m=sigma_m
                )

            match = yield from attempt([number])
            # Where single frames should have matched, a strip could only borrow from its far end.
            trusted = isinstance(section.beyond(1 if number == model.last else -1), Accepted)
            if isinstance(match, Refused) and misses % 2 and trusted:
                inwards = sorted(model.stations, reverse=number == model.last)
                match = yield from attempt(self._strip(iter(inwards), section))
            return match

        return self._recalled(confirm)

    def _full_search(self, number: int, effort: Effort, *, as_strip: bool) -> Task[Match | Refused]:
        """Structure from motion needs no map, so even the first fix is sought on the relief."""
        self.keyframes[number].searched_in_full = True

        def search() -> Task[Match | Refused]:
            numbers = self._strip(
                self._behind(number), self.sections[-1] if self.sections else None
            )
            keys = [self.keyframes[n].key for n in numbers[:-1]]
            length = sum(key.sighting.novelty for key in keys)
            if length < _LEAST_BASELINE:
                return (yield from self._search_alone(number, effort))
            told = keys[0].sighting.told
            tilt = tilt_from_motion(
                [key.motion for key in keys if key.motion is not None], told.zoom
            )
            tilt = float(np.nan_to_num(told.tilt)) if tilt is None else tilt
            model = yield from grown(numbers, self._sighting, tilt)
            numbers = numbers[: len(model.stations) if as_strip and length > _SHORTEST_STRIP else 1]
            return (
                yield from match_on_relief(
                    self._searcher, model, numbers, self._pictures, effort=effort, last=self._last
                )
            )

        return self._recalled(search)

    def _search_alone(self, number: int, effort: Effort) -> Task[Match | Refused]:
        sighting, picture = self._sighting(number), self._pictures(number)
        return search_alone(self._searcher, number, sighting, picture, effort, self._last)

    def _recalled(self, task: Callable[[], Task[Match | Refused]]) -> Task[Match | Refused]:
        return self._journal.remember(next(self._calls), task)

    def _sighting(self, number: int) -> Sighting:
        return self.keyframes[number].key.sighting

    def _behind(self, number: int) -> Iterator[int]:
        """This keyframe and those before it, back to a cut."""
        while number in self.keyframes:
            yield number
            if self.keyframes[number].key.motion is None:
                return
            number -= 1

    def _strip(self, numbers: Iterator[int], section: Section | None) -> list[int]:
        """The first of these, short of the section's fixes: their ground would prove nothing."""
        strip, length = [next(numbers)], 0.0
        for number in numbers:
            length += self._sighting(strip[-1]).novelty
            if (
                length > _STRIP_LENGTH
                or len(strip) == STRIP_KEYFRAMES
                or (section and number in section.fixes)
            ):
                break
            strip.append(number)
        return strip
