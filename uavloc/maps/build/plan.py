"""All that is settled before a build starts, and the fingerprint that stands for it."""

from dataclasses import dataclass
from pathlib import Path

import pyproj

from uavloc.errors import InputError
from uavloc.geometry.georeference import Georeference
from uavloc.geometry.homography import centre
from uavloc.io.files import fingerprint
from uavloc.maps.grid import Grid, choose_grid, gsd_at
from uavloc.maps.sheets import Sheet
from uavloc.maps.sources import recipes
from uavloc.maps.sources.discovery import find_sheets
from uavloc.maps.store.manifest import FORMAT
from uavloc.settings.maps import MapSettings
from uavloc.version import __version__

_COARSE_M = 10.0  # a frame from 120 m up covers under 20 such pixels
_EVEN_SCALE = 0.02
_STRAY_DEG = 2.0  # a projection is commonly used this far into the next zone


@dataclass(frozen=True)
class Plan:
    sources: list[Path]
    settings: MapSettings
    sheets: list[Sheet]
    grid: Grid
    inputs: list[Path]
    key: str
    notes: list[str]

    @property
    def is_colour(self) -> bool:
        return any(sheet.is_colour for sheet in self.sheets)

    @property
    def source(self) -> Georeference:
        """Of the pixels that users' homographies refer to."""
        return self.sheets[0].georeference if len(self.sheets) == 1 else self.grid.georeference


def make_plan(sources: list[Path], settings: MapSettings) -> Plan:
    """Reads headers only."""
    if any(path.suffix.lower() in recipes.SUFFIXES for path in sources):
        if len(sources) > 1:
            raise InputError(f"{sources[0]}: a recipe stands alone: list the other sources in it")
        sources, settings = recipes.read_recipe(sources[0], settings)
    if settings.dem and not settings.dem.is_file():
        raise InputError(f"{settings.dem} is not a file: check the path given to --dem")
    notes: list[str] = []
    sheets = find_sheets(sources, settings, notes)
    grid = choose_grid(sheets, settings.gsd_m)
    inputs = [file for sheet in sheets for file in sheet.files]
    inputs += [settings.dem] if settings.dem else []
    # Files are in the key by their resolved paths, so it is the same from any working directory.
    values = settings.model_dump_json(exclude={"dem", "corners"})
    key = fingerprint(inputs, FORMAT, __version__, values, grid.georeference)
    notes += _doubts(grid) + _out_of_area(sheets[0])
    return Plan(sources, settings, sheets, grid, inputs, key, list(dict.fromkeys(notes)))


def _out_of_area(sheet: Sheet) -> list[str]:
    """A system used far from home is often the wrong one, and has no sure shift to WGS 84 there."""
    crs = pyproj.CRS(sheet.georeference.crs)
    if not (area := crs.area_of_use):
        return []
    lat, lon = sheet.georeference.to_lat_lon(centre(sheet.size))
    width_deg = area.east - area.west + (360 if area.east < area.west else 0)
    if (
        area.south - _STRAY_DEG <= lat <= area.north + _STRAY_DEG
        and (lon - area.west + _STRAY_DEG) % 360 <= width_deg + 2 * _STRAY_DEG
    ):
        return []
    return [f"{sheet.path} lies at {lat:.2f},{lon:.2f}, outside the area of {crs.name}: check it"]


def _doubts(grid: Grid) -> list[str]:
    doubts = []
    if grid.gsd_m > _COARSE_M:
        doubts.append(f"pixels of {grid.gsd_m:,.0f} m are too coarse to locate a drone on")
    edges = [gsd_at(grid.georeference, centre(grid.size) * at) for at in ((0, 0), (2, 2))]
    if (spread := max(abs(gsd_m / grid.gsd_m - 1) for gsd_m in edges)) > _EVEN_SCALE:
        doubts.append(f"the map is so wide that its scale is {spread:.0%} off at the edges")
    return doubts
