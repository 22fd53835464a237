"""A scan's muons, with the matter that explains them so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import float32 as f32

from muonsight.forward.expectation import Rig
from muonsight.forward.likelihood import judge
from muonsight.forward.routes import straight_routes
from muonsight.forward.sums import SUMS, plus_even
from muonsight.objects.residuals import Grid, add_at_height
from muonsight.tracking.curves import NOWHERE, gathered

_CHUNK = 128  # blocks that stay in the cache together


@dataclass(frozen=True)
class Muons:
    """Lengths are from the volume's centre. Values for each muon are indexed (block, lane)."""

    blocks: np.ndarray
    sums: np.ndarray
    rig: Rig
    lag: float = 0.0

    @cached_property
    def real(self) -> np.ndarray:
        return self.blocks["x"] != NOWHERE

    @cached_property
    def lines(self) -> np.ndarray:
        """Midway between the two tracks, which is right at the height where a muon scattered."""
        lines = straight_routes(self.blocks)
        for axis in "xy":
            lines[axis] += self.blocks[f"gap_{axis}"] / 2
            lines[f"slope_{axis}"] += self.blocks[f"kink_{axis}"] / 2
        return lines

    @cached_property
    def costs(self) -> np.ndarray:
        return self._costs(np.arange(len(self.blocks)), self.sums)

    def _costs(self, chosen: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return judge(self.blocks, chosen, self.rig, self.lag, sums)["cost"]

    def gains(self, even: np.ndarray) -> np.ndarray:
        """What each muon's log-likelihood gains if these `even_sums` are added to its path."""
        every, out = np.arange(len(self.blocks)), np.empty(self.real.shape, f32)
        for first in range(0, len(every), _CHUNK):
            part = slice(first, first + _CHUNK)
            out[part] = self.costs[part] - self._costs(
                every[part], plus_even(self.sums[part], even)
            )
        return out

    def at(self, height: float) -> tuple[np.ndarray, np.ndarray]:
        lines = self.lines
        return lines["x"] - lines["slope_x"] * f32(height), lines["y"] - lines["slope_y"] * f32(
            height
        )

    def within(self, center: np.ndarray, reach: float) -> np.ndarray:
        """Whether each crosses a level square."""
        x, y = self.at(center[2])
        return (abs(x - f32(center[0])) < reach) & (abs(y - f32(center[1])) < reach)

    def binned(self, grid: Grid, height: float, *values: np.ndarray) -> np.ndarray:
        """Summed by where the muons cross a height: (x, y, value)."""
        out = np.zeros((*grid.shape, len(values)))
        add_at_height(self.lines, grid, float(height), np.array(values, f32), out)
        return out

    def picked(self, numbers: np.ndarray) -> "Muons":
        return Muons(
            gathered(self.blocks, numbers), gathered(self.sums, numbers), self.rig, self.lag
        )

    def plus(self, sums: np.ndarray, factor: float = 1.0) -> "Muons":
        total = (self.sums.view(f32) + f32(factor) * sums.view(f32)).view(SUMS)
        return Muons(self.blocks, total, self.rig, self.lag)
