"""The scene's known objects, as what a scan should show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from muonsight.forward.expectation import Rig
from muonsight.forward.known import set_background
from muonsight.forward.routes import curve_routes
from muonsight.forward.scoring import Prior, most_probable
from muonsight.forward.shifts import CENTRAL, PENTAGON, TRIANGLE
from muonsight.forward.site import Site
from muonsight.forward.site_fit import RIG, SHEETS, SITE_MUONS, fit_site
from muonsight.geometry.poses import turned
from muonsight.objects.extents import extents
from muonsight.objects.parts import Model, Part, known_parts
from muonsight.objects.residuals import score_terms
from muonsight.objects.sample import Sample
from muonsight.runtime.threads import Team
from muonsight.scene.model import Scene
from muonsight.screening.comparison import (
    DENSITY,
    FOR_FIT,
    LOG,
    SHIFT,
    SHIFTS,
    TURN,
    TURNS,
    Comparison,
    Scores,
    harmless,
    level_widths,
    rigs_by_spectrum,
    shared_out,
)
from muonsight.screening.muons import Muons
from muonsight.tracking.curves import NOWHERE

_MOST_GROUPS, _MOST_MATERIALS = 3, 6  # that are each fitted on their own
_ROUNDS = 2  # of fitting the site, and then the leeway
_NO_HAZE = (1e-6, 1e-6, 1e-6, 1.0, 1.0)
_LAG = 6.0  # mm: its unit and its prior


@dataclass(frozen=True)
class Drawing:
    scene: Scene
    team: Team

    def density_at(self, points: np.ndarray) -> np.ndarray:
        return Model(known_parts(self.scene)).density_at(points)

    def compare(self, blocks: np.ndarray, site: Site) -> Comparison:
        scene, leeway = self.scene, _Leeway.of(self.scene)
        set_background(blocks, scene)
        top, bottom = np.subtract(scene.gap, scene.region.center[2])
        count = int((blocks["x"] != NOWHERE).sum())
        every = Sample(blocks, curve_routes(blocks), count, site.rig, (top, bottom), self.team)
        prior = leeway.prior(site)
        point = prior.centres
        for _ in range(_ROUNDS):
            model = leeway.model(point, site)
            few = _thinned(every, SITE_MUONS).rerouted(model)
            site = fit_site(site, few.blocks, _sums(few, model), model.lag, RIG + SHEETS).site
            rig_at = rigs_by_spectrum(site)
            few = replace(_thinned(every, FOR_FIT).rerouted(model), shifts=TRIANGLE)
            point = most_probable(
                partial(_costs, few, leeway, site, rig_at), point, prior, edges=True
            )[0]
            every = replace(every, rig=rig_at(point[-2]))

        model = leeway.model(point, site)
        every, matter = replace(every.rerouted(model), shifts=PENTAGON), every.solids_of(model)

        def terms(chunk: slice) -> np.ndarray:
            judged = every.judged(model, matter, chunk)
            return score_terms(blocks[chunk], judged.sums, judged.slopes)

        all_terms = np.concatenate(self.team.map(terms, every.chunks()), axis=1)
        muons = Muons(blocks, _sums(every, model), every.rig, model.lag)
        scores = Scores(every.routes, all_terms, np.zeros(3))
        density, spectrum = shared_out(site, point[-2])
        return Comparison(muons, scores, None, site, spectrum, leeway.table(point, density))


@dataclass(frozen=True)
class _Leeway:
    """Each object that stands free may be a little moved, and each material a little off.

    A point has six numbers for each of `groups`, one for each of `materials`, then the spectrum's
    and the lag.
    """

    names: list[str]
    parts: tuple[Part, ...]
    groups: list[list[int]]
    materials: list[list[int]]

    @classmethod
    def of(cls, scene: Scene) -> "_Leeway":
        names, parts = (
            [solid.name or solid.material for solid in scene.known_objects],
            known_parts(scene),
        )
        return cls(names, parts, _groups(parts), _materials(parts))

    def prior(self, site: Site) -> Prior:
        main, spectrum = level_widths(site)
        densities = [main, *[DENSITY] * len(self.materials)][: len(self.materials)]
        prior = harmless([*(SHIFTS + TURNS) * len(self.groups), *densities, spectrum, 1.0])
        prior.least[-1] = 0
        return prior

    def _split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moves in mm and rad, and the factors on the densities."""
        moves, logs = np.split(point[:-2], [6 * len(self.groups)])
        return moves.reshape(-1, 6) * np.repeat([SHIFT, TURN], 3), np.exp(LOG * logs)

    def model(self, point: np.ndarray, site: Site) -> Model:
        parts, (moves, factors) = list(self.parts), self._split(point)
        for group, move in zip(self.groups, moves, strict=True):
            for place in group:
                parts[place] = _moved(parts[place], self.parts[group[0]].center, move)
        for group, factor in zip(self.materials, factors, strict=True):
            for place in group:
                parts[place] = replace(parts[place], density=parts[place].density * factor)
        return Model(tuple(parts), _LAG * point[-1], site.noise, _NO_HAZE)

    def table(self, point: np.ndarray, density: float) -> dict[str, Any]:
        moves, factors = self._split(point)
        moves = np.c_[moves[:, :3], np.degrees(moves[:, 3:])].round(1) + 0
        return {
            "moves": [
                {"of": self.names[group[0]], "mm": move[:3], "degrees": move[3:]}
                for group, move in zip(self.groups, moves.tolist(), strict=True)
            ],
            "densities": [
                {"of": self.names[group[0]], "factor": round(factor * density, 3)}
                for group, factor in zip(self.materials, factors.tolist(), strict=True)
            ],
        }


def _thinned(sample: Sample, muons: int) -> Sample:
    chosen = slice(None, None, 1 + sample.count // muons)
    return replace(sample, blocks=sample.blocks[chosen].copy(), routes=sample.routes[chosen].copy())


def _sums(sample: Sample, model: Model) -> np.ndarray:
    sample, matter = replace(sample, shifts=CENTRAL), sample.solids_of(model)
    return np.concatenate([sample.sums(model, matter, chunk)[0][:, 0] for chunk in sample.chunks()])


def _costs(
    sample: Sample, leeway: _Leeway, site: Site, rig_at: Callable[[float], Rig], point: np.ndarray
) -> np.ndarray:
    return replace(sample, rig=rig_at(point[-2])).costs(leeway.model(point, site))


def _groups(parts: tuple[Part, ...]) -> list[list[int]]:
    """Each object that stands free, followed by all within it. Many such move as one."""
    groups: list[list[int]] = []
    for place, part in enumerate(parts):
        around = (group for group in groups if parts[group[0]].contains(part.center[None])[0])
        if (group := next(around, None)) is None:
            groups.append([place])
        else:
            group.append(place)
    return groups if len(groups) <= _MOST_GROUPS else [list(range(len(parts)))]


def _materials(parts: tuple[Part, ...]) -> list[list[int]]:
    """The parts of each, for those of which there is most."""
    bodies: dict[int | None, list[int]] = {}
    for place, part in enumerate(parts):
        if part.known and not part.known.is_gas:
            bodies.setdefault(part.body, []).append(place)

    volumes = [extent.volume for extent in extents(Model(parts))]

    def amount(places: list[int]) -> float:
        return sum(volumes[place] * parts[place].density for place in places)

    return sorted(bodies.values(), key=amount, reverse=True)[:_MOST_MATERIALS]


def _moved(part: Part, pivot: np.ndarray, move: np.ndarray) -> Part:
    turn = turned(np.eye(3), move[3:]) if move[3:].any() else np.eye(3)
    center = pivot + (part.center - pivot) @ turn + move[:3]
    return replace(part, center=center, axes=part.axes @ turn)
