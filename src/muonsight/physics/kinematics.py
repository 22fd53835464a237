"""A muon's momentum, energy and speed. Kernels pass numbers; Python may pass arrays."""

from typing import TypeVar

import numpy as np

from muonsight.physics.constants import MUON_MASS
from muonsight.runtime.compiled import formula

Values = TypeVar("Values", float, np.float32, np.ndarray)


@formula
def kinetic_energy(momentum: Values) -> Values:
    return np.sqrt(momentum * momentum + MUON_MASS**2) - MUON_MASS


@formula
def momentum_of(kinetic: Values) -> Values:
    return np.sqrt(kinetic * (kinetic + 2 * MUON_MASS))


@formula
def p_beta(kinetic: Values) -> Values:
    """Momentum times speed, to which scattering angles are inversely proportional."""
    return kinetic * (kinetic + 2 * MUON_MASS) / (kinetic + MUON_MASS)


@formula
def p_beta_slope(kinetic: Values) -> Values:
    """The derivative of ln pβ."""
    return 1 / kinetic + 1 / (kinetic + 2 * MUON_MASS) - 1 / (kinetic + MUON_MASS)


@formula
def beta_squared(kinetic: Values) -> Values:
    return p_beta(kinetic) / (kinetic + MUON_MASS)
