"""The measures: those of a mismatch filter (Shen et al. 2022), and those of the whole system."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, median
from typing import Any

import numpy as np

from uavloc.arrays import Floats, Mask
from uavloc.geometry.homography import transform
from uavloc.settings.evaluation import EvaluationSettings

Metrics = dict[str, Any]


def are_right(
    homography: Floats, query_xy: Floats, target_xy: Floats, settings: EvaluationSettings
) -> Mask:
    """Which matches the true homography bears out."""
    with np.errstate(divide="ignore", invalid="ignore"):
        error_px = np.linalg.norm(transform(homography, query_xy) - target_xy, axis=-1)
    return np.asarray(error_px < settings.right_px)


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one filter made of one frame's matches. A share of nothing is 0."""

    frame: str
    putative: int
    putative_right: int
    kept: int
    right: int
    seconds: float = 0.0

    @property
    def precision(self) -> float:
        return self.right / max(self.kept, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.putative_right, 1)

    @property
    def f(self) -> float:
        return 2 * self.right / max(self.kept + self.putative_right, 1)

    @property
    def false_rejection_rate(self) -> float:
        """Right matches among those removed (Ruan et al. 2015)."""
        return (self.putative_right - self.right) / max(self.putative - self.kept, 1)

    def succeeds(self, settings: EvaluationSettings) -> bool:
        return self.right >= settings.min_right and self.precision > settings.min_precision


def wilson_interval(successes: int, trials: int, confidence: float) -> tuple[float, float]:
    """Wilson's score interval, which unlike the normal one holds near 100%."""
    z, share = NormalDist().inv_cdf((1 + confidence) / 2), successes / trials
    half = z * (share * (1 - share) / trials + z**2 / (4 * trials**2)) ** 0.5
    middle, scale = share + z**2 / (2 * trials), 1 + z**2 / trials
    low, high = (middle - half) / scale, (middle + half) / scale
    return low if successes else 0.0, high if successes < trials else 1.0


def filter_metrics(outcomes: Sequence[Outcome], settings: EvaluationSettings) -> Metrics:
    """LSR over all frames, and the means of each frame's own measures."""
    successes = sum(outcome.succeeds(settings) for outcome in outcomes)
    means = ("precision", "recall", "f", "false_rejection_rate")
    return {
        "frames": len(outcomes),
        "successes": successes,
        "lsr": successes / len(outcomes),
        "lsr_interval": list(wilson_interval(successes, len(outcomes), settings.confidence)),
        **{name: fmean(getattr(outcome, name) for outcome in outcomes) for name in means},
        "right_matches": fmean(outcome.right for outcome in outcomes),
        "median_ms": 1e3 * median(outcome.seconds for outcome in outcomes),
        "mean_ms": 1e3 * fmean(outcome.seconds for outcome in outcomes),
    }


def putative_metrics(outcomes: Sequence[Outcome], settings: EvaluationSettings) -> Metrics:
    """How hard the input is. `best_lsr` is what a perfect filter would reach."""
    return {
        "frames": len(outcomes),
        "matches": fmean(outcome.putative for outcome in outcomes),
        "right_matches": fmean(outcome.putative_right for outcome in outcomes),
        "right_share": fmean(o.putative_right / max(o.putative, 1) for o in outcomes),
        "best_lsr": fmean(outcome.putative_right >= settings.min_right for outcome in outcomes),
    }


@dataclass(frozen=True, slots=True, eq=False)
class Placement:
    """The system's answer for one frame beside the truth. Positions are (latitude, longitude)."""

    frame: str
    point: str
    """`center` or `camera`."""
    truth: Floats
    status: str = "lost"
    reason: str = ""
    method: str = ""
    found: Floats | None = None
    distance_m: float | None = None
    error_m: float | None = None
    """The radius that the system gave for this point."""
    held: bool | None = None
    wrong: bool = False


def system_metrics(placements: Sequence[Placement], settings: EvaluationSettings) -> Metrics:
    """Shares count lost frames as misses; the distances are those of placed frames."""
    distances = np.array([p.distance_m for p in placements if p.distance_m is not None])
    radii = [p.error_m for p in placements if p.error_m is not None]
    held = [p.held for p in placements if p.held is not None]
    spread = np.percentile(distances, [50, 95, 100]).tolist() if len(distances) else [None] * 3
    return {
        "point": " and ".join(sorted({p.point for p in placements}, reverse=True)),
        "frames": len(placements),
        "placed": len(distances),
        "within_m": {
            f"{limit:g}": int((distances <= limit).sum()) / len(placements)
            for limit in sorted(settings.within_m)
        },
        **dict(zip(("median_m", "p95_m", "max_m"), spread, strict=True)),
        "wrong": sum(p.wrong for p in placements),
        "error_m_held": fmean(held) if held else None,
        "median_error_m": median(radii) if radii else None,
        "statuses": dict(Counter(p.status for p in placements)),
        "methods": dict(Counter(p.method for p in placements if p.status == "fix").most_common()),
    }
