"""The file that describes a built map, and whose presence says that the map is finished."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from uavloc.arrays import Size
from uavloc.errors import InputError
from uavloc.geometry.georeference import Georeference

MANIFEST = "uavloc-map.json"
FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    fingerprint: str
    built_by: str
    sources: list[str]
    settings: dict[str, Any]
    source: Georeference
    grid: Georeference
    size: Size
    gsd_m: float
    area_m2: float
    is_colour: bool
    feature_count: int
    terrain: Georeference | None
    notes: list[str]
    file_bytes: dict[str, int]


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = json.dumps({"format": FORMAT, **asdict(manifest)}, indent=2)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a map whose files are all there, at their full length."""
    try:
        data = json.loads((folder / MANIFEST).read_bytes())
        version = data.pop("format")
        if version == FORMAT:
            for key in ("source", "grid", "terrain"):
                data[key] = data[key] and Georeference(data[key]["crs"], tuple(data[key]["affine"]))
            manifest = Manifest(**data | {"size": tuple(data["size"])})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder / MANIFEST} cannot be read ({error}): build the map again"
        ) from None
    if version != FORMAT:
        raise InputError(
            f"{folder} is a map of format {version}, and this uavloc reads format {FORMAT}: "
            "build the map again"
        )
    for name, length in manifest.file_bytes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != length:
            raise InputError(
                f"{folder / name} is missing or cut short: copy or build the map again"
            )
    return manifest
