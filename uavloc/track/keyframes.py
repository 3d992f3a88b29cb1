"""A flight's keyframes by number, and how they hang together."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from uavloc.solve.model import Sighting
from uavloc.track.odometry import KEY_FRAMES, Key
from uavloc.verify.reasons import Reason, Refused

# Distances are in spans: sides of a footprint.
CHECK_EVERY = 0.22
"""A keyframe is matched against the map once the flight has come this far from the last."""
_STRIP_LENGTH, STRIP_KEYFRAMES = 1.8, 14


@dataclass
class Keyframe:
    key: Key
    refusal: Refused | None = None
    """Why it has no place, as far as a search or a contradiction has told."""
    searched_in_full: bool = False

    @property
    def follows_a_cut(self) -> bool:
        return self.key.motion is None

    @property
    def progress(self) -> float:
        """Since the keyframe before, in spans. A long hover counts as a move."""
        return max(self.key.sighting.novelty, CHECK_EVERY * self.key.frames / KEY_FRAMES)

    def refuse(self, refusal: Refused) -> None:
        """Any other reason says more than that nothing was found."""
        if refusal.reason is not Reason.NOT_FOUND or not self.refusal:
            self.refusal = refusal


class Keyframes(dict[int, Keyframe]):
    """`count` have been added; the oldest may have been dropped."""

    count = 0

    def add(self, key: Key) -> None:
        self[self.count] = Keyframe(key)
        self.count += 1

    def sighting(self, number: int) -> Sighting:
        return self[number].key.sighting

    def chains(self) -> list[range]:
        """The numbers, split at the cuts."""
        starts = [number for number, keyframe in self.items() if keyframe.follows_a_cut]
        return [range(start, stop) for start, stop in pairwise([*starts, self.count])]

    def behind(self, number: int) -> Iterator[int]:
        """This keyframe and those before it, back to a cut."""
        while number in self:
            yield number
            if self[number].follows_a_cut:
                return
            number -= 1

    def strip(self, numbers: Iterable[int], fixes: Container[int]) -> list[int]:
        """The first of these neighbours, short of the fixes, whose ground would prove nothing."""
        strip: list[int] = []
        length = 0.0
        for number in numbers:
            if (
                length > _STRIP_LENGTH
                or len(strip) == STRIP_KEYFRAMES
                or (strip and number in fixes)
            ):
                break
            strip.append(number)
            length += self.sighting(number).novelty
        return strip
