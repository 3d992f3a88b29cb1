"""`uavloc retrieve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from uavloc.cli import options
from uavloc.cli.console import note, print_json, print_table, progress_bar, say
from uavloc.jobs.failure import NOTHING_PLACED


def retrieve(
    target: Annotated[Path, typer.Argument(metavar="TARGET", help="A picture of the target.")],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The images to search.")],
    filter_name: Annotated[
        str | None,
        typer.Option("--filter", metavar="NAME", help="The filter; invariant-factor by default."),
    ] = None,
    config: options.Config = None,
    assignments: options.Set = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Say which images contain a target, and where."""
    from uavloc.jobs.retrieval import retrieve_target

    settings = options.settings_from(config, assignments, filter=filter_name, workers=workers)
    with progress_bar() as progress:
        result = retrieve_target(target, folder, settings, progress)
    errors = [row["error"] for row in result["images"] if "error" in row]
    for message in result["notes"] + errors:
        note(f"warning: {message}")
    if as_json:
        print_json(result)
    else:
        if result["found"]:
            header = ["image", "x", "y", "scale", "rotation_deg", "matches"]
            print_table(header, (_cells(row) for row in result["images"] if row["present"]))
        unread = f"; {len(errors)} more could not be read" if errors else ""
        say(f"found in {result['found']} of {len(result['images']) - len(errors)} images{unread}")
    if not result["found"]:
        raise typer.Exit(NOTHING_PLACED)


def _cells(row: dict[str, Any]) -> list[object]:
    return [row["image"], *row["center_xy"], row["scale"], row["rotation_deg"], row["matches"]]
