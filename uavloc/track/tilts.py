"""Choosing the tilt under which a picture is rectified."""

from collections.abc import Iterator

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.geometry.homography import angle_at, scale_at, similarity, transform
from uavloc.maps.store.map import Map
from uavloc.runtime.threads import Mapper
from uavloc.track.picture import Picture
from uavloc.track.rectification import NADIR_DEG, tilt_of, view_of
from uavloc.verify.chance import is_beyond_doubt
from uavloc.verify.registration import Registration, align_coarsely, align_finely

# A search still finds a view whose tilt is this far off, and an alignment fits all of one whose
# tilt is this far off.
_SEARCH_TOLERANCE_DEG, _FIT_TOLERANCE_DEG = 20.0, 14.0
_TRIAL_PITCHES_DEG = (NADIR_DEG, -45.0, -62.0)
_REFINING_PITCHES_DEG = (NADIR_DEG, -70.0, -56.0, -44.0)
_MIN_TIES, _WORTHWHILE_GAIN = 10, 1.15


def trial_views(picture: Picture) -> Iterator[View]:
    """Rectified by the recorded angles, else as if straight down and then by trial tilts."""
    pitch_deg, roll_deg = picture.recorded.pitch_deg, picture.recorded.roll_deg or 0
    attitudes = [(pitch, 0.0) for pitch in _TRIAL_PITCHES_DEG]
    if pitch_deg is not None:
        # The record may be wrong, so the trials far from it still get their turn.
        others = [trial for trial in attitudes if abs(trial[0] - pitch_deg) > _SEARCH_TOLERANCE_DEG]
        attitudes = [(pitch_deg, roll_deg), *others]
    return filter(None, (view_of(picture, *attitude) for attitude in attitudes))


def view_under(picture: Picture, grid_from_frame: Floats) -> View | None:
    """Rectified by the recorded pitch, unless the homography's own is far from it."""
    pitch_deg, recorded_deg = tilt_of(grid_from_frame, picture.lens)[0], picture.recorded.pitch_deg
    if recorded_deg is not None and abs(recorded_deg - pitch_deg) < _SEARCH_TOLERANCE_DEG:
        return view_of(picture, recorded_deg, picture.recorded.roll_deg or 0)
    level = abs(pitch_deg - NADIR_DEG) <= _FIT_TOLERANCE_DEG
    return view_of(picture, NADIR_DEG if level else pitch_deg)


def best_tilt(
    picture: Picture, view: View, found: Registration, site: Map, mapper: Mapper
) -> tuple[View, Registration]:
    """Under a wrong tilt a view holds to the right place with one part, and the rest is off."""
    if view.frames > 1 or found.inliers < _MIN_TIES or is_beyond_doubt(found):
        return view, found
    held, to_frame = (
        np.median(found.ties[found.agreeing, :2], axis=0),
        np.linalg.inv(view.from_frame),
    )
    ground, spot = transform(found.grid_from_view, held), transform(to_frame, held)
    grid_from_frame = found.grid_from_view @ view.from_frame

    def under(pitch_deg: float) -> tuple[View, Registration]:
        if (tilted := view_of(picture, pitch_deg)) is None:
            return view, found
        local, at = (
            grid_from_frame @ np.linalg.inv(tilted.from_frame),
            transform(tilted.from_frame, spot),
        )
        guess = similarity(scale_at(local, at), angle_at(local, at), at, ground)
        rough = align_coarsely(tilted, site, guess, steps=3)
        return tilted, align_finely(tilted, site, rough.grid_from_view)

    now_deg = tilt_of(grid_from_frame, picture.lens)[0]
    others = [p for p in _REFINING_PITCHES_DEG if abs(p - now_deg) > _FIT_TOLERANCE_DEG / 2]
    tilted, better = max(mapper(under, others), key=lambda pair: pair[1].score)
    return (tilted, better) if better.score > _WORTHWHILE_GAIN * found.score else (view, found)
