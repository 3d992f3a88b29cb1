"""PX4's ULog files."""

import io
import mmap
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from uavloc.arrays import Floats
from uavloc.errors import InputError, MissingExtraError
from uavloc.flights.readings import BODY_YAW
from uavloc.flights.telemetry import autopilot
from uavloc.flights.telemetry.autopilot import Stream
from uavloc.flights.telemetry.records import Telemetry, cut_short, damaged

_Topic = dict[str, Floats]
_RECEIVERS = ("vehicle_gps_position", "sensor_gps")
_TOPICS = [
    "vehicle_global_position",
    "vehicle_local_position",
    "vehicle_land_detected",
    "vehicle_attitude",
    "gimbal_device_attitude_status",
    *_RECEIVERS,
]
_FILE_HEADER_BYTES, _MESSAGE_HEADER_BYTES = 16, 3


def read(path: Path) -> Telemetry:
    try:
        from pyulog import ULog
    except ImportError as error:
        raise MissingExtraError(f"{path} is a PX4 log, which needs pyulog", "logs") from error
    try:
        with path.open("rb") as file, redirect_stdout(io.StringIO()):  # it prints its complaints
            log = ULog(file, _TOPICS)
        topics = {
            topic.name: {name: values.astype(float) for name, values in topic.data.items()}
            for topic in reversed(log.data_list)  # so that instance 0 is kept
        }
        streams, epoch_s = _streams(topics)
    except Exception as error:  # what pyulog raises differs from one version to the next
        raise InputError(f"{path} is not a readable ULog file: download it again") from error
    notes = [damaged(path)] if log.file_corruption else []
    if not notes and not log.has_data_appended and not _ends_with_a_message(path):
        notes = [cut_short(path)]
    return autopilot.merged(path, "PX4 ULog", streams, epoch_s, notes)


def _streams(topics: dict[str, _Topic]) -> tuple[list[Stream | None], float | None]:
    fused = body = camera = epoch_s = None
    if topic := topics.get("vehicle_global_position"):
        valid = topic.get("lat_lon_valid", 1) != 0
        fused = autopilot.positions(
            _times_s(topic), topic["lat"], topic["lon"], topic["alt"], valid
        )
    receivers = [topics[name] for name in _RECEIVERS if name in topics]
    for topic in receivers[:1]:
        dated = topic["time_utc_usec"] > 0
        if dated.any():
            epoch_s = float(np.median((topic["time_utc_usec"] / 1e6 - _times_s(topic))[dated]))
    if topic := topics.get("vehicle_attitude"):
        body = Stream(_times_s(topic), {BODY_YAW: autopilot.euler_deg(_quaternions(topic))[0]})
    if topic := topics.get("gimbal_device_attitude_status"):
        camera = autopilot.gimbal(_times_s(topic), _quaternions(topic), topic["device_flags"], body)
    position = autopilot.first_with_a_fix(fused, *map(_receiver, receivers))
    return [position, _height(topics), body, camera], epoch_s


def _times_s(topic: _Topic) -> Floats:
    return topic["timestamp"] / 1e6


def _quaternions(topic: _Topic) -> Floats:
    return np.array([topic[f"q[{place}]"] for place in range(4)])


def _receiver(topic: _Topic) -> Stream:
    if "latitude_deg" in topic:
        place = topic["latitude_deg"], topic["longitude_deg"], topic["altitude_msl_m"]
    else:
        place = topic["lat"] / 1e7, topic["lon"] / 1e7, topic["alt"] / 1e3
    return autopilot.positions(_times_s(topic), *place, topic["fix_type"] >= autopilot.FIX_3D)


def _height(topics: dict[str, _Topic]) -> Stream | None:
    """From take-off on. The local frame's origin is only where the estimator started."""
    local, land = topics.get("vehicle_local_position"), topics.get("vehicle_land_detected")
    if not local or not land or land["landed"].all():
        return None
    flying = local["timestamp"] >= land["timestamp"][land["landed"].argmin()]
    flying &= local["z_valid"] != 0
    if not flying.any():
        return None
    down_m = local["z"][flying]
    ground_m = down_m[0] if land["landed"][0] else 0
    return Stream(_times_s(local)[flying], {"height_m": ground_m - down_m})


def _ends_with_a_message(path: Path) -> bool:
    """pyulog stops at a broken last message without telling."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at, size = _FILE_HEADER_BYTES, len(data)
        while at + _MESSAGE_HEADER_BYTES <= size:
            at += _MESSAGE_HEADER_BYTES + data[at] + (data[at + 1] << 8)
        return at == size
