"""How frames are searched for, verified and tracked."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from uavloc.settings.base import Section

Proposer = Literal["filtered", "single-match", "learned", "sweep"]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]


class MatchingSettings(Section):
    """Which nearest neighbours become putative matches."""

    ratio: float = Field(
        default=0.9, gt=0, le=1, description="nearest / second nearest distance, at most"
    )
    two_way: bool = Field(default=False, description="keep only mutual nearest neighbours")


class SearchSettings(Section):
    """The search of the map for one frame."""

    proposers: tuple[Proposer, ...] = Field(
        default=("filtered", "single-match", "learned", "sweep"), min_length=1
    )
    learned: bool = Field(
        default=True, description="use learned features when the extra is installed"
    )
    verify: bool = Field(default=True, description="check each proposal densely against the map")
    effort: float = Field(
        default=1.0, gt=0, le=100, description="multiplies the budget of a search"
    )
    near: tuple[Latitude, Longitude] | None = Field(
        default=None, description="the flight is around here"
    )
    radius_m: float | None = Field(
        default=None, gt=0, description="and no further from it than this"
    )

    @model_validator(mode="after")
    def _near_is_a_circle(self) -> Self:
        if (self.near is None) != (self.radius_m is None):
            raise ValueError("--near and --radius go together: give both or neither")
        return self


class TrackSettings(Section):
    """The loop over a flight."""

    independent: bool = Field(default=False, description="frames are unrelated: no tracking")
    max_drift_m: float = Field(
        default=25.0,
        gt=0,
        description="a tracked frame is lost once its error_m has grown by this much",
    )
