"""Decoding a video without the frames that damage has reached.

A decoder conceals what it cannot read and predicts the next frames from that, which gives plausible
pictures of the wrong ground. So a frame is held back until all that was coded before it has come
out clean, and after damage the decoder starts afresh at the next key frame.
"""

import re
from collections import deque
from collections.abc import Generator, Iterator

import av
from av.video.codeccontext import VideoCodecContext

from uavloc.flights.timeline import Coded, Timeline

# These decoders pass over unreadable data in silence unless told to stop. H.264's flags what it
# conceals, and if told to stop it also fails on the sound frames that lead an open group.
_SILENT = ("hevc", "mjpeg")
# These formats escape zeros: a run can only be padding, before a start code or at a packet's end.
_ESCAPED = ("h264", "hevc")
_ZEROS = bytes(32)
_NOT_ZERO = re.compile(rb"[^\0]")
_MOST_REORDERED = 16  # the limit of H.264 and HEVC
# A stream with one key frame renews its picture piece by piece (intra refresh), which heals it
# within two rounds. A round of x264 or x265 is 250 frames by default, and a video link's far fewer.
_HEALING_FRAMES = 500

Decoded = tuple[Coded, av.VideoFrame]


class Decoder:
    """Gives sound frames in the order shown. Unless `strict`, it gives all that it can."""

    def __init__(self, codec: VideoCodecContext, timeline: Timeline, strict: bool) -> None:
        self._codec, self._strict = codec, strict
        self._stamped = timeline.stamps is not None
        self._heals = timeline.key_count == 1
        self._flagged = False
        if strict and codec.name in _SILENT:
            codec.options["err_detect"] = "explode"
        if self._heals:
            codec.options["flags"] = "+output_corrupt"

    def runs(self, source: Iterator[Coded]) -> Iterator[Iterator[Decoded]]:
        """The stretches between damage. Each must be read to its end before the next."""
        again: deque[Coded] = deque()

        def following() -> Coded | None:
            return again.popleft() if again else next(source, None)

        def run(first: Coded) -> Iterator[Decoded]:
            again.appendleft(first)
            unsettled = yield from self._until_damage(iter(following, None))
            if not self._heals:
                again.extendleft(reversed([it for it in unsettled if it is not first]))

        first = following()
        while first is not None:
            yield run(first)
            first = self._recover(iter(following, None))

    def _recover(self, source: Iterator[Coded]) -> Coded | None:
        """The next packet from which frames can be trusted."""
        if not self._heals:
            self._codec.flush_buffers()
            return next((coded for coded in source if coded.packet.is_keyframe), None)
        clean = 0
        for coded in source:
            if clean == _HEALING_FRAMES:
                return coded
            clean = 0 if self._decode(coded) is None or self._is_broken(coded) else clean + 1
        return None

    def _until_damage(self, source: Iterator[Coded]) -> Generator[Decoded, None, list[Coded]]:
        """Sound frames, and lastly the packets that were read after the newest of them."""
        # Damage may begin unseen in the end of the packet before the one in which it shows.
        margin = int(self._strict and not self._codec.codec.intra_only)
        unsettled: list[Coded] = []
        awaited: dict[int, Coded] = {}
        held: deque[Decoded] = deque()
        while True:
            coded = next(source, None)
            broken = coded is not None and self._is_broken(coded)
            if coded is not None:
                unsettled.append(coded)
                awaited[coded.number] = coded
            if broken and self._heals:
                return unsettled
            if (frames := self._decode(None if broken else coded)) is None:
                return unsettled
            for frame in frames:
                if frame.pts in awaited:
                    held.append((shown := awaited.pop(frame.pts), frame))
                    awaited = {
                        number: other
                        for number, other in awaited.items()
                        if not self._is_passed(other, shown) or (broken and other is coded)
                    }
            # Every packet before this one has been decoded without a fault.
            clean_to = min(awaited, default=coded.number + 1) if coded else None
            while held and (clean_to is None or held[0][0].number + margin < clean_to):
                unsettled = [it for it in unsettled if it.number > held[0][0].number]
                yield held.popleft()
            if coded is None or broken:
                return unsettled if broken else []

    def _is_passed(self, coded: Coded, shown: Coded) -> bool:
        """Whether its frame is past due. Sound packets too may give none, as after a seek."""
        if self._stamped and coded.stamp is not None and shown.stamp is not None:
            return coded.stamp < shown.stamp
        return coded.number < shown.number - _MOST_REORDERED

    def _decode(self, coded: Coded | None) -> list[av.VideoFrame] | None:
        """The frames that come out, each with its packet's number as `pts`; None for damage."""
        if coded is not None:
            coded.packet.pts = coded.number
        try:
            frames = self._codec.decode(coded.packet if coded else None)
        except av.FFmpegError:
            return None if self._strict else []
        # HEVC's flag stays up until the next key frame, so only its rise tells of new damage.
        before, self._flagged = self._flagged, any(frame.is_corrupt for frame in frames)
        damaged = self._flagged and not (self._heals and before)
        self._flagged |= before and not frames
        return None if damaged and self._strict else frames

    def _is_broken(self, coded: Coded) -> bool:
        escaped = self._codec.name in _ESCAPED
        return self._strict and (coded.torn or (escaped and _is_zeroed(bytes(coded.packet))))


def _is_zeroed(data: bytes) -> bool:
    at = 0
    while (at := data.find(_ZEROS, at)) >= 0 and (after := _NOT_ZERO.search(data, at)):
        if after[0] != b"\x01":
            return True
        at = after.end()
    return False
