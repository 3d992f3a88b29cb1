"""Keyframes drawn onto their solved relief and seen from above, as a map shows the ground.

Several of them make a strip, in which weak evidence adds up along the flight.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from uavloc.arrays import Floats, Size
from uavloc.features.view import View
from uavloc.geometry.homography import resizing, similarity, transform, translation
from uavloc.solve import model as m
from uavloc.solve.model import Station
from uavloc.solve.poses import plane_homographies
from uavloc.track.optics import seen_from_frame
from uavloc.track.picture import Picture

_SPAN_PX = 336.0  # of one frame: twice the verifier's finer resolution
_MESH_PX = 8
# Ground is used up to this many flying heights away, and this many times as far as the image
# centre. Farther ground is blurred and hidden by walls.
_MAX_RANGE, _MAX_RANGE_RATIO = 3.1, 1.8
_MIN_GROUND_SHARE = 0.15
_MAX_FRAMES = 9.0  # the canvas of a strip, in frames
_SAMPLES = np.stack(np.meshgrid(*[np.linspace(0, 1, 13)] * 2), axis=-1).reshape(-1, 2)
_SMOOTHING = ((2.4, 1.0), (9.0, 0.05))  # sigmas in mesh cells, and their weights


def orthoview(
    stations: Sequence[Station], pictures: Sequence[Picture], shared: Floats
) -> tuple[View, Floats] | None:
    """The view about the first station, and the map from the world's x, y to its pixels.

    None if that station shows too little near ground.
    """
    footprints = [_footprint(*pair, shared) for pair in zip(stations, pictures, strict=True)]
    state, (near, area) = stations[0].state, footprints[0]
    if len(near) < _MIN_GROUND_SHARE * len(_SAMPLES) or not area > 0:
        return None
    scale = _SPAN_PX / np.sqrt(area)
    from_world = similarity(scale, -state[m.HEADING], (0, 0), (0, 0)) @ np.diag([1, -1, 1])
    outline, count = transform(from_world, near), 1
    for more, _ in footprints[1:]:
        wider = np.vstack([outline, transform(from_world, more)])
        if np.prod(np.ptp(wider, axis=0)) > _MAX_FRAMES * _SPAN_PX**2:
            break
        outline, count = wider, count + 1
    from_world = translation(*-outline.min(axis=0)) @ from_world
    columns, rows = np.maximum(np.ptp(outline, axis=0) / _MESH_PX, 2).round().astype(int).tolist()
    size = columns * _MESH_PX, rows * _MESH_PX
    to_mesh = resizing(size, (columns, rows)) @ from_world
    ground = _relief(stations[:count], shared, to_mesh, (columns, rows))

    rgb, best = np.zeros((size[1], size[0], 3), np.uint8), np.zeros(size[::-1], np.float32)
    for station, picture in zip(stations[:count], pictures, strict=False):
        to_pixels = picture.from_frame @ np.linalg.inv(seen_from_frame(picture))
        pixels = transform(to_pixels, m.project(station.state, shared, ground)).clip(-1e3, 2e3)
        distance = np.linalg.norm(ground - station.state[: m.Z + 1], axis=-1)
        nearness = _farthest(station.state, shared) / distance - 1
        # The nearest frame sees the ground sharpest and from most nearly above.
        merit = np.where(nearness > 0, 1 / distance, 0)
        where, merit = (_enlarged(mesh, size) for mesh in (pixels, merit))
        shown = np.ones(picture.rgb.shape[:2], bool) if picture.valid is None else picture.valid
        inside = cv2.remap(shown.view(np.uint8), where, None, cv2.INTER_NEAREST)
        wins = (merit > best) & inside.view(bool)
        image = cv2.remap(picture.rgb, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        cv2.copyTo(image, wins.view(np.uint8), rgb) if best.any() else np.copyto(rgb, image)
        np.copyto(best, merit, where=wins)
    valid = best > 0
    if valid.sum() < _MIN_GROUND_SHARE * _SPAN_PX**2:
        return None
    from_frame = (
        from_world @ plane_homographies(state[None], shared)[0] @ seen_from_frame(pictures[0])
    )
    anchor = transform(from_world, near.mean(axis=0))
    frames = max(valid.sum() / _SPAN_PX**2, 1.0) if count > 1 else 1.0
    return View(rgb, valid, from_frame, anchor, float(frames)), from_world


def _farthest(state: Floats, shared: Floats) -> float:
    central = m.reach_to_plane(state, m.rays(state, shared, np.zeros(2)))
    return float(min(_MAX_RANGE * np.exp(state[m.HEIGHT]), _MAX_RANGE_RATIO * central))


def _footprint(station: Station, picture: Picture, shared: Floats) -> tuple[Floats, float]:
    """Samples of the ground in use, and its area."""
    seen = transform(seen_from_frame(picture), _SAMPLES * picture.size - 0.5)
    ground = m.on_plane(station.state, shared, seen)
    distance = np.linalg.norm(ground - station.state[: m.Z + 1], axis=1)
    near = ground[distance < _farthest(station.state, shared), :2]
    if len(near) < 3:
        return near, 0.0
    return near, cv2.contourArea(cv2.convexHull((near - near[0]).astype(np.float32)))


def _relief(stations: Sequence[Station], shared: Floats, to_mesh: Floats, size: Size) -> Floats:
    """The world's point at each node of the mesh: the first station's plane, raised by the points
    around. Those seen once, or badly, know little of their height."""
    nodes = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1)
    xy, state = transform(np.linalg.inv(to_mesh), nodes), stations[0].state
    ground = np.vstack([station.ground for station in stations])
    misses = np.vstack([m.project(s.state, shared, s.ground) - s.seen for s in stations])
    misfit = (misses**2).sum(axis=1)
    weights = 1 / (1 + misfit / 0.004**2)
    height = np.exp(state[m.HEIGHT])
    above = m.above_plane(state, ground).clip(-height, 0.7 * height)
    x, y = transform(to_mesh, ground[:, :2]).round().astype(int).T
    inside = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    cells = (y * size[0] + x)[inside]
    sums = [np.bincount(cells, v[inside], size[0] * size[1]) for v in (weights * above, weights)]
    splat = np.stack(sums, axis=-1).reshape(size[1], size[0], 2).astype(np.float32)
    smooth = np.sum([w * cv2.GaussianBlur(splat, (0, 0), sigma) for sigma, w in _SMOOTHING], axis=0)
    level = np.concatenate([xy, np.zeros((*xy.shape[:2], 1))], axis=-1)
    level[..., 2] = smooth[..., 0] / (smooth[..., 1] + 1e-6) - m.above_plane(state, level)
    return level


def _enlarged(mesh: Floats, size: Size) -> Floats:
    """Linearly, also in the half cell beyond the outer nodes."""
    pad = [(1, 1), (1, 1), (0, 0)][: mesh.ndim]
    wider = np.pad(mesh.astype(np.float32), pad, "reflect", reflect_type="odd")
    whole = cv2.resize(wider, None, fx=_MESH_PX, fy=_MESH_PX)
    return whole[_MESH_PX : _MESH_PX + size[1], _MESH_PX : _MESH_PX + size[0]]
