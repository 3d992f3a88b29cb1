"""Jobs that can be paused and resumed, so that their caller decides how much work is done.

Work is counted by formula, never by the clock, so that a run repeats exactly. Its unit is about a
millisecond of one core.
"""

from collections.abc import Generator, Iterable
from typing import TypeVar

from uavloc.runtime.threads import Mapper

T = TypeVar("T")
Task = Generator[float, None, T]
"""Yields the work that it has just done, and returns its result."""


def finish(task: Task[T]) -> T:
    """Run a task to its end."""
    return _counted(task)[0]


def together(tasks: Iterable[Task[T]], mapper: Mapper = map) -> Task[list[T]]:
    """The results of independent tasks, in order. On a pool's threads, each is a single step."""
    results = []
    if mapper is map:
        for task in tasks:
            results.append((yield from task))
    else:
        for result, work in mapper(_counted, tasks):
            results.append(result)
            yield work
    return results


def _counted(task: Task[T]) -> tuple[T, float]:
    work = 0.0
    while True:
        try:
            work += next(task)
        except StopIteration as stop:
            return stop.value, work
