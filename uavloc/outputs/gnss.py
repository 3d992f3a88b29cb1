"""Whether the recorded GNSS positions agree with where the camera says that it was.

Each frame gives a residual, recorded less visual, in metres east and north. What an honest log
could show is taken out of it: a constant offset of the map, a clock that is a little off, and the
way from the image centre to the camera where only the centre is known. What remains must lie
within the receiver's noise and the frame's own error radius.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from uavloc.arrays import Floats, Mask
from uavloc.geometry.georeference import bearing_and_distance, distance_m
from uavloc.outputs.homographies import Placements
from uavloc.track.fix import Fix

# An unaided receiver in the open stays within about 5 m; some logs round to 0.0001 degree too.
_RECEIVER_M = 8.0
# Receivers report as seldom as once a second, and logs are aligned with video no better.
_CLOCK_S = 1.0
# Satellite imagery usually lies within this of the truth; three times as far is worth a warning.
_USUAL_OFFSET_M = 10.0
_LARGEST_OFFSET_M = 30.0
# With no focal length: the longest usual lens in image widths (35 mm equivalent), and the tilt that
# a homography may hide when it has perspective terms, and when it was fitted without them.
_LONGEST_FOCAL = 1.0
_HIDDEN_TILT_DEG, _UNFITTED_TILT_DEG = 4.0, 12.0
# Faults closer together than this are one interval, and a briefer gap in the log is no dropout.
_GAP_S = 1.5
# A departure that lasts under a second may be one poor pose; it counts at this many tolerances.
_BRIEF_S, _GROSS = 1.0, 3.0
# A jump makes in one step at least half of the departure that is reached in this long.
_ONSET_S, _ONSET_FRAMES = 10.0, 6
_RAMP_SAMPLES = 400

Kind = Literal["dropout", "jump", "drift", "offset"]


@dataclass(frozen=True)
class Interval:
    """Rows `first` to `last` of the track, both included, in which the GNSS was at fault."""

    kind: Kind
    first: int
    last: int
    first_frame: str
    last_frame: str
    start_s: float | None
    end_s: float | None
    max_distance_m: float | None
    """The furthest that it was from the visual track; None when it gave no position."""


@dataclass(frozen=True)
class Audit:
    """The comparison of a flight's recorded positions with its visual track."""

    intervals: list[Interval]
    distances_m: Floats = field(repr=False)
    """By frame, the distance between the two after the offset; NaN where not compared."""
    compared: int = 0
    """Frames with both a recorded and a visual position."""
    centre_only: int = 0
    """Of those, the frames whose camera position is unknown."""
    offset_m: tuple[float, float] | None = None
    """Recorded less visual, east and north; known only from camera positions."""
    tolerance_m: float | None = None
    """The median departure that would have passed unnoticed."""


def audit_gnss(fixes: Sequence[Fix]) -> Audit | None:
    """The intervals of dropout, jump and slow drift; None if no position was recorded."""
    recorded = np.array([(f.recorded.gnss_lat, f.recorded.gnss_lon) for f in fixes], float)
    has_gnss = np.isfinite(recorded.reshape(-1, 2)).all(axis=1)
    if not has_gnss.any():
        return None
    clock, timed = _clock(fixes)
    distances_m = np.full(len(fixes), np.nan)
    spans: list[tuple[Kind, int, int]] = [("dropout", *s) for s in _gaps(has_gnss, clock, timed)]
    rows = np.flatnonzero(has_gnss & [fix.placed for fix in fixes])
    if not len(rows):
        return Audit([_interval(fixes, distances_m, *span) for span in spans], distances_m)

    chosen, times = [fixes[row] for row in rows.tolist()], clock[rows]
    visual, error_m, lever, centre_only = _visual_positions(chosen)
    residual = _east_north(visual, recorded[rows])
    tolerance_m = _RECEIVER_M + error_m
    offset = _map_offset(residual - _nearest_on(lever, residual, 0), tolerance_m)
    residual -= offset
    distances_m[rows] = _length(residual)

    slip = _velocity(visual, times) * _CLOCK_S if timed else np.zeros_like(residual)
    unexplained = residual - _nearest_on(lever, residual, 0)
    unexplained -= _nearest_on(slip, unexplained, -1)
    excess = _length(unexplained) / tolerance_m
    honest, earliest = excess <= 1, 0
    for first, last in _departures(excess, times):
        kind, start = _classify(residual, recorded[rows], times, earliest, first, last)
        earliest = last + 1
        spans.append((kind, int(rows[start]), int(rows[last])))
    if _length(offset) > _LARGEST_OFFSET_M:
        agreeing = rows[honest] if honest.any() else rows
        distances_m[rows] = _length(residual + offset)
        spans.append(("offset", int(agreeing[0]), int(agreeing[-1])))
    known = not centre_only[honest].all()
    return Audit(
        [_interval(fixes, distances_m, *span) for span in sorted(spans, key=lambda s: s[1])],
        compared=len(rows),
        centre_only=int(centre_only.sum()),
        offset_m=(round(float(offset[0]), 2), round(float(offset[1]), 2)) if known else None,
        tolerance_m=round(float(np.median(tolerance_m)), 1),
        distances_m=distances_m,
    )


def _clock(fixes: Sequence[Fix]) -> tuple[Floats, bool]:
    """Seconds for every frame, and whether they are real. If not, frames are a second apart."""
    times = np.array([fix.time_s for fix in fixes], float)
    steps, known = np.arange(len(times), dtype=float), np.isfinite(times)
    if known.sum() < 2 or (np.diff(times[known]) < 0).any() or np.ptp(times[known]) == 0:
        return steps, False
    return np.interp(steps, steps[known], times[known]), True


def _runs(mask: Mask) -> list[tuple[int, int]]:
    """The first and last index of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [(start, end - 1) for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _gaps(has_gnss: Mask, clock: Floats, timed: bool) -> list[tuple[int, int]]:
    around = np.pad(clock, 1, mode="edge")
    return [(a, b) for a, b in _runs(~has_gnss) if not timed or around[b + 2] - around[a] > _GAP_S]


def _visual_positions(fixes: Sequence[Fix]) -> tuple[Floats, Floats, Floats, Mask]:
    """Position, error radius, the furthest that the camera is from it, and which are centres."""
    cameras = [(f.camera_lat, f.camera_lon, f.camera_error_m or f.error_m) for f in fixes]
    table = np.array(cameras, float)
    centre_only = np.isnan(table[:, 0])
    lever = np.zeros((len(fixes), 2))
    if centred := [fix for fix, only in zip(fixes, centre_only, strict=True) if only]:
        table[centre_only] = [(f.center_lat, f.center_lon, f.error_m) for f in centred]
        lever[centre_only], hidden_m = _way_to_camera(centred)
        table[centre_only, 2] += hidden_m
    return table[:, :2], np.nan_to_num(table[:, 2]), lever, centre_only


def _way_to_camera(fixes: Sequence[Fix]) -> tuple[Floats, Floats]:
    """From the centre to the camera for the longest likely lens, and the doubt in it, in metres.

    With a focal length of f pixels, the point under the camera is seen f² p from the image centre,
    p being the homography's perspective terms over its depth there. An unknown lens therefore
    leaves the camera anywhere on one straight segment that starts at the centre.
    """
    frames = Placements(fixes)
    matrices, middle, centres = frames.homographies, frames.middles, frames.beside_middle(0, 0)
    pixel_m = distance_m(centres, frames.beside_middle(1, 0))
    heights_m = np.array([fix.recorded.height_m or 0 for fix in fixes])
    focal = np.maximum(_LONGEST_FOCAL * frames.sizes.max(axis=1), heights_m / pixel_m)
    depth = np.einsum("nj,nj->n", matrices[:, 2, :2], middle) + matrices[:, 2, 2]
    perspective = matrices[:, 2, :2] / depth[:, None]
    lever = _east_north(centres, frames.to_lat_lon(middle + focal[:, None] ** 2 * perspective))
    fitted = focal * _length(perspective) > np.radians(0.1)
    tilt = np.radians(np.where(fitted, _HIDDEN_TILT_DEG, _UNFITTED_TILT_DEG))
    return lever, focal * pixel_m * np.tan(tilt)


def _east_north(start: Floats, end: Floats) -> Floats:
    bearing, metres = bearing_and_distance(start, end)
    angle = np.radians(bearing)
    return np.column_stack([metres * np.sin(angle), metres * np.cos(angle)])


def _length(vectors: Floats) -> Floats:
    return np.asarray(np.hypot(vectors[..., 0], vectors[..., 1]))


def _nearest_on(segments: Floats, points: Floats, start: float) -> Floats:
    """The point nearest each of `points` on its segment from `start` times it to once it."""
    share = (points * segments).sum(axis=1) / np.maximum((segments**2).sum(axis=1), 1e-12)
    return np.asarray(np.clip(share, start, 1)[:, None] * segments)


def _velocity(visual: Floats, times: Floats) -> Floats:
    """Metres a second east and north, over a second or the neighbouring frames."""
    before = np.maximum(np.searchsorted(times, times - _CLOCK_S / 2) - 1, 0)
    after = np.minimum(np.searchsorted(times, times + _CLOCK_S / 2), len(times) - 1)
    span_s = np.maximum(times[after] - times[before], _CLOCK_S / 2)
    return np.asarray(_east_north(visual[before], visual[after]) / span_s[:, None])


def _map_offset(residual: Floats, tolerance_m: Floats) -> Floats:
    """The residual that most frames share, small ones being far likelier to be the map's.

    A median would side with the spoofer of more than half the flight.
    """
    step = len(residual) // 1000 + 1
    sample, tolerance_m = residual[::step], tolerance_m[::step]
    candidates = sample[:: len(sample) // 100 + 1]
    # Half the tolerance, so that a steady stretch outweighs the slow ramp that leaves it.
    agree = _length(sample - candidates[:, None]) <= tolerance_m / 2
    likelihood = agree.sum(axis=1) / (1 + (_length(candidates) / _USUAL_OFFSET_M) ** 2)
    offset: Floats = candidates[np.argmax(likelihood)]
    for _ in range(3):
        near = _length(sample - offset) <= tolerance_m
        offset = np.median(sample[near], axis=0) if near.any() else offset
    return offset


def _departures(excess: Floats, times: Floats) -> list[tuple[int, int]]:
    """The stretches in which `excess`, counted in tolerances, is lastingly or grossly over one."""
    merged: list[tuple[int, int]] = []
    for first, last in _runs(excess > 1):
        if merged and times[first] - times[merged[-1][1]] <= _GAP_S:
            first = merged.pop()[0]
        merged.append((first, last))
    return [
        (first, last)
        for first, last in merged
        if excess[first : last + 1].max() > _GROSS
        or (times[last] - times[first] >= _BRIEF_S and np.mean(excess[first : last + 1] > 1) >= 0.5)
    ]


def _classify(
    residual: Floats, recorded: Floats, times: Floats, earliest: int, first: int, last: int
) -> tuple[Kind, int]:
    """What kind of fault a departure is, and where it began, which is before it was noticed."""
    moved = np.flatnonzero((recorded[: last + 1] != recorded[last]).any(axis=1))
    still_since = int(moved[-1]) + 1 if len(moved) else 0
    if still_since < first:  # a jammed receiver may repeat its last position
        return "dropout", still_since

    before = max(min(int(np.searchsorted(times, times[first] - _CLOCK_S)), first - 1), 0)
    after = min(int(np.searchsorted(times, times[first] + _CLOCK_S, "right")) - 1, last)
    later = max(int(np.searchsorted(times, times[first] + _ONSET_S)), first + _ONSET_FRAMES)
    from_before = _length(residual[first : min(later, last + 1)] - residual[before] * (first > 0))
    if from_before[: after - first + 1].max() >= from_before.max() / 2:
        return "jump", first

    end = min(later, last)
    sample = np.unique(np.linspace(earliest, end, _RAMP_SAMPLES).round().astype(int))
    return "drift", min(int(sample[_ramp_start(residual[sample], times[sample])]), first)


def _ramp_start(residual: Floats, times: Floats) -> int:
    """Where a level stretch best gives way to a straight slope, by least squares."""
    ramps = np.maximum(times - times[:, None], 0)
    ramps -= ramps.mean(axis=1, keepdims=True)
    explained = _length(ramps @ residual) ** 2 / np.maximum((ramps**2).sum(axis=1), 1e-12)
    return int(explained.argmax())


def _interval(
    fixes: Sequence[Fix], distances_m: Floats, kind: Kind, first: int, last: int
) -> Interval:
    furthest = float(np.fmax.reduce(distances_m[first : last + 1]))
    start, end = fixes[first], fixes[last]
    metres = None if np.isnan(furthest) else round(furthest, 1)
    return Interval(kind, first, last, start.frame, end.frame, start.time_s, end.time_s, metres)
