"""A site: what a real rig adds to the scene that describes it, and what that makes of the `Rig`."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from muonsight.forward.expectation import Edges, Rig
from muonsight.forward.known import BACKGROUND_FIELDS, set_background
from muonsight.forward.likelihood import MODEL_ERROR
from muonsight.forward.mixture import FEWEST_STRAYS
from muonsight.forward.sums import SUM_FIELDS, SUMS, even_sums, plus_even
from muonsight.physics.electrons import FADING, electron_error
from muonsight.physics.materials import material
from muonsight.physics.scale_mixture import Mixture, Scales, exact_mixture
from muonsight.physics.scattering import typical_variance
from muonsight.physics.strength import strength_table
from muonsight.physics.typical_matter import power_and_loss
from muonsight.rig.run import Run
from muonsight.scene.files import with_detector, with_source
from muonsight.scene.model import Scene
from muonsight.scene.plane import Plane
from muonsight.scene.solids import Solid
from muonsight.tracking.curves import block_type
from muonsight.tracking.kinks import CLASSES, kink_edges, kink_gauge, kinks_tell
from muonsight.tracking.momentum import MomentumKind, measured_bins
from muonsight.tracking.tracks import IN, OUT

_PLANES, _SHEETS = "glass", "Fe"  # what stands for matter that the scene does not name
SHEET, _THINNEST = 10.0, 0.5  # mm: the thickness of a sheet, and the least of a plane
_KINK_ERROR = 0.04  # in ln(1/X0), from the momenta that kinks stand for
_TRACE = 1e-6  # radiation lengths


class _Tables:
    """What is slow to work out for a scene, and is asked for again and again."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.mixture = lru_cache(8)(lambda gauge: self._scales.mixture(gauge))
        self.background = lru_cache(8)(partial(_background, scene))

    def __reduce__(self) -> tuple[type, tuple[Scene]]:
        return _Tables, (self._scene,)

    @cached_property
    def _scales(self) -> Scales:
        scene = self._scene
        return Scales(scene.source.spectrum(), (_lost(scene, IN), _lost(scene, OUT)))


@dataclass(frozen=True)
class Site:
    """Its numbers start as the scene has them. `site_fit` refines them."""

    stated: Scene
    momentum: MomentumKind
    tables: _Tables = field(repr=False)
    planes: float  # radiation lengths in each, as the deflections show them
    # The same, as the kinks among them show it, or 0 if kinks tell nothing. The two are fitted
    # apart, so that an error in the model of a deflection cannot bias the muons' momenta.
    kinking: float
    is_vetted: bool = False  # whether a fit has shown that electrons do not spoil the kinks
    noise: float = 1.0  # a factor on the variance of a hit
    glitches: float = 0.003  # the share of muons whose kinks come of a bad hit
    strays: float = FEWEST_STRAYS  # for each muon, as are the electrons
    electrons: float = 0.0
    fading: float = FADING
    # Level sheets under the whole of the planes: radiation lengths, and heights in the scene.
    roof: float = 0.0
    roof_height: float = 0.0
    floor: float = 0.0
    floor_height: float = 0.0

    @classmethod
    def of(cls, scene: Scene, momentum: MomentumKind, electrons: float = 0.0) -> "Site":
        planes = scene.detector.lengths
        kinking = planes + _TRACE if momentum == "none" and kinks_tell(scene) else 0.0
        return cls(scene, momentum, _Tables(scene), planes, kinking, electrons=electrons)

    @classmethod
    def of_run(cls, run: Run) -> "Site":
        return cls.of(run.scene, run.momentum, run.electrons)

    def with_spectrum(self, factor: float) -> "Site":
        """With all the source's momenta multiplied."""
        scene = with_source(self.stated, momentum_scale=self.stated.source.momentum_scale * factor)
        return replace(self, stated=scene, tables=_Tables(scene))

    @cached_property
    def scene(self) -> Scene:
        """With the planes' matter as fitted."""
        return _with_planes(self.stated, self.kinking or self.planes)

    @property
    def reads_kinks(self) -> bool:
        return bool(self.kinking)

    @property
    def model_error(self) -> float:
        """Of the variance of a path's scattering."""
        return math.hypot(
            MODEL_ERROR, electron_error(self.electrons), _KINK_ERROR * self.reads_kinks
        )

    @property
    def sheets(self) -> list[Solid]:
        matter, detector = material(_SHEETS), self.stated.detector
        return [
            Solid(
                shape="box",
                material=_SHEETS,
                density=matter.density * matter.radiation_length * lengths / SHEET,
                center=(*detector.center, height),
                size=(3 * detector.size[0], 3 * detector.size[1], SHEET),
                known=True,
            )
            for lengths, height in ((self.roof, self.roof_height), (self.floor, self.floor_height))
            if lengths
        ]

    @cached_property
    def rig(self) -> Rig:
        scene, (volume, detector) = self.stated, (self.stated.region, self.stated.detector)
        last = scene.last_plane.center[2]
        # Of planes that are all alike, a straight track that meets the last meets the others.
        first = detector.layout[scene.sides[OUT][0]] if detector.plane else scene.last_plane
        edges = _edges(scene.last_plane, volume.center), _edges(first, volume.center)
        numbers = (
            volume.size[2],
            sum(_spread(slab, last) for slab in scene.slabs(OUT)),
            self.strays,
            self.noise,
            self.electrons,
            self.fading,
            1.0,
        )
        surplus = self.tables.background(self.planes, *self.sheets) - self.tables.background(
            detector.lengths
        )
        return Rig(
            self._mixture(),
            strength_table(),
            tuple(surplus),
            *edges,
            *np.array(numbers, np.float32),
        )

    def _mixture(self) -> Mixture:
        if self.momentum != "none":
            bins = measured_bins(self.momentum, self.stated.detector)
            return self.tables.mixture(bins) if bins else exact_mixture()
        if self.reads_kinks:
            edges = kink_edges(self.stated)
            return self.tables.mixture(kink_gauge(self.scene, edges, self.noise, self.glitches))
        plain = self.tables.mixture(None)
        return plain._replace(rows=np.tile(plain.rows, CLASSES))


def _edges(plane: Plane, origin: tuple[float, ...]) -> Edges:
    low, high = (plane.corners[::2] - origin).astype(np.float32)
    return low[2], low[0], low[1], high[0], high[1]


def _lost(scene: Scene, side: int) -> float:
    return sum(power_and_loss(s.matter)[1] * np.ptp(s.bounds[:, 2]) for s in scene.slabs(side))


def _spread(slab: Solid, height: float) -> float:
    """The variance of the position at a height below a slab, times (pβ)²."""
    thickness = np.ptp(slab.bounds[:, 2], keepdims=True)
    lever2 = math.hypot(slab.center[2] - height, thickness[0] / 12**0.5) ** 2
    return float(typical_variance(slab.matter, thickness)[0]) * lever2


def _with_planes(scene: Scene, lengths: float) -> Scene:
    detector = scene.detector
    if lengths == detector.lengths:
        return scene
    matter = material(_PLANES) if detector.matter.is_gas else detector.matter
    thickness = max(detector.thickness, _THINNEST)
    density = matter.density * matter.radiation_length * lengths / thickness
    return with_detector(scene, material=matter.name, thickness=thickness, density=density)


def _background(scene: Scene, planes: float, *sheets: Solid) -> np.ndarray:
    """The `BACKGROUND_FIELDS` of every muon in an empty rig."""
    muons, even = np.empty(1, block_type(BACKGROUND_FIELDS)), np.zeros(len(SUM_FIELDS))
    for sheet in sheets:
        bottom, top = sheet.bounds[:, 2] - scene.region.center[2]
        even += even_sums(*power_and_loss(sheet.matter), top, bottom)
    set_background(muons, _with_planes(scene, planes), plus_even(np.zeros(1, SUMS), even))
    return np.array([muons[name][0, 0] for name in BACKGROUND_FIELDS])
