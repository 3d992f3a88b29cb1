"""Download a real flight and its map (5 MB): python scripts/download_sample.py [FOLDER]

A 45 s video over the NUST campus in Islamabad and an orthophoto of it, from Mughal et al. 2021,
published under the BSD 2-Clause licence at github.com/m-hamza-mughal/Aerial-Template-Matching.
"""

import argparse
import hashlib
import shlex
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from uavloc.errors import InputError
from uavloc.io.files import replacing

COMMIT = "d9c5032d0edba93d3d44a11aba66e55abb44fc5a"
SOURCE = f"https://raw.githubusercontent.com/m-hamza-mughal/Aerial-Template-Matching/{COMMIT}"
TIMEOUT_S = 60


class File(NamedTuple):
    name: str
    remote_path: str
    size: int
    sha256: str


FILES = (
    File(
        "map.tif",
        "SIFT-based/1.tif",
        1_608_052,
        "6d111b7def8d231c7ddaf433df8a28569b214eee7f2a07b21ebbb5d7d0b546c4",
    ),
    File(
        "flight.mp4",
        "SIFT-based/our_data.mp4",
        3_715_661,
        "b6cee80256c9ccc0ddb8196d5175e311d282d064a007c70bc0f91f2188396ed8",
    ),
)


def download(file: File, source: str, folder: Path) -> None:
    """Put `file` in `folder`, unless it is there. Only the pinned bytes are ever written."""
    path, url = folder / file.name, f"{source.rstrip('/')}/{file.remote_path}"
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != file.sha256:
            raise InputError(f"{path} exists and is not the sample: choose another folder")
        return
    try:
        with urlopen(url, timeout=TIMEOUT_S) as response:
            content = response.read(file.size + 1)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"{url} cannot be fetched ({error}): check the connection") from None
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise InputError(f"{url} did not give the pinned SHA-256, so nothing was kept: try again")
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("sample"))
    parser.add_argument("--source", default=SOURCE, help="a mirror of the repository's files")
    options = parser.parse_args(arguments)
    try:
        for file in FILES:
            download(file, options.source, options.folder)
    except (InputError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    site, flight = (str(options.folder / file.name) for file in FILES)
    print("Next:", shlex.join(["uavloc", "locate", flight, "--map", site, "-o", "run"]))


if __name__ == "__main__":
    main()
