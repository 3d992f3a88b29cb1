"""Names for the kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Not np.floating: OpenCV declares every result as integer or floating.
Floats = NDArray[Any]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Image = NDArray[Any]
"""Rows x columns (grey) or rows x columns x 3 (RGB); 8-bit unless stated."""
Size = tuple[int, int]
"""Width and height in pixels."""


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]
