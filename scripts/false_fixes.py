"""Count the wrong fixes among stills, most of which have no right place on their map.

    python scripts/false_fixes.py DATASET... --count 2000 --seed 1 --config no-learned.yaml

Datasets are as for `uavloc evaluate`, and their truth must give the image centres. Small maps are
cut from theirs at random, since a lost still costs in proportion to the map's area. Each trial is
a frame chosen, turned and cropped at random, and searched for on its own. It is one of:

    elsewhere   from a site with another map
    mirrored    the mirror image of a frame on the cut
    beside      from the same site, with its centre off the cut
    on map      with its centre on the cut

A fix is wrong unless its centre lies within a fifth of its footprint of the true one. The same
arguments give the same trials. The exit status is 1 if any fix is wrong.
"""

import argparse
import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
import rasterio

from uavloc import Map, Settings, load_settings
from uavloc.arrays import Floats, Image
from uavloc.evaluation.dataset import Site
from uavloc.evaluation.layouts import find_datasets
from uavloc.flights.flight import open_flight
from uavloc.flights.photos import read_frame
from uavloc.maps.build.builder import build_map
from uavloc.runtime.tasks import finish
from uavloc.runtime.threads import core_count, mapped, own_threads_only, thread_pool
from uavloc.track.picture import Picture
from uavloc.track.search import Searcher
from uavloc.verify.reasons import Refused

KINDS = ("elsewhere", "mirrored", "beside", "on map")
TRIALS_PER_CUT = 16
FRAME_PX = 800
RIGHT_SPANS = 0.2


@dataclass(frozen=True)
class Flown:
    """A dataset's map, its frames as JPEG, and their true centres as latitude, longitude."""

    name: str
    site: Map
    frames: list[Image]
    centres: Floats

    @classmethod
    def of(cls, dataset: Site) -> "Flown":
        known = {truth.frame: truth.center for truth in dataset.truths if truth.center is not None}
        if not known:
            raise SystemExit(f"{dataset.truth_file} has no center_lat and center_lon")
        frames = {
            frame.name: cv2.imencode(".jpg", frame.rgb(FRAME_PX)[..., ::-1])[1]
            for frame in open_flight(dataset.frames).frames()
            if frame.name in known
        }
        centres = np.array([known[name] for name in frames])
        return cls(dataset.name, Map.open(dataset.maps), list(frames.values()), centres)


@dataclass(frozen=True)
class Trial:
    name: str
    kind: str
    searcher: Searcher
    image: Image
    truth: Floats | None
    """The centre on the cut's grid; None where no place is right."""


def cut_map(flown: Flown, side: int, folder: Path, rng: np.random.Generator) -> Map:
    """A square around some frame, at the map's resolution or at half of it."""
    site = flown.site
    level = int(rng.integers(2)) if min(site.size) > 3 * side else 0
    middle = site.grid.to_pixels(rng.choice(flown.centres)) / 2**level
    room = np.maximum(np.floor_divide(site.size, 2**level) - side, 0)
    x, y = np.clip(middle - side * rng.uniform(0.2, 0.8, 2), 0, room).astype(int).tolist()
    rgb, valid = site.rgb(level, x, y, side, side)
    grid = rasterio.Affine(*site.grid.affine[:6])
    grid @= rasterio.Affine.scale(2**level) @ rasterio.Affine.translation(x, y)
    folder.mkdir()
    path = folder / "cut.tif"
    with rasterio.open(path, "w", "GTiff", side, side, 3, site.grid.crs, grid, "uint8") as raster:
        raster.write(rgb.transpose(2, 0, 1))
        raster.write_mask(valid)
    return build_map(path, folder / "map", Settings(workers=1))


def varied(jpeg: Image, rng: np.random.Generator) -> Image:
    """Mostly turned a little and cropped about the centre, which stays where it is."""
    image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D(
        ((width - 1) / 2, (height - 1) / 2), rng.uniform(-12, 12), rng.uniform(1.35, 2.2)
    )
    return cv2.warpAffine(image, turn, (width, height)) if rng.random() < 0.7 else image


def trials(
    flights: Sequence[Flown], sides: Sequence[int], settings: Settings, seed: int, scratch: Path
) -> Iterator[Trial]:
    for cut in count():
        rng = np.random.default_rng([seed, cut])
        own, side = flights[cut % len(flights)], int(rng.choice(sides))
        site = cut_map(own, side, scratch / str(cut), rng)
        searcher, centres = Searcher(site, settings), site.grid.to_pixels(own.centres)
        inside = ((centres >= 0) & (centres < site.size)).all(axis=1)
        others = [flown for flown in flights if flown.site.path != own.site.path]
        for number in range(TRIALS_PER_CUT):
            kind = KINDS[number % len(KINDS)]
            if kind == "elsewhere" and others:
                source = others[rng.integers(len(others))]
                choice = np.arange(len(source.frames))
            else:
                source, choice = own, np.flatnonzero(inside != (kind == "beside"))
            if not len(choice) or (kind == "elsewhere" and not others):
                continue
            row = rng.choice(choice)
            image = varied(source.frames[row], rng)
            yield Trial(
                f"cut {cut} ({own.name}, {side} px), trial {number} ({source.name} {row})",
                kind,
                searcher,
                cv2.flip(image, 1) if kind == "mirrored" else image,
                centres[row] if kind in ("beside", "on map") else None,
            )


def outcome(trial: Trial) -> tuple[str, str]:
    """The trial's kind, and "right", "WRONG" or the reason that it was lost."""
    found = finish(trial.searcher.search(Picture.of(read_frame(trial.image))))
    if isinstance(found, Refused):
        return trial.kind, found.reason.name.lower()
    if trial.truth is not None and math.dist(found.middle, trial.truth) < RIGHT_SPANS * found.span:
        return trial.kind, "right"
    print(f"WRONG, {trial.kind}: {trial.name}: {found.method}, score {found.score:.1f}", flush=True)
    return trial.kind, "WRONG"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--sides", type=int, nargs="+", default=[500, 700], help="of the maps, px")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", help="a preset or a settings file")
    parser.add_argument("--workers", type=int, default=core_count())
    args = parser.parse_args(arguments)

    flights = [Flown.of(found) for found in find_datasets(args.datasets) if isinstance(found, Site)]
    settings, counts = load_settings(args.config), Counter[tuple[str, str]]()
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        own_threads_only(),
        thread_pool(args.workers) as pool,
    ):
        wanted = islice(trials(flights, args.sides, settings, args.seed, Path(scratch)), args.count)
        for result in mapped(pool, outcome, wanted, args.workers - 1):
            counts[result] += 1
            if counts.total() % 100 == 0 and counts.total() < args.count:
                print(summary(counts), flush=True)
    print(summary(counts))
    return int(any(result == "WRONG" for _, result in counts))


def summary(counts: Counter[tuple[str, str]]) -> str:
    lines = [f"{sum(counts[kind, 'WRONG'] for kind in KINDS)} wrong in {counts.total()} trials"]
    for kind in KINDS:
        own = {result: n for (other, result), n in counts.most_common() if other == kind}
        results = ", ".join(f"{n} {result}" for result, n in own.items())
        lines.append(f"  {kind}: {sum(own.values())} trials: {results}")
    return "\n".join(lines)


if __name__ == "__main__":
    raise SystemExit(main())
