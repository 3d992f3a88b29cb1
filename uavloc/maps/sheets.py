"""What the builder needs of a piece of imagery, whatever its format."""

from pathlib import Path
from typing import Protocol

from uavloc.geometry.arrays import Size
from uavloc.geometry.georeference import Georeference
from uavloc.maps.windows import Patch, Window


class Sheet(Protocol):
    """One georeferenced raster. It holds no open file, so it can be sent to another process."""

    @property
    def path(self) -> Path: ...
    @property
    def files(self) -> tuple[Path, ...]: ...
    @property
    def size(self) -> Size: ...
    @property
    def georeference(self) -> Georeference: ...
    @property
    def is_colour(self) -> bool: ...

    def read(self, window: Window, shrink: int) -> Patch:
        """8-bit pixels of a window of the sheet made `shrink` times smaller."""
