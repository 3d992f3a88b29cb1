import multiprocessing
import os
import signal
import time
from functools import partial
from operator import call

from uavloc.jobs.processes import on_processes


def test_a_process_that_is_killed_fails_only_its_own_item():
    die = partial(signal.raise_signal, signal.SIGKILL)
    items = [partial(abs, -1), die, partial(abs, -3), die, partial(abs, -5)]
    assert dict(on_processes(call, items, 2)) == {0: 1, 1: None, 2: 3, 3: None, 4: 5}


def test_processes_are_reused_and_no_more_start_than_asked():
    pids = {pid for _, pid in on_processes(call, [os.getpid] * 6, 2)}
    assert len(pids - {os.getpid()}) == 2


def test_closing_the_results_ends_work_that_is_under_way():
    results = on_processes(time.sleep, [0, 3600], 2)
    assert next(results)[0] == 0
    results.close()
    assert not multiprocessing.active_children()
