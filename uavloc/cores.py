"""How many cores there are to work on."""

import os


def core_count() -> int:
    """The cores that this process may use, which on a batch queue is not all of the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
