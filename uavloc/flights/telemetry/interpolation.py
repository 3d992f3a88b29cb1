"""Values between records."""

import numpy as np

from uavloc.arrays import Floats, Mask
from uavloc.flights.angles import wrapped

# A silence is a dropout, and is not bridged, when it is longer than both of these.
_BRIDGED_S = 2.0
_BRIDGED_STEPS = 3.0
# Beyond its ends a series holds for one step, as a subtitle does, but for no longer than this.
_HELD_S = 1.0


def interpolate(
    times_s: Floats,
    values: Floats,
    at_s: Floats,
    circular: bool = False,
    *,
    void: Mask | bool = False,
    hold_s: float = _HELD_S,
) -> Floats:
    """The values at other times, NaN in dropouts and outside the series.

    Circular values are degrees, go the short way round, and come back from -180 up to 180.
    `void` marks records that say there is no value, which are not bridged either.
    """
    known = np.isfinite(times_s) & (np.isfinite(values) | void)
    if not known.any():
        return np.full(len(at_s), np.nan)
    times_s, first = np.unique(times_s[known], return_index=True)
    values = values[known][first]
    step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else _HELD_S
    after = np.searchsorted(times_s, at_s).clip(0, len(times_s) - 1)
    before = (np.searchsorted(times_s, at_s, "right") - 1).clip(0, len(times_s) - 1)
    span_s = times_s[after] - times_s[before]
    share = np.divide(at_s - times_s[before], span_s, out=np.zeros(len(at_s)), where=span_s > 0)
    change = values[after] - values[before]
    result: Floats = values[before] + share * (wrapped(change) if circular else change)
    if circular:
        result = np.where(np.abs(result) < 180, result, wrapped(result))
    outside_s = np.maximum(times_s[0] - at_s, at_s - times_s[-1])
    inside = outside_s <= min(step_s, hold_s) + 1e-6
    result[~inside | (span_s > max(_BRIDGED_S, _BRIDGED_STEPS * step_s))] = np.nan
    return result
