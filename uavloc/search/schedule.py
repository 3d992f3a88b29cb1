"""The order of a sweep: the likeliest and cheapest scales first, until the budget is spent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.maps.store.map import Map
from uavloc.runtime.tasks import Task
from uavloc.runtime.threads import Mapper
from uavloc.search.region import Hint, Region
from uavloc.search.sweep import Block, Sweep

_SCALE_STEP = 1.12
# A frame covers from 150 to 2,000 map pixels across; its span is three quarters of that.
_SPANS = (108.0, 1650.0)
_HINTED_SCALES = 5
_BATCH_BLOCKS = 30
_GUESSES = 14


@dataclass
class Budget:
    """Work left, in blocks of a plain frame's sweep (about 4 ms each)."""

    blocks: float


class Schedule:
    """A sweep of the region for one view, which can be continued when there is more budget."""

    def __init__(self, view: View, site: Map, region: Region, hint: Hint, mapper: Mapper) -> None:
        self._sweep, self._map = Sweep(view, site), mapper
        self._rounds = self._plan(view, region, hint)
        self._pending = next(self._rounds, [])

    @property
    def finished(self) -> bool:
        return not self._pending

    def batches(self, budget: Budget, share: float = 1.0) -> Iterator[Task[list[Floats]]]:
        """Batches of the best places, for up to this share of what is left of the budget."""
        floor = budget.blocks * (1 - share)
        while self._pending and budget.blocks > floor:
            blocks, self._pending = self._pending, next(self._rounds, [])
            budget.blocks -= self._sweep.cost(blocks)
            yield self._sweep.best(blocks, _GUESSES, self._map)

    def _plan(self, view: View, region: Region, hint: Hint) -> Iterator[list[Block]]:
        low, high = np.multiply(_SPANS, np.sqrt(view.frames))
        high = min(high, 1.2 * max(region.bounds[2:]))
        spans = list(high / _SCALE_STEP ** np.arange(np.log(high / low) / np.log(_SCALE_STEP) + 1))
        likely = spans
        if hint.scale:
            expected = hint.scale * view.span
            likely = sorted(spans, key=lambda span: abs(np.log(span / expected)))[:_HINTED_SCALES]
            spans = likely + [span for span in spans if span not in likely]
        if hint.middle is not None:
            x, y = hint.middle
            if nearby := [b for span in likely for b in self._sweep.blocks(span, (x, y, x, y))]:
                yield nearby
        batch: list[Block] = []
        passes: list[tuple[float, float | None]] = [(span, None) for span in spans]
        if hint.scale and hint.angle is not None:
            passes[:0] = [(span, hint.angle) for span in likely]
        for span, angle in passes:
            for block in self._sweep.blocks(span, region.box(span / 2), angle):
                batch.append(block)
                if self._sweep.cost(batch) >= _BATCH_BLOCKS:
                    yield batch
                    batch = []
        if batch:
            yield batch
