"""Invariant factors (Ruan et al. 2015): right matches share one size ratio and one turn."""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats, Mask
from uavloc.errors import InputError
from uavloc.filters.points import SAME_SPOT, centred, distinct, has_extent
from uavloc.geometry.matches import Matches
from uavloc.settings.filters import InvariantFactorSettings

# A peak must stand this many standard deviations above an even spread of angles. The best of
# all windows often passes 3 by chance.
_SIGNIFICANCE = 4.0
_TURN = 2 * np.pi


@dataclass(frozen=True)
class InvariantFactors:
    """The matches to keep, and the scale and turn from query to target: NaN if none is kept."""

    keep: Mask
    scale: float
    rotation_deg: float
    """From x towards y, which is clockwise on the screen; -180 to 180."""


def invariant_factors(
    matches: Matches, settings: InvariantFactorSettings | None = None
) -> InvariantFactors:
    """Keep the matches that have enough others close in angle, and enough close in size ratio."""
    settings = settings or InvariantFactorSettings()
    sizes = matches.scale_and_rotation()
    if sizes is None:
        raise InputError(
            "invariant-factor needs each match's scale and rotation, and these are points alone: "
            "choose iplv or rfm-ad"
        )
    nothing = InvariantFactors(np.zeros(len(matches), bool), np.nan, np.nan)
    if not has_extent(matches.query_xy):
        return nothing
    query = centred(matches.query_xy)
    points = np.stack([query, centred(matches.target_xy)], axis=1)
    voters = distinct(points, np.arange(len(matches)), SAME_SPOT * float(query.std()))
    log_scale, angle = np.log(sizes[0]), sizes[1] % _TURN
    window = np.radians(settings.angle_window_deg)

    # Wrong matches have a mode of size ratio too, near 1, so the angle goes first.
    by_angle = _close_count(angle, angle[voters], window, _TURN)
    chance = (len(voters) - 1) * 2 * window / _TURN
    if by_angle.max() - 1 <= chance + _SIGNIFICANCE * np.sqrt(chance):
        return nothing
    keep = by_angle >= chance + settings.peak_share * (by_angle.max() - chance)
    by_scale = _close_count(log_scale, log_scale[voters[keep[voters]]], settings.scale_window)
    keep &= by_scale >= settings.peak_share * by_scale.max()
    return InvariantFactors(keep, *common_factors(matches[keep]))


def common_factors(matches: Matches) -> tuple[float, float]:
    """The median scale, and the median turn in degrees about the mean direction."""
    sizes = matches.scale_and_rotation()
    if sizes is None or not len(matches):
        return np.nan, np.nan
    directions = np.exp(1j * sizes[1])
    mean = np.exp(1j * np.angle(directions.sum()))
    turn = mean * np.exp(1j * np.median(np.angle(directions / mean)))
    return float(np.median(sizes[0])), float(np.angle(turn, deg=True))


def _close_count(values: Floats, among: Floats, window: float, period: float = 0.0) -> Floats:
    """How many of `among` lie within `window` of each value; on a circle, given its `period`."""
    line = np.sort(among)
    if period:
        line = np.concatenate([line - period, line, line + period])
    counts = np.searchsorted(line, values + window, "right") - np.searchsorted(
        line, values - window
    )
    return counts.astype(float)
