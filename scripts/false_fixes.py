"""Count the wrong fixes among frames that have no right place on a map.

    python scripts/false_fixes.py MAP FLIGHT --count 200             a flight from somewhere else
    python scripts/false_fixes.py MAP FLIGHT --count 200 --mirror    any flight, mirrored

Each trial is a frame chosen at random, turned and cropped at random, and searched for on its own.
The exit status is 1 if any is placed.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from uavloc import Localizer, load_settings
from uavloc.arrays import Image
from uavloc.flights.flight import open_flight
from uavloc.runtime.threads import core_count, mapped, own_threads_only, thread_pool


def trials(flight: str, count: int, mirror: bool, seed: int) -> Iterator[Image]:
    frames, rng = open_flight(flight), np.random.default_rng(seed)
    repeats = np.bincount(rng.integers(frames.count or 1, size=count))
    for frame, times in zip(frames.frames(), repeats, strict=False):
        for _ in range(times):
            image = frame.rgb(960)
            height, width = image.shape[:2]
            angle = rng.choice([0, 180]) + rng.uniform(-12, 12)
            turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle, rng.uniform(1.35, 1.9))
            view = cv2.warpAffine(image, turn, (width, height)) if rng.random() < 0.7 else image
            yield cv2.flip(view, 1) if mirror else view


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map")
    parser.add_argument("flight")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--mirror", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", help="a preset or a settings file")
    args = parser.parse_args(arguments)

    localizer, cores = Localizer(args.map, load_settings(args.config)), core_count()
    images, outcomes = trials(args.flight, args.count, args.mirror, args.seed), Counter[str]()
    with own_threads_only(), thread_pool(cores) as pool:
        for number, fix in enumerate(mapped(pool, localizer.locate, images, 2 * cores)):
            outcomes["placed" if fix.placed else fix.reason.split(":")[0]] += 1
            if fix.placed:
                print(f"trial {number}: {fix.method}, score {fix.score:.1f}, {fix.inliers} inliers")
    print(f"{outcomes['placed']} of {outcomes.total()} placed: {dict(outcomes)}")
    return int(outcomes["placed"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
