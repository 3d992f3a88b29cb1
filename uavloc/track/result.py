"""The result for a flight."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from uavloc.track.fix import Fix
from uavloc.track.relief import Relief


@dataclass(frozen=True)
class Track:
    """One `Fix` for every frame, in order."""

    fixes: list[Fix] = field(repr=False)
    seconds_by_stage: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user should know: a truncated video, a missing extra."""
    relief: Relief = field(default_factory=Relief, repr=False)

    def __iter__(self) -> Iterator[Fix]:
        return iter(self.fixes)

    def __len__(self) -> int:
        return len(self.fixes)

    def __getitem__(self, index: int) -> Fix:
        return self.fixes[index]

    @property
    def placed(self) -> list[Fix]:
        return [fix for fix in self.fixes if fix.placed]
