"""A whole flight, from its frames to its track."""

import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from pathlib import Path

from uavloc.errors import InputError
from uavloc.flights.flight import Flight, open_flight
from uavloc.flights.frame import Frame
from uavloc.maps.store.map import Map
from uavloc.runtime.progress import Progress, silent
from uavloc.runtime.threads import core_count, mapped, own_threads_only, prefetched, thread_pool
from uavloc.search.loading import WOULD_HELP
from uavloc.settings import Settings
from uavloc.track.anchoring import Anchoring
from uavloc.track.journal import Journal
from uavloc.track.localizer import search_frame
from uavloc.track.odometry import Odometry, Step
from uavloc.track.picture import Picture
from uavloc.track.placement import Outcome
from uavloc.track.reporting import report, without_pixels
from uavloc.track.result import Track
from uavloc.track.search import Searcher
from uavloc.track.smoothing import smooth

_STAGE = "Locating"
_FRAMES_AHEAD = 8  # decoded on a thread of their own; 12 MB each at 4K
_PICTURES_KEPT = 100  # 0.4 MB each; older keyframes are decoded again if a fix spreads back to them


def locate_flight(
    flight: str | Path | Flight,
    site: Map | str | Path,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    work_dir: Path | None = None,
) -> Track:
    """Place every frame of a video, a folder of images or one image.

    Finished work is kept in `work_dir`, and a second call with the same arguments continues it.
    """
    settings = settings or Settings()
    flight = open_flight(flight, settings.flight) if isinstance(flight, str | Path) else flight
    site = site if isinstance(site, Map) else Map.open(site, settings, progress)
    workers, journal = settings.workers or core_count(), Journal(work_dir)
    seconds: dict[str, float] = {}
    with own_threads_only(), thread_pool(workers) as pool:
        if settings.track.independent and flight.count != 1:
            searcher = Searcher(site, settings)
            with _timed(seconds, "search"):
                frames, outcomes = _each_alone(flight, searcher, journal, pool, workers, progress)
        elif flight.count == 1 or not settings.search.verify:
            searcher = Searcher(site, settings, pool.map)
            with _timed(seconds, "search"), thread_pool(1) as single:
                frames, outcomes = _each_alone(flight, searcher, journal, single, 1, progress)
        else:
            searcher = Searcher(site, settings, pool.map)
            frames, outcomes = _in_sequence(flight, searcher, journal, workers, progress, seconds)
    with _timed(seconds, "poses"):
        fixes = report(frames, outcomes, site, settings.search)
    notes, note = list(flight.notes), searcher.learned.note
    if note and (note != WOULD_HELP or not all(fix.placed for fix in fixes)):
        notes.append(note)
    return Track(fixes, seconds, notes)


def _each_alone(
    flight: Flight,
    searcher: Searcher,
    journal: Journal,
    pool: Executor,
    workers: int,
    progress: Progress,
) -> tuple[list[Frame], list[Outcome]]:
    def search(numbered: tuple[int, Frame]) -> tuple[Frame, Outcome]:
        number, frame = numbered
        outcome = journal.remember(number, lambda: search_frame(searcher, frame))
        return without_pixels(frame), outcome

    frames, outcomes = [], []
    # Far enough ahead that one slow frame does not idle the other threads; a video's frames hold
    # their pixels meanwhile, and photos do not.
    ahead = workers * (4 if flight.is_video else 64)
    for frame, outcome in mapped(pool, search, enumerate(flight.frames()), ahead):
        frames.append(frame)
        outcomes.append(outcome)
        progress(_STAGE, len(frames), flight.count)
    return frames, outcomes


def _in_sequence(
    flight: Flight,
    searcher: Searcher,
    journal: Journal,
    workers: int,
    progress: Progress,
    seconds: dict[str, float],
) -> tuple[list[Frame], list[Outcome]]:
    pictures: OrderedDict[int, Picture] = OrderedDict()

    def keep(number: int, picture: Picture) -> Picture:
        pictures[number] = picture
        if len(pictures) > _PICTURES_KEPT:
            pictures.popitem(last=False)
        return picture

    def picture_of(number: int) -> Picture:
        if number in pictures:
            return pictures[number]
        for frame in flight.select([anchoring.keyframes[number].step.frame.name]):
            return keep(number, Picture.of(frame))
        raise InputError(f"{flight.path} changed while it was being read: run again")

    anchoring = Anchoring(searcher, picture_of, journal, is_video=flight.is_video)
    steps: list[Step] = []
    fresh = _segments(
        flight, journal, workers, lambda: _timed(seconds, "decoding and image motion")
    )
    with closing(prefetched(fresh, _PICTURES_KEPT // 2) if workers > 1 else fresh) as segments:
        for segment, picture in chain((([step], None) for step in journal.steps), segments):
            steps += segment
            if picture is not None:
                keep(len(anchoring.keyframes), picture)
            if segment and segment[-1].is_key:
                with _timed(seconds, "search"):
                    anchoring.add(segment[-1])
            progress(_STAGE, len(steps), flight.count)
    with _timed(seconds, "search"):
        anchoring.finish()
    with _timed(seconds, "smoothing"):
        limit_m = searcher.settings.track.max_drift_m
        outcomes = smooth(steps, anchoring.keyframes, searcher.site.gsd_m, limit_m)
    return [step.frame for step in steps], outcomes


def _segments(
    flight: Flight,
    journal: Journal,
    workers: int,
    timed: Callable[[], AbstractContextManager[None]],
) -> Generator[tuple[list[Step], Picture | None], None, None]:
    """The steps that the journal lacks, in runs that each end at a keyframe (bar the last)."""
    odometry, frames = Odometry(journal.memory), flight.frames(max(len(journal.steps) - 1, 0))
    if flight.is_video and workers > 1:
        frames = prefetched(frames, _FRAMES_AHEAD)
    if journal.steps:
        odometry.step(next(frames), is_video=flight.is_video)
    while True:
        segment, picture = [], None
        with timed():
            for frame in frames:
                step, picture = odometry.step(frame, is_video=flight.is_video)
                segment.append(step)
                if picture is not None:
                    journal.record(segment, odometry.memory)
                    break
        yield segment, picture
        if picture is None:
            return


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = seconds.get(stage, 0) + time.perf_counter() - start
