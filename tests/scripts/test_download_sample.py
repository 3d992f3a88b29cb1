import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scripts import download_sample
from scripts.download_sample import File, main

CONTENT = {"map.tif": b"a map", "flight.mp4": b"a flight"}


@pytest.fixture
def served(tmp_path):
    (tmp_path / "served" / "SIFT-based").mkdir(parents=True)
    return tmp_path / "served"


@pytest.fixture
def download(served, tmp_path, monkeypatch):
    """Runs the script against a server on loopback, and returns its exit status."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def download():
        try:
            main([str(tmp_path / "sample"), "--source", f"http://127.0.0.1:{server.server_port}"])
        except SystemExit as stop:
            return stop.code
        return 0

    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield download
        server.shutdown()


@pytest.fixture
def small_files(served, monkeypatch):
    files = []
    for name, content in CONTENT.items():
        (served / name).write_bytes(content)
        files.append(File(name, name, len(content), hashlib.sha256(content).hexdigest()))
    monkeypatch.setattr(download_sample, "FILES", files)


def saved(tmp_path):
    return {path.name: path.read_bytes() for path in tmp_path.glob("sample/*")}


def test_files_are_fetched_once(download, small_files, served, tmp_path, capsys):
    assert download() == 0
    assert "uavloc locate" in capsys.readouterr().out
    (served / "map.tif").unlink()
    assert download() == 0
    assert saved(tmp_path) == CONTENT


@pytest.mark.parametrize("content", [b"a FLIGHT", b"a fl", b"a flight and more", None])
def test_a_changed_or_missing_file_is_not_kept(download, small_files, served, tmp_path, content):
    (served / "flight.mp4").unlink()
    if content:
        (served / "flight.mp4").write_bytes(content)
    assert download() == 2
    assert list(saved(tmp_path)) == ["map.tif"]


def test_the_users_own_file_is_not_replaced(download, small_files, tmp_path):
    (tmp_path / "sample").mkdir()
    (tmp_path / "sample" / "map.tif").write_bytes(b"mine")
    assert download() == 2
    assert saved(tmp_path) == {"map.tif": b"mine"}


def test_the_pins_are_those_of_the_real_files(download, served, real_data, tmp_path):
    for file in download_sample.FILES:
        (served / file.remote_path).symlink_to(real_data / "flights/nust-video" / file.name)
    assert download() == 0
    assert set(saved(tmp_path)) == {"map.tif", "flight.mp4"}
