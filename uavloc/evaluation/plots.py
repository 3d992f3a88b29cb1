"""The figures of an evaluation, each as PDF and PNG, sized for a page of two columns."""

import re
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from uavloc.evaluation.results import Result, pooled
from uavloc.outputs.backdrop import Sheet
from uavloc.outputs.palette import COLOURS
from uavloc.runtime.progress import Progress
from uavloc.settings import Settings

_WIDTH_IN = 7.0
# Okabe and Ito's colours, which the colour-blind can tell apart; the dashes survive a grey print.
_INKS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_BACKDROP_PX = 1400
_ROOM_MAP_PX = 50  # around the route, so that a hover has some map to stand on
_PLAIN = FuncFormatter(lambda value, _: f"{value:g}")
Styles = dict[str, tuple[str, str]]


def write_plots(
    folder: Path, results: list[Result], settings: Settings, progress: Progress
) -> None:
    """Those of all frames together; with several sites, also a subfolder for each."""
    total = pooled(results, settings)
    names = dict.fromkeys(name for result in results for name in result.outcomes)
    styles = dict(zip(names, zip(cycle(_INKS), cycle(_DASHES)), strict=False))
    homes = [(folder, total)]
    if len(results) > 1:
        for index, result in enumerate(results, 1):
            homes.append((folder / re.sub(r"[^\w-]+", "_", f"{index}-{result.name}"[:80]), result))
    style = {
        "font.size": 8,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "0.9",
        "legend.frameon": False,
        "lines.linewidth": 1.3,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "text.parse_math": False,  # users' names stay text
    }
    for done, (home, result) in enumerate(homes):
        progress("Plots", done, len(homes))
        figures: dict[str, Callable[[Figure, Result, Styles], None]] = {}
        if result.outcomes:
            figures |= {"cumulative": _cumulative, "filters": _bars}
        if result.placements:
            figures |= {"errors": _errors} | ({"route": _route} if result.map else {})
        for name, draw in figures.items():
            home.mkdir(parents=True, exist_ok=True)
            with mpl.rc_context(style):  # type: ignore[arg-type]
                figure = Figure((_WIDTH_IN, 2.5), layout="constrained")
                draw(figure, result, styles)
                figure.savefig(home / f"{name}.png", dpi=200)
                figure.set_layout_engine("none")  # laid out once is enough
                figure.savefig(home / f"{name}.pdf", dpi=200, metadata={"CreationDate": None})


def _cumulative(figure: Figure, result: Result, styles: Styles) -> None:
    """As figure 6 of Shen et al. 2022: the nearer the top left, the better."""
    measures = {"precision": "Precision", "recall": "Recall", "f": "F-measure"}
    for axes, (key, title) in zip(figure.subplots(1, 3), measures.items(), strict=True):
        for rank, (name, outcomes) in enumerate(result.outcomes.items()):
            values = np.sort([getattr(outcome, key) for outcome in outcomes])
            shares, (ink, dash) = np.linspace(0, 1, len(values) + 1), styles[name]
            steps = np.r_[values[0], values]
            axes.step(shares, steps, color=ink, linestyle=dash, zorder=3 - rank / 100)
        axes.set(xlim=(0, 1), ylim=(-0.02, 1.02), xlabel="Cumulative share of frames", ylabel=title)
        axes.grid()
    names = list(result.outcomes)
    figure.legend(axes.lines, names, loc="outside upper center", ncols=min(len(names), 6))


def _bars(figure: Figure, result: Result, styles: Styles) -> None:
    scores = result.metrics()["filters"]
    rows, inks = np.arange(len(scores)), [styles[name][0] for name in scores]
    figure.set_figheight(0.75 + 0.22 * len(scores))
    panels = figure.subplots(1, 4, sharey=True)
    measures = (
        ("lsr", 100, f"LSR (%), {100 * result.settings.evaluation.confidence:g}% interval"),
        ("f", 100, "Mean F-measure (%)"),
        ("right_matches", 1, "Right matches a frame"),
        ("median_ms", 1, "Median time (ms)"),
    )
    for axes, (key, factor, title) in zip(panels, measures, strict=True):
        values = np.array([factor * score[key] for score in scores.values()])
        spread = None
        if key == "lsr":
            spread = abs(100 * np.transpose([s["lsr_interval"] for s in scores.values()]) - values)
        bars = axes.barh(rows, values, 0.65, color=inks, xerr=spread, error_kw={"linewidth": 0.8})
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=7)
        axes.set(xlabel=title, xlim=(0, 1.3 * (100 if factor == 100 else values.max() or 1)))
        if factor == 100:
            axes.set_xticks([0, 50, 100])
            axes.spines["bottom"].set_bounds(0, 100)
        axes.tick_params(left=False)
    panels[0].set_yticks(rows, list(scores))
    panels[0].invert_yaxis()


def _errors(figure: Figure, result: Result, _: Styles) -> None:
    placements, limits = result.placements, result.settings.evaluation
    distances = np.array([p.distance_m for p in placements], float)
    radii = np.array([p.error_m for p in placements], float)
    lost, placed = np.isnan(distances), np.sort(distances[~np.isnan(distances)])
    low = min(0.1, max(0.01, placed.min(initial=1)))
    high = max(*limits.within_m, 1.2 * placed.max(initial=1))
    title = f"Distance from the true {result.metrics()['system']['point']} (m)"
    curve, series = figure.subplots(1, 2, width_ratios=(2, 3))

    shares = 100 * np.r_[np.arange(len(placed) + 1), len(placed)] / len(placements)
    curve.step(np.r_[low, placed.clip(low), high], shares, where="post", color=_INKS[1])
    curve.set(xscale="log", xlim=(low, high), ylim=(0, 102), xlabel=title)
    curve.set_ylabel("Frames within (%)")
    frames = np.arange(len(placements))
    if not np.isnan(radii).all():
        series.plot(frames, radii, color="0.55", linewidth=0.8, label="stated error radius")
    series.plot(frames, distances.clip(low), ".", markersize=3, color=_INKS[1], label="distance")
    if lost.any():
        top = series.get_xaxis_transform()
        series.plot(frames[lost], lost[lost] * 0.97, "|", c=_INKS[0], transform=top, label="lost")
    series.set(yscale="log", xlabel="Scored frame", ylabel="Metres")
    series.set_ylim(0.8 * low, 2 * np.nanmax(np.r_[distances, radii, 1]))
    series.xaxis.get_major_locator().set_params(integer=True)
    series.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, borderaxespad=0)
    for axis in (curve.xaxis, series.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set(major_formatter=_PLAIN, minor_formatter=NullFormatter())
        axis.axes.grid()


def _route(figure: Figure, result: Result, _: Styles) -> None:
    """As figure 7 of Shen et al. 2022, with the truth beside it."""
    assert result.map is not None
    sheet, placements = Sheet(result.map), result.placements
    truth = sheet.place([p.truth for p in placements])
    found = sheet.place([p.truth * np.nan if p.found is None else p.found for p in placements])
    whole = sheet.box_around(np.zeros((0, 2)))
    points = np.vstack([truth, found])
    points = points[((points >= whole[:2]) & (points <= whole[2:])).all(axis=1)]
    room_m = _ROOM_MAP_PX * sheet.gsd_m
    box = sheet.box_around(np.vstack([points - room_m, points + room_m]))
    backdrop = sheet.backdrop(box, _BACKDROP_PX)
    left, top, right, bottom = backdrop.box
    # The sheet's y runs south; the axes count east and north from the picture's corner.
    truth, found = ((xy - (left, bottom)) * (1, -1) for xy in (truth, found))
    width, height = right - left, bottom - top
    inches = min((_WIDTH_IN - 0.6) / width, 5 / height)
    figure.set_size_inches(max(4.5, width * inches + 0.6), height * inches + 0.75)
    axes = figure.subplots()
    axes.imshow(backdrop.image, extent=(0, width, 0, height))
    style = "." if result.settings.track.independent else "-"
    axes.plot(*truth.T, style, color="white", linewidth=3.5, markersize=9, label="truth")
    axes.add_collection(LineCollection(list(np.stack([truth, found], 1)), colors="k", lw=0.6))
    statuses = np.array(["wrong" if p.wrong else p.status for p in placements])
    for status, marker in {"tracked": ".", "fix": ".", "wrong": "^", "lost": "x"}.items():
        if (chosen := statuses == status).any():
            xy, ink = (truth if status == "lost" else found)[chosen], COLOURS.get(status, "#ff2bd6")
            axes.plot(*xy.T, marker, color=ink, markersize=4, label=status)
    axes.set(xlim=(0, width), ylim=(0, height), xlabel="East (m)", ylabel="North (m)")
    axes.spines[:].set_visible(True)
    plate = {"frameon": True, "facecolor": "0.25", "edgecolor": "none", "labelcolor": "white"}
    figure.legend(loc="outside upper center", ncols=5, framealpha=1, **plate)
