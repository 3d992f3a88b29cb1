"""Finding one picture on the map, with a prediction or without."""

from collections.abc import Iterator, Sequence
from itertools import chain

import cv2
import numpy as np

from uavloc.features.correlation import CELL_PX
from uavloc.geometry.arrays import Floats
from uavloc.geometry.fitting import is_sound
from uavloc.geometry.homography import angle_at, scale_at, similarity, transform
from uavloc.locate.cascade import Cascade, Effort
from uavloc.locate.chance import is_beyond_doubt
from uavloc.locate.extra import LearnedExtra
from uavloc.locate.hints import hint_for
from uavloc.locate.picture import Picture
from uavloc.locate.placement import Outcome, Placement
from uavloc.locate.pose import on_terrain
from uavloc.locate.prediction import register_near
from uavloc.locate.proposers.keypoints import KeypointSearch
from uavloc.locate.region import Region
from uavloc.locate.registration import COARSE_SPAN, Registration, align_coarsely, align_finely
from uavloc.locate.verdict import Verifier
from uavloc.locate.view import NADIR_DEG, View, tilt_of, view_of
from uavloc.maps.store import Map
from uavloc.settings import Settings
from uavloc.threads import Mapper

BLANK = "too little texture: water, bare ground, sky or a blank frame"
HORIZON = "the camera looks too near the horizon to show usable ground"

STILL_BUDGET = 700.0
"""For one frame, in blocks of a sweep: every scale of a map 5,000 px on a side."""
_TRIAL_PITCHES_DEG = (-45.0, -62.0)
_PITCH_TOLERANCE_DEG = 20.0
_BLANK_CONTRAST = 1.0  # grey levels; sensor noise gives a third of this, hazy farmland three times
_REFINING_PITCHES_DEG = (-70.0, -56.0, -44.0)
_MIN_TIES, _TILT_GAIN = 10, 1.15
_MAP_SIGMA_PX = 0.45  # a map shows no place more finely than its pixels
_WEAK_SCORE = 7.5
_UNVERIFIED_INLIERS = 6


class Searcher:
    """Finds pictures on one map. Any thread may call it; `mapper` spreads one search's work."""

    def __init__(self, site: Map, settings: Settings, mapper: Mapper = map) -> None:
        self.site, self.settings, self._map = site, settings, mapper
        self.region = Region.of(site, settings.search)
        self.learned = LearnedExtra(site, self.region, settings)

    def search(
        self,
        picture: Picture,
        effort: Effort | None = None,
        views: Sequence[View] = (),
        last_fix: Placement | None = None,
    ) -> Outcome:
        """The picture's place, with no prior. `views` replaces the usual trial rectifications."""
        trials = iter(views or self._views(picture))
        if (view := next(trials, None)) is None:
            return HORIZON
        if _contrast(view) < _BLANK_CONTRAST:
            return BLANK
        if not self.settings.search.verify:
            return self._unverified(picture, view)
        cascade = Cascade(
            (Verifier(v, self.site, self.region, self._map) for v in chain([view], trials)),
            lambda view: hint_for(view, picture, self.site, last_fix),
            self.settings,
            self.learned,
        )
        found = cascade.run(effort or Effort(STILL_BUDGET * self.settings.search.effort))
        if isinstance(found, str):
            return found
        view, winner = found
        return self._placed(
            picture, *self._best_tilt(picture, view, winner.registration), winner.method
        )

    def confirm(
        self, picture: Picture, prediction: Placement, view: View | None = None
    ) -> Placement | None:
        """The picture's place, if the map bears it out within the prediction's error."""
        view = view or self._view_under(picture, prediction.grid_from_frame)
        if view is None:
            return None
        guess = prediction.grid_from_frame @ np.linalg.inv(view.from_frame)
        found = register_near(view, self.site, guess, prediction.sigma)
        if found is None:
            return None
        return self._placed(picture, view, found, "prediction")

    def _best_tilt(
        self, picture: Picture, view: View, found: Registration
    ) -> tuple[View, Registration]:
        """Under a wrong tilt a view holds to the right place with one part, and the rest is off."""
        if view.frames > 1 or found.inliers < _MIN_TIES or is_beyond_doubt(found):
            return view, found
        agreeing = found.ties[found.agreeing]
        spot, to_frame = np.median(agreeing[:, :2], axis=0), np.linalg.inv(view.from_frame)
        ground, was = transform(found.grid_from_view, spot), found.grid_from_view @ to_frame
        spot, (pitch_deg, _) = transform(to_frame, spot), tilt_of(was, picture.lens)

        def under(pitch_deg: float) -> tuple[View, Registration]:
            if (tilted := view_of(picture, pitch_deg)) is None:
                return view, found
            local, at = was @ np.linalg.inv(tilted.from_frame), transform(tilted.from_frame, spot)
            guess = similarity(scale_at(local, at), angle_at(local, at), at, ground)
            rough = align_coarsely(tilted, self.site, guess, steps=3)
            return tilted, align_finely(tilted, self.site, rough.grid_from_view)

        others = [p for p in (NADIR_DEG, *_REFINING_PITCHES_DEG) if abs(p - pitch_deg) > 8]
        tilted, better = max(self._map(under, others), key=lambda pair: pair[1].score)
        return (tilted, better) if better.score > _TILT_GAIN * found.score else (view, found)

    def _views(self, picture: Picture) -> Iterator[View]:
        """Rectified by the recorded angles, else as if straight down and then by trial tilts."""
        pitch_deg, roll_deg = picture.recorded.pitch_deg, picture.recorded.roll_deg or 0
        attitudes = [(pitch, 0.0) for pitch in (NADIR_DEG, *_TRIAL_PITCHES_DEG)]
        if pitch_deg is not None:
            # The record may be wrong, so the trials far from it still get their turn.
            others = [
                trial for trial in attitudes if abs(trial[0] - pitch_deg) > _PITCH_TOLERANCE_DEG
            ]
            attitudes = [(pitch_deg, roll_deg), *others]
        return filter(None, (view_of(picture, *attitude) for attitude in attitudes))

    def _view_under(self, picture: Picture, grid_from_frame: Floats) -> View | None:
        """Rectified by the recorded pitch, unless the homography's own is far from it."""
        pitch_deg, _ = tilt_of(grid_from_frame, picture.lens)
        recorded = picture.recorded
        if (
            recorded.pitch_deg is not None
            and abs(recorded.pitch_deg - pitch_deg) < _PITCH_TOLERANCE_DEG
        ):
            return view_of(picture, recorded.pitch_deg, recorded.roll_deg or 0)
        return view_of(picture, pitch_deg if abs(pitch_deg - NADIR_DEG) > 14 else NADIR_DEG)

    def _unverified(self, picture: Picture, view: View) -> Outcome:
        found = KeypointSearch(view, self.site, self.region).filtered(self.settings)
        if not found or found.inliers < _UNVERIFIED_INLIERS:
            return "too few matches agree on a place"
        if not is_sound(found.grid_from_view, view.size) or found.centre_sigma > found.pixel:
            return "the matches that agree do not pin the frame down"
        return self._placed(picture, view, found, self.settings.filter.name)

    def _placed(self, picture: Picture, view: View, found: Registration, method: str) -> Placement:
        # Patches that disagree mean relief or change, which also moves those that agree.
        unexplained = 1 - found.inliers / max(found.patches, 1)
        sigma = np.hypot(found.centre_sigma, found.pixel * (0.35 + 1.2 * unexplained**2))
        sigma = np.hypot(sigma, _MAP_SIGMA_PX)
        if self.settings.search.verify:  # a weak score is often a hold on one part of the view
            sigma *= 1 + (_WEAK_SCORE / found.score) ** 4
        homography = found.grid_from_view @ view.from_frame
        placement = Placement(homography, float(sigma), method, found.score, found.inliers)
        if self.site.has_terrain and picture.camera and len(found.ties) and view.frames == 1:
            ties = found.ties.copy()
            ties[:, :2] = transform(np.linalg.inv(view.from_frame), ties[:, :2])
            return on_terrain(placement, ties, picture.camera, self.site)
        return placement


def _contrast(view: View) -> float:
    """The spread of the detail that the verifier looks at."""
    rgb, valid, _ = view.layer(COARSE_SPAN * np.sqrt(view.frames), CELL_PX)
    detail = cv2.subtract(rgb, cv2.blur(rgb, (7, 7)), dtype=cv2.CV_16S)
    return float(
        np.max(cv2.meanStdDev(detail, mask=None if valid is None else valid.view(np.uint8))[1])
    )
