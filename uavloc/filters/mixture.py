"""IPLV's two-layer mixture: is a match right, and is each of its neighbours (Shen et al. 2022)."""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats, Mask
from uavloc.settings.filters import IplvSettings

_SETTLED_VARIANCE = 1e-6  # the authors' program stops below this
# Bounds on the updates. Without them perfect data drives the variance to 0, one odd neighbour
# vetoes a match, and on unrelated images the variance grows until chance counts as agreement.
_MATCH_SHARE = 0.01, 0.99
_NEIGHBOUR_SHARE = 0.1, 0.85
_VARIANCE_FACTOR = 1 / 30, 3.0
_EXPONENT_LIMIT = 60.0  # keeps single precision clear of overflow and of slow subnormal numbers
_TINY = 1e-30


@dataclass(frozen=True)
class Evidence:
    """What each match's neighbours say about it. The arrays are (k, N)."""

    errors: Floats
    """Squared residuals: equation 2."""
    counted: Mask
    """False where a place in the list holds no usable neighbour."""
    outlier_density: float | Floats
    """Of a wrong neighbour's residual."""
    variance: float
    """Of a right neighbour's, in each direction, before any update."""


def posterior(evidence: Evidence, settings: IplvSettings, passes: int) -> Floats:
    """The probability that each match is right, with the parameters updated between passes."""
    w1, w2, variance = settings.match_share, settings.neighbour_share, evidence.variance
    p, q = _expectation(evidence, w1, w2, variance)
    previous = 0.0
    for _ in range(passes - 1):
        # Equation 15, and the lower bound of equation 13 as it stood before the update.
        both = p * q
        right, agreeing = float(p.sum()), float(both.sum())
        if agreeing < _TINY:
            break
        error = float((both * evidence.errors).sum())
        bound = error / (2 * variance) + right * np.log(variance / w1)
        bound -= (len(p) - right) * np.log(1 - w1)
        w1, variance = right / len(p), error / (2 * agreeing)
        w2 = agreeing / float((p * evidence.counted).sum())
        if settings.model == "robust":
            w1, w2 = _within(w1, *_MATCH_SHARE), _within(w2, *_NEIGHBOUR_SHARE)
            variance = evidence.variance * _within(variance / evidence.variance, *_VARIANCE_FACTOR)
        settled = abs(bound - previous) < settings.tolerance * abs(bound)
        if settled or variance < _SETTLED_VARIANCE or max(w1, w2) >= 1:
            break
        previous = bound
        p, q = _expectation(evidence, w1, w2, variance)
    return p


def _expectation(
    evidence: Evidence, w1: float, w2: float, variance: float
) -> tuple[Floats, Floats]:
    """Equations 8 and 14: the posterior of each match (N,), and of each neighbour (k, N)."""
    gauss = np.exp(np.maximum(evidence.errors * (-0.5 / variance), -_EXPONENT_LIMIT))
    right = gauss * (w2 / (2 * np.pi * variance) / evidence.outlier_density)
    either = right + (1 - w2)
    odds = (np.log(either) * evidence.counted).sum(axis=0) + float(np.log(w1 / (1 - w1)))
    p = 1 / (1 + np.exp(np.minimum(-odds, _EXPONENT_LIMIT / 2)))
    return p, right / either * evidence.counted


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
