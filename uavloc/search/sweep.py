"""Correlate the view's structure field with the map's at every place, heading and scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from uavloc.arrays import Floats, size_of
from uavloc.features.field import structure_field
from uavloc.features.view import View, warped
from uavloc.geometry.homography import centre, corners, similarity, transform, translation
from uavloc.maps.store.map import Map
from uavloc.maps.store.warping import map_as_seen
from uavloc.runtime.compiled import kernel
from uavloc.runtime.tasks import Task
from uavloc.runtime.threads import Mapper
from uavloc.search.region import Box

Spectra = NDArray[np.complex64]

# A frame 53 px wide loses little against one of 128, and each step in heading or scale moves its
# typical pixel by about one.
FRAME_SPAN = 40.0
_HEADING_STEP_PX = 4.2
_HEADING_HINT_SINE = 0.3  # a compass is good to about 17 degrees
_BLOCK_PX = 256
_FIELD_COST, _PLAIN_COST = 24, 48  # in pairs of headings: preparing a block; all of a plain one
_TEMPLATE_WORK, _BLOCK_WORK = 0.4, 4.0
_PEAKS_PER_BLOCK = 6
_PEAK_SPACING = 3
# The finest detail is the first to be lost between two headings or scales, so it is not correlated.
_BANDWIDTH = 0.5


@dataclass(frozen=True)
class Block:
    """A square of the map at one scale: its corner on the grid, and its pixel in grid pixels."""

    x: float
    y: float
    pixel: float
    angle: float | None = None
    """Only headings near this one, or its opposite, are tried."""


class Sweep:
    """One view, turned to every heading and ready to be correlated with blocks of the map."""

    def __init__(self, view: View, site: Map, *, small: bool = False) -> None:
        self._site = site
        # A strip is swept more coarsely than a frame, but over more pixels in all.
        self.span = FRAME_SPAN * view.frames**0.2
        rgb, valid, self._from_view = view.layer(self.span)
        self._rgb, self._valid = rgb, valid
        self._middle = centre(size_of(rgb))
        spots = corners(size_of(rgb)) if valid is None else np.argwhere(valid)[:, ::-1]
        self._radius = int(np.hypot(*(spots - self._middle).T).max(initial=1)) + 1
        self._side = 2 * fft.next_fast_len(2 * self._radius, real=True)
        if not small:
            self._side = max(_BLOCK_PX, 2 * fft.next_fast_len(3 * self._radius, real=True))
        self._band = 2 * fft.next_fast_len(int(self._side * _BANDWIDTH / 2), real=True)
        self._stride = self._side - 2 * self._radius
        # Half a turn mirrors a template through its middle, which conjugates its spectrum.
        count = round(np.pi * self._radius / _HEADING_STEP_PX)
        self._angles = np.arange(count) * np.pi / count
        self._templates: dict[int, Spectra] = {}

    @classmethod
    def around(
        cls,
        view: View,
        site: Map,
        middle: Floats,
        ground_spans: Sequence[float],
        angle: float | None = None,
    ) -> Task[list[Floats]]:
        """The best places within about a footprint of a point, best first."""
        sweep, (x, y) = cls(view, site, small=True), middle
        blocks = [next(sweep.blocks(span, (x, y, x, y), angle)) for span in ground_spans]
        return (yield from sweep.best(blocks, _PEAKS_PER_BLOCK))

    def best(self, blocks: Sequence[Block], count: int, mapper: Mapper = map) -> Task[list[Floats]]:
        """The best places in these blocks, best first, as homographies from view to grid."""
        missing = {i for block in blocks for i in self._headings(block)} - self._templates.keys()
        for index, template in zip(missing, mapper(self._template, missing), strict=True):
            self._templates[index] = template
            yield _TEMPLATE_WORK * (self._side / _BLOCK_PX) ** 2
        places = []
        for block, peaks in zip(blocks, mapper(self._scan, blocks), strict=True):
            places += peaks
            yield _BLOCK_WORK * self.cost([block])
        places.sort(key=lambda place: -place[0])
        return [guess for _, guess in places[:count]]

    def cost(self, blocks: Sequence[Block]) -> float:
        """The work of these blocks, counted in blocks of a plain frame at every heading."""
        headings = sum(len(self._headings(block)) + _FIELD_COST for block in blocks)
        return float(headings / _PLAIN_COST * (self._side / _BLOCK_PX) ** 2)

    def blocks(self, ground_span: float, box: Box, angle: float | None = None) -> Iterator[Block]:
        """Those that put the view's middle anywhere in the box, at this span in grid pixels."""
        pixel = ground_span / self.span
        step, rim = self._stride * pixel, self._radius * pixel
        counts = np.maximum(np.ceil(np.subtract(box[2:], box[:2]) / step), 1)
        x, y = (np.add(box[2:], box[:2]) - counts * step) / 2 - rim
        for row, column in np.ndindex(int(counts[1]), int(counts[0])):
            yield Block(x + column * step, y + row * step, pixel, angle)

    def nearest_blocks(self, ground_span: float, middle: Floats, count: int) -> list[Block]:
        """The block around a point, and the nearest of its eight neighbours that are on the map."""
        first = next(self.blocks(ground_span, (middle[0], middle[1], middle[0], middle[1])))
        step = self._stride * first.pixel
        moves = np.array(list(np.ndindex(3, 3))) * step - step
        room = np.minimum(middle + moves, self._site.size - (middle + moves)).min(axis=1)
        order = sorted(np.flatnonzero(room > -step / 4), key=lambda i: (moves[i].any(), -room[i]))
        return [Block(first.x + x, first.y + y, first.pixel) for x, y in moves[order[:count]]]

    def _headings(self, block: Block) -> Sequence[int]:
        if block.angle is None:
            return range(len(self._angles))
        return list(np.flatnonzero(abs(np.sin(self._angles - block.angle)) < _HEADING_HINT_SINE))

    def _template(self, index: int) -> Spectra:
        """The spectrum of the turned view's field, with its middle at the origin."""
        width = 2 * self._radius + 1
        turn = similarity(1, self._angles[index], self._middle, centre((width, width)))
        field = structure_field(*warped(self._rgb, self._valid, turn, (width, width)))
        wrapped = np.arange(width) - self._radius
        rows = np.zeros((4, width, self._side), np.float32)  # the rest are empty, and are skipped
        rows[:, :, wrapped] = field.transpose(2, 0, 1) / (np.linalg.norm(field) + 1)
        half = np.zeros((4, self._side, self._side // 2 + 1), np.complex64)
        half[:, wrapped] = fft.rfft(rows)
        return self._low_band(half)

    def _low_band(self, rows_done: Spectra) -> Spectra:
        """Finish a 2D transform, keeping the frequencies that `_band` samples can hold."""
        half = self._band // 2
        spectrum = fft.fft(rows_done[:, :, : half + 1], axis=1)
        return np.concatenate([spectrum[:, :half], spectrum[:, -half:]], axis=1)

    def _scan(self, block: Block) -> list[tuple[float, Floats]]:
        to_grid = translation(block.x, block.y) @ np.diag([block.pixel, block.pixel, 1])
        rgb, valid = map_as_seen(self._site, to_grid, (self._side, self._side))
        if not valid.any():
            return []
        field = np.ascontiguousarray(structure_field(rgb, valid).transpose(2, 0, 1))
        spectrum = self._low_band(fft.rfft(field))
        sample = self._side / self._band
        rim = int(self._radius / sample)
        best = np.zeros((self._band - 2 * rim,) * 2, np.float32)
        which = np.zeros(best.shape, np.int32)
        products = np.empty((2, *spectrum.shape[1:]), np.complex64)
        for index in self._headings(block):
            _multiply(_flat(self._templates[index]), _flat(spectrum), _flat(products))
            rows = fft.ifft(products, axis=1, overwrite_x=True)[:, rim : rim + len(best)]
            _keep_best(fft.irfft(rows, self._band), rim, index, best, which)
        tops = cv2.dilate(best, np.ones((_PEAK_SPACING,) * 2, np.uint8))
        peaks = np.flatnonzero((best == tops) & (best > 0))
        places = []
        for at in peaks[np.argsort(-best.flat[peaks])[:_PEAKS_PER_BLOCK]]:
            y, x = divmod(at, len(best))
            index, turned = divmod(which[y, x], 2)
            spot = transform(to_grid, ((x + rim) * sample, (y + rim) * sample))
            angle = self._angles[index] + np.pi * turned
            guess = similarity(block.pixel, angle, self._middle, spot) @ self._from_view
            places.append((float(best[y, x]), guess))
        return places


def _flat(spectra: Spectra) -> Floats:
    return spectra.view(np.float32).reshape(len(spectra), -1)


@kernel
def _multiply(template: Floats, spectrum: Floats, products: Floats) -> None:
    """Sum conj(t) s and t s over the channels; real and imaginary parts alternate."""
    plain, turned = products[0], products[1]
    for i in range(len(plain) // 2):
        re, im = 2 * i, 2 * i + 1
        ac = ad = bc = bd = np.float32(0)
        for channel in range(4):
            a, b = template[channel, re], template[channel, im]
            c, d = spectrum[channel, re], spectrum[channel, im]
            ac, ad, bc, bd = ac + a * c, ad + a * d, bc + b * c, bd + b * d
        plain[re], plain[im], turned[re], turned[im] = ac + bd, ad - bc, ac - bd, ad + bc


@kernel
def _keep_best(
    scores: Floats, rim: int, index: int, best: Floats, which: NDArray[np.int32]
) -> None:
    for turned in range(2):
        label = np.int32(2 * index + turned)
        for y in range(len(best)):
            new, old, labels = scores[turned, y, rim:], best[y], which[y]
            for x in range(len(old)):
                labels[x] = label if new[x] > old[x] else labels[x]
                old[x] = max(new[x], old[x])
