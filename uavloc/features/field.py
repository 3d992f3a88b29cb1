"""The structure field: what survives a change of season, sensor and light.

Four channels a pixel. Two hold the orientation of the edges as a doubled angle, which is blind to
contrast reversal; colour edges count as well as bright ones. One holds fine light-and-dark detail
and one fine colour detail, which tell a roof from a yard where their outlines are alike. Each is
divided by its local strength, so that faint ground weighs nearly as much as a white roof.
"""

import cv2
import numpy as np

from uavloc.arrays import Floats, Image, Mask
from uavloc.runtime.compiled import kernel

# The field is zero within this window of a missing pixel.
_REACH = np.ones((7, 7), np.uint8)
# Logarithms make it blind to exposure and white balance; the offset quiets noise in shadows.
_LOG = np.log(np.arange(256, dtype=np.float32) + 10)
# These weights and sizes best told the right place from the best wrong one over five pairs of
# imagery from different years and sensors; the optimum is broad. Each row is for the edges, the
# light detail or the colour detail: its weight, and a floor of about the strength of JPEG noise,
# which keeps water and blank walls near zero.
_GAINS = np.array([(1.0, 0.1), (0.4, 0.003), (0.3, 0.008)], np.float32)
_SHARE_OF_MEAN = 0.35
_SLIGHT, _DETAIL = (
    cv2.getGaussianKernel(taps, sigma, cv2.CV_32F).ravel() for taps, sigma in ((3, 0.6), (7, 1.9))
)
_NEAR, _AROUND = (np.full(taps, 1 / taps, np.float32) for taps in (5, 9))


def structure_field(rgb: Image, valid: Mask | None = None) -> Floats:
    """(rows, columns, 4) float32. Compare two fields by their dot product."""
    inside = np.ones(rgb.shape[:2], np.float32)
    if valid is not None and not valid.all():
        inside[:] = cv2.erode(valid.astype(np.uint8), _REACH)
    field = np.empty((*rgb.shape[:2], 4), np.float32)
    _fill(cv2.LUT(rgb, _LOG), inside, field)
    return field


@kernel
def _fill(logs: Floats, inside: Floats, field: Floats) -> None:
    rows, columns = inside.shape
    planes = np.zeros((10, rows, columns), np.float32)
    light, red, yellow = planes[0], planes[1], planes[2]
    cosine, sine, strength = planes[3], planes[4], planes[5]
    gain, smooth, broad, tint = planes[6], planes[7], planes[8], planes[9]
    for y in range(rows):
        for x in range(columns):
            r, g, b = logs[y, x, 0], logs[y, x, 1], logs[y, x, 2]
            # Opponent colours, scaled to count alike as edges.
            light[y, x], red[y, x] = (r + g + b) * np.float32(1 / 3), (r - g) * np.float32(2)
            yellow[y, x] = (r + g) * np.float32(0.5) - b
            tint[y, x] = red[y, x] - np.float32(0.8) * yellow[y, x]
    for index in range(3):
        _add_gradient(planes[index], cosine, sine, strength)
    cosines, sines, strengths = cosine.ravel(), sine.ravel(), strength.ravel()
    for i in range(len(strengths)):
        strengths[i] = np.sqrt(strengths[i] + np.float32(1e-9))
        cosines[i], sines[i] = cosines[i] / strengths[i], sines[i] / strengths[i]

    for channel in range(4):
        plane = planes[(3, 4, 0, 9)[channel]]
        values, smooths, broads, gains = plane.ravel(), smooth.ravel(), broad.ravel(), gain.ravel()
        if channel < 2:
            if channel == 0:
                _evening_gain(strength, inside, _NEAR, _GAINS[0], gain)
            _convolve(plane, _SLIGHT, smooth)
            for i in range(len(values)):
                smooths[i] *= gains[i]
            _convolve(smooth, _AROUND, broad)
            for i in range(len(values)):
                values[i] = smooths[i] - broads[i]
            scale = inside
        else:
            _convolve(plane, _DETAIL, smooth)
            for i in range(len(values)):
                values[i] -= smooths[i]
                smooths[i] = abs(values[i])
            _evening_gain(smooth, inside, _AROUND, _GAINS[channel - 1], gain)
            scale = gain
        for y in range(rows):
            for x in range(columns):
                field[y, x, channel] = plane[y, x] * scale[y, x]


@kernel
def _add_gradient(plane: Floats, cosine: Floats, sine: Floats, energy: Floats) -> None:
    """Add the square of the Scharr gradient, as a complex number, and its magnitude."""
    side, middle = np.float32(3), np.float32(10)
    for y in range(1, len(plane) - 1):
        up, row, down = plane[y - 1], plane[y], plane[y + 1]
        cosines, sines, energies = cosine[y, 1:], sine[y, 1:], energy[y, 1:]
        for x in range(len(row) - 2):
            falling, rising = down[x + 2] - up[x], up[x + 2] - down[x]
            gx = side * (falling + rising) + middle * (row[x + 2] - row[x])
            gy = side * (falling - rising) + middle * (down[x + 1] - up[x + 1])
            cosines[x] += gx * gx - gy * gy
            sines[x] += gx * gy + gx * gy
            energies[x] += gx * gx + gy * gy


@kernel
def _evening_gain(size: Floats, inside: Floats, taps: Floats, terms: Floats, gain: Floats) -> None:
    """The weight over the local size, softened by the mean size and the floor."""
    sizes, insides, gains = size.ravel(), inside.ravel(), gain.ravel()
    total = count = np.float32(1e-9)
    for i in range(len(sizes)):
        sizes[i] *= insides[i]
        total, count = total + sizes[i], count + insides[i]
    _convolve(size, taps, gain)
    weight, floor = terms[0], np.float32(_SHARE_OF_MEAN * total / count + terms[1])
    for i in range(len(sizes)):
        gains[i] = weight * insides[i] / (gains[i] + floor)


@kernel
def _convolve(plane: Floats, taps: Floats, result: Floats) -> None:
    """With symmetric taps along both axes, the border repeated."""
    rows, columns = plane.shape
    reach = len(taps) // 2
    padded = np.empty(columns + 2 * reach, np.float32)
    line = padded[reach:]
    for y in range(rows):
        row, out, tap = plane[y], result[y], taps[reach]
        for x in range(columns):
            line[x] = tap * row[x]
        for k in range(1, reach + 1):
            above, below, tap = plane[max(y - k, 0)], plane[min(y + k, rows - 1)], taps[reach + k]
            for x in range(columns):
                line[x] += tap * (above[x] + below[x])
        for k in range(reach):
            padded[k], line[columns + k] = line[0], line[columns - 1]
        tap = taps[reach]
        for x in range(columns):
            out[x] = tap * line[x]
        for k in range(1, reach + 1):
            left, right, tap = padded[reach - k :], padded[reach + k :], taps[reach + k]
            for x in range(columns):
                out[x] += tap * (left[x] + right[x])
