"""Growing a section over keyframes that the loop has passed, and parting it from the one before."""

from collections.abc import Sequence

import numpy as np

from uavloc.runtime.tasks import Task
from uavloc.track.keyframes import CHECK_EVERY
from uavloc.track.matcher import Matcher
from uavloc.track.matches import Match
from uavloc.track.section import Section
from uavloc.verify.decision import Accepted, Evidence, decide
from uavloc.verify.reasons import Refused

_PATIENCE = 3  # failed checks in a row, where a section grows over another's ground
_CLOSE_KEYFRAMES = 4


def grow(
    section: Section,
    numbers: Sequence[int],
    matcher: Matcher,
    meeting: int = -1,
    patience: float = np.inf,
) -> Task[None]:
    """Extend a section over these keyframes, confirming it on the way, until `patience` checks in
    a row have failed. `meeting` is another section's fix: it is left to that, and every keyframe
    before it or just after is checked, to find where the one ends and the other begins."""
    keyframes, progress, misses = matcher.keyframes, 0.0, 0
    for number in numbers:
        if misses >= patience:
            return
        if not (place := (yield from section.extend(number, keyframes.sighting(number)))):
            return
        progress += keyframes[number].progress
        is_close = meeting >= 0 and number <= meeting + _CLOSE_KEYFRAMES
        if (progress < CHECK_EVERY and not is_close) or number == meeting:
            continue
        match = yield from matcher.confirm(section, number, place, misses)
        if isinstance(match, Match) and isinstance(section.judge(match, place), Accepted):
            yield section.take(match, number)
        progress, misses = 0.0, 0 if number in section.fixes else misses + 1
        if misses:
            section.note_failure(number, match, place)


def grow_back(later: Section, earlier: Section | None, matcher: Matcher) -> Task[None]:
    """As far as a cut, or the earlier section's last fix. Each keyframe that both reach goes to the
    surer one. If they disagree, a link is wrong and there is no telling which: each keeps only its
    fixes over ground that the other does not match. The earlier may be left with none."""
    behind = list(matcher.keyframes.behind(later.model.first))[1:]
    last = max(earlier.fixes) if earlier else -1
    yield from grow(later, [number for number in behind if number >= last], matcher, last)
    both = sorted(later.model.stations.keys() & earlier.model.stations.keys()) if earlier else []
    if not (earlier and both):
        return
    middle = min(both, key=lambda n: max(earlier.place(n).sigma, later.place(n).sigma))
    verdict = earlier.place(middle).against(later.place(middle))
    if isinstance(verdict, Accepted):
        start = min(max(middle, last) + 1, min(later.fixes))
        end = start - 1
    else:
        rest = [number for number in behind if earlier.model.first <= number < later.model.first]
        yield from grow(later, rest, matcher, last, _PATIENCE)
        end = min(_surely_until(earlier, later, 1), max(later.fixes) - 1)
        start = int(np.clip(_surely_until(later, earlier, -1), end + 1, max(later.fixes)))
        for number in range(max(end, earlier.model.first), start):
            matcher.keyframes[number].refusal = verdict
        earlier.is_broken = later.is_disputed = True
    earlier.keep(earlier.model.first, end)
    later.keep(start, later.model.last)


def _surely_until(section: Section, rival: Section, direction: int) -> int:
    """Going this way between the section's fixes, the last keyframe before one that the rival
    matches as well in another place."""
    numbers = range(min(section.fixes), max(section.fixes) + 1)[::direction]
    claimed = range(min(rival.fixes), max(rival.fixes) + 1)
    for number in filter(claimed.__contains__, numbers):
        ours, theirs = (it.fixes[it.nearest_fix(number)].level for it in (section, rival))
        elsewhere = section.place(number).against(rival.place(number))
        if (
            isinstance(elsewhere, Refused)
            and decide(Evidence(ours, 0, rivals=[theirs])) != Accepted()
        ):
            return number - direction
    return numbers[-1]
