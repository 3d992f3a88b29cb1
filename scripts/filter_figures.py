"""Filter figures that `uavloc evaluate` does not give: retrieval, AdaLAM's time, and large inputs.

python scripts/filter_figures.py retrieval FOLDER   a subfolder of images for each scene
python scripts/filter_figures.py adalam FOLDER      .npz files of SIFT matches; needs kornia
python scripts/filter_figures.py sizes
"""

import statistics
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from uavloc import Matches, Settings, filter_matches
from uavloc.features.matching import match_features
from uavloc.filters.retrieval import find_target
from uavloc.flights.flight import open_flight
from uavloc.jobs.pairs import image_features

app = typer.Typer(add_completion=False)


def cpu_ms(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


@app.command()
def retrieval(folder: Path) -> None:
    """Search every image for the first image of each scene."""
    settings = Settings()
    scenes = [
        list(open_flight(path).frames()) for path in sorted(folder.iterdir()) if path.is_dir()
    ]
    features = {frame: image_features(frame, settings) for scene in scenes for frame in scene}
    trials, errors = Counter[bool](), Counter[tuple[str, bool]]()
    for scene in scenes:
        target = scene[0]
        for image in (frame for frame in features if frame is not target):
            pair, present = (features[target], features[image]), image in scene
            matches = match_features(*pair)
            survivors = {
                name: matches[filter_matches(matches, name)]
                for name in ("invariant-factor", "ransac", "iplv")
            }
            survivors["two-way"] = match_features(*pair, two_way=True)
            trials[present] += 1
            for name, kept in survivors.items():
                found = find_target(kept, target.size, settings.filter) is not None
                errors[name, present] += found != present
    for name in dict.fromkeys(name for name, _ in errors):
        print(
            f"{name}: missed {errors[name, True]} of {trials[True]}, "
            f"false alarms {errors[name, False]} of {trials[False]}"
        )


@app.command()
def adalam(folder: Path) -> None:
    """Time IPLV and kornia's AdaLAM in turn on each pair, on one thread."""
    import torch
    from kornia.feature.adalam.adalam import AdalamFilter

    torch.set_num_threads(1)
    rival = AdalamFilter({"device": torch.device("cpu"), "force_seed_mnn": False})
    ours, theirs = [], []
    for path in sorted(folder.glob("*.npz")):
        pair = dict(np.load(path))
        matches = Matches(
            pair["x"],
            pair["y"],
            scale=pair["scale_y"] / pair["scale_x"],
            rotation=np.radians(pair["angle_y"] - pair["angle_x"]),
            ratio=pair["ratio"],
        )
        ours.append(cpu_ms(partial(filter_matches, matches, "iplv")))
        keys = ("x", "y", "ratio", "angle_x", "angle_y", "scale_x", "scale_y")
        x, y, ratio, *frames = (torch.tensor(pair[key]).float() for key in keys)
        shapes = tuple(pair["shape1"]), tuple(pair["shape2"])
        arguments: Any = x, y, torch.arange(len(x)), ratio**2, None, *shapes, *frames
        theirs.append(cpu_ms(partial(rival.filter_matches, *arguments)))
    print(f"median ms: iplv {statistics.median(ours):.1f}, AdaLAM {statistics.median(theirs):.1f}")


@app.command()
def sizes() -> None:
    """Time and memory on generated matches, half of them right."""
    rng = np.random.default_rng(0)
    for count in (10_000, 100_000):
        right = rng.random(count) < 0.5
        query, elsewhere = rng.uniform(0, 4000, (2, count, 2))
        matches = Matches(
            query,
            np.where(right[:, None], query + rng.normal(0, 0.5, (count, 2)), elsewhere),
            scale=np.exp(rng.normal(0, np.where(right, 0.08, 0.6))),
            rotation=rng.normal(0, np.where(right, 0.08, 10)),
        )
        for name in ("iplv", "rfm-ad", "invariant-factor"):
            milliseconds = cpu_ms(partial(filter_matches, matches, name))
            tracemalloc.start()
            filter_matches(matches, name)
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"{name}, {count} matches: {milliseconds:.0f} ms, {megabytes:.0f} MB of arrays")


if __name__ == "__main__":
    app()
