"""Places from RootSIFT matches: by a mismatch filter and a homography, or from single matches."""

from dataclasses import dataclass

import cv2
import numpy as np

from uavloc.arrays import Floats
from uavloc.features.keypoints import Features
from uavloc.features.matching import paired, two_nearest
from uavloc.features.sift import CONTRAST, root_sift
from uavloc.features.view import View
from uavloc.filters import filter_matches
from uavloc.geometry.fitting import fit_near_similarity, robust_homography, robust_similarity
from uavloc.geometry.homography import centre, transform
from uavloc.geometry.matches import Matches
from uavloc.maps.store.map import Map
from uavloc.search.agreement import agreed_places
from uavloc.search.region import Region
from uavloc.settings import Settings

# Span, contrast threshold and keypoints a pixel. SIFT doubles its image, so a quick search still
# sees a frame 370 px wide. That places 97% of frames on a map that looks like them.
_QUICK, _FULL = (140.0, 0.025, 0.009), (330.0, CONTRAST, 0.012)
_LOOSE_RATIO = 0.97
_PLACES = 12
# A ratio test starves on a large map, where some far look-alike is always second. There each
# descriptor keeps more neighbours, one more for each doubling past this many features.
_SMALL_MAP_FEATURES = 100_000
_TOLERANCE_PX = 4.0
_MIN_INLIERS = 4
_TWIN_PROBES, _TWIN_SUPPORT = 20, 4


@dataclass(frozen=True)
class Consensus:
    """The homography that some of the `matches` support. Errors are in grid pixels."""

    grid_from_view: Floats
    ties: Floats
    """The inliers, as x, y in the view and x, y on the grid."""
    matches: int
    centre_sigma: float
    match_sigma: float


class KeypointSearch:
    """One view's keypoints at one resolution, and their nearest neighbours on the map."""

    def __init__(self, view: View, site: Map, region: Region, *, quick: bool = False) -> None:
        span, contrast, per_pixel = _QUICK if quick else _FULL
        span = min(span * np.sqrt(view.frames), view.span)
        rgb, valid, from_view = view.layer(span)
        if valid is not None:
            valid = cv2.erode(valid.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
        limit = round(per_pixel * span**2)
        found = root_sift(
            cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), valid=valid, limit=limit, contrast=contrast
        )
        xy, size = transform(np.linalg.inv(from_view), found.xy), found.size / from_view[0, 0]
        self._query = Features(xy, size, found.angle, found.descriptors)
        self._view, self._site, self._region = view, site, region
        k = 3 + int(np.log2(max(site.feature_count / _SMALL_MAP_FEATURES, 1)))
        self._distances, self._ids = site.nearest(found.descriptors, k)

    def putative(self, ratio: float, *, two_way: bool = False, several: bool = False) -> Matches:
        """Each nearest neighbour that is clear of the second; or `several` clear of the last."""
        distances = self._distances if several else self._distances[:, :2]
        with np.errstate(invalid="ignore"):
            ratios = (distances[:, :-1] + 1e-6) / (distances[:, -1:] + 1e-6)
        rows, ranks = np.nonzero(ratios < ratio)
        target = self._site.features(self._ids[rows, ranks])
        kept = self._region.holds(target.xy, self._view.span * target.size / self._query.size[rows])
        if two_way:
            kept &= two_nearest(target.descriptors, self._query.descriptors)[0] == rows
        return paired(self._query[rows[kept]], target[kept], ratios[rows, ranks][kept])

    def filtered(self, settings: Settings) -> Consensus | None:
        """The papers' pipeline: a ratio test, the chosen filter, and a robust homography."""
        matches = self.putative(settings.matching.ratio, two_way=settings.matching.two_way)
        return fit_matches(
            matches[filter_matches(matches, settings.filter.name, settings.filter)], self._view
        )

    def single_matches(self) -> list[Floats]:
        return agreed_places(self.putative(_LOOSE_RATIO, several=True), _PLACES)


def fit_matches(matches: Matches, view: View) -> Consensus | None:
    """The homography that most of these matches support, scored by their number."""
    _, distinct = np.unique(matches.query_xy.round(), axis=0, return_index=True)
    source, target = matches.query_xy[distinct], matches.target_xy[distinct]
    if len(source) < _MIN_INLIERS:
        return None
    frames = matches.scale_and_rotation()
    tolerance = _TOLERANCE_PX * max(float(np.median(frames[0])) if frames else 1, 1)
    start, inliers = robust_similarity(source, target, 2 * tolerance)
    if len(source) > 3 * _MIN_INLIERS:
        tilted, more = robust_homography(source, target, tolerance)
        if more.sum() > inliers.sum() + _MIN_INLIERS:
            start, inliers = tilted, more
    if inliers.sum() < _MIN_INLIERS - 1:
        return None
    rounds = (3 * tolerance, 2 * tolerance, 1.5 * tolerance)
    fit = fit_near_similarity(source, target, view.size, start, rounds, tolerance / 3)
    ties = np.hstack([source, target])[fit.residuals < tolerance]
    return Consensus(fit.homography, ties, len(source), fit.centre_sigma, tolerance / 2)


def twins(view: View, site: Map, grid_from_view: Floats) -> list[Floats]:
    """Other places on the map that look like this one, by the map's own keypoints."""
    middle = transform(grid_from_view, centre(view.size))
    span = view.ground_span(grid_from_view)
    # A twin of the whole footprint is also a twin of its middle.
    for reach in (span / 5, span):
        own = site.features_within(*middle - reach, *middle + reach)
        if len(own) >= 2 * _TWIN_PROBES:
            break
    own = own[:: max(len(own) // _TWIN_PROBES, 1)]
    ids = site.nearest(own.descriptors, 3)[1]
    rows, ranks = np.nonzero(ids >= 0)
    others = site.features(ids[rows, ranks])
    elsewhere = np.hypot(*(others.xy - own.xy[rows]).T) > span / 20
    matches = paired(own[rows[elsewhere]], others[elsewhere], np.zeros(elsewhere.sum()))
    places = agreed_places(matches, 3, _TWIN_SUPPORT)
    return [move @ grid_from_view for move in places]
