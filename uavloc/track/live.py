"""Frames fed one at a time, each answered at once."""

from collections import OrderedDict
from dataclasses import replace
from pathlib import Path

from uavloc.arrays import Image
from uavloc.flights.frame import Frame
from uavloc.flights.photos import read_frame
from uavloc.maps.store.map import Map
from uavloc.settings import Settings
from uavloc.track.anchoring import STRIP_KEYFRAMES, Anchoring
from uavloc.track.fix import Fix
from uavloc.track.journal import Journal
from uavloc.track.odometry import Odometry, Step
from uavloc.track.picture import Picture
from uavloc.track.placement import Outcome, Placement
from uavloc.track.placing import NOT_FOUND
from uavloc.track.reporting import report
from uavloc.track.search import Searcher
from uavloc.track.smoothing import tracked


class LiveTracker:
    """As `locate_flight`, but looking only backwards: no smoothing, and no second thoughts."""

    def __init__(self, site: Map | str | Path, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.site = site if isinstance(site, Map) else Map.open(site, self.settings)
        self._odometry, self._count, self._reason = Odometry(), 0, NOT_FOUND
        self._pictures: OrderedDict[int, Picture] = OrderedDict()
        self._anchoring = Anchoring(
            Searcher(self.site, self.settings),
            self._pictures.__getitem__,
            Journal(),
            is_video=True,
            backwards=False,
        )

    def feed(self, image: str | Path | Image | Frame) -> Fix:
        """The next frame: an image file, or an array of RGB or grey."""
        frame = image if isinstance(image, Frame) else read_frame(image, self.settings.flight)
        if not isinstance(image, Frame | str | Path):
            frame = replace(frame, name=str(self._count))
        self._count += 1
        step, picture = self._odometry.step(frame, is_video=True)
        if picture is not None:
            self._pictures[len(self._anchoring.keyframes)] = picture
            if len(self._pictures) > STRIP_KEYFRAMES + 1:
                self._pictures.popitem(last=False)
            self._anchoring.add(step)
        return report(
            [frame], [step.reason or self._outcome(step)], self.site, self.settings.search
        )[0]

    def _outcome(self, step: Step) -> Outcome:
        estimate, latest = self._anchoring.estimate, self._anchoring.keyframes[-1].outcome
        if isinstance(latest, Placement):
            if step.is_key:
                return latest
        elif latest:
            self._reason = latest
        if estimate and step.link and not step.is_key:
            estimate = estimate.carried(step.link, step.frame.size)
        return tracked(estimate or self._reason, self.site.gsd_m, self.settings.track.max_drift_m)
