"""Overlapping work on several threads, in order and with bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import islice, repeat
from typing import Any, TypeVar

from uavloc.runtime.importing import LIBRARIES_LOCK

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""`map`, or a thread pool's."""


@contextmanager
def thread_pool(workers: int) -> Iterator[Executor]:
    """A pool whose waiting work is dropped when the block fails."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def mapped(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """As `pool.map`, which would take in every item at once."""
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(pool.submit(function, item))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def prefetched(items: Iterator[Item], ahead: int) -> Generator[Item, None, None]:
    """The items, produced up to `ahead` in advance by a thread of their own."""
    with thread_pool(1) as pool:
        for taken in mapped(pool, lambda _: list(islice(items, 1)), repeat(None), ahead):
            if not taken:
                return
            yield taken[0]


class _SharedLimit:
    """The libraries' thread counts are the whole process's: the last to leave restores them."""

    def __init__(self) -> None:
        self._holders = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        import cv2
        from threadpoolctl import threadpool_limits

        with LIBRARIES_LOCK:
            if not self._holders:
                self._undo.enter_context(threadpool_limits(1))
                self._undo.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with LIBRARIES_LOCK:
            self._holders -= 1
            if not self._holders:
                self._undo.close()


_LIMIT = _SharedLimit()


def own_threads_only() -> AbstractContextManager[None]:
    """Whole frames on threads of ours beat small images on the threads of OpenCV and BLAS."""
    return _LIMIT


def core_count() -> int:
    """The cores that this process may use, which on a batch queue is not all of the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
