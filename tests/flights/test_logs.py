"""Autopilots' binary logs, written here from their formats' descriptions."""

import struct
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uavloc.errors import InputError, MissingExtraError
from uavloc.flights.telemetry import read_telemetry

mavlink = pytest.importorskip("pymavlink.dialects.v20.common")
pytest.importorskip("pyulog")

CLOCK_S = 1_700_000_000
FUSED_LAT, RECEIVER_LAT, LON = 47.5, 47.25, 8.5
STEPS = range(6)
NOSE_EAST = (0.5**0.5, 0, 0, 0.5**0.5)
LOOKING_DOWN = (0.5**0.5, 0, -(0.5**0.5), 0)


def e7(degrees):
    return round(degrees * 1e7)


def ulog(fused):
    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    topics = {
        "vehicle_gps_position": (
            "uint64_t time_utc_usec;int32_t lat;int32_t lon;int32_t alt;uint8_t fix_type",
            lambda s: struct.pack(
                "<QiiiB", (CLOCK_S + s) * 10**6, e7(RECEIVER_LAT), e7(LON), 0, 3 * (s > 0)
            ),
        ),
        "vehicle_land_detected": ("bool landed", lambda s: bytes([s < 1])),
        "vehicle_local_position": (
            "float z;bool z_valid",
            lambda s: struct.pack("<f?", 3 - 10 * s, 1),
        ),
        "vehicle_attitude": ("float[4] q", lambda s: struct.pack("<4f", *NOSE_EAST)),
        "gimbal_device_attitude_status": (
            "float[4] q;uint16_t device_flags",
            lambda s: struct.pack("<4fH", *LOOKING_DOWN, 0),
        ),
    }
    if fused:
        place = struct.pack("<ddf", FUSED_LAT, LON, 500)
        topics["vehicle_global_position"] = ("double lat;double lon;float alt", lambda s: place)
    data = b"ULog\x01\x12\x35\x01" + bytes(8)
    for name, (fields, _) in topics.items():
        data += message(b"F", f"{name}:uint64_t timestamp;{fields};".encode())
    for number, name in enumerate(topics):
        data += message(b"A", struct.pack("<BH", 0, number) + name.encode())
    for s in STEPS:
        for number, (_, body) in enumerate(topics.values()):
            data += message(b"D", struct.pack("<HQ", number, (50 + s) * 10**6) + body(s))
    return data


def dataflash(fused):
    week, into_s = divmod(CLOCK_S - 315_964_800 + 18, 604_800)
    kinds = {
        "GPS": (
            "QBBIHLLeB",
            "TimeUS,I,Status,GMS,GWk,Lat,Lng,Alt,U",
            lambda s: (0, 3 * (s > 0), (into_s + s) * 1000, week, e7(RECEIVER_LAT), e7(LON), 0, 1),
        ),
        "BARO": ("QBf", "TimeUS,I,Alt", lambda s: (0, 10 * (s - 1))),
        "ATT": ("QC", "TimeUS,Yaw", lambda s: (9000,)),
        "MNT": ("Qffff", "TimeUS,Roll,Pitch,YawB,YawE", lambda s: (0, -90, 0, np.nan)),
    }
    if fused:
        kinds["POS"] = ("QLLf", "TimeUS,Lat,Lng,Alt", lambda s: (e7(FUSED_LAT), e7(LON), 500))
    describe = struct.Struct("<3sBB4s16s64s").pack
    data = describe(b"\xa3\x95\x80", 128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns")
    layouts = []
    for number, (name, (codes, columns, _)) in enumerate(kinds.items()):
        layouts.append(struct.Struct("<2sB" + codes.translate(str.maketrans("LeC", "iiH"))))
        texts = name.encode(), codes.encode(), columns.encode()
        data += describe(b"\xa3\x95\x80", number, layouts[-1].size, *texts)
    for s in STEPS:
        for number, (_, _, values) in enumerate(kinds.values()):
            data += layouts[number].pack(b"\xa3\x95", number, (50 + s) * 10**6, *values(s))
    return data


def tlog(fused):
    link, data = mavlink.MAVLink(None, srcSystem=1), b""
    for s in STEPS:
        boot_ms = s % 3 * 1000  # the vehicle reboots
        messages = [
            link.heartbeat_encode(2, 3, 0, 0, 0),
            link.gps_raw_int_encode(0, 3 * (s > 0), e7(RECEIVER_LAT), e7(LON), 0, 0, 0, 0, 0, 9),
            link.attitude_encode(boot_ms, 0, 0, np.pi / 2, 0, 0, 0),
            link.gimbal_device_attitude_status_encode(0, 0, boot_ms, 0, LOOKING_DOWN, 0, 0, 0, 0),
            link.global_position_int_encode(
                boot_ms, fused * e7(FUSED_LAT), fused * e7(LON), 0, 10_000 * (s - 1), 0, 0, 0, 65535
            ),
        ]
        for message in messages:
            packet = message.pack(link, force_mavlink1=s % 2 and message.get_msgId() < 256)
            data += struct.pack(">Q", (CLOCK_S + s) * 10**6) + packet
    return data


WRITERS = {"ulg": ulog, "bin": dataflash, "tlog": tlog}
each_format = pytest.mark.parametrize("suffix", WRITERS)


def read(folder, suffix, data):
    (folder / f"log.{suffix}").write_bytes(data)
    return read_telemetry(folder / f"log.{suffix}")


@each_format
@pytest.mark.parametrize("fused", [True, False])
def test_the_fused_position_is_preferred_to_the_receivers(tmp_path, suffix, fused):
    telemetry = read(tmp_path, suffix, WRITERS[suffix](fused))
    lat, lon, height_m, _, heading, pitch, roll, _ = telemetry.rows[3]
    assert (lat, lon, height_m) == pytest.approx((FUSED_LAT if fused else RECEIVER_LAT, LON, 20))
    assert (heading, pitch, roll) == pytest.approx((90, -90, 0), abs=1e-3)
    assert np.isnan(telemetry.rows[0, 0]) != fused
    assert telemetry.times_s.tolist() == list(STEPS)
    assert (telemetry.clock_s, telemetry.notes) == (CLOCK_S, [])


@each_format
@pytest.mark.parametrize("missing", [1, 9, 20])
def test_a_truncated_log_gives_what_precedes_the_break(tmp_path, suffix, missing):
    telemetry = read(tmp_path, suffix, WRITERS[suffix](True)[:-missing])
    assert telemetry.rows[:5, 0] == pytest.approx([FUSED_LAT] * 5)
    assert "cut short" in telemetry.notes[0]


@each_format
@pytest.mark.parametrize("data", [b"", b"some other file\n" * 50])
def test_another_file_is_refused(tmp_path, suffix, data):
    with pytest.raises(InputError, match=f"log.{suffix}"):
        read(tmp_path, suffix, data)


@each_format
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), min_size=1, max_size=5))
def test_a_damaged_log_is_read_or_refused(tmp_path_factory, suffix, changes):
    data = bytearray(WRITERS[suffix](True))
    for at, value in changes:
        data[at] = value
    try:
        telemetry = read(tmp_path_factory.mktemp("log"), suffix, data)
        assert not (np.abs(telemetry.rows[:, 0]) > 90).any()
    except InputError as error:
        assert f"log.{suffix}" in str(error)


@pytest.mark.parametrize("suffix", ["bin", "tlog"])
def test_damage_is_told_once_and_nothing_is_printed(tmp_path, capfd, suffix):
    whole = WRITERS[suffix](True)
    telemetry = read(tmp_path, suffix, whole + b"\x55" * 2000 + whole)
    assert len(telemetry) == 2 * len(STEPS)
    assert ["damaged" in note for note in telemetry.notes] == [True]
    assert capfd.readouterr() == ("", "")


def test_without_the_extra_the_remedy_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyulog", None)
    with pytest.raises(MissingExtraError, match="`logs` extra"):
        read(tmp_path, "ulg", ulog(True))
