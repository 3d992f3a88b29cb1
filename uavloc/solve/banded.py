"""Normal equations in which a station meets only its neighbours and the shared values.

They are solved, and their covariance found, in time and memory linear in the flight's length.
"""

from typing import NamedTuple

import numpy as np

from uavloc.arrays import Floats
from uavloc.runtime.compiled import kernel
from uavloc.solve.model import SHARED, STATE


class Normals(NamedTuple):
    """`band[i, d]` is the matrix at row i, column i + d. `border` has the columns of the shared
    values and then the gradient, in the stations' rows and then in those of the shared values."""

    band: Floats
    border: Floats

    @classmethod
    def empty(cls, stations: int, reach: int) -> "Normals":
        """For points that are seen by up to `reach` stations in a row."""
        rows = stations * STATE
        return cls(np.zeros((rows, reach * STATE)), np.zeros((rows + SHARED, SHARED + 1)))


class Factored:
    """With each diagonal element raised by the share `damping`."""

    def __init__(self, normals: Normals, damping: float = 0.0) -> None:
        self._band, border = normals.band.copy(), normals.border[:-SHARED]
        self._band[:, 0] *= 1 + damping
        self._through = border.copy()
        _factor_and_solve(self._band, self._through)
        corner = normals.border[-SHARED:] * (1 + damping * np.eye(SHARED, SHARED + 1))
        corner -= border[:, :SHARED].T @ self._through
        self._shared = np.linalg.inv((corner[:, :SHARED] + corner[:, :SHARED].T) / 2)
        self._gradient = corner[:, SHARED]

    def step(self) -> Floats:
        """Gauss-Newton's, for the stations' states and then the shared values."""
        shared = self._shared @ self._gradient
        return -np.append(self._through[:, SHARED] - self._through[:, :SHARED] @ shared, shared)

    def covariances(self) -> Floats:
        """For each station, that of its state followed by the shared values."""
        through = self._through[:, :SHARED].reshape(-1, STATE, SHARED)
        joint = np.empty((len(through), STATE + SHARED, STATE + SHARED))
        _diagonal_blocks(self._band, joint)
        cross = -through @ self._shared
        joint[:, :STATE, :STATE] -= cross @ through.transpose(0, 2, 1)
        joint[:, :STATE, STATE:], joint[:, STATE:, :STATE] = cross, cross.transpose(0, 2, 1)
        joint[:, STATE:, STATE:] = self._shared
        return (joint + joint.transpose(0, 2, 1)) / 2  # rounding would grow from window to window


@kernel
def _factor_and_solve(band: Floats, columns: Floats) -> None:
    """L D L^T in place, D in the first column; `columns` become the solutions."""
    rows, width = band.shape
    for i in range(rows):
        row, reach = band[i], min(width, rows - i)
        row[0] = max(row[0], 1e-12)
        for d in range(1, reach):
            factor, below, rest = row[d] / row[0], band[i + d], row[d:]
            for j in range(reach - d):
                below[j] -= factor * rest[j]
            for j in range(columns.shape[1]):
                columns[i + d, j] -= factor * columns[i, j]
            row[d] = factor
    for i in range(rows - 1, -1, -1):
        for j in range(columns.shape[1]):
            columns[i, j] /= band[i, 0]
        for d in range(1, min(width, rows - i)):
            for j in range(columns.shape[1]):
                columns[i, j] -= band[i, d] * columns[i + d, j]


@kernel
def _diagonal_blocks(factors: Floats, blocks: Floats) -> None:
    """Of the inverse, by Takahashi's recursion, which needs no element outside the band."""
    rows, width = factors.shape
    inverse = np.zeros((width, width))  # a ring of the rows below
    for i in range(rows - 1, -1, -1):
        row, ours, reach = factors[i], inverse[i % width], min(width, rows - i)
        for d in range(width):
            ours[d] = 0
        for d in range(1, reach):
            below, rest, sums = inverse[(i + d) % width], row[d:], ours[d:]
            total = row[d] * below[0]
            for j in range(1, reach - d):
                total += rest[j] * below[j]
                sums[j] -= row[d] * below[j]
            ours[d] -= total
        ours[0] = 1 / row[0]
        for d in range(1, reach):
            ours[0] -= row[d] * ours[d]
        station, first = i // STATE, i % STATE
        for d in range(STATE - first):
            blocks[station, first, first + d] = blocks[station, first + d, first] = ours[d]
