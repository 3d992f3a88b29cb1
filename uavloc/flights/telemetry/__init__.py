"""Telemetry and flight logs: one file for each format."""

from importlib import import_module
from pathlib import Path

from uavloc.errors import InputError
from uavloc.flights.telemetry.records import Telemetry

__all__ = ["TELEMETRY_SUFFIXES", "Telemetry", "read_telemetry"]

# Each module has `read(path) -> Telemetry`, and is imported only when its format is met.
_READERS = {
    ".csv": "table",
    ".tsv": "table",
    ".txt": "table",
    ".srt": "srt",
    ".gpx": "gpx",
    ".ulg": "ulog",
    ".bin": "dataflash",
    ".tlog": "tlog",
}
TELEMETRY_SUFFIXES = frozenset(_READERS)


def read_telemetry(path: str | Path) -> Telemetry:
    """Read a telemetry file, whose suffix tells its format."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file: check the telemetry's path")
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path} is no known kind of telemetry: give {', '.join(_READERS)}")
    reader = import_module(f"{__name__}.{_READERS[path.suffix.lower()]}")
    try:
        telemetry: Telemetry = reader.read(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): check the file") from error
    if not len(telemetry):
        raise InputError(f"{path} holds no records: check that it is the flight's log, and whole")
    return telemetry
