import json
import re
import subprocess
import sys
from pathlib import Path

from tests.flown import flight, truth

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


def test_the_count_of_false_fixes_tells_right_places_from_wrong(site, tmp_path):
    dataset = flight(site, "photos").parent
    honest = run("false_fixes.py", dataset, "--count=6", "--config=fast")
    assert honest.returncode == 0
    assert "0 wrong in 6 trials" in honest.stdout
    assert re.search(r"on map: .*\d right", honest.stdout)

    rows = [
        f"{row['frame']},{float(row['center_lat']) + 8e-4},{row['center_lon']}"
        for row in truth(dataset / "frames")
    ]
    (tmp_path / "truth.csv").write_text("\n".join(["frame,center_lat,center_lon", *rows]))
    described = {"map": str(site.path), "frames": str(dataset / "frames"), "truth": "truth.csv"}
    (tmp_path / "dataset.yaml").write_text(json.dumps(described))
    misled = run("false_fixes.py", tmp_path, "--count=6", "--config=fast")
    assert misled.returncode == 1
    assert "WRONG, on map" in misled.stdout
