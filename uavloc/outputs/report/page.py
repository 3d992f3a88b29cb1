"""The page, its scripts, its pictures and the run's data, joined into one file."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from uavloc.outputs.backdrop import Backdrop, Sheet
from uavloc.outputs.gnss import Audit
from uavloc.outputs.palette import COLOURS
from uavloc.outputs.report.keyframes import backdrop_data, details
from uavloc.outputs.report.rows import columns, listed_rows
from uavloc.outputs.shapes import Shapes
from uavloc.outputs.summary import gnss_caveats, gnss_verdict, share_text
from uavloc.version import __version__

REPORT_FILE = "report.html"
_HERE = Path(__file__).parent
_STYLES = ("vendor/leaflet/leaflet.css", "report.css")
_SCRIPTS = ("vendor/leaflet/leaflet.js", "common.js", "map.js", "timeline.js", "panel.js")
_MOST_LISTED = 200
_FOOTPRINTS = 14


@dataclass(frozen=True)
class Names:
    """The run's inputs. A report is passed on to others, so it names files but never folders."""

    flight: Path
    maps: list[Path]
    others: list[Path]

    def without_folders(self, text: str) -> str:
        paths = [self.flight, *self.maps, *self.others]
        folders = {*(path.parent for path in paths), self.flight, Path.home()}
        folders |= {folder.absolute() for folder in folders}
        for folder in sorted((str(f) for f in folders if f.name), key=len, reverse=True):
            text = text.replace(folder + os.sep, "")
        return text


def write_report(
    path: Path,
    names: Names,
    summary: Mapping[str, Any],
    shapes: Shapes,
    audit: Audit | None,
    sheet: Sheet,
    overview: Backdrop,
    keyframes: Mapping[int, Mapping[str, Any]],
) -> None:
    gnss = summary["gnss"]
    intervals = gnss["intervals"][:_MOST_LISTED] if gnss else []
    outlined = shapes.spread(_FOOTPRINTS).tolist()
    edges = [interval[end] for interval in intervals for end in ("first", "last")]
    rows = listed_rows(shapes, audit, [*keyframes, *outlined, *edges])
    pieces = details(shapes, list(keyframes), sheet, overview)
    table = columns(shapes, audit, sheet, rows)
    table["texts"] = [names.without_folders(text) for text in table["texts"]]
    reasons = list(summary["reasons"].items())[:_MOST_LISTED]
    title = names.flight.resolve().name
    data = {
        "flight": title,
        "map": names.maps[0].name + f" and {len(names.maps) - 1:,} more" * (len(names.maps) > 1),
        "version": __version__,
        "colours": COLOURS,
        "summary": {
            **{key: value for key, value in summary.items() if key not in ("gnss", "notes")},
            "share": share_text(summary["placed"], summary["frames"]),
            "reasons": [(names.without_folders(text), count) for text, count in reasons],
        },
        "notes": [names.without_folders(note) for note in summary["notes"]],
        "gnss": gnss
        and {
            **gnss,
            "intervals": intervals,
            "faults": len(gnss["intervals"]),
            "verdict": gnss_verdict(gnss),
            "caveats": gnss_caveats(gnss),
        },
        "rows": table,
        "outlined": outlined,
        "keyframes": [{"row": row, **keyframe} for row, keyframe in keyframes.items()],
        "imagery": [backdrop_data(piece) for piece in (overview, *pieces)],
    }
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    parts = {
        "title": escape(title),
        "styles": "\n".join(map(_asset, _STYLES)),
        "licence": _asset("vendor/leaflet/LICENSE"),
        "scripts": "\n".join(map(_asset, _SCRIPTS)),
        # Without a "<", no text of the user's can end the element that holds it.
        "data": text.replace("<", "\\u003c"),
    }
    page = re.sub(r"\{\{(\w+)\}\}", lambda found: parts[found[1]], _asset("report.html"))
    path.write_text(page, encoding="utf-8", errors="replace")


def _asset(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8").replace("//# sourceMappingURL=", "// ")
