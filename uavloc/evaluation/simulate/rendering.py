"""One frame of a simulated camera over a map, with its exact truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uavloc.arrays import Floats, Image
from uavloc.geometry.camera import Camera, camera_from_world
from uavloc.geometry.georeference import WGS84
from uavloc.geometry.homography import centre, scaling, transform
from uavloc.maps.store.map import Map

DEFAULT_CAMERA = Camera.from_focal35(24, (640, 360))
_HORIZON, _ZENITH = np.array([205.0, 215, 225]), np.array([110.0, 155, 215])
_UNMAPPED = (118, 128, 104)  # ground beyond the map is plain
_MESH_PX = 4  # terrain and the pyramid level are worked out on a mesh this coarse
_FARTHEST = 60.0  # rays are followed this many flying heights far
_MARCH_STEPS, _BISECTIONS = 24, 6


@dataclass(frozen=True)
class Pose:
    """A camera, in metres east and north of the map's middle and above the ground below it."""

    east_m: float = 0.0
    north_m: float = 0.0
    height_m: float = 120.0
    heading_deg: float = 0.0
    pitch_deg: float = -90.0
    roll_deg: float = 0.0


@dataclass(frozen=True)
class Look:
    """What the light and the sensor do to a frame. The default changes nothing."""

    gain: tuple[float, float, float] = (1.0, 1.0, 1.0)
    gamma: float = 1.0
    haze: float = 0.0
    blur_px: float = 0.0
    noise: float = 0.0
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Shot:
    """An RGB frame and where it was taken. Positions are (latitude, longitude)."""

    image: Image
    center: Floats
    """The ground under the image centre; NaN if that is sky."""
    position: Floats
    homography: Floats | None
    """Undistorted frame pixels to those of the user's map file; over terrain there is none."""


def lat_lon_at(site: Map, east_m: ArrayLike, north_m: ArrayLike) -> Floats:
    """The latitude and longitude of a pose's coordinates."""
    return _moved(site.grid.to_lat_lon(centre(site.size)), east_m, north_m)


def render(
    site: Map, pose: Pose, camera: Camera = DEFAULT_CAMERA, look: Look | None = None
) -> Shot:
    """What `camera` sees from `pose`: the map, draped over its terrain if it has one, and sky."""
    position = lat_lon_at(site, pose.east_m, pose.north_m)
    grid_from_ground = _grid_from_ground(site, position)
    rotation = camera_from_world(pose.heading_deg, pose.pitch_deg, pose.roll_deg)
    world_from_frame = rotation.T @ np.linalg.inv(camera.matrix)

    def ground(rays: Floats, reach: Floats) -> Floats:
        return transform(grid_from_ground, rays[..., :2] * reach[..., None])

    def reach_of(rays: Floats) -> Floats:
        return _reach(site, grid_from_ground, rays, pose.height_m)

    rays: Image = cv2.transform(_ideal_pixels(camera), world_from_frame.astype(np.float32))
    planes: Sequence[Image] = cv2.split(rays)
    east, north, rise = planes
    descent = np.maximum(-rise, 1 / _FARTHEST)
    if site.has_terrain:
        # The drop to the ground is smooth where the distance to it is not, so that is interpolated.
        coarse = _on_mesh(rays)
        drop = reach_of(coarse) * np.maximum(-coarse[..., 2], 1 / _FARTHEST)
        reach = cv2.resize(drop, camera.size) / descent
    else:
        reach = np.float32(pose.height_m) / descent
    grid_xy: Image = cv2.transform(cv2.merge([east * reach, north * reach]), grid_from_ground[:2])
    image = _sample(site, grid_xy)
    if rise.max() > -2 / _FARTHEST:
        image = _with_sky(image, rise)

    axis = (world_from_frame @ (*camera.undistort(centre(camera.size)), 1))[None]
    center = np.full(2, np.nan)
    if axis[0, 2] < -1 / _FARTHEST:
        center = site.grid.to_lat_lon(ground(axis, reach_of(axis))[0])
    homography = None
    if not site.has_terrain and np.isfinite(center).all():
        flat = grid_from_ground @ np.diag([1, 1, -1 / pose.height_m]) @ world_from_frame
        homography = site.to_source(flat / flat[2, 2], camera.size)
        homography = homography / homography[2, 2]
    return Shot(_exposed(image, look) if look else image, center, position, homography)


def _moved(lat_lon: Floats, east_m: ArrayLike, north_m: ArrayLike) -> Floats:
    bearing, metres = np.degrees(np.arctan2(east_m, north_m)), np.hypot(east_m, north_m)
    lat, lon = (np.full(np.shape(metres), degrees) for degrees in lat_lon)
    lon, lat, _ = WGS84.fwd(lon, lat, bearing, metres)
    return np.stack([lat, lon], axis=-1)


def _grid_from_ground(site: Map, position: Floats) -> Floats:
    """Metres east and true north of `position` to the built map's pixels."""
    here, east, north = site.grid.to_pixels(_moved(position, [0, 10, 0], [0, 0, 10]))
    return np.vstack([np.column_stack([(east - here) / 10, (north - here) / 10, here]), (0, 0, 1)])


@lru_cache(maxsize=2)
def _ideal_pixels(camera: Camera) -> Floats:
    """Each pixel's position without the lens."""
    pixels = np.stack(np.meshgrid(*map(np.arange, camera.size)), axis=-1)
    return camera.undistort(pixels).astype(np.float32)


def _on_mesh(values: Floats) -> Floats:
    height, width = values.shape[:2]
    return np.asarray(cv2.resize(values, (width // _MESH_PX, height // _MESH_PX)))


def _reach(site: Map, grid_from_ground: Floats, rays: Floats, height_m: float) -> Floats:
    """The multiple of each ray at which it first meets the ground."""
    descent = np.maximum(-rays[..., 2], 1 / _FARTHEST)
    below = site.elevation_m(grid_from_ground[None, :2, 2])[0] if site.has_terrain else np.nan
    if np.isnan(below):
        return np.asarray(height_m / descent)
    run = (rays[..., :2] / descent[..., None]).reshape(-1, 2)

    def clearance(drop: Floats, rows: Floats) -> Floats:
        elevation = site.elevation_m(transform(grid_from_ground, rows * drop[:, None]))
        return np.asarray(height_m - drop - np.nan_to_num(elevation - below))

    above, under = np.zeros(len(run)), np.full(len(run), np.nan)
    for drop in height_m * np.geomspace(0.1, 10, _MARCH_STEPS):
        flying = np.flatnonzero(np.isnan(under))
        if len(flying):
            hit = clearance(np.full(len(flying), drop), run[flying]) <= 0
            under[flying[hit]], above[flying[~hit]] = drop, drop
    under = np.where(np.isnan(under), above, under)
    for _ in range(_BISECTIONS):
        middle = (above + under) / 2
        clear = clearance(middle, run) > 0
        above, under = np.where(clear, middle, above), np.where(clear, under, middle)
    high, low = clearance(above, run), clearance(under, run)
    drops = above + (under - above) * np.clip(high / np.maximum(high - low, 1e-9), 0, 1)
    return np.asarray(drops.reshape(descent.shape) / descent, rays.dtype)


def _sample(site: Map, grid_xy: Floats) -> Image:
    """The map at each pixel, from the pyramid levels nearest to that pixel's size on the ground."""
    size = grid_xy.shape[1], grid_xy.shape[0]
    mesh = _on_mesh(grid_xy)
    down, across = (np.linalg.norm(step, axis=-1) for step in np.gradient(mesh, axis=(0, 1)))
    # At a grazing angle the longer side decides, which also bounds the window that is read.
    span = np.maximum(np.sqrt(down * across), np.maximum(down, across) / 3) / _MESH_PX
    wanted = np.log2(span + 1e-9) - 0.5  # half a level sharper, as interpolating blurs too
    wanted = np.clip(wanted, 0, site.levels - 1)
    levels = range(int(wanted.min()), int(np.ceil(wanted.max())) + 1)
    image: Image = np.zeros((*grid_xy.shape[:2], 3), np.uint8)
    for level in levels:
        near = cv2.dilate((abs(wanted - level) < 1).astype(np.uint8), np.ones((5, 5))) > 0
        if not near.any():
            continue
        layer = _layer(site, level, grid_xy, mesh[near], 4 * _MESH_PX)
        if level == levels[0]:
            image = layer
        else:
            share = cv2.resize(np.clip(wanted - level + 1, 0, 1), size)
            image = cv2.blendLinear(layer, image, share, 1 - share)
    return image


def _layer(site: Map, level: int, grid_xy: Floats, needed: Floats, margin_px: int) -> Image:
    level_from_grid = scaling(2.0**-level)
    limit = transform(level_from_grid, site.size) + 2
    low, high = transform(level_from_grid, [needed.min(axis=0), needed.max(axis=0)])
    low = np.clip(low - margin_px, -2, limit).astype(int)
    high = np.clip(high + margin_px, low + 1, limit + 1).astype(int)
    window, valid = site.rgb(level, *low.tolist(), *(high - low).tolist())
    if not valid.all():
        window = np.where(valid[..., None], window, np.array(_UNMAPPED, np.uint8))
    level_from_grid[:2, 2] -= low
    where = cv2.transform(grid_xy, level_from_grid[:2])
    return cv2.remap(window, where, None, cv2.INTER_LINEAR, borderValue=_UNMAPPED)


def _with_sky(image: Image, rise: Floats) -> Image:
    """Fade the farthest ground into the horizon, and paint the sky above it."""
    sky = _HORIZON + np.clip(rise * 3, 0, 1)[..., None] * (_ZENITH - _HORIZON)
    share = np.clip(2 + rise * _FARTHEST, 0, 1)
    return cv2.blendLinear(sky.astype(np.uint8), image, share, 1 - share)


def _exposed(image: Image, look: Look) -> Image:
    levels = (np.linspace(0, 1, 256)[:, None] ** look.gamma) * look.gain * 255
    levels += look.haze * (_HORIZON - levels)
    image = cv2.LUT(image, levels.round().clip(0, 255).astype(np.uint8)[None])
    if look.blur_px:
        image = cv2.GaussianBlur(image, (0, 0), look.blur_px)
    if look.noise:
        grain = np.random.default_rng(look.seed).standard_normal(image.shape[:2], np.float32)
        image = cv2.add(image, cv2.merge([grain * look.noise] * 3), dtype=cv2.CV_8U)
    return image
