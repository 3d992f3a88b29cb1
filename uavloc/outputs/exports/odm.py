"""OpenDroneMap's image geolocation file, geo.txt.

After the coordinate system, each line is `name x y [z [yaw pitch roll [horizontal vertical]]]`,
split at white space.
"""

import re
from pathlib import Path

from uavloc.errors import InputError
from uavloc.outputs.exports.job import Job, position, sigma_m
from uavloc.track.fix import Fix

_UNWRITABLE = re.compile(r"\s|^#")
# Height follows from the frame's scale, so an error in the focal length goes straight into it.
_HEIGHT_SIGMA_SHARE = 0.05


def write(path: Path, job: Job) -> None:
    fixes = job.placed
    names = [_UNWRITABLE.sub("_", job.photo_name(fix)) for fix in fixes]
    if len(set(names)) < len(names):
        raise InputError(
            f"{job.title}: geo.txt cannot hold spaces, and without them two photos have one name: "
            "rename the photos and run `uavloc locate` again"
        )
    if changed := sum(name != job.photo_name(fix) for name, fix in zip(names, fixes, strict=True)):
        job.notes.append(
            f"odm-geo: the format cannot hold spaces or a leading #, so {changed:,} names have _ "
            "there: rename those photos likewise"
        )
    job.note_centres("odm-geo")
    # One datum for the whole file: the terrain model's if every camera has it, else the ground.
    cameras = [fix for fix in fixes if fix.camera_lat is not None]
    on_terrain = all(fix.altitude_m is not None for fix in cameras)
    with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
        file.write("EPSG:4326\n")
        for name, fix in zip(names, fixes, strict=True):
            lat, lon = position(fix)
            more = _camera_columns(fix, fix.altitude_m if on_terrain else fix.height_m)
            file.write(f"{name} {lon:.8f} {lat:.8f}{''.join(f' {v:.2f}' for v in more)}\n")


def _camera_columns(fix: Fix, z_m: float | None) -> list[float]:
    if z_m is None:
        return []
    if fix.heading_deg is None or fix.pitch_deg is None or fix.roll_deg is None:
        return [z_m]
    # These are the angles of an aircraft whose camera looks straight down: rolling it to the right
    # swings the view to the left.
    columns = [z_m, fix.heading_deg, fix.pitch_deg + 90, -fix.roll_deg]
    if (sigma := sigma_m(fix)) is not None and fix.height_m is not None:
        columns += [sigma, max(sigma, _HEIGHT_SIGMA_SHARE * fix.height_m)]
    return columns
