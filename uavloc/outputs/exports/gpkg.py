"""GeoPackage 1.3 (OGC 12-128r17), with the layers frames, cameras, path and footprints."""

import errno
import sqlite3
import struct
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
from pyproj import CRS

from uavloc.arrays import Floats
from uavloc.outputs.exports.job import Job
from uavloc.outputs.rows import TRACK_COLUMNS
from uavloc.track.fix import Fix

_WGS84 = 4326
# "GP", version 0, little-endian without an envelope, then the coordinate system (clause 2.1.3).
_HEADER = struct.pack("<2sBBi", b"GP", 0, 1, _WGS84)
_WKB_TYPES = {"POINT": 1, "LINESTRING": 2, "POLYGON": 3}
_TYPES = {name: "TEXT" if style == "s" else "REAL" for name, style in TRACK_COLUMNS.items()} | {
    "inliers": "INTEGER",
    "camera_error_m": "REAL",
    "altitude_m": "REAL",
}
_CAMERA = "frame time_s camera_error_m height_m altitude_m heading_deg pitch_deg roll_deg"
_FOOTPRINT = "frame time_s status error_m"

# The tables that the standard requires, in the form that its annex C prescribes.
_SCHEMA = f"""
PRAGMA application_id = {int.from_bytes(b"GPKG")};
PRAGMA user_version = 10300;
PRAGMA journal_mode = OFF;
CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '',
    last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
"""

Feature = tuple[Floats | None, Iterable[object]]
"""(N, 2) of latitude and longitude, if there is a place, and the attributes."""


def write(path: Path, job: Job) -> None:
    try:
        path.touch()  # if this is not allowed, the system says why better than SQLite
        with closing(sqlite3.connect(path)) as database, database:
            _fill(database, job)
    except sqlite3.OperationalError as error:  # how SQLite reports a full disk
        raise OSError(errno.ENOSPC, str(error), str(path.parent)) from error


def _fill(database: sqlite3.Connection, job: Job) -> None:
    database.executescript(_SCHEMA)
    database.executemany(
        "INSERT INTO gpkg_spatial_ref_sys VALUES (?, ?, ?, ?, ?, NULL)",
        [
            ("Undefined Cartesian", -1, "NONE", -1, "undefined"),
            ("Undefined geographic", 0, "NONE", 0, "undefined"),
            ("WGS 84", _WGS84, "EPSG", _WGS84, CRS(_WGS84).to_wkt("WKT1_GDAL")),
        ],
    )
    shapes, fixes = job.shapes, job.shapes.fixes
    frames = ((i, shapes.centres[i : i + 1] if f.placed else None) for i, f in enumerate(fixes))
    known = np.flatnonzero(np.isfinite(shapes.cameras[:, 0])).tolist()
    for name, kind, columns, places in (
        ("frames", "POINT", list(TRACK_COLUMNS), frames),
        ("cameras", "POINT", _CAMERA.split(), ((i, shapes.cameras[i : i + 1]) for i in known)),
        ("footprints", "POLYGON", _FOOTPRINT.split(), shapes.footprints.items()),
    ):
        features = ((place, _values(fixes[index], columns)) for index, place in places)
        _layer(database, name, kind, {column: _TYPES[column] for column in columns}, features)
    lines = (
        (shapes.centres[line], [_storable(fixes[index].frame) for index in line[[0, -1]]])
        for line in shapes.lines
    )
    _layer(database, "path", "LINESTRING", {"frame": "TEXT", "last_frame": "TEXT"}, lines)


def _values(fix: Fix, columns: list[str]) -> list[object]:
    return [_storable(getattr(fix, name)) for name in columns]


def _storable(value: object) -> object:
    """SQLite takes only UTF-8, which a file name need not be."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _layer(
    database: sqlite3.Connection,
    name: str,
    kind: str,
    columns: Mapping[str, str],
    features: Iterable[Feature],
) -> None:
    declared = ", ".join(f"{column} {sql_type}" for column, sql_type in columns.items())
    key = "fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"
    database.execute(f"CREATE TABLE {name} ({key}, geom {kind}, {declared})")
    database.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id) VALUES (?, ?, ?, ?)",
        (name, "features", name, _WGS84),
    )
    database.execute(
        "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)", (name, kind, _WGS84)
    )
    database.executemany(
        f"INSERT INTO {name} VALUES (NULL, ?{', ?' * len(columns)})",
        ((None if place is None else _blob(kind, place), *values) for place, values in features),
    )


def _blob(kind: str, lat_lon: Floats) -> bytes:
    """The header and well-known binary, in which longitude is always first."""
    counts = {"POINT": (), "LINESTRING": (len(lat_lon),), "POLYGON": (1, len(lat_lon))}[kind]
    opening = struct.pack(f"<B{1 + len(counts)}I", 1, _WKB_TYPES[kind], *counts)
    return _HEADER + opening + lat_lon[:, ::-1].astype("<f8").tobytes()
