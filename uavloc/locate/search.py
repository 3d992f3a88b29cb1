"""The cascade: proposers from cheapest to dearest, until the verifier accepts a place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from uavloc.geometry.arrays import Floats
from uavloc.geometry.fitting import is_sound
from uavloc.geometry.homography import transform
from uavloc.locate.hints import hint_for
from uavloc.locate.picture import Picture
from uavloc.locate.placement import Outcome, Placement
from uavloc.locate.pose import on_terrain
from uavloc.locate.proposers.keypoints import KeypointSearch
from uavloc.locate.region import Region
from uavloc.locate.registration import COARSE_SPAN, Registration, align_coarsely, align_finely
from uavloc.locate.verdict import Mapper, Verifier, ground_span, threshold
from uavloc.locate.view import NADIR_DEG, View, tilt_of, view_of
from uavloc.maps.store import Map
from uavloc.settings import Settings

if TYPE_CHECKING:
    from uavloc.locate.proposers.learned import LearnedProposer

BLANK = "too little texture: water, bare ground, sky or a blank frame"
HORIZON = "the camera looks too near the horizon to show usable ground"
NOT_FOUND = "no place on the map matches it: is it on the map, and has the ground changed?"
OUT_OF_BUDGET = (
    "the search stopped at its budget before it had covered the map: "
    "narrow it with --near and --radius, give --height, or use --config thorough"
)

STILL_BUDGET = 600.0
"""For one frame, in blocks of a sweep: every scale of a map 4,000 px on a side."""
# SIFT doubles its image, so the first span sees a frame about 450 px wide.
_KEYPOINT_SPANS = (170.0, 360.0)
_TRIAL_PITCHES_DEG = (-45.0, -62.0)
_BLANK_ENERGY = 0.004  # the mean square of a field; textured ground gives 0.05 to 0.2
_UNVERIFIED_INLIERS = 6
_MAX_COARSE_RADIUS = 14


@dataclass(frozen=True)
class Effort:
    """How far one search goes."""

    blocks: float
    learned: bool = True


class Searcher:
    """Finds pictures on one map. Any thread may call it; `mapper` spreads one search's work."""

    def __init__(self, site: Map, settings: Settings, mapper: Mapper = map) -> None:
        self.site, self.settings, self._map = site, settings, mapper
        self.region = Region.of(site, settings.search)
        self.notes: set[str] = set()

    def search(
        self,
        picture: Picture,
        effort: Effort | None = None,
        views: Sequence[View] = (),
        last_fix: Placement | None = None,
    ) -> Outcome:
        """The picture's place, with no prior. `views` replaces the usual trial rectifications."""
        views = views or self.views_of(picture)
        if not views:
            return HORIZON
        if np.mean(views[0].field(COARSE_SPAN)[0] ** 2) < _BLANK_ENERGY:
            return BLANK
        if not self.settings.search.verify:
            return self._unverified(picture, views[0])
        effort = effort or Effort(STILL_BUDGET * self.settings.search.effort)
        verifiers = [Verifier(view, self.site, self.region, self._map) for view in views]
        reason = NOT_FOUND
        for verifier, guesses, method in self._proposals(picture, verifiers, effort, last_fix):
            if method == OUT_OF_BUDGET:
                reason = OUT_OF_BUDGET
            elif winner := verifier.judge(guesses, method):
                return self._placed(picture, verifier.view, winner.registration, winner.method)
            elif verifier.refusal:
                break
        return next((verifier.doubt for verifier in verifiers if verifier.doubt), reason)

    def confirm(
        self, picture: Picture, prediction: Placement, view: View | None = None
    ) -> Placement | None:
        """The picture's place, if the map bears it out within the prediction's error."""
        view = view or self.view_under(picture, prediction.grid_from_frame)
        if view is None:
            return None
        guess = prediction.grid_from_frame @ np.linalg.inv(view.from_frame)
        if not is_sound(guess, view.size):
            return None
        span = ground_span(view, guess) / np.sqrt(view.frames)
        radius = 3 * prediction.sigma / span * COARSE_SPAN
        if radius > 1.5:
            reach = int(np.clip(radius + 2, 4, _MAX_COARSE_RADIUS))
            guess = align_coarsely(view, self.site, guess, reach).grid_from_view
        # A wider window has more places to be wrong in.
        needed = threshold() + np.log(np.clip(radius, 1, _MAX_COARSE_RADIUS)) / 2
        found = align_finely(view, self.site, guess, needed - 2.5)
        return self._placed(picture, view, found, "prediction") if found.score > needed else None

    def advice(self) -> list[str]:
        """What might help a run that has lost frames."""
        return []

    def views_of(self, picture: Picture) -> list[View]:
        """Rectified by the recorded angles, else as if straight down and then by trial tilts."""
        pitch_deg, roll_deg = picture.recorded.pitch_deg, picture.recorded.roll_deg or 0
        if pitch_deg is None:
            views = [view_of(picture, pitch) for pitch in (NADIR_DEG, *_TRIAL_PITCHES_DEG)]
        else:
            views = [view_of(picture, pitch_deg, roll_deg)]
            if pitch_deg > NADIR_DEG + 15:  # the record may be wrong
                views.append(view_of(picture))
        return [view for view in views if view]

    def view_under(self, picture: Picture, grid_from_frame: Floats) -> View | None:
        """Rectified by the recorded pitch, unless the homography's own is far from it."""
        pitch_deg, _ = tilt_of(grid_from_frame, picture.lens)
        recorded = picture.recorded
        if recorded.pitch_deg is not None and abs(recorded.pitch_deg - pitch_deg) < 20:
            return view_of(picture, recorded.pitch_deg, recorded.roll_deg or 0)
        return view_of(picture, pitch_deg if abs(pitch_deg - NADIR_DEG) > 14 else NADIR_DEG)

    def _proposals(
        self,
        picture: Picture,
        verifiers: list[Verifier],
        effort: Effort,
        last_fix: Placement | None,
    ) -> Iterator[tuple[Verifier, list[Floats], str]]:
        first, proposers = verifiers[0], self.settings.search.proposers
        yield from self._by_keypoints(first)
        if not effort.blocks:
            return
        from uavloc.locate.proposers.schedule import Budget, Schedule  # imports scipy

        budget, schedules = Budget(effort.blocks), []
        for verifier in verifiers:
            if verifier is not first:
                yield from self._by_keypoints(verifier)
            if "sweep" in proposers:
                hint = hint_for(verifier.view, picture, self.site, last_fix)
                schedules.append(Schedule(verifier.view, self.site, self.region, hint, self._map))
                share = 0.35 if verifier is first else 0.2
                yield from ((verifier, g, "sweep") for g in schedules[-1].guesses(budget, share))
        if effort.learned and self._learned:
            hint = hint_for(first.view, picture, self.site, last_fix)
            yield from ((first, g, "learned") for g in self._learned.guesses(first.view, hint))
        if schedules:
            yield from ((first, g, "sweep") for g in schedules[0].guesses(budget))
            if not schedules[0].finished:
                yield first, [], OUT_OF_BUDGET

    def _by_keypoints(self, verifier: Verifier) -> Iterator[tuple[Verifier, list[Floats], str]]:
        view, proposers = verifier.view, self.settings.search.proposers
        searches = []
        if not {"filtered", "single-match"} & set(proposers):
            return
        for span in _KEYPOINT_SPANS:
            span = min(span * np.sqrt(view.frames), view.span)
            searches.append(KeypointSearch(view, span, self.site, self.region))
            if "filtered" in proposers and (found := searches[-1].filtered(self.settings)):
                yield verifier, [found.grid_from_view], self.settings.filter.name
        if "single-match" in proposers:
            for search in reversed(searches):
                yield verifier, search.single_matches(), "single-match"

    @cached_property
    def _learned(self) -> "LearnedProposer | None":
        return None

    def _unverified(self, picture: Picture, view: View) -> Outcome:
        found = KeypointSearch(view, view.span, self.site, self.region).filtered(self.settings)
        if not found or found.inliers < _UNVERIFIED_INLIERS:
            return "too few matches agree on a place"
        if not is_sound(found.grid_from_view, view.size) or found.centre_sigma > found.pixel:
            return "the matches that agree do not pin the frame down"
        return self._placed(picture, view, found, self.settings.filter.name)

    def _placed(self, picture: Picture, view: View, found: Registration, method: str) -> Placement:
        # Patches that disagree mean relief or change, which also moves those that agree.
        unexplained = 1 - found.inliers / max(found.patches, 1)
        sigma = np.hypot(found.centre_sigma, found.pixel * (0.35 + 1.2 * unexplained**2))
        homography = found.grid_from_view @ view.from_frame
        placement = Placement(homography, float(sigma), method, found.score, found.inliers)
        if self.site.has_terrain and picture.camera and len(found.ties) and view.frames == 1:
            ties = found.ties.copy()
            ties[:, :2] = transform(np.linalg.inv(view.from_frame), ties[:, :2])
            return on_terrain(placement, ties, picture.camera, self.site)
        return placement
