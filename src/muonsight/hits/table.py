"""A batch of hits, and the account of what became of every row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

OFF_TRACK = "off the muon's track"


@dataclass
class Tally:
    """Every row read is either used, or dropped for one cause."""

    used: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # rows, by cause
    ignored_hits: Counter[str] = field(default_factory=Counter)  # single hits, by cause
    one_sided: int = 0  # of the used: muons that triggered above, and have no track below

    @property
    def whole(self) -> int:
        """The muons with a track on both sides."""
        return self.used - self.one_sided

    @property
    def rows(self) -> int:
        return self.used + self.dropped.total()

    def add(self, other: "Tally") -> None:
        self.used += other.used
        self.one_sided += other.one_sided
        self.dropped += other.dropped
        self.ignored_hits += other.ignored_hits

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return "; ".join(f"{count:,} {cause}" for cause, count in counts.most_common())

        text = f"Used {self.used:,} of {self.rows:,} rows."
        if self.one_sided:
            text += f" Of those muons, {self.one_sided:,} did not cross the lower planes."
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
    slopes: np.ndarray | None = None  # like `positions`, from planes that give directions
    # As `Tracks.errors` for a resolution of 1 mm, where those were fitted to hits at any angle.
    unit_errors: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, muons: np.ndarray) -> "Hits":
        """The muons at some rising indices."""
        crowd = None
        if self.crowd and (kept := np.isin(self.crowd.muon, muons)).any():
            places = np.searchsorted(muons, self.crowd.muon[kept])
            crowd = Crowd(places, self.crowd.plane[kept], self.crowd.points[:, kept])
        shared = self.heights.shape[-1] == 1
        return Hits(
            self.positions.take(muons, axis=-1),
            self.heights if shared else self.heights.take(muons, axis=-1),
            self.rows[muons],
            None if self.momentum is None else self.momentum[muons],
            None if self.momentum_bin is None else self.momentum_bin[muons],
            crowd,
            slopes=None if self.slopes is None else self.slopes.take(muons, axis=-1),
            unit_errors=None if self.unit_errors is None else self.unit_errors.take(muons, axis=-1),
        )

    @staticmethod
    def join(batches: Sequence["Hits"]) -> "Hits":
        """The hits of several batches as one, without their momentum bins."""
        firsts = np.cumsum([0, *map(len, batches)])
        crowds = [
            (hits.crowd.muon + first, hits.crowd.plane, hits.crowd.points)
            for hits, first in zip(batches, firsts, strict=False)
            if hits.crowd
        ]
        own = [
            (h.positions, np.broadcast_to(h.heights, h.positions.shape), h.rows) for h in batches
        ]
        positions, heights, rows = (
            np.concatenate(part, axis=-1) for part in zip(*own, strict=True)
        )
        crowd = [np.concatenate(part, axis=-1) for part in zip(*crowds, strict=True)]
        slopes = [hits.slopes for hits in batches if hits.slopes is not None]
        momenta = [hits.momentum for hits in batches if hits.momentum is not None]
        return Hits(
            positions,
            np.ascontiguousarray(heights),
            rows,
            np.concatenate(momenta) if momenta else None,
            crowd=Crowd(*crowd) if crowd else None,
            slopes=np.concatenate(slopes, axis=-1) if slopes else None,
        )
