"""Tasks on local processes, where one that dies takes no other with it."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_processes(
    function: Callable[[Item], Result], items: Sequence[Item], processes: int
) -> Generator[tuple[int, Result | None], None, None]:
    """Each item's index and result as they finish; None where the process died.

    The processes end when the iterator is closed, or when this process ends in any way.
    """
    # Not forked: faiss hangs in a forked child once its parent has searched.
    context = multiprocessing.get_context("spawn")
    listener, lifeline = context.Pipe(duplex=False)
    waiting = iter(enumerate(items))
    running: dict[Future[Result], tuple[int, ProcessPoolExecutor]] = {}
    pools: list[ProcessPoolExecutor] = []

    def start(index: int, item: Item, pool: ProcessPoolExecutor | None = None) -> None:
        if pool is not None:
            with suppress(BrokenProcessPool):
                running[pool.submit(function, item)] = index, pool
                return
        # One pool for each process, since a death fails every task of its pool.
        pools.append(ProcessPoolExecutor(1, context, _begin, (listener,)))
        running[pools[-1].submit(function, item)] = index, pools[-1]

    try:
        for index, item in islice(waiting, processes):
            start(index, item)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                finished, pool = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                for index, item in islice(waiting, 1):
                    start(index, item, pool)
                yield finished, None if died else future.result()
    finally:
        lifeline.close()
        for pool in pools:
            pool.shutdown()
        listener.close()


def _begin(listener: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uavloc").setLevel(logging.INFO)
    threading.Thread(target=_end_with_parent, args=(listener,), daemon=True).start()


def _end_with_parent(listener: Connection) -> None:
    """Nothing is ever sent: the pipe becomes readable when the parent's end closes."""
    with suppress(OSError):  # Windows reports a closed pipe as an error
        listener.poll(None)
    os._exit(1)
