"""Finished work on disk, one JSON line at a time, so that a broken run can be continued.

Numbers are kept exactly, and a run is deterministic, so replaying the lines gives the result of
an unbroken run. The first line names the inputs, and a journal of others is started anew.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from uavloc.flights.frame import Frame
from uavloc.flights.recorded import Recorded
from uavloc.geometry.camera import Camera
from uavloc.runtime.tasks import Task
from uavloc.solve.model import Sighting, Told
from uavloc.track.matches import Match
from uavloc.track.odometry import Key, Memory, Step
from uavloc.verify.reasons import Reason, Refused

_FILE = "track.jsonl"
_KINDS: dict[str, Callable[..., object]] = {
    kind.__name__: kind
    for kind in (Camera, Frame, Key, Match, Memory, Reason, Recorded, Refused, Sighting, Step, Told)
}
_PACKED_BYTES = 20_000  # only the overlay's votes are larger, and they are nearly all zero


class Journal:
    """Keeps nothing when `folder` is None. `inputs` stands for the flight, map and settings."""

    def __init__(self, folder: Path | None = None, inputs: str = "") -> None:
        self._path = folder and folder / _FILE
        self._lock = Lock()
        self._outcomes: dict[int, Match | Refused] = {}
        self.steps: list[Step] = []
        """Those recorded by earlier runs; the last is a keyframe."""
        self.memory = Memory()
        for record in self._records(json.dumps(inputs).encode() + b"\n"):
            if isinstance(record[0], int):
                self._outcomes[record[0]] = record[1]
            else:
                self.steps += record[0]
                self.memory = record[1]

    def remember(
        self, call: int, work: Callable[[], Task[Match | Refused]]
    ) -> Task[Match | Refused]:
        """The outcome that this call had before; or else the work's, recorded."""
        if call in self._outcomes:
            return self._outcomes.pop(call)
        outcome = yield from work()
        self._append(call, outcome)
        return outcome

    def record(self, steps: Sequence[Step], memory: Memory) -> None:
        """The steps up to and including a keyframe, and the odometry's memory there."""
        self._append(steps, memory)

    def _append(self, *record: object) -> None:
        if self._path:
            line = json.dumps(_plain(record)).encode() + b"\n"
            with self._lock, self._path.open("ab") as file:
                start = file.tell()
                try:
                    file.write(line)
                    file.flush()
                except OSError:  # a full disk: half a line must not have others after it
                    file.truncate(start)
                    raise

    def _records(self, header: bytes) -> Iterator[Any]:
        """Whole lines only; what follows a torn one is cut off."""
        if not self._path:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a+b") as file:
            file.seek(0)
            if file.readline() != header:
                file.truncate(0)
                file.write(header)
                return
            whole = len(header)
            for line in file:
                try:
                    record = _restored(json.loads(line if line.endswith(b"\n") else b""))
                except (ValueError, zlib.error):
                    break
                whole += len(line)
                yield record
            file.truncate(whole)


def _plain(value: Any) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        packed = zlib.compress(value.tobytes(), 1 if value.nbytes > _PACKED_BYTES else 0)
        return {"array": [value.dtype.str, value.shape, b64encode(packed).decode()]}
    if isinstance(value, Enum):
        return {type(value).__name__: [value.value]}
    if is_dataclass(value):
        return {type(value).__name__: [_plain(getattr(value, f.name)) for f in fields(value)]}
    items = [_plain(item) for item in value]
    return {"Told": items} if isinstance(value, Told) else items


def _restored(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(_restored, stored))
    if not isinstance(stored, dict):
        return stored
    ((kind, values),) = stored.items()
    if kind == "array":
        dtype, shape, text = values
        return np.frombuffer(zlib.decompress(b64decode(text)), dtype).reshape(shape).copy()
    return _KINDS[kind](*map(_restored, values))
