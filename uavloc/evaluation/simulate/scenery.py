"""Paints a landscape as a satellite would see it. Lengths are in metres, colours RGB."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uavloc.arrays import Floats, Image
from uavloc.evaluation.simulate.parcels import Parcels, cut_parcels

Colour = Sequence[float] | Floats
_CROPS = [
    (104, 128, 70), (88, 116, 62), (124, 140, 78), (140, 150, 92), (186, 170, 116),
    (170, 152, 104), (140, 116, 88), (118, 98, 78), (96, 124, 76), (156, 156, 96),
]  # fmt: skip
_ROOFS = [(172, 96, 72), (150, 84, 68), (186, 122, 92), (112, 112, 118), (200, 200, 196)]
_CARS = [(230, 230, 228), (40, 44, 52), (168, 44, 40), (60, 88, 140), (160, 164, 170)]
_SHADOW = np.array([0.55, 0.42])  # on the ground, for each metre of height
_SUBPIXEL_BITS = 4


def fractal_noise(
    side_px: int, width_px: float, rng: np.random.Generator, octaves: int, falloff: float = 0.6
) -> Floats:
    """Smooth noise of about unit spread, whose widest bumps are `width_px` across."""
    total: Image = np.zeros((2, 2), np.float32)
    for octave in range(octaves):
        cells = min(side_px, int(side_px / width_px * 2**octave) + 2)
        total = cv2.resize(total, (cells, cells), interpolation=cv2.INTER_CUBIC)
        total = total + falloff**octave * rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(total, (side_px, side_px), interpolation=cv2.INTER_CUBIC))


def paint_landscape(side_px: int, gsd_m: float, rng: np.random.Generator) -> Image:
    scene = _Scene(side_px, gsd_m, rng)
    parcels = cut_parcels(side_px * gsd_m, rng)
    scene.fields(parcels)
    scene.roads(parcels)
    scene.villages(parcels)
    return scene.finished()


class _Scene:
    """Layers that are painted apart and lit together: ground, shadows, roofs and tree crowns."""

    def __init__(self, side_px: int, gsd_m: float, rng: np.random.Generator) -> None:
        self.side_px, self.gsd_m, self.rng = side_px, gsd_m, rng
        self.ground: Image = np.full((side_px, side_px, 3), _CROPS[0], np.uint8)
        self.shadow: Image = np.zeros((side_px, side_px), np.uint8)
        self.taken, self.smooth = np.zeros_like(self.shadow), np.zeros_like(self.shadow)
        self.roofs: list[tuple[Floats, Colour]] = []
        self.trees: list[Floats] = []
        self.built_up = fractal_noise(side_px, 170 / gsd_m, rng, 2)

    def fields(self, parcels: Parcels) -> None:
        rng = self.rng
        for index, outline in enumerate(parcels.fields):
            colour = np.array(_CROPS[rng.integers(len(_CROPS))]) + rng.normal(0, 3, 3)
            low, high, kind = outline.min(axis=0), outline.max(axis=0), rng.random()
            spots = rng.uniform(low, high, (int(np.prod(high - low) / 30), 2))
            ring = outline.astype(np.float32)
            spots = spots[[cv2.pointPolygonTest(ring, tuple(spot), False) > 0 for spot in spots]]
            if index % 40 == 17 and len(spots) > 40:
                self._pond(outline, spots)
            elif kind < 0.13:
                self._fill(self.ground, outline, (70, 88, 54))
                self.trees += list(spots)
            elif kind < 0.36:
                self._fill(self.ground, outline, rng.normal((112, 132, 76), 5))
                self.trees += list(spots[:: rng.integers(12, 50)])
            else:
                self._plough(outline, colour)
                for spot in spots[:: rng.integers(15, 60)]:  # bales, stones and bare patches
                    self._disc(
                        self.ground, spot, rng.uniform(0.5, 1.3), colour * rng.normal(1, 0.2)
                    )
        for hedge in parcels.hedges:
            if rng.random() < 0.25:
                self._line(self.ground, hedge, 2.6, (184, 170, 138))
            else:
                self._line(self.ground, hedge, 1.6, (78, 98, 58))
                grown = rng.random(len(hedge)) < rng.choice([0.1, 0.4, 0.9])
                self.trees += list(rng.normal(hedge[grown], 1.3))

    def roads(self, parcels: Parcels) -> None:
        widths = [8 if index < 3 else 5.5 for index in range(len(parcels.roads))]
        for road, width in zip(parcels.roads, widths, strict=True):
            self._line(self.ground, road, width + 3, (158, 156, 124))
            self._line(self.taken, road, width + 2, (255,))
        for road, width in reversed(list(zip(parcels.roads, widths, strict=True))):
            self._line(self.ground, road, width, np.array([112, 112, 114]) + (8 - width) * 9)
            self._line(self.smooth, road, width, (170,))
        for road in parcels.roads[:3]:
            for start, end in pairwise(road):
                self._line(self.ground, np.array([start, (start + end) / 2]), 0.2, (190, 190, 184))

    def villages(self, parcels: Parcels) -> None:
        rng = self.rng
        for road in parcels.roads:
            for spot, step in zip(road[:-1], np.diff(road, axis=0), strict=True):
                along = step / np.hypot(*step)
                axes = np.array([along, [-along[1], along[0]]]) * rng.choice([-1, 1])
                if rng.random() < 0.05:
                    car = _box(spot + 1.6 * axes[1], axes, (2.2, 0.9))
                    self._stand(car, 1.4)
                    self.roofs.append((car, _CARS[rng.integers(len(_CARS))]))
                if rng.random() < 0.04 + self._at(self.built_up, spot):
                    self._house(spot, axes, rng.uniform(13, 19) + 22 * (rng.random() < 0.3))

    def finished(self) -> Image:
        side, rng = self.side_px, self.rng
        crowns = self._crowns()
        soil = 0.04 * fractal_noise(side, 45 / self.gsd_m, rng, 6, falloff=0.8)
        soil += 0.02 * rng.standard_normal((side, side), np.float32)
        light = 1 + soil * (1 - self.smooth / np.float32(255))
        light *= 1 - cv2.GaussianBlur(self.shadow, (0, 0), 0.7) * np.float32(0.52 / 255)
        image = cv2.multiply(self.ground, cv2.merge([light] * 3), dtype=cv2.CV_8U)
        for outline, colour in self.roofs:
            self._fill(image, outline, colour)
        leaves = 1 + 0.11 * fractal_noise(side, 1.6 / self.gsd_m, rng, 2)
        foliage = cv2.multiply(crowns[..., :3], cv2.merge([leaves] * 3), dtype=cv2.CV_8U)
        bare = cv2.merge([255 - crowns[..., 3]] * 3)
        image = cv2.add(cv2.multiply(image, bare, scale=1 / 255), foliage)
        return cv2.GaussianBlur(image, (0, 0), 0.5)

    def _crowns(self) -> Image:
        """Trees as RGBA with the colour multiplied by alpha. Their shadows go to that layer."""
        rng, crowns = self.rng, np.zeros((self.side_px, self.side_px, 4), np.uint8)
        for spot in self.trees:
            if self._at(self.taken, spot):
                continue
            radius = rng.uniform(1.8, 4.4)
            green = np.array([58, 86, 46]) * rng.uniform(0.8, 1.2) + (rng.uniform(-6, 14), 0, 0)
            for reach in (0.8, 1.5):
                self._disc(self.shadow, spot + reach * radius * _SHADOW, radius * 0.9, (255,))
            for lobe in rng.normal(spot, radius * 0.3, (3, 2)):
                self._disc(crowns, lobe, radius * 0.72, (*green * 0.78, 255))
            for size, light in ((0.7, 1.05), (0.4, 1.3)):
                sunward = spot - (1 - size) * radius * _SHADOW
                self._disc(crowns, sunward, radius * size, (*green * light, 255))
        return crowns

    def _plough(self, outline: Floats, colour: Floats) -> None:
        """Furrows of uneven spacing and depth, so that no two stretches look alike."""
        self._fill(self.ground, outline, colour)
        pixels = np.round(outline / self.gsd_m).astype(np.int32)
        (left, top), (right, bottom) = np.clip([pixels.min(0), pixels.max(0)], 0, self.side_px)
        if left == right or top == bottom:
            return
        inside = np.zeros((bottom - top, right - left), np.uint8)
        cv2.fillPoly(inside, [pixels - (left, top)], (1,))
        angle = np.radians(cv2.minAreaRect(pixels)[2] + self.rng.choice([0, 90]))
        rows, columns = np.ogrid[: bottom - top, : right - left]
        across = (columns * np.cos(angle) + rows * np.sin(angle)) * self.gsd_m
        stops = across.min() + self.rng.uniform(0.8, 2, int(np.ptp(across)) + 2).cumsum()
        depths = self.rng.uniform(0, self.rng.uniform(3, 9), len(stops))
        depths[::2] *= -1
        window = self.ground[top:bottom, left:right]
        window[:] = np.clip(window + (np.interp(across, stops, depths) * inside)[..., None], 0, 255)

    def _pond(self, outline: Floats, spots: Floats) -> None:
        self._fill(self.ground, outline, (106, 130, 76))
        middle = spots.mean(axis=0)
        shore = cv2.blur(np.tile(outline - middle, (3, 1)), (1, 9))[len(outline) : -len(outline)]
        turn = np.linspace(0, 2 * np.pi, len(shore))[:, None]
        shore = shore * (0.75 + 0.1 * np.sin(3 * turn + self.rng.uniform(0, 6)))
        for size, colour in ((1.08, (160, 154, 116)), (1, (76, 104, 98)), (0.88, (56, 88, 98))):
            self._fill(self.ground, middle + shore * size, colour)
        for layer in (self.taken, self.smooth):
            self._fill(layer, middle + shore, (220,))
        self.trees += list(spots[::5])

    def _house(self, gate: Floats, axes: Floats, set_back_m: float) -> None:
        rng, spot = self.rng, gate + set_back_m * axes[1]
        half = rng.uniform((5, 3.4), (8.5, 5)) * (1.6 if rng.random() < 0.1 else 1)
        plot = _box(spot, axes, half + 2)
        if any(
            self._at(self.taken, point) for point in (spot, *plot, *(plot + plot[[1, 2, 3, 0]]) / 2)
        ):
            return
        self._fill(self.ground, _box(spot, axes, half + 5), rng.normal((110, 134, 80), 6))
        drive = np.array([gate + 4 * axes[1], spot]) + axes[0] * (half[0] + 1)
        self._line(self.ground, drive, 2.6, (178, 172, 158))
        self._fill(self.taken, plot, (255,))
        self.trees += list(rng.normal(spot + 8 * axes[1], 7, (3, 2)))
        colour = np.array(_ROOFS[rng.integers(len(_ROOFS))]) * rng.uniform(0.88, 1.08)
        if rng.random() < 0.55:
            wing = spot + (half * (rng.uniform(-0.6, 0.6), rng.choice([-1, 1]))) @ axes
            self._gable(wing, axes[::-1], half * 0.65, colour)
        self._gable(spot, axes, half, colour)
        chimney = spot + (half * rng.uniform(-0.7, 0.7, 2)) @ axes
        self.roofs.append((_box(chimney, axes, (0.5, 0.5)), colour * 0.5))

    def _gable(self, spot: Floats, axes: Floats, half: Floats, colour: Floats) -> None:
        self._stand(_box(spot, axes, half), self.rng.uniform(4, 7))
        for slope in (axes[1], -axes[1]):
            outline = _box(spot + slope * half[1] / 2, axes, half * (1, 0.5))
            self.roofs.append((outline, colour * (1 - 0.27 * slope @ _SHADOW)))

    def _stand(self, outline: Floats, height_m: float) -> None:
        swept = np.vstack([outline, outline + height_m * _SHADOW]).astype(np.float32)
        self._fill(self.shadow, np.asarray(cv2.convexHull(swept), float)[:, 0], (255,))

    def _at(self, layer: Image, spot: Floats) -> float:
        x, y = (min(max(int(value / self.gsd_m), 0), self.side_px - 1) for value in spot)
        return float(layer[y, x])

    def _fixed(self, metres: ArrayLike) -> Image:
        return np.asarray(np.multiply(metres, 2**_SUBPIXEL_BITS / self.gsd_m), np.int32)

    def _fill(self, layer: Image, outline: Floats, colour: Colour) -> None:
        cv2.fillPoly(layer, [self._fixed(outline)], _ink(colour), cv2.LINE_AA, _SUBPIXEL_BITS)

    def _line(self, layer: Image, points: Floats, width_m: float, colour: Colour) -> None:
        width, line = max(1, round(width_m / self.gsd_m)), [self._fixed(points)]
        cv2.polylines(layer, line, False, _ink(colour), width, cv2.LINE_AA, _SUBPIXEL_BITS)

    def _disc(self, layer: Image, spot: Floats, radius_m: float, colour: Colour) -> None:
        x, y, radius = self._fixed((*spot, radius_m)).tolist()
        cv2.circle(layer, (x, y), radius, _ink(colour), -1, cv2.LINE_AA, _SUBPIXEL_BITS)


def _ink(colour: Colour) -> list[float]:
    return [float(value) for value in colour]


def _box(middle: Floats, axes: Floats, half: ArrayLike) -> Floats:
    return np.asarray(middle + (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half) @ axes)
