"""Locate a survey flight, then blend its frames into one GeoTIFF."""

import argparse
from pathlib import Path

from uavloc import write_mosaic
from uavloc.jobs.locate import Job, run_job
from uavloc.outputs.summary import describe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flight", type=Path, help="a video or a folder of photos")
    parser.add_argument("map", type=Path)
    parser.add_argument("folder", type=Path, help="receives run/ and mosaic.tif")
    options = parser.parse_args()

    job = Job(options.flight, (options.map,), options.folder / "run")
    print(describe(run_job(job, resume=True)))
    mosaic = write_mosaic(job.output, options.folder / "mosaic.tif")
    print(f"{mosaic.path}: {mosaic.frames} frames at {mosaic.gsd_m:.2f} m a pixel")


if __name__ == "__main__":
    main()
