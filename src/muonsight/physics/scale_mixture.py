"""Unknown momentum, energy loss and heavy tails as one mixture of Gaussians.

A muon's angular variance is the matter's core variance times a *scale*: 1/(pβ_in pβ_out), which is
exact for a steady loss (Øverås 1960), times a multiple that hard scatters add. Twelve nodes of
fixed weight stand for the scale's distribution, each the geometric mean of its slice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muonsight.physics.energy_loss import FAST_MUON, STOPPED, stopping_power
from muonsight.physics.kinematics import kinetic_energy, p_beta
from muonsight.physics.materials import material
from muonsight.physics.scattering import tail_mixture
from muonsight.physics.spectra import Spectrum
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import table_cell, table_centres

WEIGHTS = np.array([30, 80, 140, 190, 190, 150, 100, 65, 35, 14, 5, 1], np.float32) / 1000
NODES = len(WEIGHTS)
_LOSSES = (-1, 8, 120)  # MeV, as `table_cell` takes them
_ZENITH_CLASSES, _ZENITH_CLASSES_PER_BIN = 32, 8
_LEAST_LEFT = 0.05  # share of its energy that a muon which was recorded is taken to keep


class Mixture(NamedTuple):
    """A muon's `label` is its kinetic energy if `exact`, and otherwise its class."""

    scales: np.ndarray  # float32 (class, energy loss, node)
    exact: bool
    zenith_classes: int


def exact_mixture() -> Mixture:
    """For muons of measured momentum, where only the tails are left."""
    tails = [_tails(loss) for loss in table_centres(*_LOSSES)]
    scales = [_nodes(np.log(multiples), weights[None]) for multiples, weights in tails]
    return Mixture(np.stack(scales, axis=1), True, 1)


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
    scales = []
    for loss in table_centres(*_LOSSES):
        left = np.interp(np.interp(kinetic, energies, ranges) - loss, ranges, energies)
        survives = np.where(left > STOPPED, 1, 1e-9)
        multiples, chances = _tails(loss)
        log_scales = np.log(np.outer(1 / (p_beta(kinetic) * p_beta(left)), multiples))
        weights = (rates * survives)[..., None] * chances
        scales.append(_nodes(log_scales.ravel(), weights.reshape(len(rates), -1)))
    return Mixture(np.stack(scales, axis=1), False, classes)


def single_gaussian(mixture: Mixture, largest_chi2: float) -> Mixture:
    """One nominal scale in place of each set of nodes: the mean of those that a fit would keep."""
    scales = mixture.scales
    nominal = scales[..., NODES // 2, None]
    for _ in range(20):
        kept = WEIGHTS / (1 + (4 * scales / nominal / largest_chi2) ** 2)
        nominal = (kept * scales).sum(axis=-1, keepdims=True) / kept.sum(axis=-1, keepdims=True)
    return mixture._replace(scales=np.repeat(nominal, NODES, axis=-1))


def _range_table() -> tuple[np.ndarray, np.ndarray]:
    """Kinetic energies, and their ranges as the MeV that a fast muon would lose on the way."""
    energies, iron = np.geomspace(STOPPED, 1e8, 1000), material("Fe")
    slowness = stopping_power(iron, np.array(FAST_MUON)) / stopping_power(iron, energies)
    return energies, np.r_[0, np.cumsum(np.diff(energies) * slowness[1:])]


def _tails(loss: float) -> tuple[np.ndarray, np.ndarray]:
    """The tails behind the thickness of iron that takes this energy."""
    iron = material("Fe")
    return tail_mixture(iron, loss / float(stopping_power(iron, np.array(FAST_MUON))))


def _nodes(log_scales: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cut each row's distribution at the running sum of `WEIGHTS`, and average each slice."""
    order = np.argsort(log_scales)
    weights = weights[:, order] / weights.sum(axis=1, keepdims=True)
    shares, sums = np.cumsum(weights, axis=1), np.cumsum(weights * log_scales[order], axis=1)
    cuts = np.r_[0, np.cumsum(WEIGHTS, dtype=float)]
    at_cuts = [np.interp(cuts, np.r_[0, a], np.r_[0, b]) for a, b in zip(shares, sums, strict=True)]
    return np.exp(np.diff(at_cuts) / np.diff(cuts)).astype(np.float32)


@inline
def energy_left(kinetic: float, loss: float) -> float:
    """After matter that takes `loss` from a fast muon. A recorded muon cannot have stopped."""
    relativistic_rise = 0.76 + 0.48 * kinetic / (kinetic + FAST_MUON)
    return max(kinetic - loss * relativistic_rise, _LEAST_LEFT * kinetic)


@inline
def scale_nodes(mixture: Mixture, label: float, loss: float) -> tuple[np.ndarray, float]:
    """A muon's nodes, and a factor that multiplies them all."""
    level = table_cell(loss, *_LOSSES)
    if not mixture.exact:
        return mixture.scales[int(label), level], 1.0
    return mixture.scales[0, level], 1 / (p_beta(label) * p_beta(energy_left(label, loss)))
