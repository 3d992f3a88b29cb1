"""What a run came to, as data for scripts and as a few lines for people."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uavloc.outputs.shapes import Shapes

Summary = dict[str, Any]
_REASONS_SHOWN = 4


def summarize(shapes: Shapes, notes: Sequence[str]) -> Summary:
    """The counts and figures of a track, in JSON's types."""
    fixes = shapes.fixes
    statuses = Counter(fix.status for fix in fixes)
    errors_m = [fix.error_m for fix in fixes if fix.placed and fix.error_m is not None]
    times_s = [fix.time_s for fix in fixes if fix.time_s is not None]
    return {
        "frames": len(fixes),
        "placed": len(shapes.placed),
        **{status: statuses[status] for status in ("fix", "tracked", "lost")},
        "methods": dict(Counter(f.method for f in fixes if f.status == "fix").most_common()),
        "reasons": dict(Counter(f.reason for f in fixes if not f.placed).most_common()),
        "median_error_m": round(float(np.median(errors_m)), 3) if errors_m else None,
        "max_error_m": round(float(max(errors_m)), 3) if errors_m else None,
        "duration_s": round(max(times_s) - min(times_s), 3) if times_s else None,
        "notes": list(dict.fromkeys(notes)),
    }


def share_text(part: int, whole: int) -> str:
    """A percentage, rounded down so that only all of something is 100%."""
    return f"{1000 * part // max(whole, 1) / 10:g}%"


def describe(summary: Mapping[str, Any]) -> str:
    """The closing summary of a run, as plain text."""
    frames, placed = summary["frames"], summary["placed"]
    lines = [
        f"Placed {placed:,} of {frames:,} frame{'s' * (frames != 1)} "
        f"({share_text(placed, frames)}) in {summary['seconds']:.1f} s: "
        f"{summary['fix']:,} fixed on the map, {summary['tracked']:,} tracked, "
        f"{summary['lost']:,} lost."
    ]
    if summary["median_error_m"] is not None:
        lines.append(
            f"Error radius (95%): median {summary['median_error_m']:.1f} m, "
            f"at most {summary['max_error_m']:.1f} m."
        )
    reasons = list(summary["reasons"].items())
    lines += [f"Lost ({count:,}): {reason}" for reason, count in reasons[:_REASONS_SHOWN]]
    if others := sum(count for _, count in reasons[_REASONS_SHOWN:]):
        lines.append(f"Lost ({others:,}): for other reasons, given in track.csv")
    lines += [f"Note: {note}" for note in summary["notes"]]
    return "\n".join(lines)
