"""The paper's protocol: the same putative matches go to every filter, and each is timed alone."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from uavloc.arrays import Floats
from uavloc.errors import InputError, LimitError
from uavloc.evaluation.dataset import Trial
from uavloc.evaluation.metrics import Outcome, are_right
from uavloc.features.matching import match_features
from uavloc.features.sift import root_sift
from uavloc.filters import Filter, filter_matches
from uavloc.flights.frame import Frame
from uavloc.geometry.homography import resizing, transform
from uavloc.geometry.matches import Matches
from uavloc.maps.store.map import Map
from uavloc.runtime.threads import core_count, thread_pool
from uavloc.settings import Settings

Method = str | Filter
MAX_MAP_FEATURES = 1_000_000  # each thread holds them as floats: half a gigabyte
_BATCH_PER_THREAD = 6  # enough that threads seldom idle, few enough to hold 4K frames


class MapMatcher:
    """Matches frames to all of a map's features, by exact search."""

    def __init__(self, site: Map, settings: Settings) -> None:
        self.check(site)
        self._site, self._settings = site, settings
        self._features = site.features(np.arange(site.feature_count))

    @staticmethod
    def check(site: Map) -> None:
        if site.feature_count > MAX_MAP_FEATURES:
            raise LimitError(
                f"{site.path} has {site.feature_count:,} features, and the protocol's exact search "
                f"takes {MAX_MAP_FEATURES:,}: crop the map, raise --gsd, or pass --no-filters"
            )

    def match(self, frame: Frame) -> tuple[Matches, Floats]:
        """Matches from undistorted frame pixels, and their targets in the map file's pixels."""
        grey = frame.grey(self._settings.evaluation.long_side_px)
        found, size = root_sift(grey), (grey.shape[1], grey.shape[0])
        xy = transform(resizing(size, frame.size), found.xy)
        xy = frame.camera.undistort(xy) if frame.camera else xy
        found = replace(found, xy=xy, size=found.size * (frame.size[0] / size[0]))
        matching = self._settings.matching
        matches = match_features(found, self._features, matching.ratio, two_way=matching.two_way)
        return matches, self._site.source_pixels(matches.target_xy)

    def trial(self, frame: Frame, homography: Floats | None) -> Trial:
        """A frame that cannot be read is a trial that every filter fails."""
        try:
            matches, map_xy = self.match(frame)
        except InputError as error:
            return Trial(frame.name, Matches([], []), np.zeros(0, bool), str(error))
        assert homography is not None  # only an unreadable frame's is unknown
        right = are_right(homography, matches.query_xy, map_xy, self._settings.evaluation)
        return Trial(frame.name, matches, right)


def run_filters(
    makers: Iterable[Callable[[], Trial]],
    methods: Mapping[str, Method],
    settings: Settings,
    on_done: Callable[[int], None],
) -> tuple[dict[str, list[Outcome]], list[str]]:
    """Each filter's outcomes, and notes for the user.

    Threads make a batch of trials and then rest, so that nothing competes with a timed filter.
    """
    outcomes: dict[str, list[Outcome]] = {}
    notes, problems, done = [], [], 0
    for batch in _batches(makers, settings.workers or core_count()):
        if not done:
            # Untimed, so that compiling and importing count against no filter.
            sample = max(batch, key=lambda trial: len(trial.matches))
            for name, method in methods.items():
                try:
                    _outcome(sample, method, settings)
                    outcomes[name] = []
                except InputError as error:
                    if len(methods) == 1:
                        raise
                    notes.append(f"{name} was left out: {error}")
        for trial in batch:
            for name, results in outcomes.items():
                results.append(_outcome(trial, methods[name], settings))
        problems += [trial.problem for trial in batch if trial.problem]
        on_done(done := done + len(batch))
    if problems:
        notes.append(f"{len(problems)} unreadable frames count as failures; first: {problems[0]}")
    return outcomes, notes


def _batches(makers: Iterable[Callable[[], Trial]], workers: int) -> Iterator[list[Trial]]:
    waiting = iter(makers)
    with thread_pool(workers) as pool:
        while batch := list(islice(waiting, workers * _BATCH_PER_THREAD)):
            yield list(pool.map(lambda make: make(), batch))


def _outcome(trial: Trial, method: Method, settings: Settings) -> Outcome:
    if not len(trial.matches):
        return Outcome(trial.name, 0, 0, 0, 0)
    started = time.perf_counter()
    keep = filter_matches(trial.matches, method, settings.filter)
    seconds = time.perf_counter() - started
    counts = (int(np.count_nonzero(mask)) for mask in (trial.right, keep, keep & trial.right))
    putative_right, kept, right = counts
    return Outcome(trial.name, len(keep), putative_right, kept, right, seconds)
