"""numpy's files, readable from any thread."""

from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavloc.files import replacing

# numpy parses headers with `ast`, and in Python 3.11 two threads doing so at once can raise
# "SystemError: AST constructor recursion depth mismatch".
_PARSING = Lock()


def mapped_array(path: Path) -> NDArray[Any]:
    """An .npy file, memory-mapped for reading."""
    with _PARSING:
        return np.asarray(np.load(path, "r"))


def load_arrays(path: Path, *names: str) -> list[NDArray[Any]]:
    """These arrays of an .npz file."""
    with _PARSING, np.load(path) as stored:
        return [stored[name] for name in names]


def save_arrays(path: Path, arrays: dict[str, NDArray[Any]]) -> None:
    """An .npz file that appears whole or not at all."""
    with replacing(path) as temporary:
        np.savez(temporary, allow_pickle=False, **arrays)
