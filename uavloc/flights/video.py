"""A flight as a video, with the subtitle file that DJI writes beside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from uavloc.arrays import Floats
from uavloc.errors import InputError
from uavloc.flights.base import Flight
from uavloc.flights.decoding import VideoPicture, decode, first_frame
from uavloc.flights.frame import Frame
from uavloc.flights.pixels import check_size, upright_size
from uavloc.flights.recorded import Recorded
from uavloc.flights.telemetry import read_telemetry
from uavloc.flights.telemetry.join import join_video
from uavloc.flights.timeline import open_video, read_timeline
from uavloc.settings.flight import FlightSettings

# FFmpeg gives the turn that shows a frame upright, anticlockwise; these are EXIF's numbers for it.
_ORIENTATIONS = {0: 1, 1: 8, 2: 3, 3: 6}


class VideoFlight(Flight):
    """Frames named by their index in the whole video, at the container's times."""

    is_video = True

    def __init__(self, path: Path, settings: FlightSettings) -> None:
        super().__init__(path, settings)
        self.files.insert(0, path)
        with open_video(path) as (container, stream):
            check_size((stream.codec_context.width, stream.codec_context.height), path)
            pixel_shape = float(stream.sample_aspect_ratio or 1)
            self._timeline = read_timeline(container, stream)
        times_s = self._timeline.times_s
        # Only a decoded frame carries the rotation.
        first, self._strict = first_frame(path, self._timeline)
        if first is None or not len(times_s):
            raise InputError(f"{path} has no frame that can be decoded: copy or convert it again")
        self._orientation = _ORIENTATIONS[round(first.rotation / 90) % 4]
        # Anamorphic video is shrunk along one side, so that its pixels are square.
        square = round(first.width * min(pixel_shape, 1)), round(first.height / max(pixel_shape, 1))
        self._size = upright_size(square, self._orientation)
        if self._timeline.truncated:
            self._note(
                f"{path} is cut short after {times_s[-1]:.1f} s: "
                f"the {len(times_s)} frames before the break were read"
            )
        if not self._strict:
            self._note(
                f"{path} decodes with faults from its start, so its damaged frames cannot be told "
                "from the others: look through it before you trust its positions"
            )
        self._choose(times_s)
        self._rows = self._join_subtitles()
        if settings.telemetry is not None:
            self._rows += self._join(settings.telemetry, settings.time_offset_s)
        next(self.outline())  # a calibration that does not fit is refused now

    def _join(self, path: Path, offset_s: float | None) -> list[Floats]:
        telemetry = read_telemetry(path)
        timeline = self._timeline
        rows, notes = join_video(telemetry, timeline.times_s, timeline.created, offset_s)
        self.notes += telemetry.notes + notes
        if rows is None:
            self.untied_log = telemetry
        return [] if rows is None else [rows]

    def tied(self, names: Sequence[str], offset_s: float) -> tuple[list[Recorded], list[str]]:
        assert self.untied_log is not None
        rows, notes = join_video(self.untied_log, self._timeline.times_s, "", offset_s)
        assert rows is not None
        return [self._recorded(int(name), rows) for name in names], notes

    def _join_subtitles(self) -> list[Floats]:
        given = self._settings.telemetry
        beside = (self.path.with_suffix(suffix) for suffix in (".SRT", ".srt", ".Srt"))
        subtitles = next((path for path in beside if path.is_file()), None)
        if subtitles is None or (given is not None and given.suffix.lower() == ".srt"):
            return []
        self.files.append(subtitles)
        try:
            return self._join(subtitles, None if given else self._settings.time_offset_s)
        except InputError as error:
            # Nobody asked for this file, and it may hold captions: the flight is good without it.
            self._note(f"the subtitles were not used. {error}")
            return []

    def outline(self) -> Iterator[Frame]:
        return (self._frame(index, None, "") for index in self._chosen.tolist())

    def cheap_names(self) -> set[str]:
        after_keys = self._chosen.searchsorted(self._timeline.keys)
        return set(map(str, self._chosen[after_keys[after_keys < self.count]].tolist()))

    def _index(self, name: str) -> int | None:
        return int(name) if name.isdecimal() and int(name) < len(self._timeline.times_s) else None

    def _read(self, indices: Sequence[int]) -> Iterator[Frame]:
        frames = decode(self.path, self._timeline, indices, self._strict)
        for index, decoded in zip(indices, frames, strict=True):
            if decoded is None:
                self._note(
                    f"{self.path} is damaged: the frames that depend on the damage were not used"
                )
                yield self._frame(index, None, f"frame {index} of the video is damaged")
            else:
                yield self._frame(index, VideoPicture(decoded), "")

    def _recorded(self, index: int, *more: Floats) -> Recorded:
        return self._overrides.recorded(*(rows[index].tolist() for rows in (*self._rows, *more)))

    def _frame(self, index: int, picture: VideoPicture | None, error: str) -> Frame:
        recorded = self._recorded(index)
        return Frame(
            str(index),
            float(self._timeline.times_s[index]),
            self._size,
            recorded,
            self._overrides.camera(recorded, self._size, self._orientation),
            None,
            error,
            picture,
            self._orientation,
        )
