"""One image in, one result out."""

from pathlib import Path

from uavloc.errors import InputError
from uavloc.flights.frame import Frame
from uavloc.flights.photos import read_frame
from uavloc.geometry.arrays import Image
from uavloc.locate.fix import Fix
from uavloc.locate.picture import Picture
from uavloc.locate.placement import Outcome
from uavloc.locate.reporting import report
from uavloc.locate.search import Searcher
from uavloc.maps.store import Map
from uavloc.settings import Settings


class Localizer:
    """Finds single images on a map, each on its own. Any thread may call `locate`."""

    def __init__(self, site: Map | str | Path, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.site = site if isinstance(site, Map) else Map.open(site, self.settings)
        self._searcher = Searcher(self.site, self.settings)

    def locate(self, image: str | Path | Image | Frame) -> Fix:
        """An image file, or an array of RGB or grey. One that has no place comes back `lost`."""
        frame = image if isinstance(image, Frame) else read_frame(image, self.settings.flight)
        outcome = search_frame(self._searcher, frame)
        return report([frame], [outcome], self.site, self.settings.search)[0]


def search_frame(searcher: Searcher, frame: Frame) -> Outcome:
    """A full search, in which a frame that cannot be decoded is lost."""
    try:
        picture = Picture.of(frame)
    except InputError as error:
        return str(error)
    return searcher.search(picture)
