"""Where a raster lies: by its own georeference, a world file, or edges that the user gives."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyproj
from pyproj.exceptions import ProjError
from rasterio.io import DatasetReader

from uavloc.arrays import Size
from uavloc.errors import InputError
from uavloc.geometry.georeference import Georeference
from uavloc.geometry.homography import centre, corners, transform
from uavloc.io.tables.numerals import parse_numeral, split_quantity
from uavloc.io.text import read_text
from uavloc.maps.grid import gsd_at
from uavloc.settings.maps import Box

DEGREES = "EPSG:4326"
_FINEST_M = 0.0005  # finer than any ortho: such pixels are degrees taken for metres
_GCP_MISFIT_PX = 1.0
Affine6 = tuple[float, ...]


class UnplacedError(InputError):
    """An image that says nothing of where it lies."""


def place(path: Path, dataset: DatasetReader, crs: str | None) -> tuple[Georeference, list[Path]]:
    """The file's georeference, and the files beside it that gave it. `crs` is the fallback."""
    affine: Affine6 | None = None if dataset.transform.is_identity else tuple(dataset.transform)[:6]
    own_crs, sidecars = dataset.crs, []
    ending = path.suffix.lower()
    world = _beside(path, f".{ending[1:2]}{ending[-1:]}w", f"{ending}w", ".wld")
    # GDAL reads world files too, but takes a first line behind a byte order mark for zero.
    if world and (affine is None or world.name in {Path(name).name for name in dataset.files}):
        affine = _read_world_file(world)
        sidecars.append(world)
    if affine is None and dataset.gcps[0]:
        affine, own_crs = _fit_control_points(path, dataset), dataset.gcps[1]
    if affine is None:
        raise UnplacedError(
            f"{path} has no georeference: put a world file beside it and pass --crs, "
            "or pass --bounds"
        )
    if own_crs and (own_crs.is_projected or own_crs.is_geographic):
        system = crs_name(own_crs.to_wkt(version="WKT2_2019"), path)
    elif (projection := _beside(path, ".prj")) and (
        named := _parsed(read_text(projection).strip())
    ):
        system = named
        sidecars.append(projection)
    elif crs:
        system = crs_name(crs, "--crs")
    else:
        raise InputError(
            f"{path} names no known coordinate system: pass it, as in --crs EPSG:32633"
        )
    return _on_earth(path, Georeference(system, affine), (dataset.width, dataset.height)), sidecars


def place_by_edges(path: Path, size: Size, box: Box, crs: str | None = None) -> Georeference:
    """The georeference of an upright image with these outer edges."""
    west, south, east, north = box
    if not (west < east and south < north):
        raise InputError(
            f"{path} cannot have the edges {west}, {south}, {east}, {north}: "
            "give west, south, east, north, with west less than east and south less than north"
        )
    affine = ((east - west) / size[0], 0.0, west, 0.0, (south - north) / size[1], north)
    return _on_earth(path, Georeference(crs_name(crs or DEGREES, "--crs"), affine), size)


@lru_cache(maxsize=64)
def _parsed(text: str) -> str | None:
    try:
        crs = pyproj.CRS(text)
    except ProjError:
        return None
    if not (crs.is_projected or crs.is_geographic):
        return None
    code = crs.to_authority(min_confidence=100)
    return ":".join(code) if code else crs.to_wkt()


def crs_name(text: str, source: str | Path) -> str:
    """A coordinate system as its code where it has one, else as WKT."""
    if name := _parsed(text):
        return name
    raise InputError(
        f"{source}: {' '.join(text.split())[:60]!r} is no known system of map coordinates: "
        "give one as in --crs EPSG:32633"
    )


def _beside(path: Path, *endings: str) -> Path | None:
    names = (path.with_name(path.stem + case) for it in endings for case in (it, it.upper()))
    return next(filter(Path.is_file, names), None)


def _read_world_file(path: Path) -> Affine6:
    try:
        cells = [
            split_quantity(line.strip()) for line in read_text(path).splitlines() if line.strip()
        ]
        a, d, b, e, x, y = (
            parse_numeral(it[0].replace(",", ".") if it else "", ".") for it in cells[:6]
        )
    except ValueError:
        raise InputError(f"{path} is not a world file: write six numbers, one a line") from None
    return a, b, x - (a + b) / 2, d, e, y - (d + e) / 2  # it gives the first pixel's centre


def _fit_control_points(path: Path, dataset: DatasetReader) -> Affine6:
    pixels = np.array([(point.col, point.row, 1) for point in dataset.gcps[0]])
    ground = np.array([(point.x, point.y) for point in dataset.gcps[0]])
    fitted, _, rank, _ = np.linalg.lstsq(pixels, ground)
    misfit_px = (pixels @ fitted - ground) @ np.linalg.pinv(fitted[:2])
    if rank < 3 or np.abs(misfit_px).max() > _GCP_MISFIT_PX:
        raise InputError(f"{path} has control points that fit no plain grid: run gdalwarp on it")
    return tuple(fitted.T.ravel().tolist())


def _on_earth(path: Path, georeference: Georeference, size: Size) -> Georeference:
    try:
        gsd_m = gsd_at(georeference, centre(size))
    except ProjError:
        gsd_m = np.nan
    if not gsd_m > _FINEST_M:
        raise InputError(
            f"{path} has coordinates that make no sense in {pyproj.CRS(georeference.crs).name}: "
            "check its georeference and --crs, and that longitude or easting comes first"
        )
    if georeference.crs == DEGREES:
        inner = transform(
            georeference.crs_from_pixels, (corners(size) + centre(size) / 1e3) / 1.001
        )
        if (np.abs(inner) > (180, 90)).any():
            raise InputError(
                f"{path} reaches past longitude 180 or latitude 90: check its georeference, "
                "or reproject it to its UTM zone"
            )
    return georeference
