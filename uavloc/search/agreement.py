"""Places from single matches: one match with its scale and turn is a whole similarity."""

import numpy as np

from uavloc.arrays import Floats, Indices, Mask
from uavloc.geometry.fitting import robust_similarity
from uavloc.geometry.homography import similarity
from uavloc.geometry.matches import Matches
from uavloc.runtime.compiled import kernel
from uavloc.runtime.tasks import Task

# A keypoint's size is good to about a third and its angle to about 20 degrees, which moves a
# neighbour by a fifth of its distance.
_NEAR_PX, _SHARE_OF_DISTANCE = 3.0, 0.2
_SCALE_FACTOR, _MIN_COSINE = 1.4, 0.93
_PAIRS_A_STEP, _PAIR_WORK = 8_000_000, 2e-6


def agreed_places(matches: Matches, count: int, least: int = 1) -> Task[list[Floats]]:
    """Up to `count` distinct similarities, the best first, that `least` others agree with."""
    if len(matches) < 2 or (frames := matches.scale_and_rotation()) is None:
        return []
    order = np.argsort(matches.target_xy[:, 0], kind="stable")
    query, target = matches.query_xy[order], matches.target_xy[order]
    scale, angle = frames[0][order], frames[1][order]
    # SIFT repeats a keypoint for each of its angles, and a repeat is not a second witness.
    spot = np.unique(query.round() @ [1, 1e6], return_inverse=True)[1]
    table = np.column_stack([query, target, scale, np.cos(angle), np.sin(angle)])
    extent = float(np.hypot(*np.ptp(query, axis=0)))
    support, step = np.zeros(len(table), np.int64), max(_PAIRS_A_STEP // len(table), 1)
    for start in range(0, len(table), step):
        some = support[start : start + step]
        _count_support(table, spot, extent, start, some)
        yield _PAIR_WORK * len(some) * len(table)
    places: list[Floats] = []
    while len(places) < count and support[best := int(support.argmax())] >= least:
        group = _group(table, best)
        guess, inliers = robust_similarity(query[group], target[group], 2 * _NEAR_PX * scale[best])
        if inliers.sum() < 3:
            guess = similarity(scale[best], angle[best], query[best], target[best])
        places.append(guess)
        support[group] = 0
    return places


@kernel
def _agree(table: Floats, i: int, j: int) -> bool:
    scale, cos, sin = table[i, 4], table[i, 5], table[i, 6]
    if cos * table[j, 5] + sin * table[j, 6] < _MIN_COSINE:
        return False
    if not scale / _SCALE_FACTOR < table[j, 4] < scale * _SCALE_FACTOR:
        return False
    u, v = (table[j, 0] - table[i, 0]) * scale, (table[j, 1] - table[i, 1]) * scale
    x, y = (
        table[j, 2] - table[i, 2] - cos * u + sin * v,
        table[j, 3] - table[i, 3] - sin * u - cos * v,
    )
    return bool(x * x + y * y < (_NEAR_PX + _SHARE_OF_DISTANCE * np.sqrt(u * u + v * v)) ** 2)


@kernel
def _group(table: Floats, i: int) -> Mask:
    return np.array([_agree(table, i, j) for j in range(len(table))])


@kernel
def _count_support(
    table: Floats, spot: Indices, extent: float, start: int, support: Indices
) -> None:
    """Fill `support` for the matches from `start` on.

    The table is sorted by target x, so only matches within the query's reach are compared.
    """
    counted_for = np.full(len(table), -1)
    xs = table[:, 2].copy()
    for i in range(start, start + len(support)):
        counted_for[spot[i]], reach, last = i, extent * table[i, 4], i
        for j in range(np.searchsorted(xs, xs[i] - reach), np.searchsorted(xs, xs[i] + reach)):
            if _agree(table, i, j) and counted_for[spot[j]] != i:
                repeated = xs[j] == xs[last] or xs[j] == xs[i]
                support[i - start] += not repeated
                counted_for[spot[j]], last = i, j
