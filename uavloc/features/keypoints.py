"""Keypoints with their descriptors."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from uavloc.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Features:
    """N keypoints: `xy` (N, 2) pixels, `size` in pixels, `angle` in radians (x towards y)."""

    xy: Floats
    size: Floats
    angle: Floats
    descriptors: NDArray[Any]

    def __len__(self) -> int:
        return len(self.xy)

    def __getitem__(self, rows: Indices | Mask | slice) -> "Features":
        return Features(self.xy[rows], self.size[rows], self.angle[rows], self.descriptors[rows])
