"""From the keyframes' fixes and the links between frames to a place for every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from uavloc.geometry.fitting import is_sound
from uavloc.track.anchoring import Keyframe, link_between, stretches
from uavloc.track.estimate import Estimate, fused
from uavloc.track.odometry import Step
from uavloc.track.placement import Outcome, Placement
from uavloc.track.placing import NOT_FOUND

TOO_FAR = "too far from any fix for image motion to place it: off the map, or the ground changed"
CONTRADICTED = "the fixes around it contradict each other or the image motion"
UNCONFIRMED = "one weak match, which the ground flown over next did not bear out"
NOT_SEARCHED = "no fix before the next cut, and repeated searches had failed: try --independent"

# A fix below this must be borne out by another over fresh ground, if the flight goes on that far.
_SELF_STANDING_SCORE = 12.0
_FRESH_SPANS, _FAR_SPANS = 0.7, 1.5


def smooth(
    steps: Sequence[Step], keyframes: Sequence[Keyframe], gsd_m: float, max_drift_m: float
) -> list[Outcome]:
    """An outcome for each step. `keyframes` are those of the steps that are keys."""
    results: list[tuple[Estimate | str, Placement | None]] = []
    for stretch in stretches(keyframes):
        results += _Chain(keyframes[stretch.start : stretch.stop]).results()

    outcomes: list[Outcome] = []
    number = -1
    for step in steps:
        if step.reason:
            outcomes.append(step.reason)
            continue
        number += step.is_key
        estimate, fix = results[number]
        if not step.is_key:
            later = keyframes[number + 1].step if number + 1 < len(keyframes) else None
            estimate = _between(step, estimate, later, results[number + 1][0] if later else "")
        if step.is_key and fix and isinstance(estimate, Estimate):
            outcomes.append(replace(fix, grid_from_frame=estimate.grid_from_frame))
        else:
            outcomes.append(tracked(estimate, gsd_m, max_drift_m))
    return outcomes


def tracked(estimate: Estimate | str, gsd_m: float, max_drift_m: float) -> Outcome:
    if isinstance(estimate, str):
        return estimate
    # Only the middle of the image is tested, since an oblique view may hold the horizon.
    half = np.array([[0.5, 0, estimate.size[0] / 4], [0, 0.5, estimate.size[1] / 4], [0, 0, 1]])
    if estimate.drift_m(gsd_m) <= max_drift_m and is_sound(
        estimate.grid_from_frame @ half, estimate.size, stretch=4.0, taper=10.0
    ):
        return estimate.placement
    return TOO_FAR


def _between(
    step: Step, earlier: Estimate | str, later_step: Step | None, later: Estimate | str
) -> Estimate | str:
    assert step.link is not None
    if isinstance(earlier, str):
        return earlier
    forwards = earlier.carried(step.link, step.frame.size)
    if later_step is None or later_step.link is None or isinstance(later, str):
        return forwards
    homography = np.linalg.solve(later_step.link.homography, step.link.homography)
    sigma = max(later_step.link.sigma - step.link.sigma, 0)
    backwards = later.carried(
        replace(step.link, homography=homography, sigma=sigma), step.frame.size
    )
    return fused(forwards, backwards)


class _Chain:
    """Keyframes between two cuts."""

    def __init__(self, keyframes: Sequence[Keyframe]) -> None:
        self._keyframes = keyframes
        self._fixes = {
            number: keyframe.outcome
            for number, keyframe in enumerate(keyframes)
            if isinstance(keyframe.outcome, Placement)
        }
        reasons = [k.outcome for k in keyframes if isinstance(k.outcome, str) and k.outcome]
        telling = [reason for reason in reasons if reason != NOT_FOUND]
        self._reason = (telling or reasons or [NOT_SEARCHED])[-1]

    def results(self) -> list[tuple[Estimate | str, Placement | None]]:
        runs = self._trusted_runs()
        estimates: list[Estimate | str] = [CONTRADICTED if runs else self._reason] * len(
            self._keyframes
        )
        for index, run in enumerate(runs):
            # Between two runs that disagree a link is wrong, and there is no telling which.
            first = 0 if index == 0 else run[0]
            last = len(self._keyframes) - 1 if index == len(runs) - 1 else run[-1]
            estimates[first : last + 1] = self._smoothed(first, last)
        return [(estimate, self._fixes.get(number)) for number, estimate in enumerate(estimates)]

    def _trusted_runs(self) -> list[list[int]]:
        """The fixes in groups that agree with the image motion; the others are dropped."""
        while True:
            runs: list[list[int]] = []
            for number in sorted(self._fixes):
                if runs and self._agree(runs[-1][-1], number):
                    runs[-1].append(number)
                else:
                    runs.append([number])
            doubtful = [run for run in runs if self._is_unconfirmed(run)]
            doubtful += [
                run
                for before, run, after in zip(runs, runs[1:], runs[2:], strict=False)
                if len(run) < len(before) + len(after) and self._agree(before[-1], after[0])
            ]
            if not doubtful:
                return runs
            self._reason = UNCONFIRMED
            for number in min(doubtful, key=len):
                del self._fixes[number]

    def _measured(self, number: int) -> Estimate:
        return Estimate.of(self._fixes[number], self._keyframes[number].step.frame.size)

    def _carried(self, estimate: Estimate, source: int, target: int) -> Estimate:
        link = link_between(self._keyframes, target, source)
        assert link is not None
        return estimate.carried(link, self._keyframes[target].step.frame.size)

    def _walk(self, start: int, stop: int) -> Iterator[Estimate]:
        """The fix at `start`, carried to each keyframe up to `stop` while it still tells."""
        estimate, direction = self._measured(start), 1 if stop > start else -1
        for number in range(start, stop, direction):
            estimate = self._carried(estimate, number, number + direction)
            if not estimate.sigma < estimate.span:
                return
            yield estimate

    def _agree(self, earlier: int, later: int) -> bool:
        path = list(self._walk(earlier, later))
        return len(path) < later - earlier or path[-1].agrees_with(self._measured(later))

    def _is_unconfirmed(self, run: list[int]) -> bool:
        best = max(run, key=lambda number: self._fixes[number].score or 0)
        if (self._fixes[best].score or 0) >= _SELF_STANDING_SCORE:
            return False
        seed = self._measured(best)

        def reaches(estimates: Iterator[Estimate], spans: float) -> bool:
            return any(np.hypot(*(e.middle - seed.middle)) > spans * seed.span for e in estimates)

        if reaches(map(self._measured, run), _FRESH_SPANS):
            return False
        return any(
            reaches(self._walk(best, end), _FAR_SPANS) for end in (0, len(self._keyframes) - 1)
        )

    def _smoothed(self, first: int, last: int) -> list[Estimate | str]:
        """A forward and a backward filter, each fix counted once."""
        numbers = range(first, last + 1)
        forwards = [after for _, after in self._filtered(numbers)]
        backwards = [before for before, _ in self._filtered(numbers[::-1])][::-1]
        return [
            fused(a, b) if a and b else a or b or TOO_FAR
            for a, b in zip(forwards, backwards, strict=True)
        ]

    def _filtered(self, numbers: range) -> Iterator[tuple[Estimate | None, Estimate | None]]:
        """Each keyframe's estimate, before and after its own fix is counted."""
        estimate = None
        for number in numbers:
            before = estimate and self._carried(estimate, number - numbers.step, number)
            estimate = before = before if before and before.sigma < before.span else None
            if number in self._fixes:
                measured = self._measured(number)
                estimate = fused(measured, before) if before else measured
            yield before, estimate
