"""Tracks in GPX 1.0 and 1.1."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import iterparse

from uavloc.errors import InputError
from uavloc.flights.telemetry.records import Telemetry, cut_short
from uavloc.io.tables.times import epoch_s

_KINDS = ("trkpt", "rtept", "wpt")  # the first kind that the file has is its track
_Point = tuple[float, float, float, float, str]


def read(path: Path) -> Telemetry:
    points: dict[str, list[_Point]] = {kind: [] for kind in _KINDS}
    notes = []
    try:
        with path.open("rb") as file:
            for _, element in iterparse(file):
                kind = element.tag.rpartition("}")[2]
                if kind in points:
                    points[kind].append(_point(element))
                    element.clear()
    except ParseError as error:
        if not any(points.values()):
            raise InputError(f"{path} is not valid XML ({error}): export it again") from error
        notes.append(cut_short(path))
    except (ValueError, LookupError) as error:  # also entities, and encodings that expat lacks
        raise InputError(f"{path} is not valid GPX ({error}): export it again") from error
    track = next(filter(None, points.values()), [])
    times_s, lat, lon, altitude_m = np.array([it[:4] for it in track], float).reshape(-1, 4).T
    readings = {"gnss_lat": lat, "gnss_lon": lon, "altitude_m": altitude_m}
    if np.isnan(times_s).all():
        names = [point[4] for point in track]
        return Telemetry(path, "GPX", times_s, readings, names if any(names) else None, notes=notes)
    clock_s = float(np.nanmin(times_s))
    return Telemetry(
        path, "GPX", (times_s - clock_s).round(6), readings, None, clock_s, notes=notes
    )


def _point(element: Element) -> _Point:
    """Time, latitude, longitude, elevation and name."""
    texts = {child.tag.rpartition("}")[2]: (child.text or "").strip() for child in element}
    lat, lon = float(element.get("lat", "nan")), float(element.get("lon", "nan"))
    if texts.get("fix") == "none":
        lat = lon = 0
    time_s = epoch_s(texts["time"]) if texts.get("time") else math.nan
    return time_s, lat, lon, float(texts.get("ele") or "nan"), texts.get("name", "")
