"""Comparing two structure fields cell by cell, over small shifts.

A *volume* is (cell rows, cell columns, 2r + 1, 2r + 1): each cell's dot product at each shift.
"""

import cv2
import numpy as np

from uavloc.arrays import Floats
from uavloc.runtime.compiled import kernel

CELL_PX = 8
_RUN = CELL_PX * 4  # one row of a cell, its channels interleaved

# Frequencies this many times as strong as the mean are halved: long straight roads agree with
# any other road, and must not pass for many separate agreements.
_WHITENING = 8.0


def significance(field: Floats, other: Floats) -> float:
    """How far two fields agree as they lie, in standard deviations of every other shift's score.

    The rivals are thus the same ground wrongly placed, with its own grain, contrast and blur.
    """
    rows, columns = (cv2.getOptimalDFTSize(side) for side in field.shape[:2])
    spectra = []
    for channels in (field, other):
        for pair in (0, 1):
            padded = np.zeros((rows, columns), np.complex64)
            padded[: field.shape[0], : field.shape[1]] = channels.view(np.complex64)[..., pair]
            spectra.append(cv2.dft(padded.view(np.float32).reshape(rows, columns, 2)))
    return _peak_over_spread(*(spectrum.view(np.complex64)[..., 0] for spectrum in spectra))


@kernel
def _peak_over_spread(a0: Floats, a1: Floats, b0: Floats, b1: Floats) -> float:
    """By Parseval's theorem, from the spectra of two channel pairs of each field."""
    rows, columns = a0.shape
    cross = a0 * np.conj(b0) + a1 * np.conj(b1)
    ours = a0.real**2 + a0.imag**2 + a1.real**2 + a1.imag**2
    theirs = b0.real**2 + b0.imag**2 + b1.real**2 + b1.imag**2
    power = np.sqrt(ours * theirs)
    floor = 2 * _WHITENING * power.mean() + 1e-9
    peak = spread = 0.0
    for y in range(rows):
        for x in range(columns):
            # Adding the opposite frequency keeps the real part of the correlation alone.
            term = cross[y, x] + np.conj(cross[-y, -x])
            weight = 1 / (power[y, x] + power[-y, -x] + floor)
            peak += term.real * weight
            spread += (term.real**2 + term.imag**2) * weight**2
    return float(peak / np.sqrt(spread + 1e-12))


def cell_volume(field: Floats, other: Floats) -> Floats:
    """`other` is larger than `field` by r on every side."""
    side = other.shape[0] - field.shape[0] + 1
    volume = np.zeros((field.shape[0] // CELL_PX, field.shape[1] // CELL_PX, side, side), "f4")
    _correlate(field.reshape(len(field), -1), other.reshape(len(other), -1), volume)
    return volume


def cell_centres(volume: Floats) -> Floats:
    """(cell rows, cell columns, 2) of x, y."""
    return np.indices(volume.shape[:2])[::-1].transpose(1, 2, 0) * CELL_PX + (CELL_PX - 1) / 2


@kernel
def _correlate(field: Floats, other: Floats, volume: Floats) -> None:
    rows, columns, side, _ = volume.shape
    products = np.empty(columns * _RUN, np.float32)
    for row in range(rows):
        for dy in range(side):
            for dx in range(side):
                products[:] = 0
                # Four rows a pass keep the sums in registers.
                for y in range(row * CELL_PX, (row + 1) * CELL_PX, 4):
                    a, b, c, d = field[y], field[y + 1], field[y + 2], field[y + 3]
                    e, f = other[y + dy, dx * 4 :], other[y + dy + 1, dx * 4 :]
                    g, h = other[y + dy + 2, dx * 4 :], other[y + dy + 3, dx * 4 :]
                    for i in range(len(products)):
                        products[i] += a[i] * e[i] + b[i] * f[i] + c[i] * g[i] + d[i] * h[i]
                for column in range(columns):
                    total, cell = np.float32(0), products[column * _RUN :]
                    for i in range(_RUN):
                        total += cell[i]
                    volume[row, column, dy, dx] = total


@kernel
def best_similarity(volume: Floats, steps: int) -> tuple[float, float, float, float, float]:
    """The best total over shifts, turns and scalings about the middle of the cells.

    Turn and scale take `steps` steps each way, each moving the far cells by 1.5 px. Returns the
    total and (a, b, x, y): a cell at u from the middle moves by [[a, -b], [b, a]] u + (x, y).
    """
    rows, columns, side, _ = volume.shape
    step = 1.5 / (max(rows, columns) * CELL_PX / 2)
    totals = np.empty((side, side), np.float32)
    best = (-np.inf, 0.0, 0.0, 0.0, 0.0)
    for i in range(-steps, steps + 1):
        for j in range(-steps, steps + 1):
            a, b = i * step, j * step
            totals[:] = 0
            for row in range(rows):
                for column in range(columns):
                    u, v = (column - (columns - 1) / 2) * CELL_PX, (row - (rows - 1) / 2) * CELL_PX
                    ox, oy = round(a * u - b * v), round(b * u + a * v)
                    left, right = max(0, -ox), min(side, side - ox)
                    for dy in range(max(0, -oy), min(side, side - oy)):
                        sums, cell = (
                            totals[dy, left:right],
                            volume[row, column, dy + oy, left + ox :],
                        )
                        for dx in range(right - left):
                            sums[dx] += cell[dx]
            at = int(totals.argmax())
            if totals.max() > best[0]:
                x, y = at % side - side // 2, at // side - side // 2
                best = (float(totals.max()), a, b, float(x), float(y))
    return best


@kernel
def patch_peaks(volume: Floats) -> Floats:
    """For the 3 x 3 cells around each cell, (x, y, height) of their best shift, to sub-pixels.

    The height is 0 where the best shift is on the rim, and so may lie beyond it.
    """
    rows, columns, side, _ = volume.shape
    flat = volume.reshape(rows, columns, side * side)
    peaks = np.zeros((rows, columns, 3))
    patch = np.empty(side * side, np.float32)
    for row in range(rows):
        for column in range(columns):
            patch[:] = 0
            for near_row in range(max(row - 1, 0), min(row + 2, rows)):
                for near_column in range(max(column - 1, 0), min(column + 2, columns)):
                    cell = flat[near_row, near_column]
                    for i in range(side * side):
                        patch[i] += cell[i]
            at = int(patch.argmax())
            y, x = at // side, at % side
            if 0 < x < side - 1 and 0 < y < side - 1 and flat[row, column, at] != 0:
                for axis, stride, whole in ((0, 1, x), (1, side, y)):
                    before, after = patch[at - stride], patch[at + stride]
                    bend = 2 * patch[at] - before - after + 1e-9
                    peaks[row, column, axis] = whole - side // 2 + (after - before) / (2 * bend)
                peaks[row, column, 2] = patch[at]
    return peaks
