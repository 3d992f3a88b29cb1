"""The parts of a build that run side by side. Each leaves one file in the journal, whole or not
at all, and a part whose file is there is not done again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np

from uavloc.arrays import Size
from uavloc.io.npfile import load_arrays, mapped_array, save_arrays
from uavloc.maps.build.render import render
from uavloc.maps.grid import Grid
from uavloc.maps.sheets import Sheet
from uavloc.maps.store.imagery import BLOCKS, IMAGERY, Block, Imagery, encoded
from uavloc.maps.store.keypoints import Tile, tile_features
from uavloc.maps.windows import Window
from uavloc.runtime.progress import Progress
from uavloc.runtime.threads import core_count, mapped, own_threads_only, thread_pool

RunTiles = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`. The function and the items can be pickled, and they use shared storage."""
_MOST_DEFAULT_THREADS = 6  # each takes about 200 MB, and a build is to fit in 2 GB


@dataclass(frozen=True)
class DrawImagery:
    path: Path
    sheets: Sequence[Sheet]
    grid: Grid
    window: Window
    colour: bool

    def run(self) -> None:
        patch = render(self.sheets, self.grid, self.window, colour=self.colour)
        parts = [part for block in encoded(patch) for part in block]
        arrays = {
            "data": np.frombuffer(b"".join(parts), np.uint8),
            "ends": np.cumsum([len(part) for part in parts]),
            "valid_px": np.array(np.count_nonzero(patch[1])),
        }
        save_arrays(self.path, arrays)

    def valid_px(self) -> int:
        return int(load_arrays(self.path, "valid_px")[0])

    def blocks(self) -> Iterator[Block]:
        data, ends = load_arrays(self.path, "data", "ends")
        parts = [part.tobytes() for part in np.split(data, ends[:-1])]
        return zip(parts[::2], parts[1::2], strict=True)


@dataclass(frozen=True)
class FindFeatures:
    path: Path
    size: Size
    tile: Tile
    per_mpx: int

    def run(self) -> None:
        journal = self.path.parent
        imagery = Imagery(journal / IMAGERY, mapped_array(journal / BLOCKS), self.size, cached=0)
        save_arrays(self.path, tile_features(imagery, self.tile, self.per_mpx))


def run_missing(
    tasks: Sequence[DrawImagery | FindFeatures], run_tiles: RunTiles, stage: str, progress: Progress
) -> None:
    missing = [task for task in tasks if not task.path.exists()]
    done = len(tasks) - len(missing)
    progress(stage, done, len(tasks))
    for _ in run_tiles(methodcaller("run"), missing):
        done += 1
        progress(stage, done, len(tasks))


def on_threads(workers: int | None) -> RunTiles:
    def run(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        threads = workers or min(core_count(), _MOST_DEFAULT_THREADS)
        with own_threads_only(), thread_pool(threads) as pool:
            yield from mapped(pool, function, items, 4 * threads)

    return run
