"""Signs, in a flight's records, that a run will disappoint. Each check returns its warnings."""

import numpy as np

from uavloc.arrays import Floats, Size
from uavloc.geometry.camera import Camera
from uavloc.geometry.georeference import Georeference, distance_m
from uavloc.geometry.homography import corners

_USUAL_FOCAL35_MM = 24.0  # of most drones' main cameras
_LEAST_MAP_PIXELS = 150  # across a frame: the least that the search is made for
_FLATTEST_PITCH_DEG = -30.0  # frames are placed up to -35
_FASTEST_M_S = 150.0  # well beyond a drone's speed
_JUMP_M = 50.0  # beyond a receiver's noise, and the steps of a position written to four decimals
_TOLD_SHARE = 0.02
_SAMPLE = 20_000  # positions that are enough to tell a share


def typical_camera(focal35_mm: float = _USUAL_FOCAL35_MM) -> Camera:
    """For records that come without their images."""
    return Camera.from_focal35(focal35_mm, (1920, 1080))


def outline(grid: Georeference, size: Size) -> Floats:
    """A map's corners as latitude and longitude."""
    return grid.to_lat_lon(corners(size))


def extent(lat_lon: Floats) -> dict[str, float]:
    """The box round (N, 2) positions. Across the antimeridian, west is greater than east."""
    lat, lon = lat_lon.T
    around = lon % 360 if np.ptp(lon % 360) < np.ptp(lon) - 1 else lon
    west, east = lon[around.argmin()], lon[around.argmax()]
    edges = {"south": lat.min(), "north": lat.max(), "west": west, "east": east}
    return {name: round(float(value), 7) for name, value in edges.items()}


def describe_extent(box: dict[str, float]) -> str:
    return (
        f"latitude {box['south']:.5f} to {box['north']:.5f}, "
        f"longitude {box['west']:.5f} to {box['east']:.5f}"
    )


def coverage(lat_lon: Floats, grid: Georeference, size: Size) -> list[str]:
    """Whether the recorded positions are on the map, or would be if they were swapped."""
    if not len(lat_lon):
        return []
    sample = lat_lon[:: 1 + len(lat_lon) // _SAMPLE]

    def share_inside(positions: Floats) -> float:
        with np.errstate(invalid="ignore"):  # far from its zone, a projection gives infinity
            pixels = grid.to_pixels(positions) + 0.5
        return float(((pixels >= 0) & (pixels <= size)).all(axis=1).mean())

    inside = share_inside(sample)
    if inside > 1 - _TOLD_SHARE:
        return []
    both = (
        f"the flight spans {describe_extent(extent(lat_lon))}, "
        f"and the map {describe_extent(extent(outline(grid, size)))}"
    )
    if inside:
        return [f"{1 - inside:.0%} of the recorded positions are outside the map: {both}"]
    if share_inside(sample[:, ::-1]):
        return [f"latitude and longitude look swapped, so exchange them: {both}"]
    return [f"the flight is outside the map, unless its GNSS is wrong: {both}"]


def resolution(height_m: Floats, camera: Camera | None, gsd_m: float) -> list[str]:
    """Whether a frame from the usual height covers enough of the map's pixels."""
    aloft_m = height_m[height_m > 0]
    if not len(aloft_m):
        return []
    usual_m = float(np.percentile(aloft_m, 75))  # above the climb and the landing
    lens = camera or typical_camera()
    across_m = usual_m * max(lens.size) / lens.fx
    if across_m / gsd_m >= _LEAST_MAP_PIXELS:
        return []
    assumed = "" if camera else f" (assuming a {_USUAL_FOCAL35_MM:.0f} mm lens)"
    return [
        f"the map is too coarse for this height: from {usual_m:.0f} m a frame spans "
        f"{across_m / gsd_m:.0f} of its {gsd_m:.2g} m pixels{assumed}, and {_LEAST_MAP_PIXELS} are "
        f"needed; use imagery of {across_m / _LEAST_MAP_PIXELS:.2g} m or finer, or fly higher"
    ]


def attitude(pitch_deg: Floats) -> list[str]:
    """Whether the camera mostly looks at the horizon."""
    known = pitch_deg[np.isfinite(pitch_deg)]
    if not len(known) or np.median(np.abs(known + 90)) <= _FLATTEST_PITCH_DEG + 90:
        return []
    return [
        f"the camera's usual pitch is {np.median(known):.0f} degrees, "
        "and frames are placed from -90 (straight down) to about -35"
    ]


def jumps(lat_lon: Floats, times_s: Floats) -> list[str]:
    """Whether the position moves faster than anything flies."""
    # A position repeats until the receiver's next, so speeds are taken between changes.
    moved = np.flatnonzero(np.diff(lat_lon, axis=0, prepend=np.nan).any(axis=1))
    if len(moved) < 2:
        return []
    steps_m = distance_m(lat_lon[moved[:-1]], lat_lon[moved[1:]])
    since_s = np.abs(np.diff(times_s[moved]))
    leaps = np.flatnonzero((steps_m > _JUMP_M + _FASTEST_M_S * since_s) & (since_s > 0))
    if not len(leaps):
        return []
    return [
        f"the recorded position jumps {len(leaps)} time(s), first by {steps_m[leaps[0]]:.0f} m at "
        f"{times_s[moved[leaps[0] + 1]]:.1f} s: the GNSS may have been jammed or spoofed"
    ]
