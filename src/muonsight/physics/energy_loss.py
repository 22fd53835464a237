"""The mean energy that a muon loses in matter."""

import math

import numpy as np

from muonsight.physics.constants import (
    AVOGADRO,
    ELECTRON_MASS,
    ELECTRON_RADIUS,
    FINE_STRUCTURE,
    MUON_MASS,
)
from muonsight.physics.kinematics import beta_squared, momentum_of
from muonsight.physics.materials import Material

FAST_MUON = 3000.0  # MeV: the kinetic energy for which a single loss is quoted
STOPPED = 5.0  # MeV: below this kinetic energy a muon's range is under 2 mm of water


def stopping_power(material: Material, kinetic: np.ndarray) -> np.ndarray:
    """Mean loss in MeV/mm: Bethe's formula (PDG eq. 34.5) plus radiation."""
    electrons = AVOGADRO * sum(atom.z * moles for atom, moles in material.moles)  # per mm³
    excitation = material.mean_excitation * 1e-6
    beta2, beta_gamma = beta_squared(kinetic), momentum_of(kinetic) / MUON_MASS
    compton_wavelength = ELECTRON_RADIUS / FINE_STRUCTURE
    plasma = (
        ELECTRON_MASS * compton_wavelength * math.sqrt(4 * math.pi * electrons * ELECTRON_RADIUS)
    )

    spread = 2 * ELECTRON_MASS * beta_gamma**2 * largest_transfer(kinetic) / excitation**2
    screening = _density_effect(material, plasma, np.log10(beta_gamma))
    strength = 2 * math.pi * ELECTRON_RADIUS**2 * ELECTRON_MASS * electrons / beta2
    return strength * (np.log(spread) - 2 * beta2 - screening) + _radiation(material, kinetic)


def largest_transfer(kinetic: np.ndarray) -> np.ndarray:
    """The most energy that one collision gives an electron (PDG eq. 34.4)."""
    gamma, ratio = 1 + kinetic / MUON_MASS, ELECTRON_MASS / MUON_MASS
    return 2 * ELECTRON_MASS * (gamma**2 - 1) / (1 + 2 * gamma * ratio + ratio**2)


def _density_effect(material: Material, plasma: float, x: np.ndarray) -> np.ndarray:
    """Sternheimer and Peierls' general formula, in x = log10(βγ)."""
    c = 1 + 2 * math.log(material.mean_excitation * 1e-6 / plasma)
    if material.is_gas:
        onset, plateau = max(1.7, 0.326 * c - 2.5), 4.0 + max(0.0, c - 12.25)
    elif material.mean_excitation < 100:
        onset, plateau = max(0.2, 0.326 * c - 1.0), 2.0
    else:
        onset, plateau = max(0.2, 0.326 * c - 1.5), 3.0
    slope = 2 * math.log(10)
    bend = (c - slope * onset) * (np.maximum(plateau - x, 0) / (plateau - onset)) ** 3
    return np.where(x > onset, np.maximum(slope * x - c + bend, 0), 0)


def _radiation(material: Material, kinetic: np.ndarray) -> np.ndarray:
    """An electron's loss, E/X0, scaled by the masses and by a logarithm fitted to Geant4."""
    logarithm = np.clip(0.7 * np.log(kinetic / 400), 0, 4.7)
    return kinetic / material.radiation_length * (ELECTRON_MASS / MUON_MASS) ** 2 * logarithm
