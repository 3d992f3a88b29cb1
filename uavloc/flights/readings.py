"""What files hold, under one set of names, and how it becomes `Recorded`."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np

from uavloc.arrays import Floats
from uavloc.flights.angles import from_airframe, from_gimbal
from uavloc.flights.recorded import Recorded

FIELDS = tuple(field.name for field in fields(Recorded))
ANGLES = ("heading_deg", "pitch_deg", "roll_deg")
GIMBAL = ("gimbal_yaw_deg", "gimbal_pitch_deg", "gimbal_roll_deg")
"""DJI's raw angles: pitch -90 is nadir."""
FIXED = ("fixed_yaw_deg", "fixed_pitch_deg", "fixed_roll_deg")
"""The raw angles of a camera fixed to the airframe: pitch 0 is nadir."""
BODY_YAW = "body_yaw_deg"
CIRCULAR = frozenset(["gnss_lon", "heading_deg", "roll_deg", BODY_YAW])

Readings = Mapping[str, Floats]
"""Columns of equal length, named as above or as in `Recorded`, with NaN for what is missing."""

_FOCAL35_RANGE_MM = (5, 5000)  # wider than any lens; cameras write 0 for unknown


def resolve(readings: Readings, count: int) -> Floats:
    """One row for each record, with a column for each of `FIELDS`."""
    missing = np.full(count, np.nan)
    values = {name: readings.get(name, missing) for name in FIELDS}
    for names, convert in ((FIXED, from_airframe), (GIMBAL, from_gimbal)):
        if any(name in readings for name in names):
            angles = convert(*(readings.get(name, missing) for name in names))
            for name, angle in zip(ANGLES, angles, strict=True):
                values[name] = np.where(np.isnan(values[name]), angle, values[name])
    # A camera with no yaw of its own faces where the nose does.
    heading = values["heading_deg"]
    values["heading_deg"] = np.where(np.isnan(heading), readings.get(BODY_YAW, missing), heading)
    values["heading_deg"] %= 360
    lat, lon = values["gnss_lat"], values["gnss_lon"]
    fixed = (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
    values["gnss_lat"], values["gnss_lon"] = np.where(fixed, [lat, lon], np.nan)
    focal = values["focal35_mm"]
    values["focal35_mm"] = np.where(focal == focal.clip(*_FOCAL35_RANGE_MM), focal, np.nan)
    rows = np.column_stack([values[name] for name in FIELDS])
    rows[np.isinf(rows)] = np.nan
    return rows
