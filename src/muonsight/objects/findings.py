"""The objects and cavities of a posterior, measured. Places are in the scene's axes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from muonsight.forward.site import SHEET
from muonsight.objects.extents import extents, hosts, is_cavity, own_share, replaces_matter
from muonsight.objects.makeup import Makeup, Stops
from muonsight.objects.naming import KG, Naming, mass_length, name_material, withheld
from muonsight.objects.parts import FAINTEST
from muonsight.objects.posterior import Posterior
from muonsight.objects.scene_solids import as_solid
from muonsight.physics.constants import MM_PER_M
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid

COMPOUND = "compound"
_Group = tuple[int, ...]  # the numbers of the layers that make up a body, a fill or a void


@dataclass(frozen=True)
class Region:
    """Lengths are in mm. `center` and `size` are those of the bounding box."""

    name: str
    shape: str
    center: np.ndarray
    center_error: np.ndarray
    size: np.ndarray
    size_error: np.ndarray
    volume: float
    volume_error: float
    inside: str | None  # the name of the object around it
    solids: tuple[Solid, ...]  # as fitted
    endless: bool  # it goes on beyond the planes' edges, so its size is not measured


@dataclass(frozen=True)
class Matter:
    radiation_length: float  # mm
    radiation_length_error: float
    mass: float  # kg
    mass_error: float
    naming: Naming
    wall: float | None  # mm, if it is hollow
    # In ln(radiation lengths on a path): the error from the spectrum, and all the rest.
    scale_error: float
    amount_error: float
    stops: Stops | None
    makeup: Makeup | None


@dataclass(frozen=True)
class Findings:
    objects: list[tuple[Region, Matter]]  # the densest first
    cavities: list[Region]  # the largest first
    outside: list[Region]  # matter that lies wholly beyond the volume
    solids: tuple[Solid, ...]  # all that were fitted, in the order of a scene
    remarks: tuple[str, ...] = ()


class Measures:
    """`scale_error` is that of ln(1/X0) from the spectrum, and `faces` that of any face, in mm.

    For each part, the check of the fit gives `doubts` to add, and says if it is `unfit` for a name.
    """

    def __init__(
        self,
        posterior: Posterior,
        scene: Scene,
        candidates: Sequence[str],
        scale_error: float,
        faces: np.ndarray,
        model_error: float,
        doubts: Sequence[float],
        unfit: Sequence[bool],
    ) -> None:
        self.scene, self.candidates = scene, candidates
        self.scale_error, self.faces, self.model_error = scale_error, faces, model_error
        self.sheets = sum(posterior.peak.haze[1:3]) * SHEET / MM_PER_M
        self.layers = posterior.peak.layers
        self.parts = [part for part in posterior.peak.parts for _ in part.layers]
        self.places = [k for k, part in enumerate(posterior.peak.parts) for _ in part.layers]
        self.doubts, self.unfit = np.take(doubts, self.places), np.take(unfit, self.places)
        # These three are indexed (draw, layer).
        drawn = [extents(model) for model in posterior.draws]
        self.volumes = np.array([[each.volume for each in draw] for draw in drawn])
        self.bounds = np.array([[each.bounds for each in draw] for draw in drawn])
        self.logs = np.log(
            [[each.density or 1e-9 for each in draw.layers] for draw in posterior.draws]
        )
        self.names: dict[int, str] = {}
        self.stops: Mapping[str, Stops] = {}

    def findings(self, stops: Mapping[str, Stops] | None = None) -> Findings:
        """`stops` are by the name of the object, which is the same with them and without."""
        groups = self._groups()
        self.stops = stops or {}
        dense = [group for group in groups if self._density(group) >= FAINTEST]
        objects = sorted(filter(self._in_volume, dense), key=self._density, reverse=True)
        outside = [group for group in dense if group not in objects]
        voids = [
            group
            for group in groups
            if group not in dense and replaces_matter(self.layers, group[0])
        ]
        cavities = [group for group in voids if is_cavity(self.layers, group[0])]
        names = {group: _letter(rank) for rank, group in enumerate(objects)}
        for word, kind in (("cavity", cavities), ("outside", outside)):
            names |= {group: f"{word} {rank}" for rank, group in enumerate(kind, 1)}
        self.names = {number: name for group, name in names.items() for number in group}
        solids = {
            k: solid
            for group in dense + voids
            for k, solid in zip(group, self._solids(group), strict=True)
        }
        return Findings(
            [(self._region(group), self._matter(group)) for group in objects],
            [self._region(group) for group in cavities],
            [self._region(group) for group in outside],
            tuple(solids[number] for number in sorted(solids)),
        )

    def name_of(self, place: int) -> str | None:
        """That of the finding which a part of the model belongs to."""
        return self.names.get(self.places.index(place))

    def posterior_lightness(self, name: str, stops: Stops) -> np.ndarray:
        group = next(group for group in self._groups() if self.names.get(group[0]) == name)
        return stops.posterior(self.logs[:, group[0]], self._errors(group)[1])

    def _groups(self) -> list[_Group]:
        groups: dict[object, list[int]] = {}
        for number, (layer, part) in enumerate(zip(self.layers, self.parts, strict=True)):
            if not part.known:
                alone = part.body is None or layer is not part.layers[0]
                groups.setdefault(layer if alone else part.body, []).append(number)
        return list(map(tuple, groups.values()))

    def _density(self, group: _Group) -> float:
        return float(np.exp(self.logs[:, group[0]].mean()))

    def _in_volume(self, group: _Group) -> bool:
        points = np.concatenate([self.layers[number].points for number in group])
        return bool((abs(points) < np.array(self.scene.region.size) / 2).all(axis=1).any())

    def _endless(self, group: _Group) -> bool:
        bounds = np.array([self.layers[k].bounds for k in group]) + self.scene.region.center
        low, high = self.scene.detector.bounds
        return bool((bounds[:, 0, :2] < low).any() or (bounds[:, 1, :2] > high).any())

    def _wall(self, group: _Group) -> float | None:
        part = self.parts[group[0]]
        return float(part.wall) if part.wall and self.layers[group[0]] is part.layers[0] else None

    def _swelling(self, group: _Group) -> float:
        """The volume's relative error from its faces, which are no surer than the paths are."""
        layer = self.layers[group[0]]
        if wall := self._wall(group):
            return float(self.faces[0] / wall)
        return float(np.linalg.norm(layer.axes * self.faces / (2 * layer.half_size[:, None])))

    def _log_volumes(self, group: _Group) -> np.ndarray:
        return np.log(self.volumes[:, group].sum(axis=1).clip(1e-9))

    def _solids(self, group: _Group) -> tuple[Solid, ...]:
        name, origin = self.names.get(group[0], ""), self.scene.region.center
        names = [
            f"{name}.{rank}" if name and len(group) > 1 else name
            for rank in range(1, len(group) + 1)
        ]
        solids = (
            as_solid(self.layers[k], own, self.candidates, origin)
            for k, own in zip(group, names, strict=True)
        )
        makeup = self._matter(group).makeup if name in self.stops else None
        return tuple(
            makeup.filling(solid, self.candidates) if makeup else solid for solid in solids
        )

    def _region(self, group: _Group) -> Region:
        low, high = self.bounds[:, group, 0].min(axis=1), self.bounds[:, group, 1].max(axis=1)
        size = np.median(high - low, axis=0)
        logs, endless = self._log_volumes(group), self._endless(group)
        unseen, volume = endless * size * [1, 1, 0], float(np.exp(logs.mean()))
        around = (
            k
            for k in hosts(self.layers, group[0])
            if k not in group and self.layers[k].density >= FAINTEST
        )
        return Region(
            self.names[group[0]],
            self.layers[group[0]].shape if len(group) == 1 else COMPOUND,
            self.scene.region.center + np.mean(low + high, axis=0) / 2,
            np.hypot(np.std(low + high, axis=0) / 2, self.faces) + unseen / 2,
            size,
            np.hypot(np.std(high - low, axis=0), self.faces) + unseen,
            volume,
            volume * math.hypot(logs.std(), self._swelling(group), self.model_error, endless),
            next((self.names[k] for k in around if k in self.names), None),
            self._solids(group),
            endless,
        )

    def _errors(self, group: _Group) -> tuple[float, float]:
        """What the draws lack: in ln(1/X0) along a path, apart from the spectrum; and in all."""
        model = self.model_error / own_share(self.layers, group[0], self.sheets)
        own = math.hypot(model, self.doubts[list(group)].max())
        # What an error in a thickness takes from the volume, it gives to the density.
        return own, math.hypot(own, self.scale_error, self._swelling(group))

    def _matter(self, group: _Group) -> Matter:
        logs, (own, error) = self.logs[:, group[0]], self._errors(group)
        shared, stops = math.hypot(self.scale_error, own), self.stops.get(self.names[group[0]])
        per_gram, material_error = mass_length(logs, error, self.candidates, stops)
        length, amounts = MM_PER_M / self._density(group), logs + self._log_volumes(group)
        mass = float(np.exp(amounts.mean())) * per_gram / KG
        naming = name_material(logs, error, self.candidates, stops)
        unfit = self.unfit[list(group)].any()
        return Matter(
            length,
            length * upward(math.hypot(logs.std(), error)),
            mass,
            mass * upward(math.hypot(amounts.std(), shared, material_error, self._endless(group))),
            withheld(naming) if unfit else naming,
            self._wall(group),
            self.scale_error,
            math.hypot(amounts.std(), own),
            stops,
            stops.makeup(logs, error, self.scale_error) if stops and not unfit else None,
        )


def upward(error: float) -> float:
    """An error in a logarithm reaches further up than down. Beyond 1 it only says "unknown"."""
    return math.expm1(min(error, 1)) * max(error, 1)


def _letter(rank: int) -> str:
    round_, letter = divmod(rank, len(ascii_uppercase))
    return ascii_uppercase[letter] + str(round_ or "")
