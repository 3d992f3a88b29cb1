"""From placements on the grid to the results that users see."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uavloc.arrays import Floats
from uavloc.flights.frame import Frame
from uavloc.geometry.georeference import bearing_and_distance, distance_m
from uavloc.geometry.homography import centre
from uavloc.maps.store.map import Map
from uavloc.settings.locate import SearchSettings
from uavloc.track.fix import Fix
from uavloc.track.placement import RADIUS_95, Outcome, Placement
from uavloc.track.pose import solve_poses

OUTSIDE = "it matches a place outside the --near circle: widen --radius"
_BATCH = 2000  # frames whose cameras are solved together; bounds the memory


def report(
    frames: Sequence[Frame], outcomes: Sequence[Outcome], site: Map, search: SearchSettings
) -> list[Fix]:
    """One `Fix` a frame. Only the frames' names, times and cameras are read."""
    columns: list[dict[str, Any]] = [
        {"reason": outcome} if isinstance(outcome, str) else {} for outcome in outcomes
    ]
    placed = [(i, outcome) for i, outcome in enumerate(outcomes) if not isinstance(outcome, str)]
    for start in range(0, len(placed), _BATCH):
        rows, placements = zip(*placed[start : start + _BATCH], strict=True)
        found = _columns([frames[row] for row in rows], placements, site)
        for row, values in zip(rows, found, strict=True):
            columns[row] = values if _is_near(values, search) else {"reason": OUTSIDE}
    return [
        Fix(
            frame.name,
            frame.time_s,
            size=frame.size if min(frame.size) else None,
            camera=frame.camera,
            georeference=site.source,
            recorded=frame.recorded,
            **values,
        )
        for frame, values in zip(frames, columns, strict=True)
    ]


def without_pixels(frame: Frame) -> Frame:
    """What `report` needs of a frame, small enough to keep for a whole flight."""
    return replace(frame, picture=None, path=None)


def _columns(
    frames: Sequence[Frame], placements: Sequence[Placement], site: Map
) -> list[dict[str, Any]]:
    homographies = np.array([placement.grid_from_frame for placement in placements])
    middles = np.array([[*centre(frame.size), 1] for frame in frames])
    seen = np.stack([middles, middles - (0, 1, 0)], axis=1) @ homographies.transpose(0, 2, 1)
    on_grid = seen[..., :2] / seen[..., 2:]
    centres, above = site.grid.to_lat_lon(on_grid).transpose(1, 0, 2)
    headings = bearing_and_distance(centres, above)[0]
    columns = []
    for frame, placement, (lat, lon), heading, depth in zip(
        frames, placements, centres.tolist(), headings.tolist(), seen[:, 0, 2], strict=True
    ):
        homography = site.to_source(placement.grid_from_frame / depth, frame.size)
        columns.append(
            {
                "status": "fix" if placement.method else "tracked",
                "center_lat": lat,
                "center_lon": lon,
                "error_m": RADIUS_95 * placement.sigma * site.gsd_m,
                "heading_deg": heading,
                "method": placement.method,
                "inliers": placement.inliers,
                "score": placement.score,
                "homography": homography / (abs(homography[2, 2]) or 1),
            }
        )
    _add_cameras(columns, frames, placements, on_grid[:, 0], site)
    return columns


def _add_cameras(
    columns: list[dict[str, Any]],
    frames: Sequence[Frame],
    placements: Sequence[Placement],
    centres: Floats,
    site: Map,
) -> None:
    known = [(row, frame.camera) for row, frame in enumerate(frames) if frame.camera]
    if not known:
        return
    rows, cameras = map(list, zip(*known, strict=True))
    solutions, errors = solve_poses(
        [placements[row] for row in rows],
        cameras,
        [frames[row].recorded for row in rows],
        site.gsd_m,
    )
    below = centres[rows] + solutions[:, :2] * (1, -1) / site.gsd_m
    positions = site.grid.to_lat_lon(below)
    terrain = site.elevation_m(below) if site.has_terrain else np.full(len(rows), np.nan)
    for row, solution, (lat, lon), error, ground_m in zip(
        rows, solutions.tolist(), positions.tolist(), errors.tolist(), terrain.tolist(), strict=True
    ):
        _, _, up, _, pitch, roll, _, _ = solution
        if not (up > 0 and np.isfinite(error)):
            continue
        columns[row] |= {"camera_lat": lat, "camera_lon": lon, "height_m": up}
        columns[row] |= {"pitch_deg": pitch, "roll_deg": roll, "camera_error_m": RADIUS_95 * error}
        if plane := placements[row].plane:
            columns[row]["altitude_m"] = altitude_m = plane.elevation_m + up
            if np.isfinite(ground_m):
                columns[row]["height_m"] = altitude_m - ground_m


def _is_near(values: dict[str, Any], search: SearchSettings) -> bool:
    """Whether the camera or the ground that it looks at can be inside the user's circle."""
    if search.near is None or search.radius_m is None:
        return True
    points = [(values["center_lat"], values["center_lon"])]
    if "camera_lat" in values:
        points.append((values["camera_lat"], values["camera_lon"]))
    return bool(distance_m(points, search.near).min() <= search.radius_m + values["error_m"])
