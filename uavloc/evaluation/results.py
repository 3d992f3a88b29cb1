"""What an evaluation found, site by site and over all of them."""

from dataclasses import dataclass, field

from uavloc.evaluation.metrics import (
    Metrics,
    Outcome,
    Placement,
    filter_metrics,
    putative_metrics,
    system_metrics,
)
from uavloc.maps.store.map import Map
from uavloc.settings import Settings
from uavloc.version import __version__


@dataclass
class Result:
    """One site or set of pairs. A half that was not run is empty."""

    name: str
    settings: Settings
    map: Map | None = None
    outcomes: dict[str, list[Outcome]] = field(default_factory=dict)
    placements: list[Placement] = field(default_factory=list)
    system_seconds: float = 0.0
    located_frames: int = 0
    """All that the system was given in `system_seconds`, with truth or without."""
    notes: list[str] = field(default_factory=list)

    def metrics(self) -> Metrics:
        limits = self.settings.evaluation
        any_filter = next(iter(self.outcomes.values()), None)
        system = None
        if self.placements:
            system = system_metrics(self.placements, limits) | {
                "filter": self.settings.filter.name,
                "wrong_m": limits.wrong_m if self.map else None,
                "truth_error_m": limits.truth_error_m if self.map else None,
                "ms_per_frame": 1e3 * self.system_seconds / self.located_frames,
            }
        return {
            "putative": putative_metrics(any_filter, limits) if any_filter else None,
            "filters": {name: filter_metrics(rows, limits) for name, rows in self.outcomes.items()},
            "system": system,
            "notes": self.notes,
        }


def pooled(results: list[Result], settings: Settings) -> Result:
    """All frames together, each counting the same. A filter that missed some is not comparable."""
    if len(results) == 1:
        return results[0]
    total, runs = Result("all", settings), [r.outcomes for r in results if r.outcomes]
    for name in next(iter(runs), ()):
        if all(name in run for run in runs):
            total.outcomes[name] = [outcome for run in runs for outcome in run[name]]
    for result in results:
        total.placements += result.placements
        total.system_seconds += result.system_seconds
        total.located_frames += result.located_frames
        total.notes += [f"{result.name}: {note}" for note in result.notes]
    return total


def all_metrics(results: list[Result], settings: Settings) -> Metrics:
    """The content of metrics.json."""
    return {
        "version": __version__,
        **pooled(results, settings).metrics(),
        "sites": {result.name: result.metrics() for result in results},
        "settings": settings.model_dump(mode="json"),
    }
