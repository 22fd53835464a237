"""The scene's known objects, as what a scan should show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from muonsight.forward.placed import PlacedView
from muonsight.forward.scoring import Prior, most_probable
from muonsight.forward.shifts import CENTRAL, PENTAGON, TRIANGLE
from muonsight.forward.site import Site
from muonsight.forward.site_fit import RIG, SHEETS, SITE_MUONS, fit_site
from muonsight.geometry.poses import small_motion
from muonsight.objects.extents import extents
from muonsight.objects.parts import NO_HAZE, Model, Part, known_parts
from muonsight.objects.residuals import score_terms
from muonsight.objects.sample import Sample, carried
from muonsight.objects.samples import Samples
from muonsight.runtime.threads import Team
from muonsight.scene.model import Scene
from muonsight.screening.comparison import (
    DENSITY,
    FOR_FIT,
    LOCAL,
    LOG,
    SHIFT,
    SHIFTS,
    SPECTRUM_SHAPE,
    TURN,
    TURNS,
    Comparison,
    RigAt,
    Scores,
    harmless,
    level_widths,
    rigs_by_spectrum,
    shared_out,
)
from muonsight.screening.declared_objects import suspects
from muonsight.screening.muons import Muons

_MOST_GROUPS, _MOST_MATERIALS = 3, 6  # that are each fitted on their own
_ROUNDS = 2  # of fitting the site, and then the leeway
_LAG = 6.0  # mm: its unit and its prior
_SPECTRUM = slice(-4, -1)  # of a point


@dataclass(frozen=True)
class Drawing:
    scene: Scene  # with the objects that keep their places among the contents
    is_posed: bool
    team: Team

    def density_at(self, points: np.ndarray) -> np.ndarray:
        return Model(known_parts(self.scene)).density_at(points)

    def compare(self, views: Sequence[PlacedView]) -> Comparison:
        leeway, sites = _Leeway.of(self.scene), [each.site for each in views]
        every = Samples.of(views, self.is_posed, self.team)
        return _compared(every, sites, leeway, leeway.prior(sites[0]).centres, _ROUNDS)


def _compared(
    every: Samples, sites: list[Site], leeway: "_Leeway", point: np.ndarray, rounds: int
) -> Comparison:
    """Once the sites and the leeway are fitted, from a `point`."""
    for _ in range(rounds):
        model, pairs = leeway.model(point, sites[0]), zip(every.views, sites, strict=True)
        sites = [_site_for(view, site, model) for view, site in pairs]
        rigs_at = list(map(rigs_by_spectrum, sites, (view.blocks for view in every.views)))
        few = Samples(tuple(_thinned(view, every.count // FOR_FIT) for view in every.views))
        few = _with_rigs(few, rigs_at, point).rerouted(model).shifted(TRIANGLE)
        costs = partial(_costs, few, leeway, sites[0], rigs_at)
        point = most_probable(costs, point, leeway.prior(sites[0]), edges=True, team=few.main.team)[
            0
        ]
        every, few = (_with_rigs(each, rigs_at, point) for each in (every, few))
        every = every.reposed(few, leeway.model(point, sites[0]))

    def changed(place: int, factor: float) -> Comparison:
        parts = list(leeway.parts)
        parts[place] = replace(parts[place], density=parts[place].density * factor)
        return _compared(every, sites, replace(leeway, parts=tuple(parts)), point, 1)

    model = leeway.model(point, sites[0])
    every, (density, spectrum) = every.rerouted(model), shared_out(sites[0], point[_SPECTRUM][0])
    pairs = zip(every.shifted(PENTAGON).views, sites, strict=True)
    scores = [_scores(view, site, model) for view, site in pairs]
    found = suspects(every.shifted(TRIANGLE), model, LOCAL * sites[0].model_error)
    return Comparison(scores, [], sites[0], spectrum, leeway.table(point, density), found, changed)


def _scores(view: Sample, site: Site, model: Model) -> Scores:
    matter = view.solids_of(model)

    def terms(chunk: slice) -> np.ndarray:
        judged = view.judged(model, matter, chunk)
        return score_terms(view.blocks[chunk], judged.sums, judged.slopes)

    joined = np.concatenate(view.team.map(terms, view.chunks()), axis=1)
    muons = Muons(view.blocks, _sums(view, model), view.rig, model.lag)
    return Scores(muons, view.routes, joined, view.motion, site.stated.region)


def _site_for(view: Sample, site: Site, model: Model) -> Site:
    few = _thinned(view, view.count // SITE_MUONS).rerouted(model)
    return fit_site(
        site, few.blocks, _sums(few, model), model.lag, RIG + SHEETS, team=view.team
    ).site


@dataclass(frozen=True)
class _Leeway:
    """Each object that stands free may be a little moved, and each material a little off.

    A point has six numbers for each of `groups`, one for each of `materials`, three for the
    spectrum, and the lag.
    """

    names: list[str]
    matters: list[str]
    parts: tuple[Part, ...]
    groups: list[list[int]]
    materials: list[list[int]]

    @classmethod
    def of(cls, scene: Scene) -> "_Leeway":
        names, parts = (
            [solid.name or solid.material for solid in scene.known_objects],
            known_parts(scene),
        )
        matters = [solid.material for solid in scene.known_objects]
        return cls(names, matters, parts, _groups(parts), _materials(parts))

    def prior(self, site: Site) -> Prior:
        main, spectrum = level_widths(site)
        densities = [main, *[DENSITY] * len(self.materials)][: len(self.materials)]
        prior = harmless(
            [*(SHIFTS + TURNS) * len(self.groups), *densities, spectrum, *SPECTRUM_SHAPE, 1.0]
        )
        prior.least[-1] = 0
        return prior

    def _split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moves in mm and rad, and the factors on the densities."""
        moves, logs = np.split(point[: _SPECTRUM.start], [6 * len(self.groups)])
        return moves.reshape(-1, 6) * np.repeat([SHIFT, TURN], 3), np.exp(LOG * logs)

    def model(self, point: np.ndarray, site: Site) -> Model:
        parts, (moves, factors) = list(self.parts), self._split(point)
        for group, move in zip(self.groups, moves, strict=True):
            for place in group:
                parts[place] = _moved(parts[place], self.parts[group[0]].center, move)
        for group, factor in zip(self.materials, factors, strict=True):
            for place in group:
                parts[place] = replace(parts[place], density=parts[place].density * factor)
        return Model(tuple(parts), _LAG * point[-1], site.noise, NO_HAZE)

    def table(self, point: np.ndarray, density: float) -> dict[str, Any]:
        moves, factors = self._split(point)
        moves = np.c_[moves[:, :3], np.degrees(moves[:, 3:])].round(1) + 0
        return {
            "moves": [
                {"of": self.names[group[0]], "mm": move[:3], "degrees": move[3:]}
                for group, move in zip(self.groups, moves.tolist(), strict=True)
            ],
            "densities": [
                {
                    "of": self.names[group[0]],
                    "material": self.matters[group[0]],
                    "factor": round(factor * density, 3),
                }
                for group, factor in zip(self.materials, factors.tolist(), strict=True)
            ],
        }


def _thinned(sample: Sample, skipped: int) -> Sample:
    chosen = slice(None, None, 1 + skipped)
    return replace(sample, blocks=sample.blocks[chosen].copy(), routes=sample.routes[chosen].copy())


def _sums(sample: Sample, model: Model) -> np.ndarray:
    sample, matter = replace(sample, shifts=CENTRAL), sample.solids_of(model)
    parts = sample.team.map(lambda chunk: sample.sums(model, matter, chunk)[0], sample.chunks())
    return np.concatenate(parts)[:, 0]


def _with_rigs(muons: Samples, rigs_at: Sequence[RigAt], point: np.ndarray) -> Samples:
    pairs = zip(muons.views, rigs_at, strict=True)
    return Samples(tuple(replace(view, rig=rig_at(point[_SPECTRUM])) for view, rig_at in pairs))


def _costs(
    muons: Samples, leeway: _Leeway, site: Site, rigs_at: Sequence[RigAt], point: np.ndarray
) -> np.ndarray:
    return _with_rigs(muons, rigs_at, point).costs(leeway.model(point, site))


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
    return carried(part, small_motion(move).about(pivot))
