"""Unknown momentum, energy loss and heavy tails as one mixture of Gaussians.

A muon's angular variance is the matter's typical variance times a *scale*: 1/(pβ_in pβ_out), which
is exact for a steady loss (Øverås 1960), times a multiple that hard scatters add. Twelve nodes of
fixed weight stand for the scale's distribution, each the geometric mean of its slice.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.physics import electrons
from muonsight.physics.constants import ELECTRON_MASS, MUON_MASS
from muonsight.physics.energy_loss import FAST_MUON, STOPPED, stopping_power
from muonsight.physics.gauges import Bins, Flight, Gauge
from muonsight.physics.kinematics import kinetic_energy, momentum_of, p_beta, p_beta_slope
from muonsight.physics.materials import material
from muonsight.physics.ranges import range_table
from muonsight.physics.scattering import tail_mixture
from muonsight.physics.slowing import sinking
from muonsight.physics.spectra import Spectrum, cry
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import log2, table_cell, table_place, table_points

WEIGHTS = np.array([30, 80, 140, 190, 190, 150, 100, 65, 35, 14, 5, 1], np.float32) / 1000
NODES = len(WEIGHTS)
_LOSSES = (-1, 2, 31)  # MeV, as `table_place` takes them
LOSSES = table_points(*_LOSSES)
ZENITHS = 32  # classes, even in the cosine. Where muons have a gauge's class too, they make groups
_GROUPS = (8 * ((np.arange(ZENITHS) + 0.5) / ZENITHS) ** 2).astype(int)
_ENERGIES = (0, 1, 13)  # MeV, as `table_cell` takes them: exact momenta have electrons by these
_CELLS_AN_OCTAVE = 2  # of the histogram of scales
_FAINT = np.geomspace(20, 2e6, 36)  # MeV/c: they fill the classes that the source leaves empty
_MOST_ODDS = 1e4
_THICK = 18  # the place of 256 MeV among the losses: `deeper` is for it
_LEAST_LEFT = 0.05  # share of its energy that a muon which was recorded is taken to keep


class Mixture(NamedTuple):
    """A muon's `label` is its kinetic energy if `exact`, and otherwise zenith + 32 × its class."""

    rows: np.ndarray  # uint32: for each label, its row in the tables
    octaves: np.ndarray  # float32 log₂ of the scales: (row, energy loss, node)
    sinks: np.ndarray  # float32 mean of `sinking`: (row, energy loss)
    deeper: np.ndarray  # float32 by node: the share by which its muons sink more than that mean
    # float32 (row, electron's energy): electrons for each muon, were they equally many in all
    electrons: np.ndarray
    frequencies: np.ndarray  # (energy loss, class, zenith): the share of muons in each class
    exact: bool


@cache
def exact_mixture() -> Mixture:
    """For muons of measured momentum, where only the tails are left."""
    scales = [
        _slice_means(weights, weights * np.log2(multiples)) for multiples, weights in _tails()
    ]
    count, sky = _ENERGIES[2], cry()
    gauge, upright = Bins(tuple(momentum_of(2.0 ** np.arange(1, count)))), np.ones(1)
    flight = Flight.free(sky.momenta, MUON_MASS)
    muons = gauge.chances(flight, upright)[0] @ sky.rates.sum(axis=1) / sky.rates.sum()
    return Mixture(
        np.arange(count, dtype=np.uint32),
        np.tile(scales, (count, 1, 1)),
        np.zeros((count, len(scales)), f32),
        np.zeros(NODES, f32),
        electron_odds(gauge, muons, upright),
        np.ones((len(scales), 1, 1), f32),
        True,
    )


class Scales:
    """The scales that muons of each momentum have behind each energy loss, from one source.

    `lost` is what they lose, in MeV, in the slabs above and below the gap.
    """

    def __init__(self, spectrum: Spectrum, lost: tuple[float, float] = (0.0, 0.0)) -> None:
        zenith = np.minimum(spectrum.cos_zeniths * ZENITHS, ZENITHS - 1).astype(int)
        rates = (zenith == np.arange(ZENITHS)[:, None]) @ spectrum.rates.T / spectrum.rates.sum()
        rates += 1e-6 * rates.sum(axis=0)  # for directions that the source never takes
        self.rates = np.c_[rates, np.outer(rates.sum(axis=1), np.full(len(_FAINT), 1e-9))]

        top, (energies, ranges) = np.r_[spectrum.momenta, _FAINT], range_table()
        reach = np.interp(kinetic_energy(top), energies, ranges) - lost[0]
        behind = reach - LOSSES[:, None]
        entering, leaving, bottom = (
            np.interp(left, ranges, energies) for left in (reach, behind, behind - lost[1])
        )
        momenta = momentum_of(entering), momentum_of(leaving), momentum_of(bottom)
        self.flight = Flight(top, *momenta, MUON_MASS)
        self.survives = np.where(bottom > STOPPED, 1, 1e-12)
        self.sunk = sinking(np.log(p_beta(entering) / p_beta(leaving)))[0]
        self.cells = _histograms(-np.log2(p_beta(entering) * p_beta(leaving)))

    def mixture(self, gauge: Gauge | None = None) -> Mixture:
        groups = _GROUPS if gauge else np.arange(ZENITHS)
        members, gauge = groups == np.unique(groups)[:, None], gauge or Bins()
        rates, counts = members @ self.rates, self.rates.sum(axis=1)
        cos = (members * counts) @ (np.arange(ZENITHS) + 0.5) / ZENITHS / (members @ counts)
        rates /= rates.sum(axis=1, keepdims=True)
        chances = gauge.chances(self.flight, cos).clip(1e-9)
        weights = chances * (rates * self.survives[:, None, None]).astype(f32)
        frequencies = weights.sum(axis=-1)
        muons, weights = frequencies[0], weights.reshape(len(weights), -1, len(rates.T))
        weights = (weights / weights.sum(axis=-1, keepdims=True)).astype(f32)
        weights[weights < 1e-15] = 0  # denormals are slow

        shares, logs = weights @ self.cells
        sunk = weights * self.sunk[:, None].astype(f32)
        by_node = _slice_means(shares[_THICK], sunk[_THICK] @ self.cells[0, _THICK])
        by_node = np.average(
            by_node / (by_node @ WEIGHTS).clip(1e-9)[:, None],
            0,
            (muons * (members @ counts)).ravel(),
        )
        return Mixture(
            (len(members) * np.arange(len(muons))[:, None] + groups).ravel().astype(np.uint32),
            np.ascontiguousarray(_slice_means(shares, logs).swapaxes(0, 1)),
            np.ascontiguousarray(sunk.sum(axis=-1).T),
            (by_node - 1).astype(f32),
            electron_odds(gauge, muons, cos),
            frequencies,
            False,
        )


def _histograms(octaves: np.ndarray) -> np.ndarray:
    """Spread by the tails: (their share or its sum of octaves, energy loss, momentum, cell)."""
    count = int(_CELLS_AN_OCTAVE * (np.ptp(octaves) + 16))
    out, firsts = np.empty((2, *octaves.shape, count), f32), count * np.arange(octaves.shape[1])
    for level, (multiples, weights) in enumerate(_tails()):
        logs = octaves[level, :, None] + np.log2(multiples)
        cells = ((logs - octaves.min() + 3) * _CELLS_AN_OCTAVE).clip(0, count - 1).astype(int)
        for sums, values in zip(out, (weights + 0 * logs, weights * logs), strict=True):
            totals = np.bincount((firsts[:, None] + cells).ravel(), values.ravel(), sums[0].size)
            sums[level] = totals.reshape(-1, count)
    return out


def electron_odds(gauge: Gauge, muons: np.ndarray, cos_zeniths: np.ndarray) -> np.ndarray:
    """`muons` is the chance that a muon is of each class: (class, zenith)."""
    energies, shares = electrons.spectrum()
    chances = gauge.chances(Flight.free(energies, ELECTRON_MASS), cos_zeniths)[0] @ shares
    odds = chances / (muons[..., None] + 1e-30)
    return odds.clip(1e-12, _MOST_ODDS).reshape(-1, shares.shape[1]).astype(f32)


def single_gaussian(mixture: Mixture, largest_chi2: float) -> Mixture:
    """One nominal scale in place of each set of nodes: the mean of those that a fit would keep."""
    scales = np.exp2(mixture.octaves)
    nominal = scales[..., NODES // 2, None]
    for _ in range(20):
        kept = WEIGHTS / (1 + (4 * scales / nominal / largest_chi2) ** 2)
        nominal = (kept * scales).sum(axis=-1, keepdims=True) / kept.sum(axis=-1, keepdims=True)
    return mixture._replace(
        octaves=np.repeat(np.log2(nominal), NODES, axis=-1), deeper=np.zeros(NODES, f32)
    )


@cache
def _tails() -> list[tuple[np.ndarray, np.ndarray]]:
    """Those behind the thickness of iron that takes each of the tabulated losses."""
    iron = material("Fe")
    lengths = LOSSES / stopping_power(iron, np.array(FAST_MUON))
    return [tail_mixture(iron, length) for length in lengths]


def _slice_means(shares: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Cut histograms at the running sum of `WEIGHTS`, and give a value's mean in each slice.

    `sums` is that value times `shares`. The last axis runs over rising scales.
    """
    totals = shares.sum(axis=-1, keepdims=True, dtype=float)
    # Each histogram adds up to one, so they can be laid end to end.
    along, running = (np.r_[0, np.cumsum(values / totals)] for values in (shares, sums))
    cuts = np.r_[0, np.cumsum(WEIGHTS, dtype=float)] / WEIGHTS.sum(dtype=float)
    means = np.diff(np.interp(np.arange(totals.size)[:, None] + cuts, along, running))
    return (means / np.diff(cuts)).reshape(*shares.shape[:-1], NODES).astype(f32)


@inline
def energy_left(kinetic: f32, loss: f32) -> tuple[f32, f32]:
    """After matter that takes `loss` from a fast muon, and its slope in that.

    A muon that was recorded cannot have stopped.
    """
    relativistic_rise = f32(0.76) + f32(0.48) * kinetic / (kinetic + f32(FAST_MUON))
    left, least = kinetic - loss * relativistic_rise, f32(_LEAST_LEFT) * kinetic
    return max(left, least), -relativistic_rise if left > least else f32(0)


@inline
def loss_level(loss: f32) -> tuple[np.uint32, f32, f32]:
    """The `table_place` of an energy loss among a mixture's scales."""
    return table_place(loss, *_LOSSES)


@inline
def known_energy(kinetic: f32, loss: f32) -> tuple[f32, f32, f32, f32]:
    """log₂ of a factor on a muon's scales, and its `sinking`, each with its slope in ln(loss)."""
    left, slope = energy_left(kinetic, loss)
    before, after, ln_2 = log2(p_beta(kinetic)), log2(p_beta(left)), f32(np.log(2))
    rise = f32(-p_beta_slope(left) * slope * loss)
    sink, sink_slope = sinking((before - after) * ln_2)
    return -before - after, rise / ln_2, sink, sink_slope * rise


@inline
def row_of(mixture: Mixture, label: f32) -> np.uint32:
    return mixture.rows[table_cell(float(label), *_ENERGIES) if mixture.exact else np.int64(label)]


@kernel
def octaves_of(mixture: Mixture, label: f32, loss: f32, out: np.ndarray) -> None:
    """One muon's nodes, at the tabulated loss next below its own."""
    group, level = row_of(mixture, label), loss_level(loss)[0]
    factor = known_energy(label, f32(0))[0] if mixture.exact else f32(0)
    for node in range(NODES):
        out[node] = mixture.octaves[group, level, node] + factor
