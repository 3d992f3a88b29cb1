"""The tables of an evaluation, for the terminal, Markdown and LaTeX."""

import re
from dataclasses import dataclass

from uavloc.evaluation.metrics import Metrics

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"}
_NAME_COLUMNS = 2  # set left; the numbers after them are set right


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]


def tables_of(metrics: Metrics) -> list[Table]:
    """A table for each half that was run, with rows for each site and, if several, for all."""
    return [table for table in (_filters(metrics), _system(metrics)) if table.rows]


def _sites(metrics: Metrics, half: str) -> list[tuple[str, Metrics]]:
    sites = [(name, site) for name, site in metrics["sites"].items() if site[half]]
    return sites + [("all", metrics)] * (len(sites) > 1)


def _filters(metrics: Metrics) -> Table:
    limits = metrics["settings"]["evaluation"]
    rows = [
        [
            site,
            name,
            str(scores["frames"]),
            _percent(scores["lsr"], 2),
            "-".join(_percent(end) for end in scores["lsr_interval"]),
            *(_percent(scores[key]) for key in ("precision", "recall", "f")),
            _number(scores["right_matches"], 1),
            _percent(scores["false_rejection_rate"]),
            _number(scores["median_ms"], 2),
        ]
        for site, measured in _sites(metrics, "filters")
        for name, scores in measured["filters"].items()
    ]
    caption = (
        "Mismatch filters, in percent. LSR: frames with at least "
        f"{limits['min_right']} right matches and precision above {limits['min_precision']:.0%}. "
        "Right: mean count. FRR: false rejection rate. Time: median a frame."
    )
    interval = f"{100 * limits['confidence']:g}% CI"
    header = ["Site", "Filter", "Frames", "LSR", interval, "P", "R", "F", "Right", "FRR", "ms"]
    return Table(caption, header, rows)


def _system(metrics: Metrics) -> Table:
    sites = [(name, site["system"]) for name, site in _sites(metrics, "system")]
    rows = [
        [
            site,
            scores["point"],
            str(scores["frames"]),
            str(scores["placed"]),
            *map(_percent, scores["within_m"].values()),
            *(_number(scores[key], 2) for key in ("median_m", "p95_m")),
            str(scores["wrong"]),
            _percent(scores["error_m_held"]),
        ]
        for site, scores in sites
    ]
    wrong_m = sorted({scores["wrong_m"] for _, scores in sites} - {None})
    caption = (
        f"The whole system, with {metrics['settings']['filter']['name']}: percent of all frames "
        "within each distance. Median and P95: metres, of placed frames. Wrong: over "
        f"{' or '.join(f'{limit:g}' for limit in wrong_m)} m off. Held: percent within error_m."
    )
    within = [f"{limit} m" for limit in sites[0][1]["within_m"]] if sites else []
    header = ["Site", "Scored", "Frames", "Placed", *within, "Median", "P95", "Wrong", "Held"]
    return Table(caption, header, rows)


def _percent(share: float | None, digits: int = 1) -> str:
    """Only all of something is 100."""
    if share is None:
        return "-"
    return _number(100 if share == 1 else min(100 * share, 100 - 10**-digits), digits)


def _number(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def markdown(tables: list[Table], notes: list[str]) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(cell.split()))

    blocks = []
    for table in tables:
        rule = ["---"] * _NAME_COLUMNS + ["---:"] * (len(table.header) - _NAME_COLUMNS)
        header, *rows = ([text(cell) for cell in row] for row in (table.header, *table.rows))
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        blocks += [text(table.caption), "\n".join(lines)]
    blocks += [f"Note: {text(note)}" for note in notes]
    return "\n\n".join(blocks) + "\n"


def latex(tables: list[Table]) -> str:
    def text(cell: str) -> str:
        escaped = "".join(_LATEX.get(letter, letter) for letter in " ".join(cell.split()))
        return escaped.replace("-", "--") if re.fullmatch(r"[\d.]*-[\d.]*", cell) else escaped

    def line(row: list[str]) -> str:
        return " & ".join(map(text, row)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}"]
    for table in tables:
        columns = "l" * _NAME_COLUMNS + "r" * (len(table.header) - _NAME_COLUMNS)
        lines += [r"\begin{table*}", r"\centering\small", rf"\caption{{{text(table.caption)}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(table.header), r"\midrule"]
        lines += [*map(line, table.rows), r"\bottomrule", r"\end{tabular}", r"\end{table*}"]
    return "\n".join(lines) + "\n"
