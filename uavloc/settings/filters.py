"""The mismatch filter and its parameters."""

from uavloc.settings.base import Section


class FilterSettings(Section):
    """The mismatch filter and its parameters."""
