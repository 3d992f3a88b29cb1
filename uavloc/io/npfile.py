"""numpy's files: written whole or not at all, and readable from any thread."""

from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array_header_1_0
from numpy.typing import NDArray

from uavloc.io.files import replacing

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


def save_rows(
    path: Path, parts: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> None:
    """An array given as runs of rows, so that it is never all in memory.

    It goes through a Python file, which unlike numpy's own writer reports a full disk.
    """
    header = {"descr": dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    with replacing(path) as temporary, temporary.open("wb") as file:
        write_array_header_1_0(file, header)
        file.writelines(part.tobytes() for part in parts)


def save_array(path: Path, array: NDArray[Any]) -> None:
    save_rows(path, [array], array.shape, array.dtype)
