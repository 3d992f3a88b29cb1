import os
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.util import find_spec
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tests.views import altered, miss_m, settings, shoot
from uavloc import InputError, Localizer, Map, locate_flight
from uavloc.evaluation.simulate.rendering import Pose
from uavloc.features import weights

POSE = Pose(east_m=-220, north_m=220, height_m=120, heading_deg=100)
ONLY_LEARNED = settings(search={"learned": True, "proposers": ["learned"]})
FILTERED = []
has_extra = bool(find_spec("torch") and find_spec("kornia"))


@pytest.mark.skipif(not (has_extra and "UAVLOC_MODELS" in os.environ), reason="needs the model")
def test_learned_features_place_a_frame_and_are_kept_with_the_map(site, landscape, tmp_path):
    corner, shot = altered(landscape, tmp_path, lambda rgb: rgb[:590, :590]), shoot(site, POSE)
    fix = Localizer(corner, ONLY_LEARNED).locate(shot.image)
    assert fix.method == "learned"
    assert miss_m(fix, shot) < 1
    kept = {path: path.stat().st_mtime_ns for path in corner.path.rglob("aliked*/*.npz")}
    assert kept
    assert Localizer(Map.open(corner.path), ONLY_LEARNED).locate(shot.image).score == fix.score
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def noting(matches):
    FILTERED.append(len(matches))
    return np.ones(len(matches), bool)


@pytest.mark.skipif(not (has_extra and "UAVLOC_MODELS" in os.environ), reason="needs the model")
def test_the_chosen_filter_sifts_learned_matches(site, landscape, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "own_filter", SimpleNamespace(noting=noting))
    corner = altered(landscape, tmp_path, lambda rgb: rgb[:590, :590])
    chosen = settings(search=ONLY_LEARNED.search.model_dump(), filter={"name": "own_filter:noting"})
    assert Localizer(corner, chosen).locate(shoot(site, POSE).image).placed
    assert FILTERED


def test_a_run_goes_on_without_the_model_and_says_so(site, tmp_path, monkeypatch):
    monkeypatch.setenv("UAVLOC_MODELS", str(tmp_path))
    cv2.imwrite(tmp_path / "a.png", shoot(site, POSE).image)
    track = locate_flight(tmp_path / "a.png", site, ONLY_LEARNED)
    assert not track.placed
    assert ("without learned features" if has_extra else "`learned` extra") in track.notes[0]


def test_an_easy_frame_does_not_import_torch(site, tmp_path):
    cv2.imwrite(tmp_path / "a.png", shoot(site, POSE).image[..., ::-1])
    code = "import sys, uavloc; print(uavloc.Localizer(sys.argv[1]).locate(sys.argv[2]).status)"
    command = [sys.executable, "-c", f"{code}; print('torch' in sys.modules)"]
    printed = subprocess.check_output([*command, site.path, tmp_path / "a.png"], text=True)
    assert printed.split() == ["fix", "False"]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file that stands for the published weights, served on loopback."""
    (tmp_path / weights.NAME).write_bytes(b"abc")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("UAVLOC_MODELS", raising=False)
    monkeypatch.setenv("UAVLOC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(weights, "URL", f"http://127.0.0.1:{server.server_port}/{weights.NAME}")
    digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    monkeypatch.setattr(weights, "SHA256", digest)
    yield tmp_path / weights.NAME
    server.shutdown()
    server.server_close()


def test_weights_are_downloaded_once(served):
    assert weights.aliked_weights() == b"abc"
    served.unlink()
    assert weights.aliked_weights() == b"abc"


def test_other_weights_are_refused_and_not_kept(served):
    served.write_bytes(b"abd")
    with pytest.raises(InputError, match="not the published"):
        weights.aliked_weights()
    served.unlink()
    with pytest.raises(InputError, match="UAVLOC_MODELS"):
        weights.aliked_weights()
