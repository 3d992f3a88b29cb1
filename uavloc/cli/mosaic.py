"""`uavloc mosaic`."""

from typing import Annotated

import typer

from uavloc.cli import options
from uavloc.cli.console import print_json, progress_bar, say
from uavloc.cli.export import MovedFlight, RunFolder


def mosaic(
    run: RunFolder,
    output: options.Output,
    gsd_m: Annotated[
        float | None,
        typer.Option("--gsd", metavar="M", help="Metres a pixel; the flight's own by default."),
    ] = None,
    flight: MovedFlight = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Blend a run's placed frames into a Cloud Optimized GeoTIFF."""
    from dataclasses import asdict

    from uavloc.outputs.mosaic import write_mosaic

    with progress_bar() as progress:
        made = write_mosaic(
            run, output, gsd_m=gsd_m, flight=flight, overwrite=overwrite, progress=progress
        )
    if as_json:
        print_json(asdict(made))
        return
    say(
        f"Wrote {made.path}: {made.size[0]:,} x {made.size[1]:,} pixels of {made.gsd_m:.3g} m, "
        f"from {made.frames:,} frame{'s' * (made.frames != 1)}."
    )
