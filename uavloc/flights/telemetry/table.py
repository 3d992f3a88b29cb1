"""Telemetry in CSV: uavloc's own, Airdata's, wildnav's and UAV-VisLoc's."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from uavloc.arrays import Floats
from uavloc.errors import InputError
from uavloc.flights.readings import BODY_YAW, FIELDS, FIXED, GIMBAL
from uavloc.flights.telemetry.records import Telemetry
from uavloc.io.tables import Table, read_table
from uavloc.io.tables.headers import plain
from uavloc.io.tables.times import DAY_S, seconds

_KEYS = {
    "frame": ["filename", "file", "image", "image_name", "photo", "frame_index", "frame_number"],
    "time_s": ["t", "seconds", "elapsed", "elapsed_time", "timestamp"],
}
_EXTRAS = {"date": ["datetime", "utc", "utc_time"], "is_video": []}
_VALUES = {
    "gnss_lat": ["latitude", "lat", "gps_lat", "gps_latitude", "camera_lat"],
    "gnss_lon": ["longitude", "lon", "lng", "long", "gps_lon", "gps_longitude", "camera_lon"],
    "height_m": ["height_above_takeoff", "rel_alt", "relative_alt", "relative_altitude", "agl"],
    # Airdata also has a plain `altitude`, which some models count from the take-off point.
    "altitude_m": ["abs_alt", "absolute_altitude", "alt", "gps_altitude", "elevation", "amsl"],
    "sea_level_m": ["altitude_above_sealevel"],
    "heading_deg": ["camera_heading", "camera_yaw", "yaw"],
    "pitch_deg": ["camera_pitch"],
    "roll_deg": ["camera_roll"],
    "focal35_mm": ["focal_length_35mm"],
    GIMBAL[0]: ["gimbal_heading", "gimball_yaw", "gb_yaw"],
    GIMBAL[1]: ["gimball_pitch", "gb_pitch"],
    GIMBAL[2]: ["gimball_roll", "gb_roll"],
    BODY_YAW: ["compass_heading", "flight_yaw"],
    FIXED[0]: ["phi1"],
    FIXED[1]: ["omega"],
    FIXED[2]: ["kappa"],
}
_STEEPEST_AIRFRAME_DEG = -30.0  # no aircraft holds its nose lower for half of a flight
_EARLIEST_CLOCK_S = 1e9  # 2001: a larger time counts from 1970
# A date that has lost its format in a spreadsheet counts days from 1900.
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = (36_526, 73_051), 25_569  # 2000 to 2100


def read(path: Path) -> Telemetry:
    table = read_table(path, _KEYS | _VALUES | _EXTRAS)
    if not any(key in table for key in ("frame", "time_s", "date")):
        raise InputError(f"{path} has neither a frame nor a time_s column: add one")
    if ("gnss_lat" in table) != ("gnss_lon" in table):
        raise InputError(f"{path} has only one of latitude and longitude: name both columns")
    if not any(name in table for name in _VALUES) and len(table.cells) < 2:
        raise InputError(f"{path} has no known column of values: name them {', '.join(FIELDS)}")
    notes = list(table.notes)
    readings = {name: table.numbers(name) for name in _VALUES if name in table}
    if "gnss_lon" in readings:
        lon = readings["gnss_lon"]
        lon[(lon > 180) & (lon <= 360)] -= 360
    kind = _settle_dialect(table, readings, notes)
    times_s, clock_s = _times(table, notes)
    recording = np.flatnonzero(table.numbers("is_video") > 0 if "is_video" in table else [])
    return Telemetry(
        path,
        kind,
        times_s,
        readings,
        table.text("frame") if "frame" in table else None,
        clock_s,
        float(times_s[recording[0]]) if len(recording) else None,
        notes,
    )


def _settle_dialect(table: Table, readings: dict[str, Floats], notes: list[str]) -> str:
    """Give the columns whose meaning depends on the others their meaning, and name the format."""
    headers = {name: plain(header) for name, header in table.headers.items()}
    if any(name in readings for name in GIMBAL):
        # Beside a gimbal's angles, plain ones are the airframe's.
        if "heading_deg" in readings:
            readings.setdefault(BODY_YAW, readings.pop("heading_deg"))
        readings.pop("pitch_deg", None)
        readings.pop("roll_deg", None)
    elif "pitch_deg" in readings:
        pitch = readings["pitch_deg"][np.isfinite(readings["pitch_deg"])]
        cameras = headers["pitch_deg"].startswith("camera")
        if len(pitch) and not cameras and np.median(pitch) > _STEEPEST_AIRFRAME_DEG:
            del readings["pitch_deg"]
            readings.pop("roll_deg", None)
            notes.append(
                f"{table.path}: {table.headers['pitch_deg']} is near level, so it and the roll are "
                "taken to be the airframe's and not used: call it camera_pitch if it is not"
            )
    if "sea_level_m" in readings:
        readings["altitude_m"] = readings.pop("sea_level_m")
        return "Airdata CSV"
    if headers.get(GIMBAL[0]) == "gimballyaw":
        if "altitude_m" in readings:
            readings.setdefault("height_m", readings.pop("altitude_m"))
        return "wildnav CSV"
    if FIXED[0] in readings:
        return "UAV-VisLoc CSV"
    if headers.get(FIXED[1]) == "omega":  # without Phi1 these are photogrammetry's own angles
        readings.pop(FIXED[1])
        readings.pop(FIXED[2], None)
        notes.append(f"{table.path}: omega, phi and kappa are not used")
    return "CSV"


def _times(table: Table, notes: list[str]) -> tuple[Floats, float | None]:
    """Each record's time, and the time since 1970 at which that is zero."""
    table = _with_days_joined(table)
    name = next((name for name in ("time_s", "date") if name in table), None)
    if name is None:
        return np.full(len(table), np.nan), None
    dispensable = "frame" in table and name == "date"
    times_s = _dates(table, notes) if dispensable else _seconds(table, name)
    if np.isnan(times_s).all():
        if "frame" not in table and len(table):
            raise InputError(f"{table.path}: column {table.headers[name]} is empty: fill it in")
        return times_s, None
    first_s = float(np.nanmin(times_s))
    if first_s > _EARLIEST_CLOCK_S:
        # Of seconds, milli-, micro- and nanoseconds, only one gives a date in this century.
        per_second = 1000.0 ** int(np.log10(first_s / _EARLIEST_CLOCK_S) / 3)
        return ((times_s - first_s) / per_second).round(6), first_s / per_second
    if name == "time_s" and "date" in table:
        # Dates are cut to the second, so the one furthest ahead of its row's time is truest.
        zero_s = _dates(table, notes) - times_s
        if (zero_s > _EARLIEST_CLOCK_S).any():
            return times_s, float(np.nanmax(zero_s))
    return times_s, None


def _with_days_joined(table: Table) -> Table:
    """One column of dates and times, for a table that has the day and the time of day apart."""
    if not ("date" in table and "time_s" in table and len(table)):
        return table
    days, times = table.cells["date"], table.cells["time_s"]
    if ":" in days[0] or not days[0] or not re.match(r"\d\d?:", times[0]):
        return table
    cells = {name: column for name, column in table.cells.items() if name != "time_s"}
    return replace(table, cells=cells | {"date": np.strings.strip(days + " " + times)})


def _seconds(table: Table, name: str) -> Floats:
    values = seconds(table, name)
    low, high = _SPREADSHEET_DAYS
    dates = name == "date" and plain(table.headers[name]).startswith("date")
    if dates and ((values > low) & (values < high)).any() and ":" not in table.cells[name][0]:
        values = ((values - _SPREADSHEET_1970) * DAY_S).round(3)
    return values


def _dates(table: Table, notes: list[str]) -> Floats:
    """The date column of a table that can be joined without it."""
    try:
        return _seconds(table, "date")
    except InputError as error:
        notes.append(f"the dates were not used. {error}")
        return np.full(len(table), np.nan)
