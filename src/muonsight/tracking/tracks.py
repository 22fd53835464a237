"""The straight tracks of a batch of muons."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

IN, OUT = 0, 1
POSITION, SLOPE = 0, 1
_PER_MUON = ("lines", "errors", "rows", "momentum", "momentum_bin", "kinks", "arrived")


@dataclass(frozen=True)
class Tracks:
    """Incoming tracks at the height `top` and outgoing ones at `bottom`, one column a muon.

    A slope is the gain in x or y per mm of depth, so a muon moves along (slope x, slope y, −1).
    """

    top: float
    bottom: float
    lines: np.ndarray  # float32 (IN or OUT, x or y, POSITION or SLOPE, muon)
    # float32 (IN or OUT, x or y, 3, muon): slope's variance, covariance, position's variance
    errors: np.ndarray
    rows: np.ndarray  # each muon's row in the input
    momentum: np.ndarray | None = None  # MeV/c, as measured
    momentum_bin: np.ndarray | None = None
    # mm²: the squared residuals of both sides' hits, if either has any; NaN if a hit is missing
    kinks: np.ndarray | None = None
    # Whether any lower plane saw the muon. It is given only where the batch also holds one-sided
    # muons, whose outgoing lines are NaN.
    arrived: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, muons: slice | np.ndarray) -> "Tracks":
        """The muons that a slice, a mask or an array of indices picks."""
        numbers = np.arange(len(self))[muons]
        picked = {name: values.take(numbers, axis=-1) for name, values in self._arrays()}
        return replace(self, **picked)  # type: ignore[arg-type]

    @staticmethod
    def join(batches: Sequence["Tracks"]) -> "Tracks":
        joined = {
            name: np.concatenate([getattr(batch, name) for batch in batches], axis=-1)
            for name, _ in batches[0]._arrays()
        }
        return replace(batches[0], **joined)  # type: ignore[arg-type]

    def _arrays(self) -> list[tuple[str, np.ndarray]]:
        return [(name, values) for name in _PER_MUON if (values := getattr(self, name)) is not None]

    @property
    def is_whole(self) -> np.ndarray:
        """Whether each muon has an outgoing track."""
        return np.isfinite(self.lines[OUT, 0, SLOPE])

    def at(self, side: int, height: float) -> np.ndarray:
        """Where the incoming or outgoing tracks reach a height: (x or y, muon)."""
        depth = (self.top, self.bottom)[side] - height
        return self.lines[side, :, POSITION] + self.lines[side, :, SLOPE] * depth
