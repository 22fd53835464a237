"""Muons with their routes, and what they say of a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from muonsight.forward import solids
from muonsight.forward.expectation import Rig
from muonsight.forward.likelihood import judge
from muonsight.forward.routes import probable_routes
from muonsight.forward.shifts import CENTRAL, Shifts, average
from muonsight.forward.site import SHEET
from muonsight.forward.sums import SUM_FIELDS, even_sums, plus_even
from muonsight.forward.view import slant_of
from muonsight.geometry.poses import Motion
from muonsight.objects.coordinates import Coordinates
from muonsight.objects.parts import Model, Part, typical
from muonsight.physics.constants import MM_PER_M
from muonsight.runtime.threads import Team
from muonsight.tracking.curves import LANES, lanes_of, pack_lanes

_CHUNK = 96  # blocks times shifts, which stay in the cache together
_GROUP = 16  # chunks


class Verdict(NamedTuple):
    costs: np.ndarray  # each muon's negative log-likelihood
    gradient: np.ndarray
    information: np.ndarray | None  # the summed outer products of the muons' gradients

    @classmethod
    def joined(cls, parts: Sequence["Verdict"]) -> "Verdict":
        costs, gradients, informations = zip(*parts, strict=True)
        information = None if informations[0] is None else np.sum(informations, axis=0)
        return cls(
            np.concatenate(costs, dtype=float).ravel(), np.sum(gradients, axis=0), information
        )


class Judged(NamedTuple):
    """Of one chunk of blocks."""

    costs: np.ndarray
    slopes: np.ndarray  # `JUDGEMENT` as (block, shift), each weighted by its share of the muon
    sums: np.ndarray
    traced: solids.Traced


@dataclass(frozen=True)
class Sample:
    """Those of one view. Models are in the contents' frame, and all else is in the view's."""

    blocks: np.ndarray
    routes: np.ndarray
    count: int
    rig: Rig
    gap: tuple[float, float]  # from the volume's centre
    team: Team
    shifts: Shifts = CENTRAL
    motion: Motion = field(default_factory=Motion)  # as in `Viewpoint`
    pose: int = 0

    @property
    def blur(self) -> float:
        """The typical error of a path's place, in mm."""
        return float(np.median(self.routes["blur"][:_GROUP]))

    @property
    def slant(self) -> float:
        return slant_of(self.blocks[:_GROUP])

    def seen(self, part: Part) -> Part:
        """In this view's frame."""
        return _seen(part, self.motion)

    def placing(self, model: Model) -> Motion:
        """Its `motion`, as the model corrects that."""
        correction = model.correction(self.pose)
        return self.motion.then(correction) if correction else self.motion

    def solids_of(self, model: Model) -> solids.Solids:
        back = model.correction(self.pose).inverse
        layers = [layer for part in model.parts for layer in self.seen(carried(part, back)).layers]
        rows = np.reshape([layer.row for layer in layers], (-1, solids.ROW))
        matter = np.reshape([layer.matter[0] for layer in layers], (-1, 2))
        return solids.solids_from_rows(rows, matter, self.gap, [layer.form for layer in layers])

    @property
    def rooms(self) -> np.ndarray:
        """For the sheet above and the one below: its height beside the volume, and by its plane."""
        planes = np.add(self.gap, (-SHEET / 2, SHEET / 2))
        return np.c_[np.clip(self.rig.height * np.array([0.5, -0.5]), *planes[::-1]), planes]

    def sheets(self, model: Model) -> np.ndarray:
        """The radiation lengths and the height of the one above, and of the one below."""
        odds, (near, far) = np.array(model.haze[3:]), self.rooms.T
        heights = (near + odds * far) / (1 + odds)
        return np.c_[np.multiply(model.haze[1:3], SHEET / MM_PER_M), heights]

    def _haze(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        return _haze_sums(model.haze, self.gap, *map(tuple, self.rooms))

    def chunks(self) -> list[slice]:
        size = _CHUNK // len(self.shifts.weights)
        return [slice(first, first + size) for first in range(0, len(self.blocks), size)]

    def in_groups(self, work: Callable[[slice], np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
        """What `work` makes of each chunk, as (value, block, lane), joined a few at a time."""
        chunks = self.chunks()
        for first in range(0, len(chunks), _GROUP):
            group = chunks[first : first + _GROUP]
            yield (
                slice(group[0].start, group[-1].stop),
                np.concatenate(self.team.map(work, group), 1),
            )

    def sums(
        self, model: Model, matter: solids.Solids, chunk: slice
    ) -> tuple[np.ndarray, solids.Traced]:
        sums, traced = solids.trace(self.routes[chunk], matter, self.shifts.places)
        # Under a huge kink, the steps of solids that overlap may fail to pair up.
        if (unpaired := sums["zeroth"] < -1e-3).any():
            for name in SUM_FIELDS:
                sums[name][unpaired] = 0
        return plus_even(sums, self._haze(model)[0]), traced

    def judge(self, model: Model, chosen: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return judge(
            self.blocks, chosen, self.rig._replace(noise=np.float32(model.noise)), model.lag, sums
        )

    def judged(self, model: Model, matter: solids.Solids, chunk: slice) -> Judged:
        sums, traced = self.sums(model, matter, chunk)
        chosen = np.arange(len(self.blocks))[chunk].repeat(len(self.shifts.weights))
        slopes = self.judge(model, chosen, sums.ravel()).reshape(sums.shape)
        return Judged(average(slopes, self.shifts), slopes, sums, traced)

    def costs(self, model: Model) -> np.ndarray:
        matter = self.solids_of(model)
        parts = self.team.map(lambda chunk: self.judged(model, matter, chunk).costs, self.chunks())
        return np.concatenate(parts, dtype=float).ravel()

    def verdict(self, model: Model, free: Coordinates, inform: bool = False) -> Verdict:
        matter, (layers, chain) = self.solids_of(model), free.chain(model, self.pose)
        haze = self._haze(model)[1].astype(np.float32)

        def work(chunk: slice) -> Verdict:
            costs, slopes, _, traced = self.judged(model, matter, chunk)
            met = traced.present[:, layers].any(axis=0)
            scores = solids.back(traced, slopes, layers[met]).reshape(len(costs), -1, LANES)
            matrix = chain[met].reshape(-1, len(free))
            if free.whole.any():
                by_haze = haze @ np.stack([slopes[name].sum(axis=1) for name in SUM_FIELDS], 1)
                whole = np.concatenate(
                    [
                        slopes["lag"].sum(1, keepdims=True) * np.float32(model.lag),
                        slopes["noise"].sum(1, keepdims=True),
                        by_haze,
                    ],
                    1,
                )
                scores, matrix = np.concatenate([scores, whole], 1), np.r_[matrix, free.whole]
            gradient = scores.sum(axis=2).sum(axis=0, dtype=float) @ matrix
            if not inform:
                return Verdict(costs, gradient, None)
            scores = matrix.T.astype(np.float32) @ scores
            scores = scores.transpose(1, 0, 2).reshape(len(free), -1).astype(float)
            return Verdict(costs, gradient, scores @ scores.T)

        return Verdict.joined(self.team.map(work, self.chunks()))

    def rerouted(self, model: Model) -> "Sample":
        """With the paths that are likeliest if the model is right."""
        central, matter = replace(self, shifts=CENTRAL), self.solids_of(model)

        def work(chunk: slice) -> np.ndarray:
            return probable_routes(
                self.blocks[chunk], central.judged(model, matter, chunk).slopes[:, 0], model.noise
            )

        return replace(self, routes=np.concatenate(self.team.map(work, central.chunks())))

    def passing(self, part: Part, margin: float) -> np.ndarray:
        """The numbers of the muons that are aimed within `margin` of a part's bounding box."""
        return np.flatnonzero(solids.aimed_near(self.blocks, self.seen(part).row, margin))

    def picked(self, numbers: np.ndarray, model: Model, shifts: Shifts) -> "Sample":
        """Some muons, ordered so that those of one block meet the same few parts."""
        routes = lanes_of(self.routes, numbers)
        meets = solids.near(pack_lanes(routes, self.routes.dtype), self.solids_of(model).rows)
        order = np.lexsort([numbers, *(each.ravel()[: len(numbers)] for each in meets)])
        return replace(
            self,
            blocks=pack_lanes(lanes_of(self.blocks, numbers)[order], self.blocks.dtype),
            routes=pack_lanes(routes[order], self.routes.dtype),
            count=len(numbers),
            shifts=shifts,
        )


def carried(part: Part, motion: Motion) -> Part:
    if not motion:
        return part
    level = part.level and abs(motion.turn[2, 2]) > 1 - 1e-9
    return replace(part, center=motion(part.center), axes=part.axes @ motion.turn, level=level)


@lru_cache(512)
def _seen(part: Part, motion: Motion) -> Part:
    return carried(part, motion.inverse)


@lru_cache(8)
def _haze_sums(
    haze: tuple[float, ...], gap: tuple[float, float], *rooms: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Its sums, and their slopes in the logarithm of each of its numbers."""
    layers, rises = [[even_sums(power, loss, *gap) for power, loss in typical(haze[0])]], []
    for density, odds, (near, far) in zip(haze[1:3], haze[3:], rooms, strict=True):
        top, matter = (near + odds * far) / (1 + odds) + SHEET / 2, typical(density)
        layers.append([even_sums(power, loss, top, top - SHEET) for power, loss in matter])
        power, loss = matter[0]
        up, down = (even_sums(power, loss, top + step, top + step - SHEET) for step in (0.5, -0.5))
        rises.append((up - down) * (far - near) * odds / (1 + odds) ** 2)
    values, slopes = np.swapaxes(layers, 0, 1)
    return values.sum(axis=0), np.r_[slopes, rises]
