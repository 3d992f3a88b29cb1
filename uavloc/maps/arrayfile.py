"""Writing .npy files whole or not at all, through Python's own files, which report a full disk."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array_header_1_0
from numpy.typing import NDArray

from uavloc.files import replacing


def save_rows(
    path: Path, parts: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> None:
    """An array given as runs of rows, so that it is never all in memory."""
    header = {"descr": dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    with replacing(path) as temporary, temporary.open("wb") as file:
        write_array_header_1_0(file, header)
        file.writelines(part.tobytes() for part in parts)


def save_array(path: Path, array: NDArray[Any]) -> None:
    save_rows(path, [array], array.shape, array.dtype)
