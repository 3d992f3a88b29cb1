from pathlib import Path

import pytest

from uavloc.errors import InputError
from uavloc.settings import Settings
from uavloc.settings.load import PRESETS, load_settings
from uavloc.settings.options import KEYS, as_overrides

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=None):
        (tmp_path / "my.yaml").write_text(text)
        return load_settings(tmp_path / "my.yaml", overrides)

    return load


def dotted(data, prefix=""):
    for key, value in data.items():
        yield from dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


def test_the_default_preset_and_an_empty_file_are_the_defaults(load):
    assert load_settings() == load_settings("default") == load("search:\n# effort: 2") == Settings()


def test_the_paper_preset_is_the_filter_alone_on_each_frame():
    paper = load_settings("paper")
    assert paper.search.proposers == ("filtered",)
    assert not paper.search.verify
    assert paper.track.independent


def test_the_other_presets_differ_in_effort_and_always_verify():
    fast, default, thorough = (load_settings(n).search for n in ("fast", "default", "thorough"))
    assert fast.effort < default.effort < thorough.effort
    assert fast.verify and default.verify and thorough.verify
    assert {path.stem for path in (ROOT / "uavloc/presets").iterdir()} == set(PRESETS)


def test_options_go_over_the_file_and_the_file_over_its_preset(load):
    text = "preset: Fast\nsearch: {effort: 3}\ntrack.max_drift_m: 5\nworkers: 2"
    settings = load(text, {"track.max_drift_m": 7, "workers": None})
    assert settings.search.proposers == load_settings("fast").search.proposers
    assert (settings.search.effort, settings.track.max_drift_m, settings.workers) == (3, 7, 2)


def test_an_option_can_complete_the_file(load):
    assert load("search.near: [1, 2]", {"search.radius_m": 50}).search.near == (1, 2)


def test_paths_in_a_file_are_relative_to_it_and_those_of_options_are_not(load, tmp_path):
    settings = load("map: {dem: hills.tif}", {"flight.telemetry": "log.csv"})
    assert settings.map.dem == tmp_path / "hills.tif"
    assert settings.flight.telemetry == Path("log.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search: {efort: 2}", "unknown setting 'search.efort': did you mean effort?"),
        ("effort: 2", "did you mean search.effort?"),
        ("flight: {pitch: -45}", "did you mean pitch_deg?"),
        ("zzz: 1", "choose from map, flight"),
        ("search: {effort: -1}", "search.effort is -1: it should be greater than 0"),
        ("search: {effort: .nan}", "search.effort is nan"),
        ("search:\n  effort: 2,5", "search.effort is '2,5'"),
        ("search: {near: [1, 2]}", "--near and --radius go together"),
        ("search: {effort: 1}\nsearch.effort: 2", "search.effort is given twice"),
        ("search: fast", "write `name: value` lines"),
        ("- fast", "does not hold settings"),
        ("preset: quick", "no preset is called 'quick'"),
    ],
)
def test_a_bad_setting_gets_one_line_with_the_file_the_cause_and_the_remedy(load, text, message):
    with pytest.raises(InputError, match=r"my\.yaml") as refusal:
        load(text)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(InputError, match="default, fast, thorough, paper"):
        load_settings("quick")


def test_every_short_option_names_a_setting():
    assert set(KEYS.values()) <= set(dotted(Settings().model_dump()))


@pytest.mark.parametrize("text", ["33.6", "33,6,72,9", "north,east"])
def test_a_malformed_position_is_refused(text):
    with pytest.raises(InputError, match="LAT,LON"):
        as_overrides({"near": text})


def test_the_example_files_load_and_show_the_true_defaults():
    assert load_settings(ROOT / "configs/settings.yaml") == Settings()
    oblique = load_settings(ROOT / "configs/oblique-video.yaml")
    assert (oblique.flight.pitch_deg, oblique.search) == (-45, load_settings("thorough").search)


def test_the_manual_has_every_key_that_no_other_page_has():
    manual = (ROOT / "docs/settings.md").read_text("utf-8")
    keys = dotted(Settings().model_dump(exclude={"filter", "evaluation"}))
    assert not [key for key in keys if f"`{key}`" not in manual]
