"""What commands show. Results go to stdout; progress and messages go to stderr."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from uavloc.runtime.progress import Progress

# In a log file: often enough to show life, seldom enough that an hour fills a few screens.
_LOG_INTERVAL_S = 15.0


def say(text: str) -> None:
    """A result for people, on stdout."""
    print(text)


def note(text: str) -> None:
    """A message beside the result, on stderr."""
    print(text, file=sys.stderr)


def print_json(data: object) -> None:
    """A result for programs, on stdout."""
    print(json.dumps(data, indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns on stdout. A row is never wrapped or cut, so that `grep` finds it whole."""
    lines = [list(header), *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for the current stage on a terminal; elsewhere a plain line now and then."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=5
    ) as display:
        tasks: dict[str, bars.TaskID] = {}

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                for task in tasks.values():
                    display.update(task, visible=False)
                tasks[stage] = display.add_task(stage, total=total)
            display.update(tasks[stage], completed=done, total=total, visible=True)

        yield show


def _progress_lines() -> Progress:
    shown_at: dict[str, float] = {}

    def show(stage: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if stage not in shown_at or now - shown_at[stage] >= _LOG_INTERVAL_S:
            shown_at[stage] = now
            note(f"{stage}: {done}" + (f" of {total}" if total else ""))

    return show
