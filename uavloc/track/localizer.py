"""One image in, one result out."""

from pathlib import Path

from uavloc.arrays import Image
from uavloc.errors import InputError
from uavloc.flights.frame import Frame
from uavloc.flights.photos import read_frame
from uavloc.maps.store.map import Map
from uavloc.settings import Settings
from uavloc.track.fix import Fix
from uavloc.track.picture import Picture
from uavloc.track.placement import Outcome
from uavloc.track.placing import searched
from uavloc.track.reporting import report
from uavloc.track.search import Searcher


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
    return searched(searcher, picture)
