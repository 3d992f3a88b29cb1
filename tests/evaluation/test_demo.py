import json

from uavloc.cli.app import run


def test_the_demo_places_its_flight_and_keeps_its_folder(tmp_path, capsys):
    command = ["demo", "-o", str(tmp_path / "demo"), "--seconds", "2", "--json"]
    assert run(command) == 0
    scores = json.loads(capsys.readouterr().out)["system"]
    assert scores["placed"] == scores["frames"] == 10
    assert scores["max_m"] < 1
    assert (tmp_path / "demo/run/report.html").is_file()
    assert run(command) == 2
