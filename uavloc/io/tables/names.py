"""Matching the file names in a table to real ones."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from uavloc.arrays import Indices
from uavloc.errors import InputError

_SUFFIX = re.compile(r"\.[a-z][a-z\d]{1,3}$")
_WHOLE_NUMBER = re.compile(r"0*(\d+?)(?:[.,]0{1,2})?")


def _file(name: str) -> str:
    return unicodedata.normalize("NFKC", name.replace("\\", "/").rpartition("/")[2]).casefold()


def _stem(name: str) -> str:
    """A spreadsheet makes 7 or 7.0 of 007."""
    stem = _SUFFIX.sub("", _file(name))
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(stem)) else stem


def match_names(names: Sequence[str], cells: Sequence[str], source: Path) -> Indices:
    """For each name, the index of the cell that means it, or -1.

    A cell may differ in its folder, letter case, suffix and leading zeros, as long as it fits
    one name alone. Two cells for one name are an error.
    """
    found = np.full(len(names), -1)
    left = list(range(len(cells)))
    keys: tuple[Callable[[str], str], ...] = (str, _file, _stem)
    for key in keys:
        if not left or (found >= 0).all():
            break
        owners: dict[str, int | None] = {}
        for index, name in enumerate(map(key, names)):
            owners[name] = None if name in owners else index
        taken, unmatched = found >= 0, []
        for row in left:
            owner = owners.get(key(cells[row]))
            if owner is None or taken[owner]:
                unmatched.append(row)
            elif found[owner] >= 0:
                raise InputError(f"{source} has two rows for {names[owner]!r}: remove one")
            else:
                found[owner] = row
        left = unmatched
    return found
