"""Listing a dataset's folders."""

from pathlib import Path

from uavloc.io.files import natural_key


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in natural order and without hidden files; nothing for a file."""
    found = folder.iterdir() if folder.is_dir() else ()
    shown = (path for path in found if not path.name.startswith((".", "__MACOSX")))
    return sorted(shown, key=lambda path: natural_key(path.name))
