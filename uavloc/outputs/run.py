"""The run folder: written once, and read back whole wherever it has been moved."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uavloc.errors import InputError
from uavloc.files import replacing
from uavloc.geometry.georeference import Georeference
from uavloc.outputs.geojson import GEOJSON_FILE, write_geojson
from uavloc.outputs.rows import RECORDED_FILE, read_rows, write_rows
from uavloc.outputs.shapes import Shapes
from uavloc.outputs.summary import Summary, summarize
from uavloc.settings import Settings
from uavloc.track.result import Track
from uavloc.version import __version__

if TYPE_CHECKING:
    from uavloc.flights.flight import Flight
    from uavloc.maps.store import Map

FORMAT_VERSION = 1
RUN_FILE = "run.json"


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    track: Track
    settings: Settings
    summary: Summary
    inputs: dict[str, Any]


def write_run(
    folder: str | Path,
    track: Track,
    site: Map,
    flight: Flight,
    settings: Settings,
    seconds_by_stage: Mapping[str, float],
) -> Summary:
    """Write every file of a run into an existing folder, and return the summary.

    `seconds_by_stage` are consecutive stages, whose sum is the time so far; the time spent here is
    added as `outputs`. run.json comes last, so a folder without it is an unfinished run.
    """
    started, folder = time.perf_counter(), Path(folder)
    (folder / RUN_FILE).unlink(missing_ok=True)
    shapes = Shapes(track.fixes, connected=not settings.track.independent)
    summary = summarize(shapes, [*flight.notes, *track.notes])
    files = write_rows(folder, track.fixes)
    write_geojson(folder / GEOJSON_FILE, shapes)
    stages = {**seconds_by_stage, "outputs": time.perf_counter() - started}
    summary["seconds"] = round(sum(stages.values()), 3)
    record = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "summary": summary,
        "seconds_by_stage": {name: round(seconds, 3) for name, seconds in stages.items()},
        "track_seconds_by_stage": {k: round(v, 3) for k, v in track.seconds_by_stage.items()},
        "inputs": {"flight": {"path": str(flight.path)}, "map": {"path": str(site.path)}},
        "georeference": asdict(site.source),
        "settings": settings.model_dump(mode="json"),
        "files": [*files, GEOJSON_FILE],
    }
    with replacing(folder / RUN_FILE) as temporary:
        temporary.write_text(json.dumps(record, indent=2, allow_nan=False) + "\n", "utf-8")
    return summary


def read_run(folder: str | Path) -> Run:
    """Read a run back. Its flight and its map need not be at hand."""
    from uavloc.settings.load import validated

    folder = Path(folder)
    path = folder / RUN_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not a finished run (it has no {RUN_FILE}): "
            "give the folder that `uavloc locate -o` wrote"
        )
    try:
        record = json.loads(path.read_bytes())
        version = record["format_version"]
        if version == FORMAT_VERSION:
            crs, affine = record["georeference"]["crs"], tuple(record["georeference"]["affine"])
            summary, inputs, settings = record["summary"], record["inputs"], record["settings"]
            count, notes = summary["frames"], summary["notes"]
            recorded, stages = RECORDED_FILE in record["files"], record["track_seconds_by_stage"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}): run `uavloc locate` again") from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version!r} and uavloc {__version__} reads format "
            f"{FORMAT_VERSION}: use the version that wrote it, or run `uavloc locate` again"
        )
    fixes = read_rows(folder, Georeference(crs, affine), count=count, recorded=recorded)
    track = Track(fixes, stages, notes)
    return Run(folder, track, validated(Settings, settings, str(path)), summary, inputs)
