"""Muons with their routes, and what they say of a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from muonsight.forward import solids
from muonsight.forward.expectation import Rig
from muonsight.forward.known import known_solids
from muonsight.forward.likelihood import judge
from muonsight.forward.placed import PlacedView
from muonsight.forward.routes import curve_routes, probable_routes
from muonsight.forward.shifts import CENTRAL, REACH, Shifts, average
from muonsight.forward.site import SHEET
from muonsight.forward.sums import SUM_FIELDS, even_sums, plus_even
from muonsight.forward.view import muons_in, put_behind
from muonsight.geometry.poses import Motion
from muonsight.objects.coordinates import Coordinates
from muonsight.objects.parts import Model, Part, typical
from muonsight.physics.constants import MM_PER_M
from muonsight.runtime.threads import Team
from muonsight.scene.model import Scene
from muonsight.tracking.curves import LANES, gathered

_CHUNK = 16, 160  # blocks times shifts: enough to be worth a thread, and few enough for the cache
_GROWTHS = (1.0, 1.12, 1.3)  # of the parts in focus, by which the muons are ordered
# The fields of a `JUDGEMENT` that are slopes: in the lag, the noise and the sums.
_SLOPES = slice(1, 3 + len(SUM_FIELDS))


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


class Backdrop(NamedTuple):
    """Known objects leave the muons' background, to be parts of a model.

    Only those stay in it that are `fixed` while the others are posed.
    """

    scene: Scene
    fixed: solids.Solids

    @classmethod
    def of(cls, scene: Scene, is_posed: bool) -> "Backdrop":
        fixed = [solid for solid in scene.known_objects if is_posed and solid.fixed]
        return cls(scene, known_solids(scene, fixed))

    def behind(self, blocks: np.ndarray) -> np.ndarray:
        """It changes them."""
        if self.scene.known_objects:
            put_behind(blocks, self.scene, self.fixed)
        return blocks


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

    @classmethod
    def of(cls, placed: PlacedView, blocks: np.ndarray, team: Team) -> "Sample":
        """Some of a view's blocks, on the routes that their curves give."""
        scene, count = placed.site.stated, muons_in(blocks)
        top, bottom = np.subtract(scene.gap, scene.region.center[2])
        own = cls(blocks, curve_routes(blocks), count, placed.site.rig, (top, bottom), team)
        return replace(own, motion=placed.motion, pose=placed.pose)

    @property
    def blur(self) -> float:
        """The typical error of a path's place, in mm."""
        return float(np.median(self.routes["blur"].ravel()[: self.count]))

    def seen(self, part: Part) -> Part:
        """In this view's frame."""
        return _seen(part, self.motion)

    def placing(self, model: Model) -> Motion:
        """Its `motion`, as the model corrects that."""
        correction = model.correction(self.pose)
        return self.motion.then(correction) if correction else self.motion

    def solids_of(self, model: Model) -> solids.Solids:
        back = model.correction(self.pose).inverse
        parts = [carried(part, back) for part in model.parts] if back else model.parts
        layers = [layer for part in parts for layer in self.seen(part).layers]
        rows = np.reshape([layer.row for layer in layers], (-1, solids.ROW))
        matter = np.reshape([layer.matter[0] for layer in layers], (-1, 2))
        return solids.solids_from_rows(rows, matter, self.gap, [layer.form for layer in layers])

    @cached_property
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
        """Equal ones, in pairs if there is enough for two. Threads do not change them."""
        blocks, work = len(self.blocks), len(self.blocks) * len(self.shifts.weights)
        count = 2 * -(-work // (2 * _CHUNK[1])) if work >= 2 * _CHUNK[0] else 1
        return [slice(blocks * k // count, blocks * (k + 1) // count) for k in range(count)]

    def sums(
        self, model: Model, matter: solids.Solids, chunk: slice, only: Sequence[int] = ()
    ) -> tuple[np.ndarray, solids.Traced]:
        sums, traced = solids.trace(self.routes[chunk], matter, self.shifts.places, only=only)
        return plus_even(sums, self._haze(model)[0]), traced

    def judge(self, model: Model, chosen: np.ndarray, sums: np.ndarray) -> np.ndarray:
        rig = self.rig._replace(noise=np.float32(model.noise))
        return judge(self.blocks, chosen, rig, model.lag, sums)

    def judged(
        self, model: Model, matter: solids.Solids, chunk: slice, only: Sequence[int] = ()
    ) -> Judged:
        """`only` is as for `solids.trace`."""
        sums, traced = self.sums(model, matter, chunk, only)
        chosen = (chunk.start + traced.chosen).repeat(len(self.shifts.weights))
        slopes = self.judge(model, chosen, sums.ravel()).reshape(sums.shape)
        return Judged(average(slopes, self.shifts), slopes, sums, traced)

    def costs(self, model: Model) -> np.ndarray:
        matter = self.solids_of(model)
        parts = self.team.map(lambda chunk: self.judged(model, matter, chunk).costs, self.chunks())
        return np.concatenate(parts, dtype=float).ravel()

    @cached_property
    def _resting(self) -> dict[tuple[Model, int], np.ndarray]:
        return {}

    def _resting_costs(self, rest: Model, chunk: slice) -> np.ndarray:
        """Under what a fit leaves alone. They are kept, for all its steps and all its rivals'."""
        if (key := (rest, chunk.start)) not in self._resting:
            self._resting[key] = self.judged(rest, self.solids_of(rest), chunk).costs
        return self._resting[key]

    def verdicts(
        self, model: Model, free: Coordinates, inform: bool
    ) -> list[Callable[[], Verdict]]:
        """A job for each chunk.

        Where only some parts are free, blocks that miss them are not judged again.
        """
        matter, (layers, chain) = self.solids_of(model), free.chain(model, self.pose)
        is_whole, rest = free.whole.any(), free.rest(model)
        only = [] if is_whole else layers.tolist()
        whole = np.zeros((2 + len(SUM_FIELDS), len(free.whole)))
        whole[0, 0], whole[1, 1], whole[2:, 2:] = model.lag, 1, self._haze(model)[1].T

        def work(chunk: slice) -> Verdict:
            own, slopes, _, traced = self.judged(model, matter, chunk, only)
            costs = own
            if len(own) < len(traced.routes):
                costs = self._resting_costs(rest, chunk).copy()
                costs[traced.chosen] = own
            met = traced.present[..., layers].any(axis=(0, 1))
            scores = solids.back(traced, slopes, layers[met], inform)
            matrix = chain[met].reshape(-1, len(free))
            scores = scores.reshape(len(scores), len(matrix), LANES)
            if is_whole:
                fields = slopes.view(np.float32).reshape(*slopes.shape, -1, LANES)[:, :, _SLOPES]
                totals = fields.sum(axis=1) if inform else fields.sum(axis=(0, 1))[None]
                scores = np.concatenate([scores, totals], axis=1)
                matrix = np.concatenate([matrix, whole @ free.whole])
            if not inform:
                return Verdict(costs, scores[0].sum(axis=1, dtype=float) @ matrix, None)
            scores = (matrix.T.astype(np.float32) @ scores).transpose(1, 0, 2)
            scores = scores.astype(float, order="C").reshape(len(free), -1)
            return Verdict(costs, scores.sum(axis=1), scores @ scores.T)

        return [partial(work, chunk) for chunk in self.chunks()]

    def rerouted(self, model: Model) -> "Sample":
        """With the paths that are likeliest if the model is right."""
        central, matter = replace(self, shifts=CENTRAL), self.solids_of(model)

        def work(chunk: slice) -> np.ndarray:
            judged = central.judged(model, matter, chunk).slopes.ravel()
            return probable_routes(self.blocks[chunk], judged, model.noise)

        return replace(self, routes=np.concatenate(self.team.map(work, central.chunks())))

    def picked(self, numbers: np.ndarray) -> "Sample":
        blocks, routes = self.team.map(
            partial(gathered, numbers=numbers), [self.blocks, self.routes]
        )
        return replace(self, blocks=blocks, routes=routes, count=len(numbers))

    def grouped(self, model: Model, shifts: Shifts, focus: Sequence[Part] = ()) -> list["Sample"]:
        """Those that graze a part, with `shifts`, and the others without.

        Each is ordered so that the muons of a block meet the same few parts, and many blocks meet
        none of those in `focus`.
        """
        rings = [_grown(part, growth) for growth in _GROWTHS for part in focus]
        matter = self.solids_of(replace(model, parts=(*model.parts, *focus, *rings)))
        places, count = (
            CENTRAL.places if shifts is CENTRAL else REACH,
            len(matter.rows) - len(rings),
        )

        def keys(chunk: slice) -> np.ndarray:
            own, around = np.split(solids.contacts(self.routes[chunk], matter, places), [count])
            misses = (around == solids.MISSES).reshape(len(_GROWTHS), len(focus), *own.shape[1:])
            far = misses.all(axis=1).sum(axis=0, keepdims=True, dtype=np.uint8)
            grazes = (own == solids.GRAZES).any(axis=0)[None]
            return np.concatenate([np.packbits(own, axis=0)[::-1], far, grazes])

        every = np.concatenate(self.team.map(keys, self.chunks()), axis=1)
        every = every.reshape(len(every), -1)[:, : self.count]
        calm, grazing = np.split(np.lexsort(every), [np.count_nonzero(every[-1] == 0)])
        groups = (calm, CENTRAL), (grazing, shifts)
        return [replace(self.picked(own), shifts=each) for own, each in groups if len(own)]


def _grown(part: Part, factor: float) -> Part:
    half_size = part.half_size + (factor - 1) * part.half_size.prod() ** (1 / 3)
    return replace(part, half_size=part.half_size if part.form else half_size, walls=())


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
