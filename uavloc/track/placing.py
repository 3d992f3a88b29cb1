"""The searcher's results as placements of whole frames."""

from collections.abc import Sequence

import numpy as np

from uavloc.features.view import View
from uavloc.geometry.homography import transform
from uavloc.runtime.tasks import finish
from uavloc.track.cascade import Effort
from uavloc.track.picture import Picture
from uavloc.track.placement import Outcome, Placement
from uavloc.track.pose import on_terrain
from uavloc.track.search import Found, Searcher
from uavloc.track.tilts import view_under
from uavloc.verify.reasons import Reason, Refused, sentence
from uavloc.verify.registration import at_anchor

BLANK, NOT_FOUND = (sentence(Refused(reason)) for reason in (Reason.BLANK, Reason.NOT_FOUND))
_MAP_SIGMA_PX = 0.45  # a map shows no place more finely than its pixels
_WEAK_SCORE = 7.5


def searched(
    searcher: Searcher,
    picture: Picture,
    effort: Effort | None = None,
    views: Sequence[View] = (),
    last_fix: Placement | None = None,
) -> Outcome:
    last = last_fix.grid_from_frame if last_fix else None
    return _placed(searcher, picture, finish(searcher.search(picture, effort, views, last)))


def confirmed(
    searcher: Searcher, picture: Picture, prediction: Placement, view: View | None = None
) -> Placement | None:
    view = view or view_under(picture, prediction.grid_from_frame)
    if view is None:
        return None
    guess = prediction.grid_from_frame @ np.linalg.inv(view.from_frame)
    outcome = _placed(searcher, picture, finish(searcher.confirm(view, guess, prediction.sigma)))
    return outcome if isinstance(outcome, Placement) else None


def _placed(searcher: Searcher, picture: Picture, result: Found | Refused) -> Outcome:
    if isinstance(result, Refused):
        return sentence(result)
    view, found, method = result.view, result.registration, result.method
    if view.frames > 1:
        if (own := at_anchor(view, found)) is None:
            return NOT_FOUND
        found = own
    # Patches that disagree mean relief or change, which also moves those that agree.
    unexplained = 1 - found.inliers / max(found.patches, 1)
    sigma = np.hypot(found.centre_sigma, found.pixel * (0.35 + 1.2 * unexplained**2))
    sigma = np.hypot(sigma, _MAP_SIGMA_PX)
    if searcher.settings.search.verify:  # a weak score is often a hold on one part of the view
        sigma *= 1 + (_WEAK_SCORE / found.score) ** 4
    homography = found.grid_from_view @ view.from_frame
    placement = Placement(
        homography, float(sigma), method, found.score, found.inliers, None, found.taper_sigma
    )
    if (
        searcher.site.has_terrain
        and picture.camera
        and len(found.ties)
        and view.frames == 1
        and searcher.settings.search.verify
    ):
        ties = found.ties.copy()
        ties[:, :2] = transform(np.linalg.inv(view.from_frame), ties[:, :2])
        return on_terrain(placement, ties, picture.camera, searcher.site)
    return placement
