"""How imagery is read and built into a map."""

from uavloc.settings.base import Section


class MapSettings(Section):
    """How imagery is read and built into a map."""
