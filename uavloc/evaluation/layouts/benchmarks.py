"""UAV-VisLoc (Xu et al. 2024) and wildnav (Gurgu et al. 2022). Their truth is the drone's GNSS."""

from pathlib import Path

from uavloc.errors import InputError
from uavloc.evaluation.dataset import Site
from uavloc.evaluation.layouts.folders import entries
from uavloc.evaluation.layouts.truth_table import read_truth

_GNSS = {"camera_lat": ("lat", "latitude"), "camera_lon": ("lon", "longitude")}


def read_visloc(path: Path) -> list[Site]:
    """The whole download, or one of its numbered folders."""
    sites = []
    for folder in (path.resolve(), *entries(path)):
        table = folder / f"{folder.name}.csv"
        if not (table.is_file() and (folder / "drone").is_dir()):
            continue
        maps = sorted(folder.glob("satellite*.tif"))
        if not maps:
            raise InputError(f"{folder} has no satellite{folder.name}.tif: download it again")
        ranges = sorted(folder.parent.glob("satellite*coordinates_range.csv"))
        options: dict[str, object] = {"map.corners": ranges[0]} if ranges and len(maps) == 1 else {}
        truths, notes = read_truth(table, _GNSS)
        frames = folder / "drone"
        sites.append(
            Site(folder.name, maps, frames, table, truths, options, partial=True, notes=notes)
        )
    return sites


def read_wildnav(path: Path) -> list[Site]:
    """The repository, or its `assets` folder."""
    for assets in (path, path / "assets"):
        table, tiles = assets / "query/photo_metadata.csv", assets / "map"
        if table.is_file() and (tiles / "map.csv").is_file():
            truths, notes = read_truth(table, _GNSS)
            options: dict[str, object] = {"map.corners": tiles / "map.csv"}
            frames = table.parent
            return [
                Site("wildnav", [tiles], frames, table, truths, options, partial=True, notes=notes)
            ]
    return []
