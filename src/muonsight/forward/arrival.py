"""The chance that a muon with a given incoming track is lost: that no lower plane sees it.

It stopped, scattered past the planes, or was missed by them. The likelihood of a deflection is
that of a muon which was recorded, so this is a separate factor, for rigs that trigger above.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy import float32 as f32

from muonsight.forward.acceptance import acceptance
from muonsight.forward.burdens import BRAKING, LEVERAGE, POWER, aim_errors, rates, secants
from muonsight.forward.few_electrons import few_electrons
from muonsight.physics import electrons
from muonsight.physics.constants import MUON_MASS
from muonsight.physics.gauges import Bins, Flight
from muonsight.physics.kinematics import kinetic_energy
from muonsight.physics.materials import material
from muonsight.physics.ranges import braking, reach_of, softness_integrals
from muonsight.physics.scale_mixture import electron_odds
from muonsight.physics.spectra import Spectrum
from muonsight.physics.strength import root_strength, strength_table
from muonsight.rig.performance import efficiencies
from muonsight.rig.run import Run
from muonsight.rig.samples import first_hits
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import log2
from muonsight.scene.model import Scene
from muonsight.scene.source import Source
from muonsight.tracking.tracks import IN, OUT, SLOPE, Tracks

_LOWEST, _STEPS, _CELLS = -6, 16, 26 * 16  # tables by reach: log₂ of the first, cells an octave
_REACHES = 2.0 ** (_LOWEST + np.arange(_CELLS) / _STEPS)
_LEFT = np.r_[0, 2.0 ** np.arange(-1, 18)]  # MeV: classes of the reach that a muon has left
_MOMENTA = np.geomspace(10, 2e6, 601)  # MeV/c: edges of cells
FINE_EDGES = tuple(np.geomspace(50, 1e4, 108))  # MeV/c: edges of the classes of measured momentum
_ZENITHS = 8  # classes, even in cos²
_STRAGGLING = 0.06  # of the depth at which muons of one momentum stop
_EDGE = 0.1  # rad: a muon aimed nearer than this to the lower planes' edge says too little
_FEW_MORE = 0.003  # a chance of being overlooked that is small beside that of stopping
_EFFICIENCY_ROWS = 100_000
_SOFT_END = 1000.0  # MeV/c
_LEAST_TILT = 0.05  # scattering cannot calibrate how many muons are slow enough to stop


def aimed_inside(tracks: Tracks, scene: Scene) -> np.ndarray:
    """Whether each incoming track points well within the first lower plane."""
    top, bottom = scene.gap
    margin = _EDGE * (top - bottom) / 2 + 3 * aim_errors(tracks, bottom)
    return _within(tracks, scene, scene.sides[OUT][0], margin)


def _bounds(scene: Scene, plane: int) -> np.ndarray:
    corners = scene.detector.layout[plane].corners[:, :2]
    return np.array([corners.min(axis=0), corners.max(axis=0)])[..., None]


def _within(tracks: Tracks, scene: Scene, plane: int, margin: np.ndarray | float = 0) -> np.ndarray:
    (low, high), aim = _bounds(scene, plane), tracks.at(IN, scene.detector.planes[plane])
    return ((aim > low + margin) & (aim < high - margin)).all(axis=0)


@dataclass(frozen=True)
class Arrival:
    """What a rig and its source make of the muons' burdens."""

    scene: Scene
    edges: tuple[float, ...]  # MeV/c, between the classes of measured momentum; none without
    efficiency: tuple[float, ...]  # of the lower planes, from the top down
    electrons: float = 0.0  # for each muon
    scale: float = 1.0  # on the source's momenta
    tilt: float = 0.0  # there are (1 GeV/c / p) to this power as many slow muons as the source has

    @classmethod
    def of(
        cls,
        run: Run,
        first: Tracks,
        scene: Scene,
        electrons: float,
        edges: tuple[float, ...] = FINE_EDGES,
    ) -> "Arrival":
        """With the efficiency that a run shows, and any electrons among its `first` tracks.

        `scene` has the site as it was fitted, and `electrons` are those that that fit found.
        Momentum is used if the lost muons have it too, and no more finely than `edges` part it.
        """
        lower = scene.sides[OUT]
        found = efficiencies(first_hits(run.batches(), _EFFICIENCY_ROWS, run.label), run.scene)[0]
        efficiency = np.where(np.isnan(found), scene.detector.efficiencies, found)[lower]
        if run.momentum == "none" or scene.detector.momentum_measured == "below":
            edges = ()
        elif run.momentum == "bins" and edges:
            edges = scene.detector.momentum_edges
        if not electrons and edges != FINE_EDGES:  # with those, a slow electron passes for a muon
            electrons = few_electrons(scene, first)
        return cls(scene, edges, tuple(efficiency.tolist()), electrons)

    def heeds(self, tracks: Tracks) -> np.ndarray:
        """Whether each muon is aimed well within the planes, and at enough of them to be seen."""
        fewest = np.prod(1 - np.array(self.efficiency))
        return aimed_inside(tracks, self.scene) & (self._overlooked(tracks) < fewest + _FEW_MORE)

    @cached_property
    def neighbours(self) -> tuple["Arrival", "Arrival"]:
        """With faster muons, and with one standard error more of the slowest."""
        tilt = max(self.scene.source.momentum_scale_error, _LEAST_TILT)
        return replace(self, scale=1.1), replace(self, tilt=tilt)

    def chances(self, tracks: Tracks, burdens: np.ndarray) -> np.ndarray:
        """Of each track's being lost: (as a muon in matter, as an electron, by the planes; muon).

        `burdens` leave out the rig's own matter.
        """
        rows, burdens = self._rows(tracks), burdens + np.outer(self._rig, secants(tracks))
        (slower, odds), muons = self._tables, np.empty(len(tracks))
        _lose(burdens, self._edge_angles(tracks, burdens), rows, slower, *_physics(), muons)
        fakes, share = np.zeros(len(tracks)), 1.0
        if self.electrons:
            own = self.electrons * odds[rows]
            share = 1 / (1 + own.sum(axis=1))
            fakes = share * (own * electrons.absorbed(burdens[POWER], burdens[BRAKING])).sum(axis=1)
        missed = (1 - share * muons - fakes) * self._overlooked(tracks)
        return np.array([share * muons, fakes, missed])

    def _overlooked(self, tracks: Tracks) -> np.ndarray:
        """The chance that each lower plane on a muon's way fails, one apart from another."""
        planes = zip(self.scene.sides[OUT], self.efficiency, strict=True)
        return np.prod([1 - own * _within(tracks, self.scene, k) for k, own in planes], axis=0)

    @cached_property
    def _rig(self) -> np.ndarray:
        """An upright path through the inner plane above, and the air."""
        detector, gap = self.scene.detector, np.ptp(self.scene.gap)
        layers = (detector.matter, detector.thickness, gap**2), (material("air"), gap, gap**2 / 3)
        return sum(
            (
                length * np.take(rates(m), [0, 0, 1]) * [1, lever2, 1]
                for m, length, lever2 in layers
            ),
            np.zeros(3),
        )

    def _edge_angles(self, tracks: Tracks, burdens: np.ndarray) -> np.ndarray:
        """How far a muon may turn where it scatters, and still meet the first lower plane."""
        slopes, lever = tracks.lines[IN, :, SLOPE], np.sqrt(burdens[LEVERAGE] / burdens[POWER])
        aside = _bounds(self.scene, self.scene.sides[OUT][0]) - tracks.at(IN, tracks.bottom)
        seen = np.arctan(slopes + aside / lever) - np.arctan(slopes)
        turns = seen * np.sqrt(1 + slopes**2) / secants(tracks)  # undo the projection
        return np.array([-turns[0, 0], turns[1, 0], -turns[0, 1], turns[1, 1]], f32)

    def _rows(self, tracks: Tracks) -> np.ndarray:
        rows = np.minimum(_ZENITHS / secants(tracks) ** 2, _ZENITHS - 1).astype(np.intp)
        if not self.edges:
            return rows
        if tracks.momentum is not None:
            return rows + _ZENITHS * np.digitize(tracks.momentum, self.edges)
        return rows + _ZENITHS * np.asarray(tracks.momentum_bin, np.intp)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        scene, detector = self.scene, self.scene.detector
        above = (len(scene.sides[IN]) - 1) * detector.thickness * braking(detector.matter)
        above += sum(np.ptp(s.bounds[:, 2]) * braking(s.matter) for s in scene.slabs(IN))
        gauge = Bins(self.edges, detector.momentum_resolution)
        return _tabulate(scene.source, self.scale, self.tilt, gauge, above)


@lru_cache(8)
def _tabulate(
    source: Source, scale: float, tilt: float, gauge: Bins, above: float
) -> tuple[np.ndarray, np.ndarray]:
    """By row: the share of muons within each of `_REACHES`, and the odds of electrons.

    A muon that triggered has come through the braking that lies `above` the inner plane.
    """
    from scipy.special import ndtr

    momenta = np.sqrt(_MOMENTA[1:] * _MOMENTA[:-1])
    cos = np.sqrt((np.arange(_ZENITHS) + 0.5) / _ZENITHS)
    reaches = reach_of(kinetic_energy(momenta)) - above / cos[:, None]
    counts = _by_zenith(source.spectrum().scaled(scale))
    counts *= np.minimum(momenta / _SOFT_END, 1) ** -tilt * np.where(reaches > 0, 1, 1e-9)
    counts /= counts.sum(axis=1, keepdims=True)
    weights = gauge.chances(Flight.free(momenta, MUON_MASS), cos)[0].clip(1e-30) * counts
    within = ndtr(np.log(_REACHES / reaches.clip(1e-9)[..., None]) / _STRAGGLING)
    shares = weights.sum(axis=-1)
    slower = (weights.swapaxes(0, 1) @ within).swapaxes(0, 1) / shares[..., None]
    return slower.reshape(-1, _CELLS), electron_odds(gauge, shares, cos)


def _by_zenith(spectrum: Spectrum) -> np.ndarray:
    """Muons by class of zenith and cell of momentum. A trace fills what the source lacks."""
    zenith = np.minimum(_ZENITHS * spectrum.cos_zeniths**2, _ZENITHS - 1).astype(int)
    own = (zenith == np.arange(_ZENITHS)[:, None]) @ spectrum.rates.T / spectrum.rates.sum()
    below = np.cumsum(own + 1e-6 * own.sum(axis=0), axis=1)
    edges = np.log(_MOMENTA), spectrum.log_momentum_edges
    return np.diff([np.interp(*edges, np.r_[0, each]) for each in below]) + 1e-15


@cache
def _physics() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _LEFT, softness_integrals(_REACHES), strength_table()


@inline
def _at(table: np.ndarray, reach: float) -> float:
    place = min(max((float(log2(f32(reach))) - _LOWEST) * _STEPS, 0.0), _CELLS - 1.001)
    cell = int(place)
    return table[cell] + (place - cell) * (table[cell + 1] - table[cell])


@kernel
def _lose(
    burdens: np.ndarray,
    angles: np.ndarray,
    rows: np.ndarray,
    slower: np.ndarray,
    lefts: np.ndarray,
    softness: np.ndarray,
    strengths: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add up the muons that stop and then, by the reach that they have left, those that miss."""
    for i in range(len(out)):
        power, loss, shares = burdens[POWER, i], burdens[BRAKING, i], slower[rows[i]]
        kicks = root_strength(strengths, f32(power), f32(loss))[0] ** 2 * power / loss
        margins = angles[0, i], angles[1, i], angles[2, i], angles[3, i]
        lost, before = 0.0, 0.0
        for node in range(len(lefts)):
            left = lefts[node]
            # A path at the angle θ to the track is longer by θ²/2, in each of two projections.
            soft = _at(softness[0], left + loss) - _at(softness[0], left)
            detour = kicks * (_at(softness[1], left + loss) - _at(softness[1], left) - left * soft)
            share, missing = max(_at(shares, left + loss + max(detour, 0.0)), before), 1.0
            if node:
                middle = left * math.sqrt(0.5)
                variance = kicks * (_at(softness[0], middle + loss) - _at(softness[0], middle))
                missing = 1 - float(acceptance(margins, f32(max(variance, 1e-12)))[0])
            lost, before = lost + (share - before) * missing, share
            if missing < 1e-4:
                break
        out[i] = lost
