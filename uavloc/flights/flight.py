"""Opening a flight: a video, a folder of photos, or one photo."""

from collections.abc import Collection
from pathlib import Path

from uavloc.errors import InputError
from uavloc.flights.base import Flight
from uavloc.flights.photos import PHOTO_SUFFIXES, PhotoFlight
from uavloc.flights.telemetry import TELEMETRY_SUFFIXES
from uavloc.settings.flight import FlightSettings

__all__ = ["Flight", "open_flight"]


def open_flight(
    path: str | Path, settings: FlightSettings | None = None, only: Collection[str] | None = None
) -> Flight:
    """Read a flight's headers and telemetry. Images are decoded later, as they are asked for.

    `only` names the photos of a folder that make up the flight, if not all do.
    """
    path, settings = Path(path), settings or FlightSettings()
    if not path.exists():
        raise InputError(f"{path} does not exist: give a video, a folder of photos or one photo")
    if path.is_dir() or path.suffix.lower() in PHOTO_SUFFIXES:
        return PhotoFlight(path, settings, only)
    if path.suffix.lower() in TELEMETRY_SUFFIXES:
        raise InputError(f"{path} holds no images: give the video or photos, and it as --telemetry")
    if only is not None:
        raise InputError(f"{path} is not a folder of photos: thin a video with --fps instead")
    from uavloc.flights.video import VideoFlight  # photos need not wait for FFmpeg to load

    return VideoFlight(path, settings)
