"""Mismatch filters. They know nothing of maps or files."""

from collections.abc import Callable

from uavloc.filters.iplv import iplv
from uavloc.geometry.arrays import Mask
from uavloc.geometry.matches import Matches
from uavloc.settings.filters import FilterSettings


def filter_matches(
    matches: Matches,
    method: str | Callable[[Matches], Mask] = "iplv",
    settings: FilterSettings | None = None,
) -> Mask:
    """Which matches are right: N booleans."""
    settings = settings or FilterSettings()
    if callable(method):
        return method(matches)
    return iplv(matches, {"iplv": settings.iplv, "iplv-published": settings.iplv_published}[method])
