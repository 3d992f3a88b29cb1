import csv
import shutil

import cv2
import numpy as np
import pytest
import rasterio
from scipy.io import savemat

from uavloc import InputError, Settings
from uavloc.evaluation.evaluate import evaluate
from uavloc.evaluation.layouts import find_datasets
from uavloc.evaluation.site import open_site
from uavloc.geometry.homography import similarity, transform
from uavloc.runtime.progress import silent

X = np.random.default_rng(0).uniform(0, 500, (20, 2))
INLIER = np.arange(20) % 4 > 0
Y = X + np.where(INLIER[:, None], 10, 80)
ONES = np.ones((1, 20))
LABELLED = {
    "a.npz": {"x": X, "y": Y, "inlier": INLIER},
    "b.npz": {"query_xy": X, "target_xy": Y, "H": [[1, 0, 10], [0, 1, 10], [0, 0, 1]]},
    "c.mat": {"X": X, "Y": Y, "CorrectIndex": np.flatnonzero(INLIER)[:, None] + 1.0},
    "d.mat": {"data": np.vstack([X.T, ONES, Y.T, ONES]), "label": INLIER * 2},
    "e.mat": {"X": X.T, "Y": Y.T, "inlier": INLIER},
}


def save(path, arrays):
    savemat(path, arrays) if path.suffix == ".mat" else np.savez(path, **arrays)
    return path


def only_trial(path):
    (pairs,) = find_datasets([path])
    (make,) = pairs.trials
    return make(Settings())


@pytest.fixture
def rows(stills):
    with (stills / "truth.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", LABELLED)
def test_labelled_matches_are_read_in_each_form(tmp_path, name):
    trial = only_trial(save(tmp_path / name, LABELLED[name]))
    assert np.array_equal(trial.right, INLIER)
    assert np.array_equal(trial.matches.target_xy, Y)


def test_keypoint_sizes_and_degrees_become_scale_and_rotation(tmp_path):
    frames = {"scale_x": 2 * ONES, "scale_y": 3 * ONES, "angle_x": 100 * ONES, "angle_y": 10 * ONES}
    matches = only_trial(save(tmp_path / "a.npz", LABELLED["a.npz"] | frames)).matches
    assert (matches.scale[0], matches.rotation[0]) == pytest.approx((1.5, -np.pi / 2))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", {"x": X, "y": Y}, "which matches are right"),
        ("a.npz", {"x": X, "y": Y, "inlier": [1, 2]}, "needs 20 values"),
        ("a.npz", {"x": X * np.nan, "y": Y, "inlier": INLIER}, "nan"),
        ("a.npz", {"x": np.array([{}])}, "not an .npz of numbers"),
        ("a.mat", {"X": X, "Y": Y, "CorrectIndex": [0, 1]}, "counts from 1"),
        ("a.npz", b"text", "not an .npz"),
        ("a.mat", b"text" * 100, "not a MATLAB file"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\x00\x02IM", "-v7"),
    ],
)
def test_faulty_labelled_matches_are_refused(tmp_path, name, content, cause):
    path = tmp_path / name
    path.write_bytes(content) if isinstance(content, bytes) else save(path, content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        only_trial(path)


def test_a_filter_that_cannot_take_a_set_is_left_out_of_it_and_of_the_total(tmp_path):
    full = LABELLED["a.npz"] | {"scale": ONES, "rotation": 0 * ONES}
    files = [save(tmp_path / "bare.npz", LABELLED["a.npz"]), save(tmp_path / "full.npz", full)]
    metrics = evaluate(files, tmp_path / "out", ["none", "invariant-factor"], plots=False)
    assert list(metrics["sites"]["full"]["filters"]) == ["none", "invariant-factor"]
    assert list(metrics["filters"]) == ["none"]
    assert metrics["filters"]["none"]["precision"] == 0.75
    assert "bare: invariant-factor was left out" in metrics["notes"][0]


@pytest.mark.parametrize(
    "names",
    [
        ("img1.png", "img2.png", "H1to2p"),
        ("1.ppm", "2.ppm", "H_1_2"),
        ("01.jpg", "02.jpg", "H1to2"),
    ],
    ids=["vgg", "hpatches", "symbench"],
)
def test_scenes_with_homographies_are_matched_and_labelled(stills, tmp_path, names):
    scene = tmp_path / "set/wall"
    scene.mkdir(parents=True)
    image, turn = (
        cv2.imread(stills / "frames/000.jpg"),
        similarity(1.1, 0.5, (168, 112), (160, 110)),
    )
    cv2.imwrite(scene / names[0], image)
    cv2.imwrite(scene / names[1], cv2.warpPerspective(image, turn, (336, 224)))
    np.savetxt(scene / names[2], turn * 0.01)
    trial = only_trial(scene.parent)
    assert trial.name == "wall/1to2"
    assert 0.6 < trial.right.mean() < 1
    (scene / names[1]).unlink()
    with pytest.raises(InputError, match="needs image 2"):
        find_datasets([scene])


def nust_replica(folder, stills, landscape, rows, order, label="", jumble=False):
    """The download's layout, with three NUST images and three of DHA."""
    (folder / "data").mkdir(parents=True)
    (folder / "orthomosaic").mkdir()
    for name in ("nust", "dha"):
        (folder / f"orthomosaic/{name}.tif").symlink_to(landscape)
    rng, lines = np.random.default_rng(0), [[1.0, 2, 3, 4]] * 2052
    for index, number in enumerate((1, 2, 1200, 1201, 1202, 1680)):
        image = rows[index - jumble]["frame"]
        shutil.copy(stills / "frames" / image, folder / f"data/Image{number}.jpg")
        matrix = np.array([rows[index][f"h{i}{j}"] for i in range(3) for j in range(3)], float)
        xy = rng.uniform(0, (336, 224), (8 + index, 2))
        columns = dict(
            zip("xyXY", np.hstack([xy, transform(matrix.reshape(3, 3), xy)]).T, strict=True)
        )
        lines[number - 1] = np.column_stack([columns[c] for c in order]).round(1).ravel().tolist()
    with (folder / "labels.csv").open("w", newline="") as file:
        for number, line in enumerate(lines, 1):
            csv.writer(file).writerow([label.format(number, number - 1)] * bool(label) + line)
    return folder


@pytest.mark.parametrize(
    ("order", "label"), [("XYxy", "Image{0}.jpg"), ("yxYX", "{0}"), ("xXyY", "{1}")]
)
def test_the_order_of_nust_labels_is_found_from_the_images(
    stills, landscape, rows, tmp_path, order, label
):
    folder = nust_replica(tmp_path / "set", stills, landscape, rows, order, label)
    site = open_site(find_datasets([folder])[1], Settings(), silent)
    assert f"point order {order} " in site.notes[-1]
    assert site.truths[0].center[0] == pytest.approx(float(rows[3]["center_lat"]), abs=2e-6)


def test_the_nust_download_is_scored_site_by_site(stills, landscape, rows, tmp_path):
    folder = nust_replica(tmp_path / "set", stills, landscape, rows, "xyXY")
    metrics = evaluate(folder, tmp_path / "out", system=False, plots=False)
    assert list(metrics["sites"]) == ["NUST", "DHA"]
    assert metrics["filters"]["iplv"]["successes"] == 6


def test_nust_labels_that_fit_no_order_are_refused_unless_it_is_stated(
    stills, landscape, rows, tmp_path
):
    folder = nust_replica(tmp_path / "set", stills, landscape, rows, "XYxy", jumble=True)
    with pytest.raises(InputError, match=r"labels\.csv.*no order.*--point-order"):
        evaluate(folder, tmp_path / "out", system=False)
    stated = Settings(evaluation={"point_order": "XYxy"})
    site = open_site(find_datasets([folder])[1], stated, silent)
    assert site.truths[0].center[0] == pytest.approx(float(rows[3]["center_lat"]), abs=2e-6)
    assert [frame.name for frame in site.flight.frames()] == [
        f"Image{number}.jpg" for number in (1201, 1202, 1680)
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,4\n" * 2000, "2000 rows"),
        ("1,2,3,4\n1,2,3\n", "line 2"),
        ("1,2,3,4,5\n" * 2, "two rows"),
    ],
)
def test_nust_labels_that_cannot_be_tied_to_images_are_refused(tmp_path, text, cause):
    (tmp_path / "orthomosaic").mkdir()
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        find_datasets([tmp_path])


def plain_map(landscape, path):
    """A corner of the landscape without its georeference, and corners for a table."""
    path.parent.mkdir(parents=True)
    with rasterio.open(landscape) as raster:
        cv2.imwrite(path, raster.read(2)[:256, :256])
    return f"{path.name},45.001,7.0,45.0,7.0014"


def test_uav_visloc_is_read_with_the_photos_that_are_there(stills, landscape, tmp_path):
    corners = plain_map(landscape, tmp_path / "03/satellite03.tif")
    (tmp_path / "satellite_coordinates_range.csv").write_text(
        f"mapname,LT_lat_map,LT_lon_map,RB_lat_map,RB_lon_map,region\n{corners},Here\n"
    )
    (tmp_path / "03/drone").mkdir()
    shutil.copy(stills / "frames/000.jpg", tmp_path / "03/drone/03_0002.JPG")
    (tmp_path / "03/03.csv").write_text(
        "num,filename,date,lat,lon,height,Omega,Kappa,Phi1,Phi2\n"
        "1,03_0001.JPG,2020-01-01T08:00:00,45.0001,7.0001,400,0,0,0,0\n"
        "2,03_0002.JPG,2020-01-01T08:00:05,45.0005,7.0007,400,0,0,0,0\n"
    )
    for path in (tmp_path, tmp_path / "03"):
        site = open_site(*find_datasets([path]), Settings(), silent)
        (truth,) = site.truths
        assert (site.name, truth.frame, truth.center) == ("03", "03_0002.JPG", None)
        assert site.map.source.to_pixels(truth.camera) == pytest.approx([127.5, 127.5], abs=0.1)


def test_wildnav_is_read(stills, landscape, tmp_path):
    corners = plain_map(landscape, tmp_path / "assets/map/sat_map_00.png")
    (tmp_path / "assets/map/map.csv").write_text(
        f"Filename, Top_left_lat,Top_left_lon,Bottom_right_lat,Bottom_right_long\n{corners}\n"
    )
    shutil.copytree(stills / "frames", tmp_path / "assets/query")
    (tmp_path / "assets/query/photo_metadata.csv").write_text(
        "Filename,Latitude,Longitude,Altitude,Gimball_Yaw\n001.jpg,45.0005,7.0007,+119.98,-4.7"
    )
    site = open_site(*find_datasets([tmp_path]), Settings(), silent)
    assert site.map.source.to_pixels(site.truths[0].camera) == pytest.approx([127.5] * 2, abs=0.1)


def test_an_unknown_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no layout"):
        find_datasets([tmp_path])


def test_the_real_tables_of_the_benchmarks_are_read(real_data, tmp_path):
    tables = real_data / "formats/datasets"
    for folder in ("01/drone", "query", "map"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "01/satellite01.tif").touch()
    shutil.copy(tables / "uav-visloc/01.csv", tmp_path / "01")
    shutil.copy(tables / "wildnav/map.csv", tmp_path / "map")
    shutil.copy(tables / "wildnav/photo_metadata.csv", tmp_path / "query")
    assert find_datasets([tmp_path / "01"])[0].truths[0].camera == pytest.approx(
        [29.76096, 115.9748]
    )
    shutil.rmtree(tmp_path / "01")
    assert find_datasets([tmp_path])[0].truths[1].camera == pytest.approx([60.40226, 22.465156])


def test_the_real_labelled_sets_have_their_published_sizes(real_data, tmp_path):
    sets = [real_data / "pairs" / name for name in ("adelaidermf", "vgg-matches")]
    sites = evaluate(sets, tmp_path, ["none"], plots=False)["sites"]
    found = [site["putative"][key] for site in sites.values() for key in ("matches", "right_share")]
    assert found == pytest.approx([341.68, 0.5654, 1805.4, 0.5183], rel=2e-4)
