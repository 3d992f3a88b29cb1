"""The frames that a report lists, as columns for its script."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from uavloc.arrays import Indices
from uavloc.outputs.backdrop import Sheet
from uavloc.outputs.gnss import Audit
from uavloc.outputs.shapes import Shapes

# More frames than this are cut into this many slices of time, each finer than a screen's pixel.
_ALL_ROWS, _SLICES = 12_000, 2_400
_STATUSES = ("fix", "tracked", "lost")
_NUMBERS = {"time_s": 3, "error_m": 2, "score": 2, "inliers": 0, "height_m": 1, "heading_deg": 1}


def listed_rows(shapes: Shapes, audit: Audit | None, required: Iterable[int]) -> Indices:
    """Every row; or of a long flight, each slice's first of each status and its worst frames."""
    count = len(shapes.fixes)
    if count <= _ALL_ROWS:
        return np.arange(count)
    slices = np.arange(count) * _SLICES // count
    status = np.array([_STATUSES.index(fix.status) for fix in shapes.fixes])
    chosen = [
        np.unique(slices * 3 + status, return_index=True)[1],
        np.array([count - 1, *required]),
    ]
    measures = [np.array([fix.error_m for fix in shapes.fixes], float)]
    measures += [audit.distances_m] if audit else []
    starts = np.searchsorted(slices, np.arange(_SLICES))
    chosen += [np.lexsort((-np.nan_to_num(values), slices))[starts] for values in measures]
    return np.unique(np.concatenate(chosen))


def columns(shapes: Shapes, audit: Audit | None, sheet: Sheet, rows: Indices) -> dict[str, Any]:
    fixes = [shapes.fixes[row] for row in rows]
    stretch = np.full(len(shapes.fixes), -1)
    for number, members in enumerate(shapes.stretches):
        stretch[members] = number
    # A frame's method, or why it is lost: few texts, each stored once.
    texts: dict[str, int] = {}
    why = [texts.setdefault(f.method if f.placed else f.reason, len(texts)) for f in fixes]
    rings = [shapes.footprints.get(row, np.empty((0, 2)))[:-1] for row in rows.tolist()]
    corners = _listed(sheet.place(np.concatenate([np.empty((0, 2)), *rings])).ravel(), 1)
    ends = np.cumsum([2 * len(ring) for ring in rings]).tolist()
    table = {
        "row": rows.tolist(),
        "frame": [fix.frame for fix in fixes],
        "status": [_STATUSES.index(fix.status) for fix in fixes],
        "stretch": stretch[rows].tolist(),
        "why": why,
        "texts": list(texts),
        "footprint": [corners[start:end] for start, end in zip([0, *ends], ends, strict=False)],
    }
    table |= {name: _listed([getattr(f, name) for f in fixes], n) for name, n in _NUMBERS.items()}
    table["lat"], table["lon"] = _listed(shapes.centres[rows].T, 6)
    table["center"] = _listed(sheet.place(shapes.centres[rows]).T, 2)
    if np.isfinite(shapes.cameras).any():
        table["camera"] = _listed(sheet.place(shapes.cameras[rows]).T, 2)
    if audit:
        recorded = np.array([(f.recorded.gnss_lat, f.recorded.gnss_lon) for f in fixes], float)
        table["gnss"] = _listed(sheet.place(recorded).T, 2)
        table["gnss_m"] = _listed(audit.distances_m[rows], 1)
    return table


def _listed(values: Any, digits: int) -> Any:
    """Rounded numbers as nested lists, with None for what is missing."""
    numbers = np.asarray(values, float).round(digits)
    return np.where(np.isfinite(numbers), numbers.astype(object), np.array(None)).tolist()
