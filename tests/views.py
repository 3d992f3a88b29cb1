"""Simulated views and altered maps, for tests of the search and the tracker."""

import cv2
import numpy as np
import rasterio

from uavloc import Map, Settings
from uavloc.evaluation.simulate.rendering import Look, render
from uavloc.geometry.camera import Camera
from uavloc.geometry.georeference import distance_m

CAMERA = Camera.from_focal35(24, (480, 270))
DULL = Look(gain=(1.1, 1.0, 0.85), gamma=0.9, haze=0.15, blur_px=0.6, noise=2)


def shoot(site, pose, camera=CAMERA):
    return render(site, pose, camera, DULL)


def miss_m(fix, shot):
    assert fix.placed, fix.reason
    return float(distance_m((fix.center_lat, fix.center_lon), shot.center))


def camera_miss_m(fix, shot):
    assert fix.placed, fix.reason
    return float(distance_m((fix.camera_lat, fix.camera_lon), shot.position))


def settings(**sections):
    """Without the learned extra, so that a test does the same whether or not it is installed."""
    search = {"learned": False} | sections.pop("search", {})
    return Settings.model_validate({"search": search, **sections})


def altered(landscape, folder, change):
    """The landscape's map after `change` has had its way with the RGB array."""
    with rasterio.open(landscape) as raster:
        rgb, profile = raster.read().transpose(1, 2, 0).copy(), raster.profile
    rgb = change(rgb)
    profile |= {"height": rgb.shape[0], "width": rgb.shape[1]}
    with rasterio.open(folder / "altered.tif", "w", **profile) as raster:
        raster.write(rgb.transpose(2, 0, 1))
    return Map.open(folder / "altered.tif")


def another_year(rgb):
    """Blurred, and with its contrast reversed in patches."""
    rng = np.random.default_rng(1)
    flipped = cv2.resize(rng.normal(size=(90, 90)), rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    weight = np.clip(flipped * 1.5 + 0.5, 0, 1)[..., None]
    changed = rgb * (1 - weight) + (230.0 - rgb) * weight
    return cv2.GaussianBlur(np.clip(changed, 10, 245), (0, 0), 1.2).astype(np.uint8)
