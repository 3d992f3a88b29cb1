"""Starting a reconstruction where no fix gives its first camera."""

from collections.abc import Callable, Sequence

import numpy as np

from uavloc.arrays import Floats
from uavloc.geometry.homography import transform
from uavloc.runtime.tasks import Task
from uavloc.solve.adjustment import LOOSE
from uavloc.solve.model import Sighting
from uavloc.solve.reconstruction import Reconstruction

Sightings = Callable[[int], Sighting]
"""A keyframe's, by its number."""

_TILTS = np.radians(np.arange(-60, 61, 2.5))
_SPOTS = np.array([(-0.4, -0.2), (0.4, -0.2), (0.4, 0.2), (-0.4, 0.2)])
_YOUNG = 4  # stations; until then the first tilt may be far off
# The worst tilt must fit this many times worse than the best, and by more than noise.
_DECISIVE, _NOISE = 3.0, 2e-4


def grown(
    numbers: Sequence[int], sightings: Sightings, tilt: float, roll: float = 0.0
) -> Task[Reconstruction]:
    """Structure from motion, with no map, from the first of these neighbours to the last."""
    model = Reconstruction(numbers[0], sightings(numbers[0]), tilt, roll)
    for count, number in enumerate(numbers[1:], 2):
        if not model.extend(number, sightings(number)):
            break
        if count % 2 or count == len(numbers):
            yield model.adjust(model.first, model.last, 4, LOOSE if count < _YOUNG else 1)
    return model


def tilt_from_motion(motions: Sequence[Floats], zoom: float) -> float | None:
    """The tilt under which these motions look like a level camera's; None if they do not tell."""
    points = np.array([_SPOTS, *(transform(motion, _SPOTS) for motion in motions)]) / np.exp(zoom)
    cos, sin = (f(_TILTS)[:, None, None] for f in (np.cos, np.sin))
    x, y = points[..., 0], points[..., 1]
    ground = (x + 1j * (sin - y * cos)) / np.maximum(cos + y * sin, 0.05)
    ground -= ground.mean(axis=2, keepdims=True)
    ground /= np.linalg.norm(ground, axis=2, keepdims=True)
    misfits = (1 - abs((ground[:, 1:] * ground[:, :1].conj()).sum(axis=2)) ** 2).mean(axis=1)
    best = int(np.argmin(misfits))
    return float(_TILTS[best]) if misfits.max() > _NOISE + _DECISIVE * misfits[best] else None
