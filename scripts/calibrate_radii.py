"""Measure how often the error radii hold, on simulated flights with exact truth.

    python scripts/calibrate_radii.py FOLDER                          on a generated landscape
    python scripts/calibrate_radii.py FOLDER --pair 2015.tif 2020.tif --pair site.tif site.tif
    python scripts/calibrate_radii.py FOLDER --only 3 7 banking,video

A pair is the ground to fly over and the map to locate on; the flights take the pairs in turn. Two
dates of a place must be aligned, as their offset counts as error. The flights differ in lens,
pitch, height, relief, route, mount and medium, and are located with no option. FOLDER keeps them,
so a second run only locates. Distances are in metres; "lens" is the focal length's median error.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import cv2
import numpy as np

from uavloc import Fix, InputError, Map, locate_flight
from uavloc.arrays import Floats
from uavloc.evaluation.landscape import write_landscape, write_picture
from uavloc.evaluation.simulate import FlightPlan, plan_camera, simulate
from uavloc.geometry.georeference import distance_m
from uavloc.io.files import fingerprint
from uavloc.outputs.csvfile import read_csv

Option = TypeVar("Option")
MEDIA = ("photos", "photos", "photos", "video", "video", "stills")
PITCHES_DEG = (-90, -90, -70, -55, -45, -35)
RELIEFS = ("flat", "hills", "buildings", "buildings")  # buildings stand on hills
ROUTES: tuple[Literal["straight", "curved", "stop"], ...] = ("straight", "curved", "stop")
MOUNTS = ("gimbal", "gimbal", "gimbal", "banking")
LENSES = ("plain",) * 6 + ("fisheye", "zoom")
VIDEO_FPS = 10
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp")
COLUMNS = ("frames", "placed", *("median", "worst", "radius", "holds") * 2, "lens", "cpu s")


@dataclass(frozen=True)
class Imagery:
    """A file that the user named, and its built map."""

    path: Path
    built: Map


@dataclass(frozen=True)
class Trial:
    """One flight. `kinds` are the rows of the summary that it counts in."""

    number: int
    ground: Imagery
    site: Map
    plan: FlightPlan
    kinds: tuple[str, ...]

    def matches(self, choice: str) -> bool:
        return set(choice.split(",")) <= {str(self.number), *self.kinds}


@dataclass(frozen=True)
class Result:
    """A row for each frame, NaN without an answer: error and radius, and the lens's error."""

    center_m: Floats
    camera_m: Floats
    lens: Floats
    cpu_s: float


def open_image(path: Path, gsd_m: float | None, folder: Path) -> Imagery:
    if not gsd_m or path.suffix.lower() not in PICTURE_SUFFIXES:
        return Imagery(path, Map.open(path))
    placed = folder / f"{path.stem}-{fingerprint([path], gsd_m)[:8]}.tif"
    if not placed.exists():
        if (bgr := cv2.imread(str(path))) is None:
            raise InputError(f"{path} is not a picture")
        write_picture(placed, bgr[..., ::-1], gsd_m)
    return Imagery(path, Map.open(placed))


def draw_trial(number: int, ground: Imagery, site: Imagery, args: argparse.Namespace) -> Trial:
    """The flight with this number, which does not depend on how many others there are."""
    rng, decks = np.random.default_rng([args.seed, number]), iter(range(1, 100))

    def dealt(options: Sequence[Option]) -> Option:
        """From a shuffled deck, so that a few flights already cover every option."""
        deal, card = divmod(number, len(options))
        deck = np.random.default_rng([args.seed, deal, next(decks)]).permutation(len(options))
        return options[int(deck[card])]

    medium, pitch_deg, relief = dealt(MEDIA), dealt(PITCHES_DEG), dealt(RELIEFS)
    route, mount, lens = dealt(ROUTES), dealt(MOUNTS), dealt(LENSES)
    frames = {"photos": args.photos, "video": args.video_frames, "stills": args.stills}[medium]
    focal35_mm = rng.uniform(15, 18) if lens == "fisheye" else rng.uniform(18, 42)
    # The width of the view at its centre sets the height, the speed and the hills.
    side_m = min(ground.built.size) * ground.built.gsd_m
    span_m = min(rng.uniform(220, 440) * ground.built.gsd_m, 0.45 * side_m)
    height_m = span_m * focal35_mm / 35 * np.sin(np.radians(-pitch_deg))
    fps = VIDEO_FPS if medium == "video" else 1
    speed_m_s = span_m * rng.uniform(0.05, 0.08) * (2 if medium == "video" else 1)
    if route != "curved":  # which alone turns back at the map's edge
        speed_m_s = min(speed_m_s, 0.7 * side_m * fps / frames)
    plan = FlightPlan(
        frames=frames,
        size=args.size.split("x"),
        video=medium == "video",
        fps=fps,
        sequence=medium != "stills",
        focal35_mm=focal35_mm,
        distortion=0 if lens == "fisheye" else rng.uniform(-0.12, 0.04),
        fisheye=lens == "fisheye",
        zoom=rng.uniform(1.3, 1.8) if lens == "zoom" else 1,
        pitch_deg=pitch_deg,
        wobble_deg=rng.uniform(0.2, 1),
        bank_deg=rng.uniform(12, 28) if mount == "banking" else 0,
        height_m=height_m,
        climb=rng.uniform(0, 0.12),
        route=route,
        speed_m_s=speed_m_s,
        hills_m=0 if relief == "flat" else rng.uniform(0.1, 0.3) * span_m,
        buildings_m=rng.uniform(8, 20) if relief == "buildings" else 0,
        seed=int(rng.integers(2**31)),
    )
    dates = "one-date" if ground.path.samefile(site.path) else "two-dates"
    path = (route,) if plan.sequence else ()
    name = f"{site.path.parent.name}/{site.path.stem}"[-15:]
    kinds = (dates, medium, f"pitch{pitch_deg}", relief, mount, lens, name, *path)
    return Trial(number, ground, site.built, plan, kinds)


def rendered(trial: Trial, folder: Path) -> Path:
    """The trial's dataset. Its name changes with its plan and its ground."""
    key = fingerprint([trial.ground.path], trial.plan.model_dump_json())
    dataset = folder / f"{trial.number:02d}-{key[:8]}"
    if not (dataset / "truth.csv").exists():
        simulate(trial.ground.built, dataset, trial.plan)
    return dataset


def locate(trial: Trial, dataset: Path) -> Result:
    truths, start = list(read_csv(dataset / "truth.csv")), time.process_time()
    frames = dataset / ("flight.mp4" if trial.plan.video else "frames")
    flights = [frames] if trial.plan.sequence else [frames / row["frame"] for row in truths]
    fixes = [fix for flight in flights for fix in locate_flight(flight, trial.site)]
    pairs = list(zip(fixes, truths, strict=True))
    lens = [
        fix.camera.fx / plan_camera(trial.plan, index).fx - 1
        if fix.camera and not fix.camera.is_nominal
        else np.nan
        for index, fix in enumerate(fixes)
    ]
    return Result(
        np.array([(miss_m(fix, row, "center"), fix.error_m) for fix, row in pairs], float),
        np.array([(miss_m(fix, row, "camera"), fix.camera_error_m) for fix, row in pairs], float),
        np.abs(lens),
        time.process_time() - start,
    )


def miss_m(fix: Fix, truth: dict[str, str], point: str) -> float | None:
    names = f"{point}_lat", f"{point}_lon"
    found = [getattr(fix, name) for name in names]
    if not fix.placed or None in found:
        return None
    return float(distance_m(found, [float(truth[name]) for name in names]))


def figures(results: Sequence[Result]) -> list[str]:
    """The cells under COLUMNS, over all frames of these flights."""
    center_m = np.concatenate([result.center_m for result in results])
    camera_m = np.concatenate([result.camera_m for result in results])
    lens = np.concatenate([result.lens for result in results])
    cells = [str(len(center_m)), f"{np.isfinite(center_m[:, 0]).mean():.0%}"]
    for rows in (camera_m, center_m):
        error, radius = rows[np.isfinite(rows[:, 0])].T
        if len(error):
            cells += [
                f"{metres:.1f}" for metres in (np.median(error), max(error), np.median(radius))
            ]
        cells += [f"{np.mean(error <= radius):.0%}"] if len(error) else ["-"] * 4
    cells.append(f"{np.nanmedian(lens):.1%}" if np.isfinite(lens).any() else "-")
    return [*cells, f"{sum(result.cpu_s for result in results):.1f}"]


def show(label: str, cells: Sequence[str], remark: str = "") -> None:
    print(f"{label:<16}{''.join(f'{cell:>7}' for cell in cells)}  {remark}".rstrip(), flush=True)


def show_heading(label: str) -> None:
    print(f"\n{'':<31}{' camera ':-^27} {' centre ':-^27}")
    show(label, COLUMNS)


def calibrate(args: argparse.Namespace) -> None:
    args.folder.mkdir(parents=True, exist_ok=True)
    landscape = args.folder / "landscape.tif"
    if not args.pair and not landscape.exists():
        write_landscape(landscape)
    pairs = [
        (open_image(ground, args.gsd, args.folder), open_image(site, args.gsd, args.folder))
        for ground, site in args.pair or [(landscape, landscape)]
    ]
    trials = [draw_trial(n, *pairs[n % len(pairs)], args) for n in range(args.flights)]
    trials = [trial for trial in trials if not args.only or any(map(trial.matches, args.only))]
    if not trials:
        raise InputError("--only matches no flight: --render-only lists them and their kinds")
    done: list[tuple[Trial, Result]] = []
    if not args.render_only:
        show_heading("flight")
    for trial in trials:
        dataset, plan = rendered(trial, args.folder), trial.plan
        remark = f"{' '.join(trial.kinds)}, {plan.focal35_mm:.0f} mm, {plan.height_m:.0f} m"
        if args.render_only:
            show(dataset.name, [], remark)
        else:
            done.append((trial, locate(trial, dataset)))
            show(dataset.name, figures([done[-1][1]]), remark)
    if done:
        show_heading("kind")
        kinds = {(place, kind) for trial, _ in done for place, kind in enumerate(trial.kinds)}
        for _, kind in sorted(kinds):
            show(kind, figures([result for trial, result in done if kind in trial.kinds]))
        show("all", figures([result for _, result in done]))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pair", nargs=2, type=Path, action="append", metavar=("GROUND", "MAP"))
    parser.add_argument("--gsd", type=float, help="metres a pixel of JPEG, PNG and BMP pictures")
    parser.add_argument("--flights", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="numbers or kinds; A,B is a flight that is both")
    parser.add_argument("--render-only", action="store_true", help="and list the flights")
    parser.add_argument("--photos", type=int, default=40, help="in a flight of photos")
    parser.add_argument("--video-frames", type=int, default=150)
    parser.add_argument("--stills", type=int, default=8, help="in a set; each is located alone")
    parser.add_argument("--size", default="640x360")
    try:
        calibrate(parser.parse_args(arguments))
    except (InputError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
