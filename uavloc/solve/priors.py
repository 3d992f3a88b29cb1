"""What is expected of a flight before it is seen, and how far the flight itself bears that out.

A map has no heights, so the tilt of the whole solution rests on these: the ground is roughly
level, an aircraft roughly holds its altitude, and a gimbal holds its angles whatever the heading.
How roughly is learned from the flight, which is how a gimbal is told from a banking airframe.
Whatever was recorded or given has a heavy tail, so that the frames can overrule it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from uavloc.arrays import Floats, Indices
from uavloc.runtime.compiled import kernel
from uavloc.solve import model as m
from uavloc.solve.banded import Normals
from uavloc.solve.model import SHARED, STATE, Station

USUAL_FOCAL_SIGMA = 0.3  # most drones' lenses lie from 18 to 32 mm
_HELD_FOCAL, _OBLIQUE = 0.1, math.sin(math.radians(20)) ** 2
CALIBRATED = 0.003
"""A told focal length this good comes with its distortion, which is already undone."""
_NORMAL, _STUDENT, _CAUCHY = 1e4, 3.0, 1.0  # degrees of freedom
_GIMBAL_ROLL, _RECORDED_TILT = math.radians(0.5), math.radians(1.0)
_RECORDED_HEIGHT = 0.15  # it is above the take-off point, not the ground
_OVERRULED = 8.0  # standard errors, past which what was told no longer pulls at all
_BARREL, _LEAN = 0.05, 0.1
# Zooming, squeezed pictures and stretched maps are rare, and would each absorb part of any error
# that the model lacks. So each is expected to be nil, and counts as much as this many rows.
_NIL, _RARE = 0.002, 10.0
# Of the aspect, stretch and shear. A rolling shutter squeezes any picture a little, which would
# otherwise be read as the foreshortening of several degrees of tilt.
_ODD_SIGMAS = (0.007, 0.003, 0.003)
_FAST_ZOOM = 0.04  # from one keyframe to the next
_ODD, _ZOOMING = 0.08, 0.008  # past these, it is no longer in doubt
_TIES_IN_COMMON = 0.6  # the error that a fix's ties share, over that of one of them
_CLIMB_SLACK = 0.1  # of the height: a hover moves up and down too
_TERMS = 2
_Terms = Sequence[tuple[Indices | int, Floats | float]]
"""Pairs of an unknown's place among the values, and its factor."""


@dataclass
class Spreads:
    """Standard deviations that differ from flight to flight; at first, those of a usual one."""

    image: float = 0.002
    """Of a sighting, in half diagonals: half a pixel of the tracker's."""
    relief: float = 0.04
    """Of a point about the ground plane, over the flying height."""
    angles: dict[str, float] = field(default_factory=dict)
    """Those learned of `_ANGLES`."""
    is_lens_known: bool = False
    """Whether the lens and the map's shape are to stay as they are."""

    def of(self, name: str) -> float:
        return self.angles.get(name, _ANGLES[name][0])


# In radians: the usual spread, and the least that a flight may show.
_ANGLES = {
    "slope": (0.06, 0.012),
    "climb": (0.1, 0.03),
    "tilt": (0.1, 0.006),
    "roll": (0.04, 0.006),
    "recorded tilt": (0.025, 0.006),
    "recorded roll": (0.025, 0.006),
}
GIMBAL = {"tilt": 0.01, "roll": 0.01}
_USUAL_WORTH = 1.0  # in footprints of the flight


def obliquity(stations: Sequence[Station], shared: Floats) -> float:
    """The mean square sine of the angle from straight down, which is what shows a focal length.

    A longer lens makes more of the same perspective, and is not let prove itself that way.
    """
    states = np.array([station.state for station in stations])
    tangents = (np.cos(states[:, m.TILT]) * np.cos(states[:, m.ROLL])) ** -2 - 1
    longer = shared[m.FOCAL] + states[:, m.ZOOM] - [station.told.zoom for station in stations]
    tangents *= np.exp(-2 * np.maximum(longer, 0))
    return float(np.mean(tangents / (1 + tangents)) + abs(shared[m.ASPECT]))


class Priors:
    """Rows of the form (sum of factor x unknown - target) / sigma, for a run of stations.

    With `bounded`, the first or last station (0 or -1) stands for a part of the flight that is
    left out, and its covariance takes the place of its own priors and the flight's.
    """

    def __init__(
        self,
        stations: Sequence[Station],
        values: Floats,
        spreads: Spreads,
        bounded: int | None,
        looseness: float,
    ) -> None:
        self._looseness = looseness
        self._values, self._corner = values, len(stations) * STATE
        self._parts: list[Floats] = []
        self._named: list[tuple[str, slice]] = []
        self._count, self._price = 0, 0.0
        self._add_stations(stations, spreads, bounded)
        if spreads.is_lens_known:
            lens = self._corner + np.arange(m.TILT_BIAS)
            self._add([(lens, 1)], values[lens], _NIL / 100)
        else:
            self._add_lens(stations)
        if bounded is None:
            self._add_flight(stations, spreads)
        table = np.concatenate(self._parts)
        self._columns = table[:, :_TERMS].astype(np.int64)
        self._table = np.ascontiguousarray(table[:, _TERMS:])
        self._boundary = None
        if bounded is not None:
            first = bounded % len(stations) * STATE
            at = np.r_[first : first + STATE, self._corner : self._corner + SHARED]
            self._boundary = at, values[at], np.linalg.inv(stations[bounded].covariance)

    def accumulate(self, values: Floats, normals: Normals) -> float:
        """Add the rows to the normal equations, and give their loss."""
        loss = self._price + _accumulate(values, self._columns, self._table, *normals)
        if self._boundary:
            at, mean, information = self._boundary
            pull = information @ (values[at] - mean)
            normals.border[at] += np.column_stack([information[:, STATE:], pull])
            normals.band[at[_UPPER[0]], _UPPER[1] - _UPPER[0]] += information[_UPPER]
            loss += pull @ (values[at] - mean) / 2
        return float(loss)

    def learned(self, values: Floats, covariances: Floats) -> dict[str, float]:
        """The angles' spreads after one step of expectation-maximisation."""
        factors, (target, sigma, freedom, share) = (
            self._table[:, :_TERMS],
            self._table[:, _TERMS:].T,
        )
        residuals = (values[self._columns] * factors).sum(axis=1) - target
        # Each row's doubt, from its terms. A climb spans two stations, and is well known.
        station, own = np.divmod(self._columns, STATE)
        own += STATE * (self._columns >= self._corner)
        station = np.minimum(station[:, :1, None], len(covariances) - 1)
        blocks = covariances[station, own[:, :, None], own[:, None, :]]
        doubt = np.einsum("ni,nij,nj->n", factors, blocks, factors)
        spreads = {}
        for name, rows in self._named:
            squares = residuals[rows] ** 2 + doubt[rows] * (name != "climb")
            weights = (freedom[rows] + 1) / (freedom[rows] + squares / sigma[rows] ** 2)
            usual, least = _ANGLES[name]
            worth = share[rows].sum()
            shown = math.sqrt((share[rows] * weights) @ squares / worth + least**2)
            spreads[name] = usual * (shown / usual) ** (worth / (worth + _USUAL_WORTH))
        return spreads

    def _add(
        self,
        terms: _Terms,
        target: Floats | float,
        sigma: Floats | float,
        freedom: Floats | float = _NORMAL,
        share: Floats | float = 1.0,
    ) -> None:
        rows = np.zeros((np.size(terms[0][0]), 2 * _TERMS + 4))
        for number, (column, factor) in enumerate(terms):
            rows[:, number], rows[:, _TERMS + number] = column, factor
        rows[:, -4], rows[:, -3], rows[:, -2], rows[:, -1] = target, sigma, freedom, share
        self._parts.append(rows)
        self._count += len(rows)

    def _add_angles(
        self,
        name: str,
        spreads: Spreads,
        terms: _Terms,
        target: Floats | float,
        share: Floats,
    ) -> None:
        if not len(share):
            return
        self._named.append((name, slice(self._count, self._count + len(share))))
        freedom = _NORMAL if name == "slope" else _STUDENT
        self._add(terms, target, spreads.of(name), freedom, share)

    def _add_stations(
        self, stations: Sequence[Station], spreads: Spreads, bounded: int | None
    ) -> None:
        zoom, _, tilt, roll, _ = np.array([station.told for station in stations]).T
        novelty = np.array([station.novelty for station in stations])
        follows = np.array([station.follows for station in stations])
        follows[0] = False
        own = np.ones(len(stations), bool)
        if bounded is not None:
            own[bounded] = False
        at, corner = np.arange(len(stations)) * STATE, self._corner

        slopes = np.append(at[own] + m.SLOPE_X, at[own] + m.SLOPE_Y)
        mapped = np.array([np.isfinite(station.terrain).mean() > 0.5 for station in stations])
        share = np.tile((novelty * np.where(mapped, 1e-3, 1))[own], 2)
        self._add_angles("slope", spreads, [(slopes, 1)], 0, share)
        for name, column, bias, told in (
            ("tilt", m.TILT, m.TILT_BIAS, tilt),
            ("roll", m.ROLL, m.ROLL_BIAS, roll),
        ):
            recorded = np.isfinite(told)
            rows = own & (recorded if recorded.any() else True)
            terms: _Terms = [(at[rows] + column, 1.0), (corner + bias, -1.0)]
            kind = f"recorded {name}" if recorded.any() else name
            self._add_angles(kind, spreads, terms, np.nan_to_num(told[rows]), novelty[rows])

        later = at[follows]
        states = self._values[:corner].reshape(-1, STATE)
        run = np.hypot(*np.diff(states[:, : m.Z], axis=0, prepend=0).T)
        per_run = 1 / (run + _CLIMB_SLACK * novelty * np.exp(states[:, m.HEIGHT]))[follows]
        terms = [(later + m.Z, per_run), (later - STATE + m.Z, -per_run)]
        self._add_angles("climb", spreads, terms, 0, novelty[follows])
        terms = [(later + m.ZOOM, 1.0), (later - STATE + m.ZOOM, -1.0)]
        # A zoom goes on for a while, so next to one step others are likely.
        told = np.diff(zoom, prepend=0)
        steps = (np.diff(states[:, m.ZOOM], prepend=0) - told) * follows
        around = np.sqrt(np.convolve(steps**2, np.ones(5) / 5)[2:-2])[follows]
        # Straight down it looks like a descent, and is taken for one.
        can_tell = obliquity(stations, self._values[corner:]) > _OBLIQUE
        zooming, freedom = can_tell & (around > _ZOOMING), _CAUCHY if can_tell else _NORMAL
        sigma = np.where(zooming, np.minimum(around, _FAST_ZOOM), _NIL / 2)
        self._add(terms, told[follows], sigma, freedom, np.where(zooming, 1, _RARE))
        first = own & ~follows & (bounded is None)
        self._add([(at[first] + m.ZOOM, 1)], zoom[first], _NIL / 2, freedom, _RARE)

        ties = np.array([station.ties[:, 2].min(initial=np.inf) for station in stations])
        common = np.tile(np.where(np.isfinite(ties), _TIES_IN_COMMON * ties, 1)[own], 2)
        self._add([(np.append(at[own] + m.OFFSET_X, at[own] + m.OFFSET_Y), 1)], 0, common)

    def _add_lens(self, stations: Sequence[Station]) -> None:
        """What the model lacks (a rolling shutter, stabilisation) pulls on the lens throughout a
        flight, so these count once for each footprint. Straight down nothing else would resist it,
        and an unknown focal length is held near the usual one."""
        focal_sigma = np.array([station.told.focal_sigma for station in stations])
        corner, worth = self._corner, max(sum(station.novelty for station in stations), 1)
        told = np.isfinite(focal_sigma).any()
        focal = np.nanmin(focal_sigma) if told else USUAL_FOCAL_SIGMA
        if not told:
            shown = obliquity(stations, self._values[corner:])
            focal = min(_HELD_FOCAL + USUAL_FOCAL_SIGMA * shown / _OBLIQUE, focal)
        self._add([(corner + m.FOCAL, 1)], 0, focal, _CAUCHY if told else _NORMAL, worth)
        self._add([(corner + m.BARREL, 1)], 0, _BARREL if focal > CALIBRATED else _NIL, _STUDENT)
        odd = corner + np.array([m.ASPECT, m.STRETCH, m.SHEAR])
        rare = _RARE * worth
        sigmas = np.array(_ODD_SIGMAS) * np.sqrt(2 * rare * self._looseness)
        shown = abs(self._values[odd]) > _ODD  # and then nothing is expected of its size
        self._price = (
            rare * np.log1p((_ODD / sigmas[shown]) ** 2).sum()
        )  # what it cost to get there
        shown[1:] = shown[1:].any()  # a stretch may lie along any axis
        self._add([(odd, 1)], 0, np.where(shown, 0.3, sigmas), _CAUCHY, np.where(shown, 1, rare))
        # In one view a leaning roof cannot be told from a misplaced one.
        lean = _LEAN if any(station.follows for station in stations) else _NIL
        self._add([(corner + np.array([m.LEAN_X, m.LEAN_Y]), 1)], 0, lean)

    def _add_flight(self, stations: Sequence[Station], spreads: Spreads) -> None:
        _, _, tilt, roll, height_m = np.array([station.told for station in stations]).T
        corner, values = self._corner, self._values
        # The steadier a camera is, the likelier it hangs on a gimbal, which is true to its word.
        sigma = math.hypot(_RECORDED_TILT, spreads.of("recorded tilt") / 2)
        believed = (
            np.isfinite(tilt).any() and abs(values[corner + m.TILT_BIAS]) < _OVERRULED * sigma
        )
        self._add([(corner + m.TILT_BIAS, 1)], 0, sigma if believed else 3, _CAUCHY)
        sigma = spreads.of("recorded roll" if np.isfinite(roll).any() else "roll")
        self._add([(corner + m.ROLL_BIAS, 1)], 0, math.hypot(_GIMBAL_ROLL, sigma / 2), _CAUCHY)

        at = np.arange(len(stations)) * STATE
        if any(station.is_tied for station in stations):
            high = np.flatnonzero(height_m > 0)
            share = 1 / max(len(high), 1)
            terms = [(at[high] + m.HEIGHT, 1)]
            self._add(terms, np.log(height_m[high]), _RECORDED_HEIGHT, _CAUCHY, share)
        else:  # any place, heading and scale would do
            free = np.array([m.X, m.Y, m.HEADING, m.HEIGHT])
            self._add([(free, 1)], values[free], np.array([1, 1, 0.01, 0.01]))
        # Without a terrain model, so would any datum of heights.
        first = at[[number == 0 or not s.follows for number, s in enumerate(stations)]]
        mapped = any(np.isfinite(station.terrain).any() for station in stations)
        self._add([(first + m.Z, 1)], values[first + m.Z], 1e3 if mapped else 1)


_UPPER = np.triu_indices(STATE)


@kernel
def _accumulate(
    values: Floats, columns: Indices, table: Floats, band: Floats, border: Floats
) -> float:
    corner, loss = len(band), 0.0
    for r in range(len(table)):
        sigma, freedom, share = table[r, _TERMS + 1], table[r, _TERMS + 2], table[r, _TERMS + 3]
        residual = -table[r, _TERMS]
        for a in range(_TERMS):
            residual += table[r, a] * values[columns[r, a]]
        square = (residual / sigma) ** 2
        loss += share * (freedom + 1) / 2 * math.log1p(square / freedom)
        weight = share * (freedom + 1) / (freedom + square) / sigma**2
        for a in range(_TERMS):
            i, factor = columns[r, a], weight * table[r, a]
            border[i, SHARED] += factor * residual
            for b in range(_TERMS):
                j = columns[r, b]
                if factor * table[r, b] == 0:
                    continue
                if j >= corner:
                    border[i, j - corner] += factor * table[r, b]
                elif i <= j:
                    band[i, j - i] += factor * table[r, b]
    return loss
