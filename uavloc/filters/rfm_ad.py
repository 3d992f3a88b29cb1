"""Robust feature matching by anomaly detection, RFM-AD. It needs points only.

Matches that chain closely to their neighbours (a low COF) become references, and a match is kept
when it lies as densely among the references as they do themselves (a low LOF).
"""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats, Indices, Mask
from uavloc.filters.anomaly import chaining_distance, local_outlier_factor
from uavloc.filters.frames import dominant_similarity
from uavloc.filters.points import SAME_SPOT, Complex, cell_keys, centred, has_extent, single
from uavloc.filters.samples import Samples
from uavloc.geometry.matches import Matches
from uavloc.settings.filters import RfmAdSettings

# The paper scales each column to [0, 1], which depends on the turn of the image. These are those
# spans in RMS radii: the side of an evenly covered square, and the range of motions across it.
_POINT_SPAN = 2.5
_MOTION_SPAN = 4.0
# Chance is the chaining distance that this share of matches paired at random beats, on a sample.
_CHANCE_QUANTILE = 0.25
_CHANCE_SAMPLE = 400
# Closer than this share of chance is close enough: a dense clump does not outshine the rest.
_LEAST_REACH = 0.2
# A few scattered references would make anything look as dense as they are.
_MOST_REACH = 1.0
# One pass covers motions whose turns differ by up to about 17 degrees, or 30% in scale.
_OTHER_TURN = 0.3
_MOST_MOTIONS = 4
_FEWEST = 3  # two matches always fit a similarity, so they say nothing
_TINY = 1e-12


@dataclass(frozen=True)
class _Model:
    samples: Samples
    sample_of_match: Indices
    k: int
    turn: complex
    """The similarity that was undone."""
    backers: int


def rfm_ad(matches: Matches, settings: RfmAdSettings) -> Mask:
    return rfm_ad_factor(matches, settings) <= settings.lof_threshold


def rfm_ad_factor(matches: Matches, settings: RfmAdSettings) -> Floats:
    """Each match's LOF among the references; infinite where there are none."""
    factors = np.full(len(matches), np.inf)
    rows, turns = np.arange(len(matches)), list[complex]()
    # An object that turned its own way is among the rejected, and needs its own turn undone.
    for _ in range(_MOST_MOTIONS if settings.model == "robust" else 1):
        model = _model(matches[rows], settings)
        if model is None or (turns and not _is_new_motion(model, turns)):
            break
        factors[rows] = np.minimum(factors[rows], _guided_factor(model, settings))
        rows = np.flatnonzero(factors > settings.lof_threshold)
        turns.append(model.turn)
    return factors


def lof_factor(matches: Matches, settings: RfmAdSettings) -> Floats:
    """Each match's LOF among all the matches."""
    model = _model(matches, settings)
    if model is None:
        return np.full(len(matches), np.inf)
    everyone = np.arange(len(model.samples))
    return local_outlier_factor(model.samples, everyone, model.k, np.inf)[model.sample_of_match]


def cof_factor(matches: Matches, settings: RfmAdSettings) -> Floats:
    """Each match's improved COF: definition 12."""
    model = _model(matches, settings)
    if model is None:
        return np.full(len(matches), np.inf)
    chaining, unit = _chaining(model, settings)
    return chaining[model.sample_of_match] / max(unit, _TINY)


def _is_new_motion(model: _Model, turns: list[complex]) -> bool:
    differs = all(abs(model.turn / turn - 1) > _OTHER_TURN for turn in turns)
    return differs and model.backers >= model.k


def _guided_factor(model: _Model, settings: RfmAdSettings) -> Floats:
    chaining, unit = _chaining(model, settings)
    references = np.flatnonzero(chaining <= settings.cof_threshold * unit)
    if len(references) < _FEWEST:
        return np.full(len(model.sample_of_match), np.inf)
    limits = (
        (_LEAST_REACH * unit, _MOST_REACH * unit) if settings.model == "robust" else (0, np.inf)
    )
    factors = local_outlier_factor(
        model.samples, references, model.k, settings.lof_threshold, limits
    )
    return factors[model.sample_of_match]


def _model(matches: Matches, settings: RfmAdSettings) -> _Model | None:
    """The samples, or None for too few different matches."""
    if not (has_extent(matches.query_xy) and has_extent(matches.target_xy)):
        return None
    query, target = centred(matches.query_xy), centred(matches.target_xy)
    if settings.model == "published":
        sample_of_match, turn, backers = np.arange(len(matches)), 1 + 0j, 0
        columns = [_unit_square(column) for column in (query, target, query - target)]
    else:
        # Between turned images right motions differ as much as wrong ones, so undo the turn.
        turn, backers = dominant_similarity(query, target)
        points = np.stack([query, target / turn], axis=1) / query.std()
        _, first, sample_of_match = np.unique(
            cell_keys(points, SAME_SPOT), return_index=True, return_inverse=True
        )
        columns = _in_spans(*points[first].T)
    count = len(columns[0])
    if count < _FEWEST:
        return None
    k = round(settings.neighbour_share * count)
    k = min(max(k, settings.min_neighbours), settings.max_neighbours, count - 1)
    return _Model(_samples(columns, settings.gamma), sample_of_match, k, turn, backers)


def _chaining(model: _Model, settings: RfmAdSettings) -> tuple[Floats, float]:
    """Each sample's chaining distance, and the length that COF measures it in."""
    everyone = np.arange(len(model.samples))
    neighbours, _ = model.samples.neighbours(everyone, everyone, model.k)
    chaining = chaining_distance(model.samples, everyone, neighbours)
    if settings.model == "published":
        return chaining, float(chaining[neighbours].mean(axis=1).max())
    return chaining, _chance(model)


def _chance(model: _Model) -> float:
    """The chaining distance of the same points paired at random.

    The paper measures against the worst neighbourhood, which in clean input is a right one, and
    then hardly a match qualifies. Chance is the same however many matches are wrong.
    """
    query, target = model.samples.query, model.samples.target
    order = np.random.default_rng(0).permutation(len(query))
    # A large map spreads wrong matches thinly. Chance must be that within one frame's ground.
    target = target * min(1, query.std() / target.std())
    columns = _in_spans(query[order] * _POINT_SPAN, target[np.roll(order, 1)] * _POINT_SPAN)
    shuffled, everyone = _samples(columns, model.samples.gamma), np.arange(len(query))
    some = everyone[:_CHANCE_SAMPLE]
    chaining = chaining_distance(shuffled, some, shuffled.neighbours(some, everyone, model.k)[0])
    return float(np.quantile(chaining, _CHANCE_QUANTILE))


def _in_spans(query: Complex, target: Complex) -> list[Complex]:
    return [query / _POINT_SPAN, target / _POINT_SPAN, (query - target) / _MOTION_SPAN]


def _unit_square(points: Complex) -> Complex:
    x, y = (axis / max(float(np.ptp(axis)), 1e-6) for axis in (points.real, points.imag))
    result: Complex = x + 1j * y
    return result


def _samples(columns: list[Complex], gamma: float) -> Samples:
    query, target, motion = map(single, columns)
    return Samples(query, target, motion, gamma)
