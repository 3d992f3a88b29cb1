import cv2
import numpy as np
import pytest
import rasterio

from uavloc import InputError

Y, X = np.mgrid[:330, :400]
DIAMOND = np.abs(X - 200) / 200 + np.abs(Y - 165) / 165 < 1.1


def valid_of(site):
    return site.grey(0, 0, 0, *site.size)[1]


@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize("profile", [{}, {"compress": "jpeg", "jpeg_quality": 90}])
def test_an_unmarked_surround_is_nodata_with_no_features_on_its_edge(
    fill, profile, scene, build, tmp_path
):
    pixels = np.where(DIAMOND, scene.pixels.clip(30, 225), np.uint8(fill))
    site = build(scene.write(tmp_path / "a.tif", pixels, **profile))
    assert (valid_of(site) != DIAMOND).mean() < 0.015
    x, y = site.features(np.arange(site.feature_count)).xy.round().astype(int).T
    assert cv2.distanceTransform(DIAMOND.view(np.uint8), cv2.DIST_L2, 3)[y, x].min() > 4


def test_a_surround_within_marked_nodata_is_found(scene, build, tmp_path):
    pixels = np.concatenate(
        [scene.pixels.clip(30, 225) * DIAMOND, np.full((1, 330, 400), 255, "u1")]
    )
    padded = np.pad(pixels, [(0, 0), (20, 20), (20, 20)])
    site = build(scene.write(tmp_path / "a.tif", padded, photometric="rgb", alpha="yes"))
    assert (valid_of(site) != np.pad(DIAMOND, 20)).mean() < 0.015


def test_shadows_and_white_roofs_are_imagery(scene, build, tmp_path):
    pixels = scene.pixels.copy()
    pixels[:, 100:160, 100:160], pixels[:, :40, 200:250] = 0, 0
    pixels[:, 200:260, 200:280], pixels[:, 150:200, -30:] = 255, 255
    assert valid_of(build(scene.write(tmp_path / "a.tif", pixels))).all()


def test_the_surround_can_be_kept(scene, build, tmp_path):
    path = scene.write(tmp_path / "a.tif", scene.pixels * DIAMOND)
    assert valid_of(build(path, mask_surround=False)).all()


def test_a_mask_band_is_honoured(scene, build, tmp_path):
    with rasterio.open(scene.write(tmp_path / "a.tif"), "r+") as dataset:
        dataset.write_mask(DIAMOND)
    site = build(tmp_path / "a.tif")
    assert np.array_equal(valid_of(site), DIAMOND)
    assert not site.rgb(0, 0, 0, 400, 330)[0][~DIAMOND].any()


def test_one_band_at_the_nodata_value_is_a_colour(scene, build, tmp_path):
    pixels = scene.pixels * DIAMOND
    pixels[0, 150:170] = 0
    assert np.array_equal(
        valid_of(build(scene.write(tmp_path / "a.tif", pixels, nodata=0))), DIAMOND
    )


def test_fill_and_hot_pixels_do_not_flatten_deep_imagery(scene, reference, build, tmp_path):
    pixels = np.where(DIAMOND, scene.pixels * np.float32(3.7), np.float32(-9999))
    pixels[:, 160, 200:203] = (5e4, 6e4, 7e4)
    site = build(scene.write(tmp_path / "a.tif", pixels))
    assert (valid_of(site) != DIAMOND).mean() < 0.015
    assert (
        site.grey(0, 120, 100, 150, 130)[0].std()
        > 0.9 * reference.grey(0, 120, 100, 150, 130)[0].std()
    )


def test_coarse_levels_do_not_darken_beside_nodata(scene, build, tmp_path):
    site = build(scene.write(tmp_path / "a.tif", (DIAMOND * np.uint8(200))[None], nodata=0))
    image, valid = site.grey(1, 0, 0, 200, 165)
    assert np.abs(image[valid] - 200.0).max() <= 2


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_blank_imagery_is_refused_and_leaves_nothing(dtype, scene, tmp_path):
    from uavloc.maps.build.builder import build_map

    with pytest.raises(InputError, match=r"a\.tif is blank"):
        build_map(scene.write(tmp_path / "a.tif", np.zeros((1, 99, 99), dtype)), tmp_path / "map")
    assert not (tmp_path / "map").exists()
