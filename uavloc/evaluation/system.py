"""Scoring the whole system's track against the truth."""

from collections.abc import Iterable, Sequence

import numpy as np

from uavloc.arrays import Floats
from uavloc.evaluation.dataset import Truth
from uavloc.evaluation.metrics import Placement
from uavloc.geometry.georeference import distance_m
from uavloc.settings.evaluation import EvaluationSettings
from uavloc.track.fix import Fix


def scored_point(truths: Sequence[Truth], settings: EvaluationSettings) -> str:
    """`center` or `camera`: the user's choice, else the one that more frames have."""
    if settings.point != "auto":
        return settings.point
    centers, cameras = (
        sum(getattr(t, p) is not None for t in truths) for p in ("center", "camera")
    )
    return "center" if centers >= cameras else "camera"


def score_track(
    fixes: Iterable[Fix], truths: Sequence[Truth], settings: EvaluationSettings
) -> list[Placement]:
    """One placement for each frame that has a truth for the scored point."""
    point, by_name = scored_point(truths, settings), {fix.frame: fix for fix in fixes}
    missing = Fix(reason="the flight ended before this frame")
    return [
        _placement(truth.frame, by_name.get(truth.frame, missing), point, expected, settings)
        for truth in truths
        if (expected := getattr(truth, point)) is not None
    ]


def _placement(
    frame: str, fix: Fix, point: str, expected: Floats, settings: EvaluationSettings
) -> Placement:
    if not fix.placed:
        return Placement(frame, point, expected, reason=fix.reason)
    if point == "camera":
        found, radius = np.array([fix.camera_lat, fix.camera_lon]), fix.camera_error_m
    else:
        found, radius = np.array([fix.center_lat, fix.center_lon]), fix.error_m
    distance = float(distance_m(found, expected))
    return Placement(
        frame,
        point,
        expected,
        fix.status,
        method=fix.method,
        found=found,
        distance_m=distance,
        error_m=radius,
        held=None if radius is None else distance <= radius + settings.truth_error_m,
        wrong=distance > settings.wrong_m,
    )
