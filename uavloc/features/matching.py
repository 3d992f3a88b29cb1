"""Putative matches: nearest descriptors that pass the ratio test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavloc.arrays import Floats, Indices
from uavloc.features.keypoints import Features
from uavloc.geometry.matches import Matches

_BLOCK_CELLS = 1 << 22  # of the distance table that is held at once


def two_nearest(query: NDArray[Any], target: NDArray[Any]) -> tuple[Indices, Floats]:
    """Exact search: each query's nearest target, and nearest / second nearest distance."""
    nearest, ratio = np.zeros(len(query), int), np.ones(len(query))
    if len(target) < 2:
        return nearest, ratio
    targets = target.astype(np.float32)
    half_norms = np.einsum("ij,ij->i", targets, targets) / 2
    step = max(32, _BLOCK_CELLS // len(target))
    for start in range(0, len(query), step):
        block = query[start : start + step].astype(np.float32)
        closeness, rows = block @ targets.T, np.arange(len(block))
        closeness -= half_norms
        best = closeness.argmax(axis=1)
        own = np.einsum("ij,ij->i", block, block) / 2
        first = np.maximum(own - closeness[rows, best], 0)
        closeness[rows, best] = -np.inf
        second = own - closeness.max(axis=1)
        nearest[start : start + step] = best
        ratio[start : start + step] = np.sqrt((first + 1e-9) / (np.maximum(second, first) + 1e-9))
    return nearest, ratio


def mutual_nearest(query: Floats, target: Floats) -> tuple[Indices, Indices, Floats]:
    """For small sets of unit vectors: the rows of each that choose each other, and their ratios."""
    if len(target) < 2 or not len(query):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    cosines = query.astype(np.float32, copy=False) @ target.T
    nearest = cosines.argmax(axis=1)
    rows = np.flatnonzero(cosines[np.arange(len(query)), nearest] >= cosines.max(axis=0)[nearest])
    second, first = np.maximum(1 - np.partition(cosines[rows], -2)[:, -2:], 1e-6).T
    return rows, nearest[rows], np.sqrt(first / second)


def paired(query: Features, target: Features, ratio: Floats) -> Matches:
    """Row i of `query` matched with row i of `target`."""
    return Matches(
        query.xy,
        target.xy,
        scale=target.size / query.size,
        rotation=target.angle - query.angle,
        ratio=ratio,
    )


def match_features(
    query: Features, target: Features, ratio: float = 0.9, *, two_way: bool = False
) -> Matches:
    """Exact nearest neighbours under the ratio; with `two_way`, only those that are mutual."""
    nearest, ratios = two_nearest(query.descriptors, target.descriptors)
    rows = np.flatnonzero(ratios < ratio)
    if two_way and len(rows):
        back, _ = two_nearest(target.descriptors[nearest[rows]], query.descriptors)
        rows = rows[back == rows]
    return paired(query[rows], target[nearest[rows]], ratios[rows])
