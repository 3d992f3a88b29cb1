"""Frames fed one at a time, each answered at once."""

from dataclasses import replace
from pathlib import Path

from uavloc.arrays import Image
from uavloc.flights.frame import Frame
from uavloc.flights.photos import read_frame
from uavloc.maps.store.map import Map
from uavloc.runtime.tasks import Task
from uavloc.settings import Settings
from uavloc.solve.poses import focal_sigma
from uavloc.track.fix import Fix
from uavloc.track.journal import Journal
from uavloc.track.loop import STRIP_KEYFRAMES, Loop
from uavloc.track.odometry import REPEATS, Odometry, Step
from uavloc.track.picture import Picture
from uavloc.track.reporting import Reporter, lost
from uavloc.track.search import Searcher
from uavloc.verify.reasons import Reason, Refused

_WORK_A_CALL = 120.0  # times search.effort
_KEYFRAMES_KEPT = 64  # 0.4 MB each; a search that takes longer is given up


class LiveTracker:
    """As `locate_flight`, with a limit on each call's work, and without looking ahead or back."""

    def __init__(self, site: Map | str | Path, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.site = site if isinstance(site, Map) else Map.open(site, self.settings)
        self._odometry = Odometry(self.settings.filter, is_video=True)
        self._pictures: dict[int, Picture] = {}
        searcher = Searcher(self.site, self.settings)
        self._loop = Loop(searcher, self._pictures.__getitem__, Journal(), is_live=True)
        self._work: Task[None] | None = None
        self._count = 0

    def feed(self, image: str | Path | Image | Frame) -> Fix:
        """The next frame: an image file, or an array of RGB or grey."""
        frame = image if isinstance(image, Frame) else read_frame(image, self.settings.flight)
        if not isinstance(image, Frame | str | Path):
            frame = replace(frame, name=str(self._count))
        self._count += 1
        step, picture = self._odometry.step(frame)
        if step.key and picture:
            self._pictures[self._loop.count] = picture
            self._loop.add(step.key)
        self._work_a_while()
        return self._answer(step)

    def _work_a_while(self) -> None:
        loop, spent = self._loop, 0.0
        self._work = self._work or loop.work()
        for work in self._work:
            if (spent := spent + work) >= _WORK_A_CALL * self.settings.search.effort:
                break
        else:
            self._work = None
        if len(self._pictures) > _KEYFRAMES_KEPT + STRIP_KEYFRAMES:
            oldest = loop.count - _KEYFRAMES_KEPT
            loop.forget(oldest)
            for number in [number for number in self._pictures if number < oldest]:
                del self._pictures[number]

    def _answer(self, step: Step) -> Fix:
        loop = self._loop
        section, number = loop.current, loop.count - 1
        if step.refusal:
            return lost(step.frame, step.refusal, self.site)
        if step.repeats > REPEATS:
            return lost(step.frame, Refused(Reason.FROZEN), self.site)
        if not (
            section
            and number in section.model.stations
            and section.model.stations[number].covariance.size
        ):
            return lost(step.frame, self._why_lost(), self.site)
        if loop.rivals:
            return lost(step.frame, Refused(Reason.CONTRADICTED), self.site)
        for verdict in (section.verdict(), section.beyond(1)):
            if isinstance(verdict, Refused):
                return lost(step.frame, verdict, self.site)
        doubt = focal_sigma([section.model.stations[number]], section.model.shared)
        return Reporter(section, doubt, self.site, self.settings).fixes([(number, [step])])[0]

    def _why_lost(self) -> Refused:
        given = (keyframe.refusal for keyframe in reversed(self._loop.keyframes.values()))
        latest = None if self._work else next(filter(None, given), None)
        return latest or Refused(Reason.SEARCHING)
