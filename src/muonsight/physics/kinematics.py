"""A muon's momentum, energy and speed. Kernels pass numbers; Python may pass arrays."""

from typing import TypeVar

import numpy as np
from numba.extending import register_jitable

from muonsight.physics.constants import MUON_MASS

Values = TypeVar("Values", float, np.ndarray)


@register_jitable
def kinetic_energy(momentum: Values) -> Values:
    return np.sqrt(momentum * momentum + MUON_MASS**2) - MUON_MASS


@register_jitable
def momentum_of(kinetic: Values) -> Values:
    return np.sqrt(kinetic * (kinetic + 2 * MUON_MASS))


@register_jitable
def p_beta(kinetic: Values) -> Values:
    """Momentum times speed, to which scattering angles are inversely proportional."""
    return kinetic * (kinetic + 2 * MUON_MASS) / (kinetic + MUON_MASS)


@register_jitable
def beta_squared(kinetic: Values) -> Values:
    return p_beta(kinetic) / (kinetic + MUON_MASS)
