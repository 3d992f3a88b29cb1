import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import flown
from uavloc.cli.app import run
from uavloc.errors import InputError
from uavloc.jobs.locate import Job, run_job
from uavloc.settings.load import load_settings
from uavloc.track.odometry import Odometry

STOPPABLE = [sys.executable, str(Path(__file__).with_name("stoppable.py"))]


@pytest.fixture(scope="module")
def unbroken(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    for kind in flown.PLANS:
        run_job(Job(flown.flight(site, kind), (site.path,), folder / kind))
    return {kind: flown.results(folder / kind) for kind in flown.PLANS}


def locate(site, kind, output):
    return ["locate", str(flown.flight(site, kind)), "--map", str(site.path), "-o", str(output)]


def stopping(tmp_path, signal_name):
    return os.environ | {"STOP_NOTE": str(tmp_path / "note"), "STOP_SIGNAL": signal_name}


def interrupt(stage, done, total):
    raise KeyboardInterrupt


@contextmanager
def files_limited_to(size):
    """The kernel fails writes past this size as on a full disk: a part, then an error."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("kind", "signal_name", "status"), [("video", "SIGKILL", -9), ("photos", "SIGINT", 130)]
)
def test_a_stopped_run_keeps_its_work_and_resumes_to_the_same_result(
    site, unbroken, tmp_path, monkeypatch, kind, signal_name, status
):
    arguments = locate(site, kind, tmp_path / "run")
    environment = stopping(tmp_path, signal_name)
    stopped = subprocess.run(
        [*STOPPABLE, *arguments, "--workers", "1"], env=environment, capture_output=True, text=True
    )
    assert stopped.returncode == status
    assert "Traceback" not in stopped.stderr
    assert not list(tmp_path.glob("run/[!.]*"))
    assert run(arguments) == 2

    stepped, step = [], Odometry.step
    monkeypatch.setattr(Odometry, "step", lambda *a, **k: stepped.append(1) or step(*a, **k))
    assert run([*arguments, "--resume", "--workers", "2"]) == 0
    assert 0 < len(stepped) <= flown.PLANS[kind].frames / 2 + 1
    assert flown.results(tmp_path / "run") == unbroken[kind]


@pytest.mark.parametrize("size", [10, 1_500, 20_000, 200_000])
def test_a_full_disk_is_one_line_and_the_run_resumes(site, unbroken, tmp_path, capsys, size):
    arguments = locate(site, "photos", tmp_path / "run")
    with files_limited_to(size):
        status = run(arguments)
    assert status == 1
    assert "make room" in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.glob("run/[!.]*"))
    assert run([*arguments, "--resume"]) == 0
    assert flown.results(tmp_path / "run") == unbroken["photos"]


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_batch_takes_its_processes_with_it(site, unbroken, tmp_path, signal_number):
    jobs = [{"flight": str(flown.flight(site, "photos")), "output": "run"}]
    arguments = ["batch", flown.write_batch(tmp_path, site.path, jobs)]
    note = tmp_path / "note"
    environment = stopping(tmp_path, "none")
    with subprocess.Popen(STOPPABLE + arguments, env=environment, stdout=subprocess.PIPE) as batch:
        flown.wait_until(note.exists)
        batch.send_signal(signal_number)
        batch.communicate(timeout=300)  # the pipe stays open while any of its processes lives
    assert batch.returncode in (-signal.SIGKILL, 130)
    assert not list(tmp_path.glob("run/[!.]*"))
    assert run([*locate(site, "photos", tmp_path / "run"), "--resume"]) == 0
    assert flown.results(tmp_path / "run") == unbroken["photos"]


def test_an_interrupted_replacement_leaves_the_old_run_whole(site, tmp_path):
    job = Job(flown.flight(site, "photos") / "000.jpg", (site.path,), tmp_path)
    run_job(job)
    before = (tmp_path / "run.json").read_text()
    changed = Job(job.flight, job.maps, tmp_path, load_settings("fast"))
    with pytest.raises(KeyboardInterrupt):
        run_job(changed, overwrite=True, progress=interrupt)
    assert (tmp_path / "run.json").read_text() == before
    run_job(changed, resume=True)
    assert (tmp_path / "run.json").read_text() != before


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("change", ["photo", "another photo", "telemetry", "setting"])
def test_changed_inputs_or_settings_are_noticed(site, tmp_path, finished, change):
    source, photos, log = flown.flight(site, "photos"), tmp_path / "photos", tmp_path / "log.csv"
    photos.mkdir()
    shutil.copy(source / "000.jpg", photos)
    log.write_text("frame,height_m\n000.jpg,100\n")
    values = {"flight.telemetry": log}

    def go(**options):
        job = Job(photos, (site.path,), tmp_path / "run", load_settings(None, values))
        return run_job(job, resume=True, **options)

    if finished:
        go()
    else:
        with pytest.raises(KeyboardInterrupt):
            go(progress=interrupt)
    match change:
        case "photo":
            shutil.copy(source / "001.jpg", photos / "000.jpg")
        case "another photo":
            shutil.copy(source / "001.jpg", photos)
        case "telemetry":
            log.write_text("frame,height_m\n000.jpg,90\n")
        case "setting":
            values["search.effort"] = 2
    with pytest.raises(InputError, match="other inputs or settings"):
        go()
    assert go(overwrite=True)["placed"] == len(list(photos.iterdir()))
