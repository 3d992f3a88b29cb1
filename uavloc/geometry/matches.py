"""Putative matches between two images."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uavloc.arrays import Floats
from uavloc.errors import InputError

# Far beyond any image or map, and small enough that squares of products stay finite.
_LARGEST = 1e12


class Matches:
    """N pairs of points, with what the detector knows about each pair.

    `query_xy` and `target_xy` are (N, 2) pixels. The rest is optional, one value a match:
    `scale` is target size / query size, `rotation` is target angle - query angle in radians
    (OpenCV's convention: x towards y), and `ratio` is nearest / second nearest descriptor distance.
    `affine` (N, 2, 2), from query to target, takes the place of `scale` and `rotation`.

    The arrays are read-only copies, so that one filter cannot change what the next one gets.
    """

    __slots__ = ("affine", "query_xy", "ratio", "rotation", "scale", "target_xy")

    def __init__(
        self,
        query_xy: ArrayLike,
        target_xy: ArrayLike,
        *,
        scale: ArrayLike | None = None,
        rotation: ArrayLike | None = None,
        ratio: ArrayLike | None = None,
        affine: ArrayLike | None = None,
    ) -> None:
        self.query_xy = _checked("query_xy", query_xy, None, (2,))
        count = len(self.query_xy)
        self.target_xy = _checked("target_xy", target_xy, count, (2,))
        self.scale = None if scale is None else _checked("scale", scale, count)
        self.rotation = None if rotation is None else _checked("rotation", rotation, count)
        self.ratio = None if ratio is None else _checked("ratio", ratio, count)
        self.affine = None if affine is None else _checked("affine", affine, count, (2, 2))
        if (scale is None) != (rotation is None):
            raise InputError("scale and rotation go together: give both or neither")
        if scale is not None and affine is not None:
            raise InputError("affine takes the place of scale and rotation: give one or the other")
        if self.scale is not None and (self.scale < 1 / _LARGEST).any():
            raise InputError("scale must be positive: give target size / query size")
        if self.ratio is not None and ((self.ratio < 0) | (self.ratio > 1)).any():
            raise InputError("ratio must lie from 0 to 1: give nearest / second nearest distance")
        if self.affine is not None and (abs(np.linalg.det(self.affine)) < _LARGEST**-2).any():
            raise InputError("affine holds a singular matrix: remove that match")

    def __len__(self) -> int:
        return len(self.query_xy)

    def __repr__(self) -> str:
        known = [name for name in self.__slots__ if getattr(self, name) is not None]
        return f"<{len(self)} Matches with {', '.join(known)}>"

    def __getitem__(self, rows: NDArray[Any] | list[int] | slice) -> "Matches":
        """The matches that a mask, a list of indices or a slice selects."""
        columns = {name: getattr(self, name) for name in self.__slots__}
        return Matches(**{name: c[rows] for name, c in columns.items() if c is not None})

    def scale_and_rotation(self) -> tuple[Floats, Floats] | None:
        """Each match's scale and turn, as given or from `affine`; None for points alone."""
        if self.affine is not None:
            (a, b), (c, d) = self.affine.transpose(1, 2, 0)
            return np.sqrt(abs(a * d - b * c)), np.arctan2(c - b, a + d)
        if self.scale is None or self.rotation is None:
            return None
        return self.scale, self.rotation


def _checked(name: str, values: ArrayLike, count: int | None, row: tuple[int, ...] = ()) -> Floats:
    shape = " x ".join(["N", *map(str, row)])
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: give {shape} of them") from error
    if array.shape == (0,):
        array = array.reshape(0, *row)
    elif array.shape[1:] == (1, *row):  # as OpenCV holds points, and MATLAB columns
        array = array[:, 0]
    if array.ndim == 0 or array.shape[1:] != row:
        raise InputError(f"{name} has shape {array.shape}: give {shape} numbers")
    if count is not None and len(array) != count:
        raise InputError(f"{name} has {len(array)} rows and query_xy has {count}: give one a match")
    sound = abs(array) <= _LARGEST
    if not sound.all():
        where = tuple(np.argwhere(~sound)[0])
        raise InputError(f"{name} holds {array[where]} in row {where[0]}: remove that match")
    array.flags.writeable = False
    return array
