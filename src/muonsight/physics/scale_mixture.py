"""Unknown momentum, energy loss and heavy tails as one mixture of Gaussians.

A muon's angular variance is the matter's typical variance times a *scale*: 1/(pβ_in pβ_out), which
is exact for a steady loss (Øverås 1960), times a multiple that hard scatters add. Twelve nodes of
fixed weight stand for the scale's distribution, each the geometric mean of its slice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.physics.energy_loss import FAST_MUON, STOPPED, stopping_power
from muonsight.physics.kinematics import kinetic_energy, p_beta, p_beta_slope
from muonsight.physics.materials import material
from muonsight.physics.scattering import tail_mixture
from muonsight.physics.slowing import sinking
from muonsight.physics.spectra import Spectrum
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import log2, table_place, table_points

WEIGHTS = np.array([30, 80, 140, 190, 190, 150, 100, 65, 35, 14, 5, 1], np.float32) / 1000
NODES = len(WEIGHTS)
_LOSSES = (-1, 2, 31)  # MeV, as `table_place` takes them
_ZENITH_CLASSES, _ZENITH_CLASSES_PER_BIN = 32, 8
_THICK = 256.0  # MeV: `deeper` is for this loss. Behind less matter it hardly counts
_LEAST_LEFT = 0.05  # share of its energy that a muon which was recorded is taken to keep


class Mixture(NamedTuple):
    """A muon's `label` is its kinetic energy if `exact`, and otherwise its class."""

    octaves: np.ndarray  # float32 log₂ of the scales: (class, energy loss, node)
    sinks: np.ndarray  # float32 mean of `sinking`: (class, energy loss)
    deeper: np.ndarray  # float32 by node: the share by which its muons sink more than that mean
    exact: bool
    zenith_classes: int


def exact_mixture() -> Mixture:
    """For muons of measured momentum, where only the tails are left."""
    tails = [_tails(loss) for loss in table_points(*_LOSSES)]
    scales = [_nodes(np.log2(multiples), weights[None]) for multiples, weights in tails]
    return Mixture(
        np.stack(scales, axis=1), np.zeros((1, len(scales)), f32), np.zeros(NODES, f32), True, 1
    )


def spectrum_mixture(spectrum: Spectrum, momentum_edges: Sequence[float]) -> Mixture:
    """For muons that are known only by their zenith angle and, if there are edges, their bin."""
    classes = _ZENITH_CLASSES_PER_BIN if momentum_edges else _ZENITH_CLASSES
    zenith = np.minimum(spectrum.cos_zeniths * classes, classes - 1).astype(int)
    by_zenith = (zenith == np.arange(classes)[:, None]) @ spectrum.rates.T
    by_zenith += 1e-6 * spectrum.rates.sum(axis=1)  # for directions that the source never takes
    # A bin that the source never fills is taken to hold the momentum of its median.
    medians = spectrum.bin_medians(momentum_edges)
    by_zenith = np.c_[by_zenith, np.full((classes, len(medians)), 1e-12 * spectrum.rates.sum())]
    bins = np.r_[np.digitize(spectrum.momenta, momentum_edges), np.arange(len(medians))]
    momenta = np.r_[spectrum.momenta, medians]
    in_bin = bins == np.arange(len(medians))[:, None]
    rates = (in_bin[:, None] * by_zenith).reshape(-1, len(momenta))

    kinetic, (energies, ranges) = kinetic_energy(momenta), _range_table()
    scales, sinks = [], []
    for loss in table_points(*_LOSSES):
        left = np.interp(np.interp(kinetic, energies, ranges) - loss, ranges, energies)
        survives = np.where(left > STOPPED, 1, 1e-9)
        multiples, chances = _tails(loss)
        log_scales = np.log2(np.outer(1 / (p_beta(kinetic) * p_beta(left)), multiples))
        weights = (rates * survives)[..., None] * chances
        sunk = sinking(np.log(p_beta(kinetic) / p_beta(left)))[0]
        sinks.append((rates * survives) @ sunk / (rates @ survives))
        scales.append(_nodes(log_scales.ravel(), weights.reshape(len(rates), -1)))
        if loss <= _THICK:
            thick = log_scales.ravel(), weights.reshape(len(rates), -1), sunk.repeat(len(multiples))
    by_node = np.average(_nodes(*thick) / (_nodes(*thick) @ WEIGHTS)[:, None], 0, rates.sum(axis=1))
    return Mixture(
        np.stack(scales, axis=1),
        np.stack(sinks, axis=1, dtype=f32),
        (by_node - 1).astype(f32),
        False,
        classes,
    )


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


def _range_table() -> tuple[np.ndarray, np.ndarray]:
    """Kinetic energies, and their ranges as the MeV that a fast muon would lose on the way."""
    energies, iron = np.geomspace(STOPPED, 1e8, 1000), material("Fe")
    slowness = stopping_power(iron, np.array(FAST_MUON)) / stopping_power(iron, energies)
    return energies, np.r_[0, np.cumsum(np.diff(energies) * slowness[1:])]


def _tails(loss: float) -> tuple[np.ndarray, np.ndarray]:
    """The tails behind the thickness of iron that takes this energy."""
    iron = material("Fe")
    return tail_mixture(iron, loss / float(stopping_power(iron, np.array(FAST_MUON))))


def _nodes(
    log_scales: np.ndarray, weights: np.ndarray, values: np.ndarray | None = None
) -> np.ndarray:
    """Cut each row's distribution at the running sum of `WEIGHTS`, and average over each slice.

    What is averaged is the logarithm of the scale, unless `values` are given.
    """
    order = np.argsort(log_scales)
    weights = weights[:, order] / weights.sum(axis=1, keepdims=True)
    shares, sums = (
        np.cumsum(weights, axis=1),
        np.cumsum(weights * (log_scales if values is None else values)[order], axis=1),
    )
    cuts = np.r_[0, np.cumsum(WEIGHTS, dtype=float)]
    at_cuts = [np.interp(cuts, np.r_[0, a], np.r_[0, b]) for a, b in zip(shares, sums, strict=True)]
    return (np.diff(at_cuts) / np.diff(cuts)).astype(np.float32)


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


@kernel
def octaves_of(mixture: Mixture, label: f32, loss: f32, out: np.ndarray) -> None:
    """One muon's nodes, at the tabulated loss next below its own."""
    group, level = 0 if mixture.exact else int(label), loss_level(loss)[0]
    factor = known_energy(label, f32(0))[0] if mixture.exact else f32(0)
    for node in range(NODES):
        out[node] = mixture.octaves[group, level, node] + factor
