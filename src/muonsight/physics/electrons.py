"""The open sky's electrons and positrons: a soft component that dies out within matter."""

from functools import cache

import numpy as np
from numpy import float32 as f32

from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.materials import material
from muonsight.physics.scattering import tail_mixture
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import exp

# The share above each energy in MeV, between which it is a power law. The first three are the PDG's
# 30, 6 and 0.2 /m²/s/sr at sea level, where there are 0.35 electrons for each muon.
LOG_ENERGIES = np.log([10.0, 100.0, 1000.0, 10_000.0])
LOG_SHARES = np.log([1, 0.2, 0.2 / 30, 1e-4])

ENERGIES = np.array([6, 14, 32, 75, 190, 600], f32)  # MeV: the likelihood has a Gaussian for each
FADING = 0.35  # for each radiation length, as in Geant4. Showers make up for most of it
SLOW = 200.0  # MeV/c: below it, the open sky has far more electrons than muons
_FLIGHT = 1000.0  # mm through a rig


def electron_error(electrons: float) -> float:
    """What so many for each muon add to the error in ln(1/X0): they are described less well."""
    return 0.15 * electrons / (1 + electrons)


def error_by_electrons(electrons: float, lengths: float, noise: float) -> float:
    """The same for an object of so many radiation `lengths`, on planes with a `noise` in rad.

    Where muons of 1 GeV/c hardly show it, it is seen mostly by electrons. Their slowing is not
    modelled, and on Geant4 hits such an object comes out too deep and half as dense.
    """
    hidden = noise**2 / (noise**2 + lengths * (HIGHLAND_KICK / 1000) ** 2)
    return 2 * hidden * electrons / (1 + electrons)


def slow_share() -> float:
    return 1 - float(np.exp(np.interp(np.log(SLOW), LOG_ENERGIES, LOG_SHARES)))


@cache
def spectrum(cells: int = 60) -> tuple[np.ndarray, np.ndarray]:
    """Energies, and the share of all electrons that each gives to each of `ENERGIES`."""
    edges = np.linspace(LOG_ENERGIES[0], LOG_ENERGIES[-1], cells + 1)
    logs, shares = (edges[1:] + edges[:-1]) / 2, np.exp(np.interp(edges, LOG_ENERGIES, LOG_SHARES))
    # A hard scatter makes an electron look slower than it is.
    multiples, weights = tail_mixture(material("air"), _FLIGHT)
    seeming = logs[:, None] - np.log(multiples) / 2
    nearest = [np.interp(seeming, np.log(ENERGIES), one) @ weights for one in np.eye(len(ENERGIES))]
    return np.exp(logs), -np.diff(shares)[:, None] * np.transpose(nearest)


@inline
def surviving(energy: f32, faded: f32, loss: f32) -> tuple[f32, f32]:
    """The share left at an energy, and its logarithm's slope in ln(loss).

    Radiation thins a power law evenly, by e to the power `faded`. Ionisation slides it down.
    """
    slid = energy / (energy + loss)
    return exp(-faded) * slid, slid - f32(1)


def absorbed(lengths: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """The share that is not `surviving`, as (path, each of `ENERGIES`)."""
    return 1 - np.exp(-FADING * lengths)[:, None] * ENERGIES / (ENERGIES + losses[:, None])
