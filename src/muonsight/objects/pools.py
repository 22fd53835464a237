"""All of a scan's muons, wherever they are kept: picking some for a fit, and summing over all.

Only the muons' blocks are stored. Their routes are worked out as they are needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from muonsight.forward import solids
from muonsight.forward.expectation import Rig
from muonsight.forward.placed import PlacedView
from muonsight.forward.routes import curve_routes
from muonsight.forward.shifts import Shifts
from muonsight.forward.view import View, muons_in, slant_of
from muonsight.objects.parts import Model, Part
from muonsight.objects.sample import Backdrop, Sample
from muonsight.objects.samples import Samples
from muonsight.rig.samples import PARALLEL
from muonsight.runtime.threads import Team
from muonsight.tracking.curves import LANES

_CENSUS, _FEW = 250_000, 4000  # muons that stand for all: in counts, and in averages
_GOLDEN = (5**0.5 - 1) / 2  # its multiples are spread most evenly between whole numbers
_LANE_LOTS = (np.arange(LANES) * _GOLDEN % 1 * 2**16).astype(np.uint16)


class Want(NamedTuple):
    """So many of the muons that are aimed within a margin of a part, or of all."""

    muons: float
    part: Part | None = None
    margin: float = 0.0


@dataclass(frozen=True)
class _Router:
    """Makes a `Sample` of any of one view's blocks. It is small enough to send with each task."""

    like: Sample
    backdrop: Backdrop
    guide: Model | None = None  # the routes are the likeliest if this is right

    def sample(self, blocks: np.ndarray) -> Sample:
        blocks = self.backdrop.behind(blocks)
        own = replace(self.like, blocks=blocks, routes=curve_routes(blocks), count=muons_in(blocks))
        return own.rerouted(self.guide) if self.guide else own

    def apply(self, work: Callable[[Sample], np.ndarray], blocks: np.ndarray) -> np.ndarray:
        return work(self.sample(blocks))


@dataclass(frozen=True)
class Pool:
    """The muons of one view."""

    view: View
    router: _Router
    census: np.ndarray  # blocks from all over the run
    few: Sample  # of those

    @classmethod
    def of(cls, placed: PlacedView, is_posed: bool, team: Team) -> "Pool":
        census = placed.view.spread(_CENSUS)
        few = Sample.of(placed, census[:: 1 + muons_in(census) // _FEW].copy(), team)
        like = replace(few, blocks=few.blocks[:0], routes=few.routes[:0], count=0)
        router = _Router(like, Backdrop.of(placed.site.stated, is_posed))
        return cls(placed.view, router, census, router.sample(few.blocks))

    def with_rig(self, rig: Rig) -> "Pool":
        router = replace(self.router, like=replace(self.router.like, rig=rig))
        return replace(self, router=router, few=replace(self.few, rig=rig))

    def rerouted(self, model: Model | None) -> "Pool":
        router = replace(self.router, guide=model)
        return replace(self, router=router, few=router.sample(self.few.blocks))

    def sum_over(self, work: Callable[[Sample], np.ndarray], stride: int = 1) -> np.ndarray:
        return self.view.sum_over(partial(self.router.apply, work), stride)

    def count_of(self, want: Want) -> float:
        """About how many there are to choose from."""
        if not want.part:
            return self.view.count
        every = np.arange(len(self.census))
        aimed = solids.aimed_near(self.census, every, self.few.seen(want.part).row, want.margin)
        return np.count_nonzero(aimed) * self.view.count / muons_in(self.census)

    def picked(self, wants: Sequence[Want], shares: Sequence[float]) -> Sample | None:
        """A share of what each may choose from. The same muons are drawn each time."""
        tiers = 1 + self.view.count // _CENSUS
        rows = [self.few.seen(want.part).row if want.part else None for want in wants]
        draws = list(zip(rows, (want.margin for want in wants), shares, strict=True))
        looked_at = np.flatnonzero(np.arange(len(self.view.blocks)) % tiers < max(shares) * tiers)
        blocks = self.view.picked(partial(_drawn, tiers, draws), looked_at)
        return self.router.sample(blocks) if len(blocks) else None


def _drawn(
    tiers: int,
    draws: Sequence[tuple[np.ndarray | None, float, float]],
    blocks: np.ndarray,
    chosen: np.ndarray,
    numbers: np.ndarray,
) -> np.ndarray:
    """Each muon has a lot. Those of one block are close, so a small share needs few blocks."""
    drawn = np.zeros((len(chosen), LANES), bool)
    for row, margin, share in draws:
        own = np.flatnonzero(numbers % tiers < share * tiers)
        # Each muon's own part of its lot is its block's offset and its lane's, round a circle.
        offsets = (numbers[own] * (LANES * _GOLDEN) % 1 * 2**16).astype(np.uint16)
        limits = (
            ((share * tiers - numbers[own] % tiers) * 2**16).clip(0, 2**16 - 1).astype(np.uint16)
        )
        lucky = offsets[:, None] + _LANE_LOTS <= limits[:, None]
        if row is not None:
            lucky &= solids.aimed_near(blocks, chosen[own], row, margin)
        drawn[own] |= lucky
    return drawn


@dataclass(frozen=True)
class Pools:
    views: tuple[Pool, ...]

    @property
    def main(self) -> Sample:
        """A few muons of the main view."""
        return self.views[0].few

    @property
    def count(self) -> int:
        return sum(pool.view.count for pool in self.views)

    @property
    def parallel(self) -> bool:
        """Whether the muons all come from one direction, and so see no edge from two sides."""
        ways = np.array([pool.few.motion.turn[2] for pool in self.views])
        is_one_way = np.linalg.norm(np.cross(ways, ways[0]), axis=1).max() < PARALLEL
        return bool(is_one_way and self.count > LANES and slant_of(self.main.blocks) < PARALLEL)

    @property
    def face_errors(self) -> np.ndarray:
        """How well the paths can place a face across x, y and z. Depths are read from the side."""
        precisions = [
            np.array([1, 1, np.clip(slant_of(few.blocks), PARALLEL, 1) ** 2])
            @ few.motion.turn**2
            / few.blur**2
            for few in (pool.few for pool in self.views)
        ]
        return np.average(precisions, 0, [pool.view.count for pool in self.views]) ** -0.5

    def rerouted(self, model: Model) -> "Pools":
        return Pools(tuple(pool.rerouted(model) for pool in self.views))

    def passing(self, part: Part) -> float:
        """About how many are aimed at its bounding box."""
        return sum(pool.count_of(Want(0, part)) for pool in self.views)

    def picked(self, wants: Sequence[Want], model: Model, shifts: Shifts) -> Samples:
        """Views that have none of the muons are left out. If all would be, any muons will do."""
        shares = [
            want.muons / max(sum(pool.count_of(want) for pool in self.views), 1) for want in wants
        ]
        parts = [want.part for want in wants if want.part]
        focus = parts if len(parts) == len(wants) else []  # a fit of the whole skips no muon
        found = [sample for pool in self.views if wants and (sample := pool.picked(wants, shares))]
        groups = (each.grouped(model, shifts, focus) for each in found or [self.main])
        return Samples(tuple(chain.from_iterable(groups)))
