"""What the autopilots' logs share: separate streams of messages, each at its own rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uavloc.arrays import Floats, Mask
from uavloc.errors import InputError
from uavloc.flights.angles import Angles, from_gimbal
from uavloc.flights.readings import ANGLES, BODY_YAW, CIRCULAR
from uavloc.flights.telemetry.interpolation import interpolate
from uavloc.flights.telemetry.records import Telemetry

FIX_3D = 3  # in the fix types of MAVLink, PX4 and ArduPilot alike; higher is better still
# Where the position's stream is silent for longer than this, the other streams make the records.
_FILLED_S = 0.5
# MAVLink's GIMBAL_DEVICE_FLAGS, which PX4 logs as they are.
_YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 16, 32, 64


@dataclass(frozen=True, eq=False)
class Stream:
    times_s: Floats
    readings: dict[str, Floats]


def positions(
    times_s: Floats, lat: Floats, lon: Floats, altitude_m: Floats, valid: Mask | bool = True
) -> Stream:
    """A stream of positions, with 0, 0 in place of the stale ones that come without a fix."""
    fixed = ((lat != 0) | (lon != 0)) & valid
    lat, lon = np.where(fixed, [lat, lon], 0)
    altitude_m = np.where(fixed, altitude_m, np.nan)
    return Stream(times_s, {"gnss_lat": lat, "gnss_lon": lon, "altitude_m": altitude_m})


def first_with_a_fix(*candidates: Stream | None) -> Stream | None:
    """Give the fused position first, and the receiver's after it."""
    present = [stream for stream in candidates if stream is not None]
    fixed = (it for it in present if np.nan_to_num(it.readings["gnss_lat"]).any())
    return next(fixed, present[0] if present else None)


def euler_deg(quaternions: Floats) -> Angles:
    """Yaw, pitch and roll of (4, N) quaternions w, x, y, z, from the body to north, east, down."""
    w, x, y, z = quaternions
    # Through the sum and difference of yaw and roll: looking straight down, only the sum exists.
    total, difference = 2 * np.arctan2(z + x, w - y), 2 * np.arctan2(z - x, w + y)
    pitch = 2 * np.arctan2(np.hypot(w + y, z - x), np.hypot(w - y, z + x)) - np.pi / 2
    yaw, pitch, roll = np.degrees([(total + difference) / 2, pitch, (total - difference) / 2])
    return yaw % 360, pitch, roll


def gimbal(times_s: Floats, quaternions: Floats, flags: Floats, body: Stream | None) -> Stream:
    """The camera's attitude from MAVLink's GIMBAL_DEVICE_ATTITUDE_STATUS."""
    yaw, pitch, roll = euler_deg(quaternions)
    bits = flags.astype(int)
    stated = bits & (_YAW_IN_VEHICLE_FRAME | _YAW_IN_EARTH_FRAME)
    from_north = np.where(stated, bits & _YAW_IN_EARTH_FRAME, bits & _YAW_LOCK)
    return camera(times_s, (np.where(from_north, yaw, yaw + nose(body, times_s)), pitch, roll))


def nose(body: Stream | None, at_s: Floats) -> Floats:
    """The airframe's yaw at these times."""
    if body is None:
        return np.full(len(at_s), np.nan)
    return interpolate(body.times_s, body.readings[BODY_YAW], at_s, circular=True)


def camera(times_s: Floats, gimbal_angles: Angles) -> Stream:
    """Converted before any interpolation, because at nadir the raw yaw and roll leap about."""
    return Stream(times_s, dict(zip(ANGLES, from_gimbal(*gimbal_angles), strict=True)))


def merged(
    path: Path,
    kind: str,
    streams: Sequence[Stream | None],
    epoch_s: float | None,
    notes: list[str],
) -> Telemetry:
    """One record for each message of the first stream, with the other streams interpolated.

    `epoch_s` is the time since 1970 at which the streams' times are zero, if that is known.
    """
    present = [stream for stream in streams if stream is not None and len(stream.times_s)]
    if not present:
        raise InputError(f"{path} holds no position or attitude: check that it is a flight's log")
    base, *others = present
    times_s = base.times_s
    for stream in others:
        ordered = np.concatenate([[-np.inf], np.sort(times_s), [np.inf]])
        after = np.searchsorted(ordered, stream.times_s)
        apart_s = np.minimum(ordered[after] - stream.times_s, stream.times_s - ordered[after - 1])
        times_s = np.concatenate([times_s, stream.times_s[apart_s > _FILLED_S]])
    added = np.full(len(times_s) - len(base.times_s), np.nan)
    readings = {name: np.concatenate([values, added]) for name, values in base.readings.items()}
    for stream in others:
        for name, values in stream.readings.items():
            filled = interpolate(stream.times_s, values, times_s, name in CIRCULAR, hold_s=0)
            own = readings.get(name, filled)
            readings[name] = np.where(np.isnan(own), filled, own)
    order = np.argsort(times_s, kind="stable")
    first_s = float(times_s[order[0]])
    return Telemetry(
        path,
        kind,
        (times_s[order] - first_s).round(6),
        {name: values[order] for name, values in readings.items()},
        clock_s=None if epoch_s is None else epoch_s + first_s,
        notes=notes,
    )
