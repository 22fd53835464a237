"""A batch of hits, and the account of what became of every row."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Tally:
    """Every row read is either used, or dropped for one cause."""

    used: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # rows, by cause
    ignored_hits: Counter[str] = field(default_factory=Counter)  # single hits, by cause

    @property
    def rows(self) -> int:
        return self.used + self.dropped.total()

    def add(self, other: "Tally") -> None:
        self.used += other.used
        self.dropped += other.dropped
        self.ignored_hits += other.ignored_hits

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return "; ".join(f"{count:,} {cause}" for cause, count in counts.most_common())

        text = f"Used {self.used:,} of {self.rows:,} rows."
        if self.dropped:
            text += f" Rows dropped: {listed(self.dropped)}."
        if self.ignored_hits:
            text += f" Hits left out: {listed(self.ignored_hits)}."
        return text


@dataclass(frozen=True)
class Crowd:
    """Hits that share a plane with others of their event. Tracking chooses among them."""

    muon: np.ndarray  # each hit's place in its batch, in rising order
    plane: np.ndarray
    points: np.ndarray  # float32 (x, y, height of x, height of y; hit)


@dataclass(frozen=True)
class Hits:
    """One column a muon. Planes are numbered as in the scene; lengths are in mm, with z up."""

    positions: np.ndarray  # float32 (plane, x or y, muon); NaN where there is no hit
    heights: np.ndarray  # float32, the same shape, or (plane, x or y, 1) if all muons share them
    rows: np.ndarray  # int64: each muon's row in the input, from 0 and on through several files
    momentum: np.ndarray | None = None  # float32, MeV/c at the top plane
    momentum_bin: np.ndarray | None = None  # float32 whole numbers, by the scene's momentum_edges
    crowd: Crowd | None = None
    unread: Tally = field(default_factory=Tally)  # what was lost in reading this batch

    def __len__(self) -> int:
        return len(self.rows)
