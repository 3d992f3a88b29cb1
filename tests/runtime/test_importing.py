import sys
import threading
from importlib import import_module

import cv2
import pytest

from uavloc.runtime.importing import unseen_until_imported
from uavloc.runtime.threads import own_threads_only

SLOW = """
import sys, threading

seen = []
onlooker = threading.Thread(target=lambda: seen.append(sys.modules[__name__].Tensor))
onlooker.start()
onlooker.join(0.2)
assert not hasattr(sys.modules[__name__], "Tensor")
Tensor = 7
"""


def test_a_thread_that_looks_into_a_half_imported_module_waits(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text(SLOW)
    monkeypatch.syspath_prepend(tmp_path)
    with unseen_until_imported("slow_to_import"):
        module = import_module("slow_to_import")
    module.onlooker.join()
    del sys.modules["slow_to_import"]
    assert module.seen == [7]
    with pytest.raises(AttributeError, match="absent"):
        _ = module.absent


def test_overlapping_runs_leave_the_thread_counts_as_they_were():
    before, entered, left = cv2.getNumThreads(), threading.Event(), threading.Event()
    during = []

    def later_run():
        with own_threads_only():
            entered.set()
            left.wait()
            during.append(cv2.getNumThreads())

    cv2.setNumThreads(3)
    thread = threading.Thread(target=later_run)
    with own_threads_only():
        thread.start()
        entered.wait()
    left.set()
    thread.join()
    after = cv2.getNumThreads()
    cv2.setNumThreads(before)
    assert (during, after) == ([1], 3)
