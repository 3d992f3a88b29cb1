"""uavloc's own layout: a dataset.yaml that names the files of one site, or of several."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ConfigDict, Field

from uavloc.errors import InputError
from uavloc.evaluation.dataset import Site
from uavloc.evaluation.layouts.truth_table import read_truth
from uavloc.io.yamlfile import read_yaml
from uavloc.settings.base import Section
from uavloc.settings.load import validated
from uavloc.settings.maps import Box
from uavloc.settings.options import as_overrides


class _Camera(Section):
    pitch: float | None = None
    focal35: float | None = None
    height: float | None = None
    calibration: str | None = None


class _Description(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a folder may be called 2024

    map: str | list[str] = Field(min_length=1)
    frames: str
    truth: str
    sequence: bool = True
    name: str | None = None
    camera: _Camera | None = None
    calibration: str | None = None
    telemetry: str | None = None
    time_offset: float | None = None
    dem: str | None = None
    crs: str | None = None
    bounds: Box | None = None
    truth_error_m: float | None = None
    wrong_m: float | None = None


def read(path: Path) -> list[Site]:
    """Keys beside `sites` hold for each of them."""
    file = path / "dataset.yaml" if path.is_dir() else path
    if file.suffix.lower() not in (".yaml", ".yml") or not file.is_file():
        return []
    data = read_yaml(file)
    if not (isinstance(data, Mapping) and "sites" in data):
        return [_site(file, data, file.resolve().parent.name, str(file))]
    shared = dict(data)
    sites = shared.pop("sites")
    if not (isinstance(sites, Mapping) and sites and all(type(s) is dict for s in sites.values())):
        raise InputError(f"{file}: `sites` should hold names, each with its map, frames and truth")
    return [
        _site(file, shared | {"name": name} | own, str(name), f"{file}, site {name}")
        for name, own in sites.items()
    ]


def _site(file: Path, data: object, name: str, source: str) -> Site:
    given = validated(_Description, data, source)

    def existing(key: str, value: str) -> Path:
        path = file.parent / Path(value.replace("\\", "/")).expanduser()
        if not value or not path.exists():
            raise InputError(f"{source}: {key} is {value!r}, which does not exist: correct it")
        return path

    options = given.model_dump(include={"telemetry", "calibration", "dem", "crs", "bounds"})
    options |= given.camera.model_dump(exclude_none=True) if given.camera else {}
    for key in ("telemetry", "calibration", "dem"):
        options[key] = options[key] and existing(key, options[key])
    options |= {"independent": not given.sequence, "time_offset": given.time_offset}
    limits = given.model_dump(include={"truth_error_m", "wrong_m"}, exclude_none=True)
    maps = [given.map] if isinstance(given.map, str) else given.map
    truth_file = existing("truth", given.truth)
    truths, notes = read_truth(truth_file)
    return Site(
        given.name or name,
        [existing("map", value) for value in maps],
        existing("frames", given.frames),
        truth_file,
        truths,
        as_overrides(options) | {f"evaluation.{key}": value for key, value in limits.items()},
        notes=notes,
    )
