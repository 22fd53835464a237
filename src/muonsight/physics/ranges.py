"""How far a muon gets before it stops, and what that says of the matter.

Matter is measured by its *braking*: the mean loss, in MeV/mm, of a muon that it stops from 150 MeV.
A muon's *reach* is its range times that. It is the same in all materials, to a few percent.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from muonsight.physics.energy_loss import FAST_MUON, STOPPED, stopping_power
from muonsight.physics.kinematics import p_beta
from muonsight.physics.materials import Material, material
from muonsight.physics.typical_matter import LADDER, power_and_loss

_STANDARD = 150.0  # MeV: it takes 100 g/cm² to stop, as much as a large object has
_ENERGIES = np.geomspace(0.5, 1e8, 1200)


def _running_integral(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(np.diff(points) * (values[1:] + values[:-1]) / 2)]


def _ranges(matter: Material) -> np.ndarray:
    return _running_integral(1 / stopping_power(matter, _ENERGIES), _ENERGIES)


@cache
def range_table() -> tuple[np.ndarray, np.ndarray]:
    """Kinetic energies, and the MeV that a fast muon would lose on their way to a stop."""
    iron, energies = material("Fe"), np.r_[STOPPED, _ENERGIES[_ENERGIES > STOPPED]]
    lengths = np.interp(energies, _ENERGIES, _ranges(iron))
    return energies, (lengths - lengths[0]) * stopping_power(iron, np.array(FAST_MUON))


@cache
def braking(matter: Material) -> float:
    return _STANDARD / float(np.interp(_STANDARD, _ENERGIES, _ranges(matter)))


@cache
def _reaches() -> np.ndarray:
    return _ranges(iron := material("Fe")) * braking(iron)


def reach_of(kinetic: np.ndarray) -> np.ndarray:
    return np.interp(kinetic, _ENERGIES, _reaches())


def softness_integrals(reaches: np.ndarray) -> np.ndarray:
    """∫rⁿ dr/(pβ)² for n up to 2, from a muon's stop up to each reach r."""
    own, softness = _reaches(), p_beta(_ENERGIES) ** -2
    integrals = (_running_integral(softness * own**n, own) for n in range(3))
    return np.array([np.interp(reaches, own, integral) for integral in integrals])


def lightness(matter: Material) -> float:
    """ln(braking over scattering power). It falls with Z, and does not depend on the density."""
    return float(np.log(braking(matter) / power_and_loss(matter)[0]))


class Composition(NamedTuple):
    effective_z: np.ndarray  # averaged by mass
    grams: np.ndarray  # g/cm³ for each 1/mm of scattering power


def composition(lightnesses: np.ndarray) -> Composition:
    """Of common matter that has each `lightness`. Beyond hydrogen and uranium it is theirs."""
    ladder = [material(name) for name in (*LADDER[::-1], "H")]
    rungs = [lightness(matter) for matter in ladder]
    logs = np.log([(m.effective_z, m.density / power_and_loss(m)[0]) for m in ladder])
    return Composition(*(np.exp(np.interp(lightnesses, rungs, each)) for each in logs.T))
