"""Multiple Coulomb scattering, from the cross section of a single scatter.

A *kick* is a deflection times pβ, in MeV. In kicks the cross section hardly depends on momentum,
so one table serves every muon. Kicks below a cut add up to a Gaussian and those above it are the
tail. Highland's logarithm follows from that, and belongs to the whole path however it is sliced.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from muonsight.physics.constants import AVOGADRO, ELECTRON_MASS, ELECTRON_RADIUS, FINE_STRUCTURE
from muonsight.physics.energy_loss import FAST_MUON, largest_transfer
from muonsight.physics.materials import Material

_POINTS_PER_OCTAVE = 8
OCTAVES = np.arange(-24, 24, 1 / _POINTS_PER_OCTAVE)  # log2 of the tabulated squared kicks

# R²/12 in 1/MeV², without its factor A^0.54. R is 0.6 of the charge radius: Geant4 applies the form
# factor only to the scatters that it draws singly, and this radius reproduces its widths.
_NUCLEAR_SIZE = 1.3e-6
_WAVES2 = 2.0 ** np.arange(-40, 16)  # k², in 1/MeV², of the characteristic function
_TAIL_STEP = 0.25  # in ln(variance)
_CORE_REACH = 4.0  # kicks² up to this many core variances belong to the core


@dataclass(frozen=True)
class CrossSection:
    """Scatters per mm in one material, tabulated against the squared kick on `OCTAVES`."""

    rutherford: float  # MeV²/mm: bare point charges give this × dq²/q⁴ scatters per mm
    suppression: np.ndarray  # the share of those that screening and nuclear size leave
    soft_variance: np.ndarray  # MeV²/mm in one projection, from the kicks below each point
    hard_rate: np.ndarray  # scatters per mm above each point

    def suppression_at(self, kick2: np.ndarray) -> np.ndarray:
        return np.interp(np.log2(kick2), OCTAVES, self.suppression)

    def variance_below(self, cut: np.ndarray) -> np.ndarray:
        return np.interp(np.log2(cut), OCTAVES, self.soft_variance)

    def rate_above(self, cut: np.ndarray) -> np.ndarray:
        return np.interp(np.log2(cut), OCTAVES, self.hard_rate)


@cache
def cross_section(material: Material) -> CrossSection:
    """Wentzel's screened cross section, with Molière's screening and a dipole form factor."""
    kick2 = 2.0**OCTAVES
    electron_limit = 2 * ELECTRON_MASS * largest_transfer(np.array(FAST_MUON))
    on_electrons = np.maximum(1 - kick2 / electron_limit, 0)
    rutherford, scatters = 0.0, np.zeros_like(kick2)
    for atom, moles in material.moles:
        unit = 4 * math.pi * (ELECTRON_RADIUS * ELECTRON_MASS) ** 2 * AVOGADRO * moles
        on_nucleus = (1 + _NUCLEAR_SIZE * atom.molar_mass**0.54 * kick2) ** -4
        unscreened = (kick2 / (kick2 + _screening_kick2(atom.z))) ** 2
        scatters += unit * (atom.z**2 * on_nucleus + atom.z * on_electrons) * unscreened
        rutherford += unit * atom.z * (atom.z + 1)

    def running_integral(values: np.ndarray) -> np.ndarray:
        return (np.cumsum(values) - values / 2) * math.log(2) / _POINTS_PER_OCTAVE

    soft_variance = running_integral(scatters) / 2
    hard_rate = running_integral((scatters / kick2)[::-1])[::-1]
    return CrossSection(rutherford, scatters / rutherford, soft_variance, hard_rate)


def _screening_kick2(z: int) -> float:
    """Molière's screening, with a correction for light atoms that is fitted to Geant4."""
    thomas_fermi = FINE_STRUCTURE * ELECTRON_MASS * z ** (1 / 3) / 0.88534
    light_atom = 1.15 * (1 + math.exp(-((z / 26.5) ** 2)))
    return thomas_fermi**2 * (1.13 + 3.76 * (FINE_STRUCTURE * z) ** 2) * light_atom


def core_variance(material: Material, length: np.ndarray) -> np.ndarray:
    """Variance, in MeV², of the Gaussian core of the total kick in one projection.

    It plays the part of (13.6 MeV)² L/X0 times the square of Highland's bracket.
    """
    scatters = cross_section(material)
    variance = scatters.rutherford * length * 6
    for _ in range(5):  # Molière's equation for B; the logarithm makes it converge at once
        variance = length * scatters.variance_below(_CORE_REACH * variance + 1e-30)
    return variance


def typical_variance(material: Material, lengths: np.ndarray) -> np.ndarray:
    """Taking the total kick for a mixture of Gaussians: the geometric mean of their variances.

    It is exact for core and tails together. The kick's characteristic function is
    φ(k) = exp(−L ∫(1 − J₀(kq)) dσ), and Frullani's integral of it gives the mean logarithm.
    """
    step = math.log(2) / _POINTS_PER_OCTAVE
    scatters = cross_section(material)
    rates = scatters.rutherford * scatters.suppression / 2.0**OCTAVES * step
    characteristic = np.exp(-np.outer(lengths, _fourier_kernel() @ rates))
    return np.exp((np.exp(-_WAVES2 / 2) - characteristic).sum(axis=1) * math.log(2))


@cache
def _fourier_kernel() -> np.ndarray:
    from scipy.special import j0

    phase2 = np.outer(_WAVES2, 2.0**OCTAVES)
    return np.where(phase2 < 1e-6, phase2 / 4, 1 - j0(np.sqrt(phase2)))


def tail_mixture(material: Material, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The whole distribution as Gaussians: multiples of `typical_variance`, and their weights.

    A scatter of size q² is, over all sizes, the same as a Gaussian of variance q²/2. Variances add,
    so theirs is a compound Poisson sum, like Landau's. Rare, hard scatters come one at a time.
    """
    scatters, core = cross_section(material), float(core_variance(material, np.array(length)))
    step, count = core / 32, 512
    above = length * scatters.rate_above(2 * step * (np.arange(count) + 0.5))
    rates = np.r_[0, -np.diff(above)]
    summed = np.fft.irfft(np.exp(np.fft.rfft(rates, 4 * count) - above[0])).clip(0)
    # Gentler scatters add a steady variance. Euler's constant moves their cut from q² to variances.
    soft = length * scatters.variance_below(np.array(step * math.exp(-np.euler_gamma)))
    edges = count * step * 2.0 ** np.arange(11)
    hard = -np.diff(-np.expm1(-length * scatters.rate_above(2 * edges)))
    logs = np.log(soft + np.r_[step * np.arange(len(summed)), np.sqrt(edges[1:] * edges[:-1])])

    chances, bins = np.r_[summed, hard], np.floor((logs - logs[0]) / _TAIL_STEP).astype(int)
    weights = np.bincount(bins, chances)
    logs = np.bincount(bins, chances * logs)[weights > 1e-9] / weights[weights > 1e-9]
    weights = weights[weights > 1e-9] / weights.sum()
    return np.exp(logs - weights @ logs), weights
