"""Finished work on disk, one JSON line at a time, so that a broken run can be continued.

JSON holds floats exactly, and a run is deterministic, so replaying the lines gives the result of
an unbroken run.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from uavloc.flights.frame import Frame
from uavloc.flights.recorded import Recorded
from uavloc.geometry.camera import Camera
from uavloc.track.odometry import Link, Memory, Step
from uavloc.track.placement import Outcome, Placement, Plane

_FILE = "track.jsonl"


class Journal:
    """Keeps nothing when `folder` is None."""

    def __init__(self, folder: Path | None = None) -> None:
        self._path = folder and folder / _FILE
        self._lock = Lock()
        self._outcomes: dict[int, Outcome] = {}
        self.steps: list[Step] = []
        """Those recorded by earlier runs; the last is a keyframe."""
        self.memory = Memory()
        for record in self._records():
            if "call" in record:
                self._outcomes[record["call"]] = _outcome(record["outcome"])
            else:
                self.steps += map(_step, record["steps"])
                velocity, overlay = map(np.array, record["memory"])
                self.memory = Memory(velocity, overlay.reshape(-1, 2))

    def remember(self, call: int, work: Callable[[], Outcome]) -> Outcome:
        """The outcome that this call had before; or else the work's, recorded."""
        if call in self._outcomes:
            return self._outcomes[call]
        outcome = work()
        self._append({"call": call, "outcome": outcome})
        return outcome

    def record(self, steps: Sequence[Step], memory: Memory) -> None:
        """The steps up to and including a keyframe, and the odometry's memory there."""
        self._append({"steps": steps, "memory": memory})

    def _append(self, record: dict[str, object]) -> None:
        if self._path:
            line = json.dumps(record, default=_plain).encode() + b"\n"
            with self._lock, self._path.open("ab") as file:
                start = file.tell()
                try:
                    file.write(line)
                    file.flush()
                except OSError:  # a full disk: half a line must not have others after it
                    file.truncate(start)
                    raise

    def _records(self) -> Iterator[dict[str, Any]]:
        """Whole lines only; what follows a torn one is cut off."""
        if not self._path:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a+b") as file:
            file.seek(whole := 0)
            for line in file:
                try:
                    record = json.loads(line if line.endswith(b"\n") else b"")
                except ValueError:
                    break
                whole += len(line)
                yield record
            file.truncate(whole)


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    return value.tolist()


def _outcome(stored: Any) -> Outcome:
    if isinstance(stored, str):
        return stored
    homography, sigma, method, score, inliers, plane, taper = stored
    return Placement(
        np.array(homography), sigma, method, score, inliers, plane and Plane(*plane), taper
    )


def _step(stored: Any) -> Step:
    (name, time_s, size, recorded, camera, *_), link, is_key, reason = stored
    if camera:
        width_height, fx, fy, cx, cy, distortion = camera
        camera = Camera(tuple(width_height), fx, fy, cx, cy, tuple(distortion))
    frame = Frame(name, time_s, tuple(size), Recorded(*recorded), camera)
    return Step(frame, link and Link(np.array(link[0]), link[1]), is_key, reason)
