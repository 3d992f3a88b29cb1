import numpy as np
import pytest
from scipy.stats import binomtest

from uavloc.evaluation.dataset import Truth
from uavloc.evaluation.metrics import (
    Outcome,
    are_right,
    filter_metrics,
    putative_metrics,
    system_metrics,
    wilson_interval,
)
from uavloc.evaluation.system import score_track
from uavloc.geometry.georeference import WGS84
from uavloc.settings.evaluation import EvaluationSettings
from uavloc.track.fix import Fix

DEFAULTS = EvaluationSettings()
HERE = np.array([47.0, 8.0])


def north(metres):
    return WGS84.fwd(HERE[1], HERE[0], 0, metres)[1]


@pytest.mark.parametrize(
    ("kept", "right", "succeeds"),
    [(4, 4, False), (5, 5, True), (9, 5, True), (10, 5, False), (200, 100, False), (0, 0, False)],
)
def test_success_takes_five_right_matches_and_more_than_half(kept, right, succeeds):
    assert Outcome("a", 500, 100, kept, right).succeeds(DEFAULTS) is succeeds


def test_thresholds_of_success_are_settings():
    lenient = EvaluationSettings(min_right=4, min_precision=0.3)
    assert Outcome("a", 50, 10, 10, 4).succeeds(lenient)


def test_a_match_is_right_under_five_pixels():
    shift = np.array([[1, 0, 100.0], [0, 1, 0], [0, 0, 1]])
    targets = np.array([[100, 0], [103, 3.99], [103, 4], [0, 0]])
    assert are_right(shift, np.zeros((4, 2)), targets, DEFAULTS).tolist() == [1, 1, 0, 0]


def test_measures_are_means_over_all_frames_including_empty_ones():
    outcomes = [Outcome("a", 100, 40, 20, 15, 0.002), Outcome("b", 0, 0, 0, 0)]
    scores = filter_metrics(outcomes, DEFAULTS)
    expected = {"lsr": 0.5, "precision": 0.75 / 2, "recall": 0.375 / 2, "f": 0.5 / 2}
    expected |= {"right_matches": 7.5, "false_rejection_rate": 25 / 80 / 2, "mean_ms": 1}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert putative_metrics(outcomes, DEFAULTS)["best_lsr"] == 0.5


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (1, 1), (268, 271), (40, 40), (7, 20)])
@pytest.mark.parametrize("confidence", [0.9, 0.95])
def test_interval_is_wilsons(successes, trials, confidence):
    expected = binomtest(successes, trials).proportion_ci(confidence, "wilson")
    assert wilson_interval(successes, trials, confidence) == pytest.approx(tuple(expected))


def test_lost_frames_count_against_the_shares_but_not_the_distances():
    fixes = [
        Fix(name, status="fix", center_lat=north(off), center_lon=8, error_m=radius)
        for name, off, radius in [("a", 0.5, 1), ("b", 3, 2), ("c", 40, 5)]
    ]
    truths = [Truth(name, center=HERE) for name in "abcde"]
    placements = score_track([*fixes, Fix("d", reason="blank")], truths, DEFAULTS)
    scores = system_metrics(placements, DEFAULTS)
    assert scores["within_m"] == {"1": 0.2, "2.5": 0.2, "5": 0.4, "10": 0.4, "20": 0.4, "50": 0.6}
    assert (scores["point"], scores["placed"], scores["wrong"]) == ("center", 3, 1)
    assert scores["median_m"] == pytest.approx(3)
    assert scores["p95_m"] == pytest.approx(3 + 0.9 * 37)
    assert scores["error_m_held"] == pytest.approx(1 / 3)
    allowing = EvaluationSettings(truth_error_m=1.5)
    assert [p.held for p in score_track(fixes, truths[:3], allowing)] == [True, True, False]


def test_gnss_truth_scores_the_camera_with_its_own_radius():
    centre = {"status": "fix", "center_lat": north(20), "center_lon": 8, "error_m": 1}
    posed = Fix("a", **centre, camera_lat=north(2), camera_lon=8, camera_error_m=4)
    placements = score_track([posed], [Truth("a", camera=HERE)], DEFAULTS)
    assert [p.distance_m for p in placements] == pytest.approx([2])
    scores = system_metrics(placements, DEFAULTS)
    assert (scores["point"], scores["error_m_held"]) == ("camera", 1)
