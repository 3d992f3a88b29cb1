"""Ties keyframes to the map: by prediction where there is one, else by searches that back off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.track.cascade import Effort
from uavloc.track.estimate import Estimate, fused, inverse
from uavloc.track.journal import Journal
from uavloc.track.odometry import Link, Step
from uavloc.track.picture import Picture
from uavloc.track.placement import Outcome, Placement
from uavloc.track.placing import BLANK, NOT_FOUND, confirmed, searched
from uavloc.track.rectification import NADIR_DEG, tilt_of, view_of
from uavloc.track.search import STILL_BUDGET, Searcher
from uavloc.track.strip import pitch_from_motion, strip_of

# After this many keyframes without a fix comes a full search, each with twice the budget of the
# last; then one at every multiple of the last number.
_FULL_SEARCH_AT = (0, 3, 8, 16, 64)
_QUICK_SEARCH_EVERY = 4
# Blocks of a sweep. The first covers the larger footprints of a map this large, and grows with it.
_FIRST_BUDGET, _FIRST_BUDGET_PX, _MAX_BUDGET = 130.0, 25e6, 3000.0
STRIP_KEYFRAMES = 10
_MAX_PREDICTION_SPANS = 0.2  # a standard error past which a prediction is not worth trying
_LAST_CHANCES, _ENOUGH_SEARCHES = 2, 4


@dataclass
class Keyframe:
    step: Step
    outcome: Outcome = ""
    """Its fix, or why a search failed; empty if none was made."""


def stretches(keyframes: Sequence[Keyframe]) -> list[range]:
    """The keyframes' numbers, split at the cuts."""
    starts = [number for number, keyframe in enumerate(keyframes) if keyframe.step.link is None]
    return [range(start, stop) for start, stop in pairwise([*starts, len(keyframes)])]


def link_between(keyframes: Sequence[Keyframe], source: int, target: int) -> Link | None:
    """From a keyframe's pixels to those of the one before or after it; None across a cut."""
    link = keyframes[max(source, target)].step.link
    return inverse(link) if link and source < target else link


class Anchoring:
    """`pictures` gives a keyframe's picture by its number. With `backwards`, a fix also spreads
    to the keyframes before it."""

    def __init__(
        self,
        searcher: Searcher,
        pictures: Callable[[int], Picture],
        journal: Journal,
        *,
        is_video: bool,
        backwards: bool = True,
    ) -> None:
        self._searcher, self._pictures, self._journal = searcher, pictures, journal
        self._is_video, self._backwards = is_video, backwards
        self.keyframes: list[Keyframe] = []
        self.estimate: Estimate | None = None
        """Of the latest keyframe."""
        self._last_fix: Placement | None = None
        self._misses = self._adrift = 0
        self._searched_in_full: list[int] = []
        self._calls = count()

    def add(self, step: Step) -> None:
        number, keyframe = len(self.keyframes), Keyframe(step)
        self.keyframes.append(keyframe)
        predicted = None
        if self.estimate and step.link:
            predicted = self.estimate.carried(step.link, step.frame.size)
        keyframe.outcome = self._confirm(number, predicted, self._misses, -1) or ""
        if not keyframe.outcome and (effort := self._effort(step, predicted)):
            keyframe.outcome = self._search(number, *effort)
        if isinstance(fix := keyframe.outcome, Placement):
            self.estimate = _updated(predicted, fix, step)
            self._last_fix, self._misses, self._adrift = fix, 0, 0
            if fix.method != "prediction" and self._backwards:
                self._spread(number, -1)
        else:
            self.estimate = predicted if _is_usable(predicted) else None
            self._misses += 1

    def finish(self) -> None:
        """Search as for a still in each stretch between cuts that has no fix, longest first."""
        chances, effort = _LAST_CHANCES, self._searcher.settings.search.effort
        for stretch in sorted(stretches(self.keyframes), key=len, reverse=True):
            outcomes = [self.keyframes[number].outcome for number in stretch]
            if any(isinstance(o, Placement) for o in outcomes) or set(outcomes) == {BLANK}:
                continue
            if not chances:
                break
            if sum(number in stretch for number in self._searched_in_full) >= _ENOUGH_SEARCHES:
                continue
            number = stretch[len(stretch) * 2 // 3]
            outcome = self._search(number, Effort(STILL_BUDGET * effort), with_strip=True)
            self.keyframes[number].outcome = outcome
            if isinstance(outcome, Placement):
                self._last_fix, chances = outcome, chances + 1
                self._spread(number, -1)
                self._spread(number, 1)
            else:
                chances -= 1

    def _effort(self, step: Step, predicted: Estimate | None) -> tuple[Effort, bool] | None:
        """How hard to search now, if at all, and whether with a strip."""
        site, settings = self._searcher.site, self._searcher.settings
        if predicted is None or predicted.drift_m(site.gsd_m) > settings.track.max_drift_m / 2:
            waited, self._adrift = self._adrift, self._adrift + 1
            if waited in _FULL_SEARCH_AT or waited % _FULL_SEARCH_AT[-1] == 0:
                attempt = int(np.searchsorted(_FULL_SEARCH_AT, waited))
                growth = max(self._searcher.region.area / _FIRST_BUDGET_PX, 1)
                blocks = min(_FIRST_BUDGET * 2 ** min(attempt, 2) * growth, _MAX_BUDGET)
                effort = Effort(blocks * settings.search.effort, attempt > 0)
                self._searched_in_full.append(len(self.keyframes) - 1)
                return effort, attempt % 2 == 1
        unrelated_photo = step.link is None and not self._is_video
        if unrelated_photo or self._misses < 3 or self._misses % _QUICK_SEARCH_EVERY == 0:
            return Effort(0), False
        return None

    def _search(self, number: int, effort: Effort, with_strip: bool) -> Outcome:
        def search() -> Outcome:
            picture = self._pictures(number)
            pitch_deg, views = picture.recorded.pitch_deg, []
            if effort.blocks and (links := self._neighbours(number, -1)[1]):
                if pitch_deg is None:
                    pitch_deg = pitch_from_motion(picture, links)
                    views = [] if pitch_deg is None else [view_of(picture, pitch_deg)]
                if with_strip and (strip := self._strip(number, -1, pitch_deg or NADIR_DEG)):
                    views = [strip]
            chosen = [view for view in views if view]
            return searched(self._searcher, picture, effort, chosen, self._last_fix)

        return self._journal.remember(next(self._calls), search)

    def _confirm(
        self, number: int, predicted: Estimate | None, misses: int, behind: int
    ) -> Placement | None:
        """Try the frame alone, then together with those `behind` it that have failed alone."""
        if predicted is None or not _is_usable(predicted):
            return None

        def confirm() -> Outcome:
            picture, guess = self._pictures(number), predicted.placement
            found = confirmed(self._searcher, picture, guess)
            if not found and misses and misses % 2 == 0:
                pitch_deg = picture.recorded.pitch_deg
                if pitch_deg is None:
                    pitch_deg = tilt_of(guess.grid_from_frame, picture.lens)[0]
                if strip := self._strip(number, behind, pitch_deg, misses):
                    found = confirmed(self._searcher, picture, guess, strip)
            return found or NOT_FOUND

        outcome = self._journal.remember(next(self._calls), confirm)
        return outcome if isinstance(outcome, Placement) else None

    def _spread(self, number: int, direction: int) -> None:
        """From a fix, confirm keyframe after keyframe, up to a cut or another fix."""
        fix, misses = self.keyframes[number].outcome, 0
        assert isinstance(fix, Placement)
        estimate = Estimate.of(fix, self.keyframes[number].step.frame.size)
        while 0 <= (following := number + direction) < len(self.keyframes):
            keyframe = self.keyframes[following]
            link = link_between(self.keyframes, following, number)
            if link is None or isinstance(keyframe.outcome, Placement) or not _is_usable(estimate):
                return
            estimate, number = estimate.carried(link, keyframe.step.frame.size), following
            if found := self._confirm(number, estimate, misses, -direction):
                keyframe.outcome, estimate = found, _updated(estimate, found, keyframe.step)
            misses = 0 if found else misses + 1

    def _neighbours(
        self, number: int, direction: int, most: int = STRIP_KEYFRAMES
    ) -> tuple[list[int], list[Floats]]:
        """This keyframe and those chained to it, with the homography from each to the next."""
        numbers = [number]
        links: list[Floats] = []
        while len(links) < most and 0 <= (other := numbers[-1] + direction) < len(self.keyframes):
            if (link := link_between(self.keyframes, numbers[-1], other)) is None:
                break
            numbers.append(other)
            links.append(link.homography)
        return numbers, links

    def _strip(
        self, number: int, direction: int, pitch_deg: float, most: int = STRIP_KEYFRAMES
    ) -> View | None:
        numbers, links = self._neighbours(number, direction, min(most, STRIP_KEYFRAMES))
        return strip_of([self._pictures(n) for n in numbers], links, pitch_deg)


def _is_usable(estimate: Estimate | None) -> bool:
    return estimate is not None and estimate.sigma < _MAX_PREDICTION_SPANS * estimate.span


def _updated(predicted: Estimate | None, fix: Placement, step: Step) -> Estimate:
    measured = Estimate.of(fix, step.frame.size)
    return fused(measured, predicted) if predicted and predicted.agrees_with(measured) else measured
