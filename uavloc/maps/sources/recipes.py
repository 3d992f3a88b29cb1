"""A map described in YAML: its sources, and the settings that they need."""

from glob import glob
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from uavloc.errors import InputError
from uavloc.io.files import natural_key
from uavloc.io.yamlfile import read_yaml
from uavloc.settings.load import anchored, validated
from uavloc.settings.maps import MapSettings

SUFFIXES = {".yaml", ".yml"}


class Recipe(MapSettings):
    sources: Annotated[
        list[Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]],
        BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
        Field(min_length=1),
    ]


def read_recipe(path: Path, given: MapSettings) -> tuple[list[Path], MapSettings]:
    """The recipe's sources, and its settings with those `given` laid over them."""
    data = read_yaml(path)
    if isinstance(data, dict):
        data = anchored(data, path.parent, MapSettings)
    recipe = validated(Recipe, data, path)
    sources = []
    for pattern in recipe.sources:
        if (source := path.parent / Path(pattern).expanduser()).exists():
            sources.append(source)
        elif names := glob(pattern, root_dir=path.parent):  # noqa: PTH207 - it may be absolute
            sources += [path.parent / name for name in sorted(names, key=natural_key)]
        else:
            raise InputError(f"{path}: nothing matches {pattern!r}: paths start from the recipe")
    settings = recipe.model_dump(exclude={"sources"}) | given.model_dump(exclude_defaults=True)
    return sources, MapSettings(**settings)
