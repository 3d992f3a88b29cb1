"""Imagery into a built map: draw it on one grid, find its features, index them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from uavloc.errors import InputError
from uavloc.files import cache_dir, fingerprint, replacing, resumable_folder
from uavloc.maps.grid import Grid, choose_grid
from uavloc.maps.imagery import BLOCKS, IMAGERY, rows_of_blocks, write_imagery
from uavloc.maps.keypoints import DESCRIPTORS, feature_tiles, write_features
from uavloc.maps.manifest import FORMAT, MANIFEST, Manifest, write_manifest
from uavloc.maps.render import footprint
from uavloc.maps.sheets import Sheet
from uavloc.maps.sources import find_sheets
from uavloc.maps.store import INDEX, Map, Sources, as_paths
from uavloc.maps.survey import surveyed
from uavloc.maps.tasks import DrawImagery, FindFeatures, RunTiles, on_threads, run_missing
from uavloc.progress import Progress, silent
from uavloc.settings import Settings
from uavloc.settings.maps import MapSettings
from uavloc.version import __version__

_TASK_COLUMNS = 16  # blocks: wide, because many rasters are stored in rows


@dataclass(frozen=True)
class _Plan:
    paths: list[Path]
    settings: MapSettings
    sheets: Sequence[Sheet]
    grid: Grid
    key: str

    @property
    def is_colour(self) -> bool:
        return any(sheet.is_colour for sheet in self.sheets)


def build_map(
    sources: Sources,
    output: str | Path,
    settings: Settings | None = None,
    *,
    overwrite: bool = False,
    resume: bool = False,
    progress: Progress = silent,
    run_tiles: RunTiles | None = None,
) -> Map:
    """Build imagery, or a recipe, into the folder `output`."""
    settings = settings or Settings()
    plan = _plan(as_paths(sources), settings.map)
    run_tiles = run_tiles or on_threads(settings.workers)
    return _build(plan, Path(output), overwrite, resume, progress, run_tiles)


def cached_map(
    sources: Sources,
    settings: Settings | None = None,
    progress: Progress = silent,
    run_tiles: RunTiles | None = None,
) -> Map:
    """The map of these sources and settings from the cache, built there if need be."""
    settings = settings or Settings()
    plan = _plan(as_paths(sources), settings.map)
    folder = cache_dir() / "maps" / plan.key
    with FileLock(folder.with_suffix(".lock")):
        if (folder / MANIFEST).exists():
            return Map(folder)
        return _build(plan, folder, True, True, progress, run_tiles or on_threads(settings.workers))


def _plan(paths: list[Path], settings: MapSettings) -> _Plan:
    sheets = find_sheets(paths, settings)
    files = [file for sheet in sheets for file in sheet.files]
    key = fingerprint(files, FORMAT, settings.model_dump_json())
    return _Plan(paths, settings, sheets, choose_grid(sheets, settings.gsd_m), key)


def _build(
    plan: _Plan, output: Path, overwrite: bool, resume: bool, progress: Progress, run: RunTiles
) -> Map:
    from uavloc.maps.index import write_index

    grid = plan.grid
    with resumable_folder(
        output.absolute(), overwrite=overwrite, resume=resume, marker=MANIFEST, key=plan.key
    ) as (folder, journal):
        valid_px = _draw(plan, journal, run, progress)
        tiles = feature_tiles(grid.size)
        tasks = [
            FindFeatures(
                journal / f"features-{n}.npz", grid.size, tile, plan.settings.features_per_mpx
            )
            for n, tile in enumerate(tiles)
        ]
        run_missing(tasks, run, "map features", progress)
        count = write_features(folder, tiles, [task.path for task in tasks])
        write_index(folder / INDEX, np.load(folder / DESCRIPTORS, "r"))
        for name in (BLOCKS, IMAGERY):
            (journal / name).rename(folder / name)
        manifest = Manifest(
            fingerprint=plan.key,
            built_by=f"uavloc {__version__}",
            sources=[str(path.absolute()) for path in plan.paths],
            settings=plan.settings.model_dump(mode="json"),
            source=plan.sheets[0].georeference if len(plan.sheets) == 1 else grid.georeference,
            grid=grid.georeference,
            size=grid.size,
            gsd_m=grid.gsd_m,
            area_m2=valid_px * grid.gsd_m**2,
            is_colour=plan.is_colour,
            feature_count=count,
            terrain=None,
            notes=[],
            file_bytes={path.name: path.stat().st_size for path in sorted(folder.iterdir())},
        )
        write_manifest(folder, manifest)
    return Map(output)


def _draw(plan: _Plan, journal: Path, run: RunTiles, progress: Progress) -> int:
    """Leave the imagery and its table of blocks in the journal; return how many pixels are valid."""
    sheets = surveyed(plan.sheets, journal, mask_surround=plan.settings.mask_surround)
    places = [(sheet, footprint(sheet, plan.grid)) for sheet in sheets]
    tasks = []
    for number, window in enumerate(rows_of_blocks(plan.grid.size, _TASK_COLUMNS)):
        near = [sheet for sheet, place in places if place.overlap(window).area]
        path = journal / f"imagery-{number}.npz"
        tasks.append(DrawImagery(path, near, plan.grid, window, plan.is_colour))
    run_missing(tasks, run, "map imagery", progress)
    valid_px = sum(task.valid_px() for task in tasks)
    if not valid_px:
        raise InputError(
            f"{plan.paths[0]} is blank or all nodata: use imagery of the flight's area"
        )
    if not (journal / BLOCKS).exists():
        blocks = (block for task in tasks for block in task.blocks())
        table = write_imagery(journal / IMAGERY, blocks, plan.grid.size, colour=plan.is_colour)
        with replacing(journal / BLOCKS) as temporary:
            np.save(temporary, table)
    return valid_px
