"""The mismatch filter and its parameters."""

from typing import Annotated, Literal

from pydantic import Field

from uavloc.settings.base import Section

FILTER_NAMES = (
    "iplv",
    "iplv-published",
    "iplv-no-cdr",
    "plv",
    "rfm-ad",
    "rfm-ad-published",
    "lof",
    "cof",
    "invariant-factor",
    "ransac",
    "magsac",
    "lpm",
)

Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=2, le=200)]


class IplvSettings(Section):
    """Iterative probabilistic local verification (Shen et al. 2022)."""

    neighbours: Count = Field(8, description="matches that vote on each match")
    candidates: tuple[Count, ...] = Field(
        (16, 10), min_length=1, max_length=10, description="neighbours to choose from, each round"
    )
    cdr: bool = Field(True, description="choose neighbours by confidence / distance")
    adapt: bool = Field(True, description="re-estimate the shares and the variance")
    passes: int = Field(3, ge=1, le=100, description="of the posterior in each round, at most")
    tolerance: Share = Field(0.1, description="a smaller relative change ends a round")
    match_share: Share = Field(0.3, description="of right matches, to start from (w1)")
    neighbour_share: Share = Field(0.5, description="of right neighbours, to start from (w2)")
    variance: float = Field(1e-2, gt=0, le=1, description="of a right residual, to start from")
    threshold: Share = Field(0.5, description="a match with a higher posterior is kept")
    search: Literal["joint", "each-image"] = Field(
        "joint", description="distinct neighbours near in both images, or a list from each"
    )
    residual: Literal["relative", "target"] = Field(
        "relative", description="as a share of the neighbour's distance, or of the target's spread"
    )
    refit: bool = Field(True, description="after the first round, fit frames to the neighbours")
    refit_variance: float = Field(3e-4, ge=1e-4, le=1, description="to start from after a refit")
    bounded: bool = Field(True, description="keep the updates within sound limits")


class PublishedIplvSettings(IplvSettings):
    """IPLV as its authors' program runs it."""

    candidates: tuple[Count, ...] = Field((32, 48), min_length=1, max_length=10)
    variance: float = Field(1e-3, gt=0, le=1)
    search: Literal["joint", "each-image"] = "each-image"
    residual: Literal["relative", "target"] = "target"
    refit: bool = False
    bounded: bool = False


class FilterSettings(Section):
    """The mismatch filter and its parameters."""

    name: str = Field("iplv", description="the filter")
    iplv: IplvSettings = Field(default_factory=IplvSettings)
    iplv_published: PublishedIplvSettings = Field(default_factory=PublishedIplvSettings)
