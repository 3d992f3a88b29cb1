import cv2
import numpy as np
import pytest

from uavloc.features.correlation import cell_volume, patch_peaks, significance
from uavloc.features.field import structure_field
from uavloc.features.matching import match_features, two_nearest
from uavloc.features.sift import root_sift


def texture(seed, size=(160, 120)):
    noise = np.random.default_rng(seed).normal(size=(size[1] + 20, size[0] + 20, 3))
    blobs = cv2.GaussianBlur(noise, (0, 0), 2)[10:-10, 10:-10]  # its rim is alike in every image
    return np.clip(128 + 40 * blobs / blobs.std(), 0, 255).astype(np.uint8)


def test_exact_search_agrees_with_brute_force():
    query, target = np.random.default_rng(0).integers(0, 255, (2, 90, 128), np.uint8)
    distances = np.linalg.norm(query[:, None].astype(float) - target, axis=2)
    first, second = np.sort(distances)[:, :2].T
    nearest, ratio = two_nearest(query, target)
    assert (nearest == distances.argmin(axis=1)).all()
    assert ratio == pytest.approx(first / second, abs=1e-4)


def test_matches_of_a_quarter_turn_carry_its_angle():
    grey = texture(0)[..., 0]
    turned = cv2.rotate(grey, cv2.ROTATE_90_CLOCKWISE)
    matches = match_features(root_sift(grey), root_sift(turned), 0.6, two_way=True)
    x, y = matches.query_xy.T
    assert np.median(abs(matches.target_xy - np.column_stack([119 - y, x]))) < 0.05
    assert np.median(matches.rotation % (2 * np.pi)) == pytest.approx(np.pi / 2, abs=0.02)


def test_the_field_ignores_exposure_and_is_zero_on_missing_pixels():
    image, valid = texture(0), np.ones((120, 160), bool)
    darker = (image * np.array([0.5, 0.6, 0.4])).astype(np.uint8)
    assert np.corrcoef(structure_field(image).ravel(), structure_field(darker).ravel())[0, 1] > 0.98
    valid[:, :50] = False
    assert not structure_field(image, valid)[:, :53].any()


def test_significance_is_a_standard_score_for_unrelated_images():
    fields = [structure_field(texture(seed)) for seed in range(60)]
    scores = [significance(fields[0], other) for other in fields[1:]]
    assert abs(np.mean(scores)) < 0.5
    assert 0.7 < np.std(scores) < 1.3
    assert significance(fields[0], fields[0]) > 30


def test_patches_find_a_shift():
    field = structure_field(texture(0))
    peaks = patch_peaks(cell_volume(field[3:-5, 6:-2].copy(), field))
    assert np.median(peaks[..., :2], axis=(0, 1)) == pytest.approx([2, -1], abs=0.05)
