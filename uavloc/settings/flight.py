"""How a flight is read, and what the user knows of its camera."""

from uavloc.settings.base import Section


class FlightSettings(Section):
    """How a flight is read, and what the user knows of its camera."""
