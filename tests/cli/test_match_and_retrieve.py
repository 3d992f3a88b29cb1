import csv
import json

import cv2
import numpy as np
import PIL.Image
import pytest

from uavloc.cli.app import run
from uavloc.geometry.homography import centre, corners, similarity, transform
from uavloc.outputs.palette import rgb

TARGET_SIZE, SCENE_SIZE = (200, 150), (480, 360)
SCENE_FROM_TARGET = similarity(0.8, np.radians(120), centre(TARGET_SIZE), (300, 170))


def texture(size, seed):
    noise = np.random.default_rng(seed).random(size[::-1])
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2.5), None, 0, 255, cv2.NORM_MINMAX, 0)


def pasted(target, homography, scene):
    return cv2.warpPerspective(
        target, homography, SCENE_SIZE, scene, borderMode=cv2.BORDER_TRANSPARENT
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory: target.png, and in images/ one scene with it and two without."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    target = texture(TARGET_SIZE, 0)
    cv2.imwrite("target.png", target)
    cv2.imwrite("images/with.png", pasted(target, SCENE_FROM_TARGET, texture(SCENE_SIZE, 1)))
    cv2.imwrite("images/without.png", texture(SCENE_SIZE, 2))
    cv2.imwrite("images/blank.png", np.zeros((50, 60), np.uint8))
    return tmp_path


@pytest.mark.parametrize("options", [[], ["--filter=rfm-ad"], ["--set=filter.pairs.long_side=360"]])
def test_match_draws_and_lists_the_matches_in_the_images_own_pixels(folder, capsys, options):
    assert (
        run(
            [
                "match",
                "target.png",
                "images/with.png",
                "-o",
                "m.png",
                "--csv=m.csv",
                "--json",
                *options,
            ]
        )
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert (result["scale"], result["rotation_deg"]) == pytest.approx((0.8, 120), rel=0.03)
    table = np.array(list(csv.reader((folder / "m.csv").read_text().splitlines()))[1:], float)
    kept = table[table[:, -1] == 1]
    assert len(table) == result["matches"] > len(kept) == result["kept"] > 50
    assert np.median(abs(transform(SCENE_FROM_TARGET, kept[:, :2]) - kept[:, 2:4])) < 0.3
    kept_row, removed_row, fields = np.split(np.array(PIL.Image.open("m.png")), 3)
    for panel, colours in ((kept_row, {"fix"}), (removed_row, {"lost"}), (fields, {"fix", "lost"})):
        assert {c for c in ("fix", "lost") if (panel == rgb(c)).all(axis=2).any()} == colours


def test_two_way_matching_is_a_setting(folder, capsys):
    counts = []
    for two_way in ("false", "true"):
        options = ["--filter=none", f"--set=matching.two_way={two_way}", "--overwrite", "--json"]
        run(["match", "target.png", "images/without.png", *options])
        counts.append(json.loads(capsys.readouterr().out)["kept"])
    assert counts[0] > counts[1] > 0


def test_match_with_a_blank_image_keeps_nothing(folder, capsys):
    assert run(["match", "images/blank.png", "target.png"]) == 0
    assert "kept 0 of 0" in capsys.readouterr().out and (folder / "matches.jpg").exists()


def test_match_runs_a_users_function(folder, capsys, monkeypatch):
    (folder / "my_filter.py").write_text("def left(m):\n    return m.query_xy[:, 0] < 0\n")
    monkeypatch.syspath_prepend(folder)
    assert run(["match", "target.png", "images/with.png", "--filter=my_filter:left"]) == 0
    assert "my_filter:left kept 0 of" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("match target.png gone.png", "gone.png"),
        ("match target.png target.png -o images/with.png", "--overwrite"),
        ("match target.png images/with.png -o target.png --overwrite", "named twice"),
        ("match target.png target.png -o m.txt", ".jpg or .png"),
        ("match target.png target.png --csv images", "is a folder"),
        ("match target.png target.png --filter nope", "no filter 'nope'"),
        ("retrieve target.png gone", "gone"),
        ("retrieve images/blank.png images", "0 keypoints"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(folder, capsys, arguments, message):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert run(arguments.split()) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_retrieve_says_which_image_holds_the_target_and_where(folder, capsys):
    (folder / "images" / "broken.jpg").write_bytes(b"not a picture")
    assert run(["retrieve", "target.png", "images", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    rows = {row["image"]: row for row in result["images"]}
    assert result["filter"] == "invariant-factor"
    present = {name: row["present"] for name, row in rows.items()}
    assert present == {
        "blank.png": False,
        "broken.jpg": None,
        "with.png": True,
        "without.png": False,
    }
    outline = transform(SCENE_FROM_TARGET, corners(TARGET_SIZE))
    np.testing.assert_allclose(rows["with.png"]["corners_xy"], outline, atol=1)


def test_two_copies_of_the_target_give_the_place_of_one(folder, capsys):
    target, scene = texture(TARGET_SIZE, 0), texture(SCENE_SIZE, 1)
    for place, scale in (((110, 90), 0.85), ((370, 270), 0.9)):
        scene = pasted(target, similarity(scale, 0.1, centre(TARGET_SIZE), place), scene)
    cv2.imwrite("twice.png", scene)
    assert run(["retrieve", "target.png", "twice.png", "--json"]) == 0
    place = json.loads(capsys.readouterr().out)["images"][0]["center_xy"]
    assert np.round(place).tolist() in ([110, 90], [370, 270])


def test_retrieve_exits_with_3_when_the_target_is_nowhere(folder, capsys):
    (folder / "images" / "with.png").unlink()
    assert run(["retrieve", "target.png", "images"]) == 3
    assert capsys.readouterr().out == "found in 0 of 2 images\n"
