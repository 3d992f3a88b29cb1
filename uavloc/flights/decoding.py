"""Decoding chosen frames of a video, and no more of the others than they depend on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, dropwhile, takewhile
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from av.video.stream import VideoStream

from uavloc.arrays import Image, Size
from uavloc.flights.damage import Decoder
from uavloc.flights.pixels import shrink
from uavloc.flights.timeline import Coded, Timeline, open_video, packets

# Formats whose first plane is the luma, with its bits in the low end of each sample.
_LUMA_BITS = {"nv12": 8, "nv21": 8, "gray": 8} | {
    f"yuv{layout}p{suffix}": bits
    for layout in ("420", "422", "444", "j420", "j422", "j444")
    for suffix, bits in (("", 8), ("10le", 10), ("12le", 12))
}
_BLACK, _WHITE = 16, 235  # of 8-bit luma in limited range: ITU-R BT.601 and BT.709
# A decoder holds back up to 16 frames, and each thread one more: a shorter jump saves nothing.
_WORTH_SEEKING_FRAMES = 24
# Threads cost a fifth more CPU. Below 720p one core decodes faster than another can track.
_THREADED_PIXELS = 1280 * 720
# Damage that shows in every one of this many key frames is a habit of the encoder.
_HABIT_KEYS = 5


@dataclass(frozen=True, slots=True, eq=False)
class VideoPicture:
    """A decoded frame, still in the codec's own pixel format."""

    decoded: av.VideoFrame

    def render(self, size: Size, colour: bool) -> Image:
        frame = self.decoded
        name = frame.format.name
        if colour or name not in _LUMA_BITS or frame.width < size[0] or frame.height < size[1]:
            return self._converted(size, colour)
        bits, plane = _LUMA_BITS[name], frame.planes[0]
        kind = np.dtype(np.uint8 if bits == 8 else "<u2")
        strides = plane.line_size, kind.itemsize
        luma: Image = np.ndarray((plane.height, plane.width), kind, memoryview(plane), 0, strides)
        small = shrink(luma, size)
        full = frame.color_range == ColorRange.JPEG or name.startswith(("yuvj", "gray"))
        gain = 255 / (2**bits - 1) if full else 255 / (_WHITE - _BLACK) / 2 ** (bits - 8)
        offset = 0 if full else -_BLACK * 255 / (_WHITE - _BLACK)
        return cv2.addWeighted(small, gain, small, 0, offset, dtype=cv2.CV_8U)

    def _converted(self, size: Size, colour: bool) -> Image:
        stored = self.decoded.width, self.decoded.height
        # FFmpeg's scaler is slow to set up, and pays only when it spares converting many pixels.
        direct = all(side <= whole < 2 * side for side, whole in zip(size, stored, strict=True))
        # The frame's own reformatter is not safe to share between threads.
        converted = VideoReformatter().reformat(
            self.decoded,
            *(stored if direct else size),
            "rgb24",
            interpolation="AREA",
            dst_color_range=ColorRange.JPEG,
        )
        rgb = shrink(converted.to_ndarray(), size)
        return rgb.copy() if colour else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def decode(
    path: Path, timeline: Timeline, indices: Sequence[int], strict: bool
) -> Iterator[av.VideoFrame | None]:
    """One result for each of these ascending indices: None for a frame that is damaged."""
    with open_video(path) as (container, stream):
        codec = stream.codec_context
        if codec.width * codec.height >= _THREADED_PIXELS:
            codec.thread_type = "AUTO"
        else:
            codec.thread_count = 1
        decoder = Decoder(codec, timeline, strict)
        decoded = _numbered(decoder, packets(container, stream), timeline)
        at: float = -1
        frame = None
        for index in indices:
            if index - at > _WORTH_SEEKING_FRAMES:
                key = int(np.searchsorted(timeline.keys, index, "right")) - 1
                if key > 0 and timeline.keys[key] - at > _WORTH_SEEKING_FRAMES:
                    decoded = _numbered(decoder, _seek(container, stream, timeline, key), timeline)
            while at < index:
                at, frame = next(decoded, (np.inf, None))
            yield frame if at == index else None


def _seek(
    container: InputContainer, stream: VideoStream, timeline: Timeline, key: int
) -> Iterator[Coded]:
    """The packets from this key frame on."""
    assert timeline.stamps is not None
    wanted = timeline.stamps[timeline.keys[key]]
    # Containers without an index land only near the time asked for, and some past it.
    for earlier in (key, key - 1, 0):
        container.seek(int(timeline.key_stamps[earlier]), stream=stream)
        rest = dropwhile(
            lambda coded: not coded.packet.is_keyframe or (coded.stamp or 0) < wanted,
            packets(container, stream),
        )
        if (first := next(rest, None)) is not None and first.stamp == wanted:
            return chain([first], rest)
    return iter(())


def first_frame(path: Path, timeline: Timeline) -> tuple[av.VideoFrame | None, bool]:
    """The first frame, and whether the stream is regular enough for damage to be told in it."""

    def first(strict: bool) -> av.VideoFrame | None:
        with open_video(path) as (container, stream):
            source, keys = packets(container, stream), count(1)
            if strict:
                source = takewhile(
                    lambda coded: not coded.packet.is_keyframe or next(keys) <= _HABIT_KEYS, source
                )
            runs = Decoder(stream.codec_context, timeline, strict).runs(source)
            return next((frame for run in runs for _, frame in run), None)

    if (frame := first(strict=True)) is not None:
        return frame, True
    return first(strict=False), timeline.key_count < _HABIT_KEYS


def _numbered(
    decoder: Decoder, source: Iterator[Coded], timeline: Timeline
) -> Iterator[tuple[float, av.VideoFrame | None]]:
    """Decoded frames with their indices."""
    source = dropwhile(lambda coded: not coded.packet.is_keyframe, source)
    if (first := next(source, None)) is None:
        return
    stamps = timeline.stamps
    for run in decoder.runs(chain([first], source)):
        index = None
        for coded, frame in run:
            if stamps is None:
                # Frames are counted, and after damage the count goes on from the packets'.
                index = coded.number - first.number if index is None else index + 1
                yield index, frame
            elif coded.stamp is not None:
                index = int(stamps.searchsorted(coded.stamp))
                if index < len(stamps) and stamps[index] == coded.stamp:
                    yield index, frame
