"""Typed, validated settings: one section for each part of the pipeline."""

from pydantic import Field

from uavloc.settings.base import Section
from uavloc.settings.evaluation import EvaluationSettings
from uavloc.settings.filters import FilterSettings
from uavloc.settings.flight import FlightSettings
from uavloc.settings.locate import MatchingSettings, SearchSettings, TrackSettings
from uavloc.settings.maps import MapSettings


class Settings(Section):
    """Everything that can be set. The defaults serve every site."""

    map: MapSettings = Field(default_factory=MapSettings)
    flight: FlightSettings = Field(default_factory=FlightSettings)
    matching: MatchingSettings = Field(default_factory=MatchingSettings)
    filter: FilterSettings = Field(default_factory=FilterSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    track: TrackSettings = Field(default_factory=TrackSettings)
    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)
    workers: int | None = Field(
        default=None, ge=1, le=1024, description="threads; all cores by default"
    )
