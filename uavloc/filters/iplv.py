"""Iterative probabilistic local verification (Shen et al. 2022).

Each round chooses neighbours for every match, measures how far they lie from where the match's
local frame puts them, and turns that into a posterior, which is the next round's confidence.
"""

from dataclasses import dataclass

import numpy as np

from uavloc.filters.frames import Frames, detected_frames, fitted_frames, voted_similarity
from uavloc.filters.mixture import Evidence, posterior
from uavloc.filters.points import Complex, centred, distinct, nearest, scale_between, squared
from uavloc.geometry.arrays import Floats, Indices, Mask
from uavloc.geometry.matches import Matches
from uavloc.settings.filters import IplvSettings

# From the authors' program: the most confidence that the ratio test and a posterior can give, and
# the density of outliers among residuals in the target.
_RATIO_CONFIDENCE = 0.2
_POSTERIOR_CONFIDENCE = 0.5
_TARGET_DENSITY = 10.0
# A wrong neighbour's offsets point anywhere in four dimensions, which spreads its relative
# residual evenly over a disc of area 2 pi, whatever the size of the map.
_RELATIVE_DENSITY = 1 / (2 * np.pi)
_QUERY_DENSITY = 1.0
# Points nearer than this share of the query's RMS radius, about a pixel, are one spot.
_SAME_SPOT = 0.005
# Right neighbours have like frames. The width allows SIFT's 18 degrees and 30% between two; the
# gain is held well under the likelihood ratio, since neighbours are not independent witnesses.
_FRAME_WIDTH = 0.1
_FRAME_GAIN = 4.0
_TINY = 1e-12


@dataclass(frozen=True)
class _Neighbours:
    """(k, N) arrays: who they are, their offsets in each image, and whether they count."""

    rows: Indices
    query: Complex
    target: Complex
    counted: Mask


def iplv(matches: Matches, settings: IplvSettings) -> Mask:
    return iplv_posterior(matches, settings) > settings.threshold


def iplv_posterior(matches: Matches, settings: IplvSettings) -> Floats:
    """The probability that each match is right. Without a neighbour to ask it is 0."""
    nothing = np.zeros(len(matches))
    if len(matches) < 2:
        return nothing
    query, target = centred(matches.query_xy), centred(matches.target_xy)
    if not (query != query[0]).any() or not (target != target[0]).any():
        return nothing
    confidence = np.full(len(matches), _RATIO_CONFIDENCE)
    rank = np.zeros(len(matches)) if matches.ratio is None else matches.ratio
    if matches.ratio is not None:
        confidence = np.clip(1 - matches.ratio, _TINY, _RATIO_CONFIDENCE)
    pool = np.argsort(rank, kind="stable")

    frames, relative = detected_frames(matches), settings.residual == "relative"
    if relative:
        # Both images in the query's units: those do not grow with the map.
        zoom = scale_between(query, target, None if frames is None else frames.turn, pool)
        unit = float(query.std())
        query, target = (query / unit).astype("c8"), (target / (unit * zoom)).astype("c8")
        frames = None if frames is None else frames.inverse().times(zoom).single()
    else:
        unit = float(target.std())
        query, target = query / unit, target / unit

    p: Floats = nothing
    for number, candidates in enumerate(settings.candidates, 1):
        # Without frames every candidate is needed, to vote on one.
        count = candidates if frames is None else settings.neighbours
        near = _neighbours(query, target, pool, confidence, candidates, count, settings)
        source, goal = (near.target, near.query) if relative else (near.query, near.target)
        counted, fitted = near.counted, settings.refit and number > 1
        if frames is None:
            frames, counted = _voted(source, goal, counted)
        elif fitted:
            frames = _refitted(frames, source, goal, near.rows, p[near.rows] * counted)
        predicted = frames(source)
        errors = squared(predicted - goal)
        if fitted:
            evidence = Evidence(errors, counted, _QUERY_DENSITY, settings.refit_variance)
        elif relative:
            errors /= squared(predicted) + squared(goal) + _TINY
            density = _RELATIVE_DENSITY / _frame_agreement(frames.turn, near.rows)
            evidence = Evidence(errors, counted, density, settings.variance)
        else:
            evidence = Evidence(errors, counted, _TARGET_DENSITY, settings.variance)
        is_last = number == len(settings.candidates)
        p = posterior(evidence, settings, settings.passes if is_last and settings.adapt else 1)
        p[~counted.any(axis=0)] = 0
        confidence = np.minimum(p, _POSTERIOR_CONFIDENCE)
        if settings.cdr and settings.search == "joint" and not is_last:
            # CDR all but never chooses a doubted match, so the search leaves those out.
            pool = np.argsort(-p, kind="stable")[: np.count_nonzero(p > _POSTERIOR_CONFIDENCE)]
            if len(pool) < 2:
                return nothing
    return p.astype(float)


def _neighbours(
    query: Complex,
    target: Complex,
    pool: Indices,
    confidence: Floats,
    candidates: int,
    count: int,
    settings: IplvSettings,
) -> _Neighbours:
    """Of each match's candidates, those with the best confidence-distance ratio: equation 9."""
    if settings.search == "joint":
        spot = _SAME_SPOT * float(query.std())
        rows, distances = nearest(candidates + 1, distinct(pool, spot, query, target), query, target)
    else:
        spot = 0.0
        rows = np.hstack([nearest(candidates + 1, pool, xy)[0] for xy in (query, target)])
    to_query, to_target = query[rows] - query[:, None], target[rows] - target[:, None]
    in_query, in_target = squared(to_query), squared(to_target)
    if settings.search == "joint":
        usable = np.minimum(in_query, in_target) > spot**2
    else:
        half = rows.shape[1] // 2
        distances = np.hstack([in_query[:, :half], in_target[:, half:]])
        usable = rows != np.arange(len(rows))[:, None]
    merit = (confidence[rows] if settings.cdr else 1) * usable / (distances + _TINY**2)
    chosen = np.argsort(-merit, axis=1)[:, :count] + np.arange(0, rows.size, rows.shape[1])[:, None]
    chosen = np.ascontiguousarray(chosen.T)
    return _Neighbours(*(column.take(chosen) for column in (rows, to_query, to_target, usable)))


def _voted(source: Complex, goal: Complex, counted: Mask) -> tuple[Frames, Mask]:
    """Frames for points alone. The neighbour that proposed a frame is no evidence for it."""
    turn, proposer, _ = voted_similarity(source * counted, goal)
    return Frames(turn), counted & (np.arange(len(counted))[:, None] != proposer)


def _refitted(
    frames: Frames, source: Complex, goal: Complex, rows: Indices, weight: Floats
) -> Frames:
    """Affine frames through the neighbours, starting from the mean of their own."""
    mean = (weight * frames.turn[rows]).sum(axis=0) / (weight.sum(axis=0) + _TINY)
    return fitted_frames(source, goal, weight, Frames(mean))


def _frame_agreement(turn: Complex, rows: Indices) -> Floats:
    """How much likelier each neighbour is to be right, for having the frame that it has."""
    size = squared(turn)
    difference = squared(turn[rows] - turn) / (size[rows] + size + _TINY)
    result: Floats = _FRAME_GAIN * np.exp(difference / -_FRAME_WIDTH)
    return result
