"""The short names that the command line and batch files give to common settings."""

from collections.abc import Mapping

from uavloc.errors import InputError

KEYS = {
    "independent": "track.independent",
    "telemetry": "flight.telemetry",
    "time_offset": "flight.time_offset_s",
    "pitch": "flight.pitch_deg",
    "focal35": "flight.focal35_mm",
    "calibration": "flight.calibration",
    "height": "flight.height_m",
    "ignore_gnss": "flight.ignore_gnss",
    "start": "flight.start_s",
    "end": "flight.end_s",
    "fps": "flight.fps",
    "near": "search.near",
    "radius": "search.radius_m",
    "learned": "search.learned",
    "filter": "filter.name",
    "crs": "map.crs",
    "bounds": "map.bounds",
    "gsd": "map.gsd_m",
    "dem": "map.dem",
    "workers": "workers",
}
_LISTS = {"near": "LAT,LON", "bounds": "WEST,SOUTH,EAST,NORTH"}


def as_overrides(options: Mapping[str, object]) -> dict[str, object]:
    """Options under their dotted keys, with `LAT,LON` and the like split into numbers."""
    return {
        KEYS[name]: numbers(value, name, _LISTS[name])
        if name in _LISTS and isinstance(value, str)
        else value
        for name, value in options.items()
        if value is not None
    }


def numbers(text: str, option: str, form: str) -> tuple[float, ...]:
    """The comma-separated numbers of an option whose `form` is such as "LAT,LON"."""
    try:
        values = tuple(float(part) for part in text.split(","))
    except ValueError:
        values = ()
    if len(values) != len(form.split(",")):
        raise InputError(f"--{option} is {text!r}: write {form}, with decimal points")
    return values
