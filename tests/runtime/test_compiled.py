import os
import subprocess
import sys

MODULE = """
from uavloc.runtime.compiled import kernel

@kernel
def double(x):
    return 2 * x
"""
PROGRAM = """
import logging, uavloc
logging.basicConfig(format="%(message)s")
logging.getLogger("uavloc").setLevel("INFO")
uavloc.__path__.append(".")
from uavloc.doubling import double
assert (double(2), double(0.25)) == (4, 0.5)
"""


def test_compiling_is_announced_once_and_not_repeated_by_the_next_run(tmp_path):
    (tmp_path / "doubling.py").write_text(MODULE)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", PROGRAM],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for _ in range(2)
    )
    assert first.count("compiling") == 1 and second == ""
