"""What each format's writer is given."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from uavloc.flights.flight import Flight
from uavloc.flights.frame import Frame
from uavloc.outputs.inputs import frames_of
from uavloc.outputs.run import Run
from uavloc.outputs.shapes import Shapes
from uavloc.runtime.progress import Progress
from uavloc.track.fix import Fix

# Enough for nine hours of video at 30 frames a second to sort by name.
_VIDEO_DIGITS = 6


@dataclass(frozen=True)
class Job:
    """`shapes` holds the frames to export. `flight` is open only if a format needs pictures."""

    run: Run
    shapes: Shapes
    flight: Flight | None
    progress: Progress
    notes: list[str] = field(default_factory=list)
    """Writers add what the user should know about their output."""

    @property
    def title(self) -> str:
        return Path(self.run.inputs["flight"]["path"]).name

    @property
    def placed(self) -> list[Fix]:
        return [self.shapes.fixes[index] for index in self.shapes.placed]

    def photo_name(self, fix: Fix) -> str:
        """The frame's file name; for a video, that of the JPEG made from it."""
        is_video = self.run.inputs["flight"]["video"]
        return f"{fix.frame.zfill(_VIDEO_DIGITS)}.jpg" if is_video else fix.frame

    def frames(self, stage: str) -> Iterator[tuple[Fix, Frame]]:
        assert self.flight is not None
        placed = self.placed
        for done, pair in enumerate(frames_of(self.flight, placed), 1):
            yield pair
            self.progress(stage, done, len(placed))

    def note_centres(self, name: str) -> None:
        """For formats whose readers take every position to be the camera's."""
        if count := sum(fix.camera_lat is None for fix in self.placed):
            self.notes.append(
                f"{name}: {count:,} positions are the image centre, not the camera: "
                "run `uavloc locate` again to get the camera"
            )


def position(fix: Fix) -> tuple[float, float]:
    """Latitude and longitude of the camera where known, otherwise of the image centre."""
    if fix.camera_lat is not None and fix.camera_lon is not None:
        return fix.camera_lat, fix.camera_lon
    assert fix.center_lat is not None and fix.center_lon is not None
    return fix.center_lat, fix.center_lon


def sigma_m(fix: Fix) -> float | None:
    """One standard deviation of the camera's position along an axis."""
    # 95% of a round two-dimensional Gaussian lies within sqrt(-2 ln 0.05) of them.
    return None if fix.camera_error_m is None else fix.camera_error_m / 2.448
