"""A track as points, lines and rings on the ground, worked out once for all that draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uavloc.arrays import Floats, Indices
from uavloc.geometry.georeference import distance_m
from uavloc.outputs.homographies import Placements
from uavloc.track.fix import Fix

# Neighbouring frames further apart than this many footprints were not flown between: it is a cut.
_CUT_FOOTPRINTS = 3.0
# And so is a tenth of that within this time, which only a video's frames are.
_INSTANT_S = 0.2


@dataclass(frozen=True)
class Shapes:
    """`fixes` are every `stride`-th frame of one run; `connected` if they are a sequence."""

    fixes: Sequence[Fix]
    connected: bool
    stride: int = 1

    @cached_property
    def placed(self) -> Indices:
        return np.flatnonzero([fix.placed for fix in self.fixes])

    @cached_property
    def centres(self) -> Floats:
        """(N, 2) of latitude, longitude; NaN where lost."""
        return np.array([(f.center_lat, f.center_lon) for f in self.fixes], float).reshape(-1, 2)

    @cached_property
    def cameras(self) -> Floats:
        """(N, 2) of latitude, longitude; NaN where unknown."""
        return np.array([(f.camera_lat, f.camera_lon) for f in self.fixes], float).reshape(-1, 2)

    @cached_property
    def footprints(self) -> dict[int, Floats]:
        """By frame: closed anticlockwise rings (M, 2) of latitude, longitude."""
        fixes = {int(index): self.fixes[index] for index in self.placed}
        outlines = {i: outline for i, fix in fixes.items() if (outline := fix.outline) is not None}
        if not outlines:
            return {}
        counts = np.array([len(outline) for outline in outlines.values()])
        corners = np.concatenate(list(outlines.values()))
        owners = np.repeat(np.arange(len(counts)), counts + 1)
        ends = np.cumsum(counts + 1)
        backwards = (ends[owners] - 1 - np.arange(ends[-1])) % counts[owners]
        corners = corners[(np.cumsum(counts) - counts)[owners] + backwards]
        points = Placements([fixes[index] for index in outlines]).to_lat_lon(corners, owners)
        spans = zip(outlines, (ends - counts - 1).tolist(), ends.tolist(), strict=True)
        return {index: points[start:end] for index, start, end in spans}

    @cached_property
    def reach_m(self) -> float:
        """The diagonal of a typical footprint."""
        rings = list(self.footprints.values())
        sample = np.array([ring[:3] for ring in rings[:: len(rings) // 64 + 1]])
        return float(np.median(distance_m(sample[:, 0], sample[:, 2]))) if rings else 0.0

    @cached_property
    def stretches(self) -> list[Indices]:
        """The placed frames, split wherever no line should join one to the next."""
        placed = self.placed
        if not len(placed):
            return []
        steps_m = distance_m(self.centres[placed[:-1]], self.centres[placed[1:]])
        steps_s = np.diff(np.array([self.fixes[index].time_s for index in placed], float))
        share = np.where((steps_s > 0) & (steps_s < _INSTANT_S), 0.1, self.stride)
        joined = (np.diff(placed) == 1) & (steps_m <= _CUT_FOOTPRINTS * self.reach_m * share)
        return np.split(placed, np.flatnonzero(~(joined & self.connected)) + 1)

    @property
    def lines(self) -> list[Indices]:
        """The stretches that are more than one frame."""
        return [stretch for stretch in self.stretches if len(stretch) > 1]

    def spread(self, count: int, among: Indices | None = None) -> Indices:
        """Up to `count` of these frames (the placed ones by default), evenly by ground covered."""
        among = self.placed if among is None else among
        if len(among) <= count:
            return among
        steps_m = distance_m(self.centres[among[:-1]], self.centres[among[1:]])
        # The added millimetre spreads the choice over time when the aircraft only hovered.
        along = np.append(0, np.cumsum(np.minimum(steps_m, self.reach_m) + 1e-3))
        wanted = (np.arange(count) + 0.5) / count * along[-1]
        return np.unique(among[np.searchsorted(along, wanted)])
