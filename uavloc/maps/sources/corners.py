"""Tables that give each image's corners, as wildnav and UAV-VisLoc have them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uavloc.errors import InputError
from uavloc.io.tables import read_table
from uavloc.io.tables.names import match_names
from uavloc.settings.maps import Box


def _edge(corner: tuple[str, ...], axis: tuple[str, ...]) -> list[str]:
    return [f"{where}_{what}{end}" for where in corner for what in axis for end in ("", "_map")]


_FIRST, _LAST = ("top_left", "lt", "tl", "ul", "nw"), ("bottom_right", "rb", "br", "lr", "se")
_LAT, _LON = ("lat", "latitude"), ("lon", "long", "lng", "longitude")
_EDGES = {
    "top_left_lon": [*_edge(_FIRST, _LON), "west"],
    "bottom_right_lat": [*_edge(_LAST, _LAT), "south"],
    "bottom_right_lon": [*_edge(_LAST, _LON), "east"],
    "top_left_lat": [*_edge(_FIRST, _LAT), "north"],
}
_COLUMNS = {"filename": ["mapname", "file", "image", "name"], **_EDGES}


def read_corners(path: Path, images: Sequence[Path], notes: list[str]) -> dict[Path, Box]:
    """West, south, east and north, in degrees, of each of the images that the table names."""
    table = read_table(path, _COLUMNS, required=list(_COLUMNS))
    notes += table.notes
    rows = match_names([image.name for image in images], table.text("filename"), path)
    used = rows[rows >= 0]
    if not len(used):
        raise InputError(f"{path} names none of the map's images: keep it beside those it lists")
    edges = np.column_stack([table.numbers(name) for name in _EDGES])
    for at, column in np.argwhere(np.isnan(edges[used])):
        raise table.refusal(list(_EDGES)[column], used[at], "is empty: give the corner in degrees")
    if len(used) < len(table):
        notes.append(f"{len(used)} of the {len(table)} images that {path} lists are in the map")
    return {
        image: tuple(edges[row].tolist())
        for image, row in zip(images, rows, strict=True)
        if row >= 0
    }
