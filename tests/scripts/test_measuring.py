import re
import subprocess
import sys
from pathlib import Path

from tests.flown import flight

SCRIPTS = Path(__file__).parents[2] / "scripts"


def run(script, *arguments):
    command = [sys.executable, SCRIPTS / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_benchmark_runs_both_sides(site):
    printed = run("benchmark.py", flight(site, "photos"), site.path, "--sample=2").stdout
    assert "uavloc placed 8 of 8" in printed
    assert "stock placed 2 of 2, 2 within" in printed
    assert re.search(r"CPU: .* times as fast", printed)


def test_the_calibration_scores_its_flights_and_keeps_them(site, landscape, tmp_path):
    arguments = tmp_path, "--pair", landscape, landscape, "--photos=4", "--size=320x180"
    arguments += "--only", "15,flat,pitch-90"
    first = run("calibrate_radii.py", *arguments)
    assert first.returncode == 0, first.stderr
    label, frames, placed, *_, median, _, _, holds, _, _ = first.stdout.splitlines()[-1].split()
    assert (label, frames, placed, holds) == ("all", "4", "100%", "100%")
    assert float(median) < 1
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/truth.csv")}
    assert written
    assert run("calibrate_radii.py", *arguments, "--render-only").returncode == 0
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/truth.csv")}


def test_the_count_of_false_fixes_sees_a_frame_that_is_placed(site):
    arguments = site.path, flight(site, "photos"), "--count=2", "--config=fast"
    plain, mirrored = (run("false_fixes.py", *arguments, *more) for more in ([], ["--mirror"]))
    assert (plain.returncode, mirrored.returncode) == (1, 0)
    assert "2 of 2 placed" in plain.stdout
    assert "0 of 2 placed" in mirrored.stdout
