"""How well a wrong place can score.

Two limits apply. Unrelated texture scores like a standard normal, so the best of n trials stays
near sqrt(2 ln n). Built ground is not unrelated: one road junction is like another. How much that
adds depends on the frame and the map, and is read from the best places that are known to be wrong.
"""

from collections.abc import Sequence

import numpy as np

from uavloc.verify.registration import Registration

LEAD = 1.35
"""A winner's score over its best rival's, at least."""

# One alignment chooses the best of about this many distinguishable homographies.
_TRIALS_PER_ALIGNMENT = 1e4
# Headings x scales that a search tells apart x positions in each footprint of area.
_TRIALS_PER_FOOTPRINT = 50 * 10 * 400
# The rest were set on the off-map and mirrored frames of scripts/false_fixes.py.
_MARGIN = 1.2
_RIVALS, _PLAIN_RIVAL, _PLAIN_LIMIT, _RISE = 3, 5.0, 9.3, 3.0
_SLIVER_PATCHES, _SLIVER_SURCHARGE = 200, 12.0  # a whole frame has 440 patches
# Symmetric ground (a boulevard, a roundabout) agrees with its own turned, shifted or mirrored
# image in up to half of its patches. Past these, the whole view agrees.
_BEYOND_DOUBT_SCORE, _BEYOND_DOUBT_SHARE, _OVERWHELMING_SCORE = 20.0, 0.65, 28.0


def threshold(searched: float = 0) -> float:
    """The score that unrelated texture does not reach, over an area of this many footprints."""
    trials = _TRIALS_PER_ALIGNMENT * max(searched * _TRIALS_PER_FOOTPRINT, 1)
    return float(np.sqrt(2 * np.log(trials)) + _MARGIN)


def look_alike_threshold(wrong_scores: Sequence[float]) -> float:
    """The score that look-alikes do not reach, when the best ones found have these.

    The higher they score, the longer the tail of those not yet found.
    """
    level = float(np.mean(sorted(wrong_scores)[-_RIVALS:] or [0]))
    return _PLAIN_LIMIT + _RISE * max(level - _PLAIN_RIVAL, 0)


def sliver_surcharge(found: Registration) -> float:
    """A sliver of a frame on the map's edge may show no more than one road, and decoys seldom
    land there to tell."""
    return _SLIVER_SURCHARGE * max(1 - found.patches / _SLIVER_PATCHES, 0)


def is_beyond_doubt(found: Registration) -> bool:
    """Whether only a copy of the same ground could match as well."""
    widely = found.inliers > _BEYOND_DOUBT_SHARE * found.patches
    return found.score > (_BEYOND_DOUBT_SCORE if widely else _OVERWHELMING_SCORE)
