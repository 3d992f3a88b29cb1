"""Hot loops, compiled by numba on first use and cached on disk."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop over float32 arrays. Sums may be reordered, which lets them use SIMD."""
    fast = {"reassoc", "contract", "nsz"}
    compile_ = numba.njit(cache=True, nogil=True, fastmath=fast, error_model="numpy")
    return cast(Function, compile_(function))
