"""Time uavloc beside a plain pipeline, on the same frames and map in the same run.

    python scripts/benchmark.py FLIGHT MAP                  against SIFT, FLANN and RANSAC
    python scripts/benchmark.py FLIGHT MAP --independent    the same, each frame on its own
    python scripts/benchmark.py FLIGHT MAP --independent --baseline aliked --every 12

Neither side is charged for the map's features. uavloc is charged for reading the frames, and for
everything up to its results; the baseline runs on a sample of the frames and is charged for
neither. The ALIKED search is told each frame's scale, and uavloc is not.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import cv2
import numpy as np

from uavloc import Map, load_settings, locate_flight
from uavloc.arrays import Floats, Image
from uavloc.flights.flight import open_flight
from uavloc.flights.frame import Frame
from uavloc.geometry.homography import angle_at, centre, scale_at, transform, translation

Result = TypeVar("Result")
Search = Callable[[Image, float], Floats | None]
"""From an RGB frame and the metres that it spans to the grid pixel under its centre."""

MIN_INLIERS = 8
ALIKED_GSD_M, ALIKED_TILE_PX, ALIKED_STRIDE_PX = 0.5, 640, 512
AGREEMENT_M = 10


def stock_search(site: Map) -> Search:
    """OpenCV as it comes: SIFT, a FLANN index, Lowe's ratio of 0.8, and RANSAC."""
    sift, index = (
        cv2.SIFT.create(),
        cv2.FlannBasedMatcher({"algorithm": 1, "trees": 4}, {"checks": 64}),
    )
    places, descriptors = sift.detectAndCompute(site.grey(0, 0, 0, *site.size)[0], None)
    index.add([descriptors])
    index.train()

    def search(rgb: Image, _: float) -> Floats | None:
        points, found = sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
        pairs = [
            (points[first.queryIdx].pt, places[first.trainIdx].pt)
            for first, second in (index.knnMatch(found, k=2) if points else ())
            if first.distance < 0.8 * second.distance
        ]
        if len(pairs) < MIN_INLIERS:
            return None
        source, target = np.array(pairs).swapaxes(0, 1)
        homography, inliers = cv2.findHomography(source, target, cv2.RANSAC, 3.0)
        if homography is None or np.count_nonzero(inliers) < MIN_INLIERS:
            return None
        return transform(homography, centre((rgb.shape[1], rgb.shape[0])))

    return search


def aliked_search(site: Map) -> Search:
    """Twelve headings, mutual neighbours with each tile, and the similarity with most inliers."""
    from uavloc.features.aliked import Aliked
    from uavloc.features.matching import mutual_nearest
    from uavloc.features.view import resized, turned
    from uavloc.features.weights import aliked_weights
    from uavloc.maps.store.warping import map_as_seen

    model, pixel, tiles = Aliked(aliked_weights()), ALIKED_GSD_M / site.gsd_m, []
    for x, y in np.ndindex(*np.ceil(np.divide(site.size, pixel * ALIKED_STRIDE_PX)).astype(int)):
        to_grid = np.diag([pixel, pixel, 1]) @ translation(
            x * ALIKED_STRIDE_PX, y * ALIKED_STRIDE_PX
        )
        found = model(*map_as_seen(site, to_grid, (ALIKED_TILE_PX, ALIKED_TILE_PX)))
        tiles.append((to_grid, found.xy, found.descriptors.astype(np.float32)))

    def search(rgb: Image, across_m: float) -> Floats | None:
        small, best, place = resized(rgb, across_m / ALIKED_GSD_M / rgb.shape[1]), MIN_INLIERS, None
        for heading in np.radians(range(0, 360, 30)):
            image, valid, _ = turned(small, None, heading)
            found, middle = model(image, valid), centre((image.shape[1], image.shape[0]))
            for to_grid, xy, descriptors in tiles:
                ours, theirs, _ = mutual_nearest(found.descriptors, descriptors)
                if len(ours) < MIN_INLIERS:
                    continue
                affine, inliers = cv2.estimateAffinePartial2D(found.xy[ours], xy[theirs])
                if affine is None or np.count_nonzero(inliers) < best:
                    continue
                fit = np.vstack([affine, (0, 0, 1)])
                if 0.68 < scale_at(fit, middle) < 1.47 and abs(angle_at(fit, middle)) < 0.45:
                    best, place = int(np.count_nonzero(inliers)), transform(to_grid @ fit, middle)
        return place

    return search


def timed(work: Callable[[], Result]) -> tuple[Result, Floats]:
    """The result, with seconds on the clock and of CPU."""
    before = np.array([time.perf_counter(), time.process_time()])
    return work(), np.array([time.perf_counter(), time.process_time()]) - before


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flight")
    parser.add_argument("map")
    parser.add_argument("--independent", action="store_true")
    parser.add_argument("--baseline", choices=["stock", "aliked"], default="stock")
    parser.add_argument("--every", type=int, default=1, help="use every Nth photo of a folder")
    parser.add_argument("--sample", type=int, default=60, help="frames for the baseline")
    args = parser.parse_args(arguments)

    site, flight = Map.open(args.map), open_flight(args.flight)
    if args.every > 1:
        flight = open_flight(args.flight, only=[f.name for f in flight.frames()][:: args.every])
    settings = load_settings(overrides={"track.independent": args.independent})
    locate_flight(flight, site, settings)  # compiles, and computes what the map keeps
    track, ours = timed(lambda: locate_flight(flight, site, settings))
    print(f"uavloc placed {len(track.placed)} of {len(track)} frames")

    across = {
        fix.frame: scale_at(fix.homography, centre(fix.size)) * fix.size[0]
        for fix in track
        if fix.homography is not None and fix.size
    }
    usual = float(np.median(list(across.values()) or [500]))
    source_m = site.gsd_m * float(np.hypot(*np.diff(site.grid_pixels([[0, 0], [1, 0]]), axis=0)[0]))
    search = (stock_search if args.baseline == "stock" else aliked_search)(site)
    sample = {fix.frame: fix for fix in track.fixes[:: max(len(track) // args.sample, 1)]}

    def attempt(frame: Frame) -> tuple[Floats | None, Floats]:
        rgb = frame.rgb(1280)
        return timed(lambda: search(rgb, across.get(frame.name, usual) * source_m))

    places, seconds = zip(*map(attempt, flight.select(list(sample))), strict=True)
    gaps_m = [
        np.hypot(*(place - site.grid.to_pixels([fix.center_lat, fix.center_lon]))) * site.gsd_m
        for place, fix in zip(places, sample.values(), strict=True)
        if place is not None and fix.center_lat is not None and fix.center_lon is not None
    ]
    print(
        f"{args.baseline} placed {sum(place is not None for place in places)} of {len(sample)}, "
        f"{sum(gap < AGREEMENT_M for gap in gaps_m)} within {AGREEMENT_M} m of uavloc"
    )
    each, theirs = ours / len(track), np.mean(seconds, axis=0)
    for name, a, b in zip(("clock", "CPU"), each, theirs, strict=True):
        print(
            f"{name}: {a * 1e3:.1f} ms a frame against {b * 1e3:.0f} ms, {b / a:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
