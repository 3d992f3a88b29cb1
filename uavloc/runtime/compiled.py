"""Hot loops, compiled by numba on first use and cached on disk."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


class _Announcer(event.Listener):
    """Explains the pause, once. Numba sends this event only for code that its cache lacks."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("uavloc.")
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("uavloc").info("compiling for this machine; later runs skip this")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """Compile a loop over float32 arrays. Sums may be reordered, which lets them use SIMD."""
    fast = {"reassoc", "contract", "nsz"}
    # Without inlining, freshly compiled code rounds differently from the same code when cached.
    compile_ = numba.njit(
        cache=True, nogil=True, fastmath=fast, error_model="numpy", forceinline=True
    )
    return cast(Function, compile_(function))
