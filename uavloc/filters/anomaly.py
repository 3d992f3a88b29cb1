"""Outlier factors of samples: LOF (Breunig et al. 2000) and the chaining distance of COF."""

import numpy as np

from uavloc.arrays import Floats, Indices
from uavloc.filters.samples import Samples, blocks

# A rough search is at most about twice too long, so beyond this multiple of the threshold the
# exact one, which is slow for far samples, could not change the verdict.
_BEYOND_DOUBT = 3.0
_TINY = 1e-9


def chaining_distance(samples: Samples, rows: Indices, neighbours: Indices) -> Floats:
    """Definition 8: the edges of Prim's tree from each row over its neighbours, early ones most."""
    k = neighbours.shape[1]
    total = np.zeros(len(rows))
    for block in blocks(np.arange(len(rows)), k):
        waiting, each = neighbours[block].T.copy(), np.arange(len(block))
        joined, gap = rows[block], np.full(waiting.shape, np.inf, np.float32)
        for left in range(k, 0, -1):
            gap = np.minimum(gap[:left], samples.distance(joined, waiting[:left]))
            closest = gap.argmin(axis=0), each
            total[block] += gap[closest] * (2 * left / (k * (k + 1)))
            joined = waiting[closest]
            waiting[closest], gap[closest] = waiting[left - 1], gap[left - 1]
    return total


def local_outlier_factor(
    samples: Samples,
    references: Indices,
    k: int,
    threshold: float,
    reach_limits: tuple[float, float] = (0, np.inf),
) -> Floats:
    """Definitions 3 to 5, with every neighbourhood drawn from `references` (equation 5).

    Factors far above `threshold` are approximate. No sample counts as denser than the first of
    `reach_limits`, and no reference as sparser than the second.
    """
    k = min(k, len(references) - 1)
    rows, distances = np.zeros((len(samples), k), int), np.zeros((len(samples), k))

    def factors() -> Floats:
        reach = np.maximum(distances, distances.max(axis=1)[rows]).mean(axis=1)
        reach = np.maximum(reach, max(reach_limits[0], _TINY))
        result: Floats = reach * (1 / np.minimum(reach, reach_limits[1]))[rows].mean(axis=1)
        return result

    others = np.setdiff1d(np.arange(len(samples)), references)
    rows[references], distances[references] = samples.neighbours(references, references, k)
    rows[others], distances[others] = samples.neighbours(others, references, k, rough=True)
    close = others[factors()[others] < _BEYOND_DOUBT * threshold]
    rows[close], distances[close] = samples.neighbours(close, references, k)
    return factors()
