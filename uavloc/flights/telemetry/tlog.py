"""A ground station's MAVLink log: each packet follows the time at which it arrived.

Those times are used throughout, because the vehicle's own start again when it reboots.
"""

import mmap
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from uavloc.arrays import Floats
from uavloc.errors import InputError, MissingExtraError
from uavloc.flights.readings import BODY_YAW
from uavloc.flights.telemetry import autopilot
from uavloc.flights.telemetry.autopilot import Stream
from uavloc.flights.telemetry.records import Telemetry, cut_short, damaged

_GPS_RAW_INT, _ATTITUDE, _GLOBAL_POSITION_INT, _GIMBAL_STATUS = 24, 30, 33, 285
_FIELDS: dict[int, Callable[[Any], tuple[float, ...]]] = {
    _GPS_RAW_INT: lambda it: (it.lat / 1e7, it.lon / 1e7, it.alt / 1e3, it.fix_type),
    _ATTITUDE: lambda it: (it.yaw,),
    _GLOBAL_POSITION_INT: lambda it: (
        *(it.lat / 1e7, it.lon / 1e7, it.alt / 1e3, it.relative_alt / 1e3),
        it.hdg / 100 if it.hdg != _UNKNOWN_HEADING else np.nan,
    ),
    _GIMBAL_STATUS: lambda it: (it.flags, *it.q),
}
_UNKNOWN_HEADING = 0xFFFF
_TIME_BYTES = 8
# Big-endian microseconds between 1970 and 2041, then the first byte of MAVLink 1 or 2.
_RECORD = re.compile(rb"\x00[\x00-\x07].{6}[\xfe\xfd]", re.DOTALL)
_MAVLINK_1 = 0xFE
_SHORTEST_HEADER, _OVERHEAD_1, _OVERHEAD_2, _SIGNATURE_BYTES = 6, 8, 12, 13


def read(path: Path) -> Telemetry:
    try:
        from pymavlink.dialects.v20.common import MAVError, MAVLink
    except ImportError as error:
        need = f"{path} is a MAVLink log, which needs pymavlink"
        raise MissingExtraError(need, "logs") from error
    if not path.stat().st_size:
        raise InputError(f"{path} is empty: copy it again")
    link, notes = MAVLink(None), list[str]()
    rows: dict[tuple[int, int], list[tuple[float, ...]]] = defaultdict(list)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for time_s, kind, packet in _packets(path, data, notes):
            try:
                message = link.decode(bytearray(packet))
            except MAVError:  # a failed checksum: a radio link loses some packets
                continue
            rows[message.get_srcSystem(), kind].append((time_s, *_FIELDS[kind](message)))
    counts: Counter[int] = Counter()
    for (system, _), messages in rows.items():
        counts[system] += len(messages)
    vehicle = max(counts, key=counts.__getitem__, default=0)
    if len(counts) > 1:
        notes.append(f"{path} holds {len(counts)} vehicles: system {vehicle}, the busiest, is used")
    kinds = {kind: np.array(it).T for (system, kind), it in rows.items() if system == vehicle}
    return autopilot.merged(path, "MAVLink log", _streams(kinds), 0.0, notes)


def _packets(path: Path, data: mmap.mmap, notes: list[str]) -> Iterator[tuple[float, int, bytes]]:
    """The time, kind and bytes of each wanted packet.

    Stepping over the others by their length is ten times faster than pymavlink's own reader.
    """
    at, size, skipped = 0, len(data), False
    while record := _RECORD.search(data, at):
        skipped |= record.start() > at
        start = record.start() + _TIME_BYTES
        if start + _SHORTEST_HEADER > size:
            break
        if data[start] == _MAVLINK_1:
            kind, end = data[start + 5], start + data[start + 1] + _OVERHEAD_1
        else:
            kind = int.from_bytes(data[start + 7 : start + 10], "little")
            end = start + data[start + 1] + _OVERHEAD_2 + _SIGNATURE_BYTES * (data[start + 2] & 1)
        if end > size:
            break
        if kind in _FIELDS:
            yield int.from_bytes(data[record.start() : start]) / 1e6, kind, data[start:end]
        at = end
    if skipped:
        notes.append(damaged(path))
    if at < size:
        notes.append(cut_short(path))


def _streams(kinds: dict[int, Floats]) -> list[Stream | None]:
    fused = receiver = height = body = camera = None
    if _ATTITUDE in kinds:
        times_s, yaw = kinds[_ATTITUDE]
        body = Stream(times_s, {BODY_YAW: np.degrees(yaw)})
    if _GLOBAL_POSITION_INT in kinds:
        times_s, lat, lon, altitude_m, height_m, heading = kinds[_GLOBAL_POSITION_INT]
        fused = autopilot.positions(times_s, lat, lon, altitude_m)
        height = Stream(times_s, {"height_m": height_m, BODY_YAW: heading})
    if _GPS_RAW_INT in kinds:
        times_s, lat, lon, altitude_m, fix = kinds[_GPS_RAW_INT]
        receiver = autopilot.positions(times_s, lat, lon, altitude_m, fix >= autopilot.FIX_3D)
    if _GIMBAL_STATUS in kinds:
        status = kinds[_GIMBAL_STATUS]
        camera = autopilot.gimbal(status[0], status[2:], status[1], body or height)
    return [autopilot.first_with_a_fix(fused, receiver), height, body, camera]
