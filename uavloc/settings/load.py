"""Settings from a preset or a file, with single values laid over them."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from uavloc.errors import InputError
from uavloc.settings import Settings

Model = TypeVar("Model", bound=BaseModel)
PRESETS = ("default", "fast", "thorough", "paper")
_PRESET_FOLDER = Path(__file__).parent.parent / "presets"
_SHOWN_CHARACTERS = 60
_MAX_SECTIONS = 8  # more dots than any setting has; the rest is reported as one unknown name


def load_settings(
    config: str | Path | None = None, overrides: Mapping[str, object] | None = None
) -> Settings:
    """The settings of a preset or a YAML file, then `overrides`, whose None values are ignored.

    Keys may be nested or dotted, as in "flight.pitch_deg". A file starts from the preset that its
    `preset` key names, and its paths are relative to the file.
    """
    data = {} if config is None else _read_config(config)
    given = {key: value for key, value in (overrides or {}).items() if value is not None}
    source = "the options"
    # An option may complete the file, as --radius does `near`, so both are judged together.
    blamed = " with ".join(str(name) for name, used in ((config, data), (source, given)) if used)
    return validated(Settings, merged(data, nested(given, source)), blamed)


def is_preset(name: object) -> bool:
    return isinstance(name, str) and name.lower() in PRESETS


def _read_config(config: str | Path) -> dict[str, Any]:
    from uavloc.io.yamlfile import read_yaml

    path = _PRESET_FOLDER / f"{str(config).lower()}.yaml" if is_preset(config) else Path(config)
    if not path.exists():
        raise InputError(
            f"{config} is neither a settings file nor a preset: "
            f"check the path, or choose from {', '.join(PRESETS)}"
        )
    data = nested(read_yaml(path), str(path))
    preset = data.pop("preset", None)
    if preset is not None and not is_preset(preset):
        raise InputError(f"{path}: no preset is called {preset!r}: use {', '.join(PRESETS)}")
    return merged(_read_config(preset) if preset else {}, anchored(data, path.parent))


def nested(data: object, source: str) -> dict[str, Any]:
    """Settings with their dotted keys opened into sections."""
    if not isinstance(data, Mapping | None):
        raise InputError(f"{source} does not hold settings: write `name: value` lines")
    tree: dict[str, Any] = {}
    seen = set()
    for name, value in _leaves(data or {}):
        if name in seen:
            raise InputError(f"{source}: {name} is given twice: keep one")
        seen.add(name)
        for key in reversed(name.split(".", _MAX_SECTIONS)):
            value = {key: value}
        tree = merged(tree, value)
    return tree


def _leaves(data: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` laid on `base`, section by section."""
    result = dict(base)
    for key, value in over.items():
        # None over a section is a heading with nothing under it.
        is_section = isinstance(result.get(key), dict) and isinstance(value, dict | None)
        result[key] = merged(result[key], value or {}) if is_section else value
    return result


def anchored(
    data: Mapping[str, Any], folder: Path, model: type[BaseModel] = Settings
) -> dict[str, Any]:
    """Nested settings from a file in `folder`: paths made relative to it, bare headings dropped."""
    result = dict(data)
    for key, value in data.items():
        if key not in model.model_fields:
            continue
        kind = model.model_fields[key].annotation
        if section := _model_in(kind):
            if value is None:
                del result[key]
            elif isinstance(value, dict):
                result[key] = anchored(value, folder, section)
        elif isinstance(value, str) and Path in (kind, *get_args(kind)):
            result[key] = folder / Path(value).expanduser()
    return result


def validated(model: type[Model], data: object, source: str | Path) -> Model:
    """`data` as a `model`, or an InputError that names `source`, the first fault and its cure."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also leaves a required one missing; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = ".".join(str(part) for part in fault["loc"])
    shown = repr(fault["input"])[:_SHOWN_CHARACTERS]
    match fault["type"]:
        case "extra_forbidden":
            problem = f"unknown setting {place!r}: {_suggestion(model, fault['loc'])}"
        case "missing":
            problem = f"{place} is missing: add it"
        case "value_error":
            problem = f"{place}: " * bool(place) + str(fault["ctx"]["error"])
        case "model_type" | "dict_type":
            problem = f"{place or 'the content'} is {shown}: write `name: value` lines there"
        case _:
            problem = f"{place} is {shown}: {fault['msg'].replace('Input should', 'it should', 1)}"
    raise InputError(f"{source}: {problem}")


def _suggestion(model: type[BaseModel], location: tuple[int | str, ...]) -> str:
    section = model
    for part in location[:-1]:
        if part in section.model_fields:
            section = _model_in(section.model_fields[str(part)].annotation) or section
    unknown = str(location[-1]).lower().replace("-", "_")
    names = list(section.model_fields)
    elsewhere = [name for name in _dotted_names(model) if name.endswith(f".{unknown}")]
    longer = [name for name in names if name.startswith(f"{unknown}_")]
    if close := longer or elsewhere or get_close_matches(unknown, names, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(names)}"


def _dotted_names(model: type[BaseModel]) -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        inner = _model_in(field.annotation)
        names += [f"{name}.{rest}" for rest in _dotted_names(inner)] if inner else [name]
    return names


def _model_in(annotation: object) -> type[BaseModel] | None:
    """The model in a type such as `Section`, `Section | None` or `list[Section]`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
