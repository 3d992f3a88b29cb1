"""Tasks on a dask.distributed cluster whose workers see the same files under the same paths."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from uavloc.errors import InputError, MissingExtraError
from uavloc.version import __version__

if TYPE_CHECKING:
    from distributed import Client

    from uavloc.maps.build.tasks import RunTiles

Item = TypeVar("Item")
Result = TypeVar("Result")

# Tiles under way for each thread of the cluster: enough to hide the round trips, and a bound on
# the results that wait in memory.
_TILES_A_THREAD = 4
_log = logging.getLogger("uavloc")


class Cluster:
    """A connection to a scheduler. Dask runs the tasks of a worker that dies on another."""

    def __init__(self, client: "Client") -> None:
        self._client = client

    def run_jobs(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[tuple[int, Result | None], None, None]:
        """Each item's index and result as they finish; None where it killed every worker tried."""
        from distributed import KilledWorker, as_completed

        with self._watched():
            indices = {self._submit(function, item): index for index, item in enumerate(items)}
            for future in as_completed(list(indices), loop=self._client.loop):
                try:
                    result = future.result()
                except KilledWorker:
                    result = None
                yield indices.pop(future), result

    def run_tiles(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """`map` on the cluster, in order."""
        with self._watched():
            ahead = _TILES_A_THREAD * max(1, sum(self._client.nthreads().values()))
            futures: deque[Any] = deque()
            for item in items:
                futures.append(self._submit(function, item))
                if len(futures) >= ahead:
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()

    def _submit(self, function: Callable[[Item], Result], item: Item) -> Any:
        # Not pure: the files behind equal arguments may have changed.
        return self._client.submit(function, item, pure=False)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            yield
        except (CancelledError, ClosedClientError):
            raise ConnectionError(
                "the dask scheduler has gone: start it again, and pass --resume"
            ) from None
        except KilledWorker:
            raise ChildProcessError(
                "a task killed every worker that tried it: give them more memory, and pass --resume"
            ) from None


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """The cluster at a scheduler's address, once it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError("--scheduler needs dask.distributed", "cluster") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no dask scheduler answers at {address} ({error}): start it, or correct --scheduler"
        ) from None
    with client:
        if not client.nthreads():
            _log.info("Waiting for a worker to join %s", address)
            client.wait_for_workers(1)
        _check_versions(client)
        yield Cluster(client)


def _check_versions(client: "Client") -> None:
    reports: Any = client.get_versions(packages=["uavloc"])
    for name, report in {"the scheduler": reports["scheduler"], **reports["workers"]}.items():
        if (version := report["packages"].get("uavloc")) != __version__:
            found = f"uavloc {version}" if version else "no uavloc"
            raise InputError(f"{name} has {found}: install {__version__} on the whole cluster")


@contextmanager
def tile_runner(address: str | None) -> Iterator["RunTiles | None"]:
    """What a map build takes as `run_tiles`: the cluster's, or None without an address."""
    if address is None:
        yield None
    else:
        with connect(address) as cluster:
            yield cluster.run_tiles
