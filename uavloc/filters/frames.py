"""Local frames: the linear map between the two images around each match."""

from dataclasses import dataclass

import numpy as np

from uavloc.filters.points import Complex, squared
from uavloc.geometry.arrays import Floats, Indices
from uavloc.geometry.matches import Matches

# Two neighbours agree on a similarity when theirs differ by less than this share: 0.2 rad or 20%.
AGREEMENT = 0.2
# Weight of the earlier frame in a fit, as a share of the neighbours' spread. It decides only what
# they leave open, such as the direction across a line of them.
_PRIOR = 0.02
_TINY = 1e-12


@dataclass(frozen=True)
class Frames:
    """One map z -> `turn` z + `shear` conj(z) a match. Any 2 x 2 matrix has this form."""

    turn: Complex
    shear: Complex | None = None

    def __call__(self, offsets: Complex) -> Complex:
        """Map (k, N) offsets, column i by frame i."""
        if self.shear is None:
            return self.turn * offsets
        return self.turn * offsets + self.shear * offsets.conj()

    def times(self, factor: float) -> "Frames":
        return Frames(self.turn * factor, None if self.shear is None else self.shear * factor)

    def single(self) -> "Frames":
        """In single precision."""
        shear = None if self.shear is None else self.shear.astype(np.complex64)
        return Frames(self.turn.astype(np.complex64), shear)

    def inverse(self) -> "Frames":
        if self.shear is None:
            return Frames(1 / self.turn)
        determinant = squared(self.turn) - squared(self.shear)
        return Frames(self.turn.conj() / determinant, -self.shear / determinant)


def detected_frames(matches: Matches) -> Frames | None:
    """From query to target, as the detector saw them; None for points alone."""
    if matches.affine is not None:
        (a, b), (c, d) = matches.affine.transpose(1, 2, 0) / 2
        return Frames(a + d + 1j * (c - b), a - d + 1j * (c + b))
    if matches.scale is None or matches.rotation is None:
        return None
    return Frames(matches.scale * np.exp(1j * matches.rotation))


def voted_similarity(source: Complex, target: Complex) -> tuple[Complex, Indices, Floats]:
    """The similarity that most of a match's (k, N) offsets agree on.

    Each neighbour proposes target / source. Those with a zero offset abstain. Returns the
    winning proposal, the neighbour who made it, and the votes of the others.
    """
    voting = (source != 0) & (target != 0)
    proposals = np.where(voting, target, 1) / np.where(voting, source, 1)
    votes = np.zeros(source.shape)
    for row, proposal in enumerate(proposals):
        difference = squared(proposals - proposal) / (AGREEMENT**2 * squared(proposal))
        votes[row] = (np.maximum(1 - difference, 0) * voting).sum(axis=0) * voting[row]
    best = votes.argmax(axis=0), np.arange(source.shape[1])
    return proposals[best], best[0], np.maximum(votes[best] - 1, 0)


def fitted_frames(source: Complex, target: Complex, weight: Floats, prior: Frames) -> Frames:
    """Weighted least-squares frames through (k, N) offsets.

    The fit has its own translation, so the match at the origin cannot bend it towards itself.
    """
    share = weight / (weight.sum(axis=0) + _TINY)
    source = source - (share * source).sum(axis=0)
    weighted, left = share * source, target - prior(source)
    spread = (share * squared(source)).sum(axis=0) * (1 + _PRIOR) + _TINY
    elongation = (weighted * source).sum(axis=0)
    along, across = (weighted.conj() * left).sum(axis=0), (weighted * left).sum(axis=0)
    determinant = spread**2 - squared(elongation)
    turn = (along * spread - across * elongation.conj()) / determinant
    shear = (across * spread - along * elongation) / determinant
    return Frames(prior.turn + turn, shear if prior.shear is None else prior.shear + shear)
