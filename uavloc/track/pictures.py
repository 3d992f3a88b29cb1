"""The keyframes' pictures, as many as memory allows, with the overlay painted out."""

from collections import OrderedDict
from collections.abc import Callable

from uavloc.track.overlay import Packed, painted_out
from uavloc.track.picture import Picture


class KeyPictures:
    """Holds the latest `most`; `reload` gives an older keyframe's by its number."""

    def __init__(self, most: int, reload: Callable[[int], Picture] | None = None) -> None:
        self._most, self._reload = most, reload
        self._held: OrderedDict[int, Picture] = OrderedDict()
        self.overlay: Packed | None = None
        """As last known, which also serves the keyframes from before it was."""

    def __call__(self, number: int) -> Picture:
        if number not in self._held and self._reload:
            self.keep(number, self._reload(number))
        picture = self._held[number]
        return picture if self.overlay is None else painted_out(picture, self.overlay)

    def keep(self, number: int, picture: Picture) -> None:
        self._held[number] = picture
        if len(self._held) > self._most:
            self._held.popitem(last=False)
