"""The physics of a scene's materials, as tables that the transport can look up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muonsight.compiled import inline
from muonsight.fastmath import log2
from muonsight.physics import scattering
from muonsight.physics.energy_loss import stopping_power
from muonsight.physics.materials import Material

_SHORTEST, _LONGEST = -12, 24  # steps are tabulated in powers of two of a mm
_ENERGY_OCTAVES, _ENERGIES_PER_OCTAVE = 28, 32
# Single scatters drawn in a step, at most. With one, the kurtosis that the Gaussian leaves out is
# below 1%; a gas adds too little to any total to deserve as many.
_HARD_SCATTERS, _HARD_SCATTERS_IN_GAS = 1.0, 0.2


class Media(NamedTuple):
    """Each table's first index is the material."""

    stopping_power: np.ndarray  # by log2 of the kinetic energy
    steps: np.ndarray  # by log2 of the step: the cut, soft variance per mm, candidates per mm
    suppression: np.ndarray  # by log2 of the squared kick


def tabulate(materials: Sequence[Material]) -> Media:
    cells = np.arange(_ENERGY_OCTAVES * _ENERGIES_PER_OCTAVE) + 0.5
    kinetic = 2 ** (cells / _ENERGIES_PER_OCTAVE)
    lengths = 2.0 ** np.arange(_SHORTEST + 1, _LONGEST + 2)
    steps = []
    for material in materials:
        scatters = scattering.cross_section(material)
        candidates = (_HARD_SCATTERS_IN_GAS if material.is_gas else _HARD_SCATTERS) / lengths
        cut = scatters.rutherford / candidates
        steps.append(np.c_[cut, scatters.variance_below(cut), candidates])
    return Media(
        np.array([stopping_power(material, kinetic) for material in materials]),
        np.array(steps),
        np.array([scattering.cross_section(material).suppression for material in materials]),
    )


@inline
def _cell(value: float, lowest_octave: float, per_octave: int, cells: int) -> int:
    return min(max(int((log2(np.float32(value)) - lowest_octave) * per_octave), 0), cells - 1)


@inline
def energy_loss_rate(media: Media, material: int, kinetic: float) -> float:
    cells = media.stopping_power.shape[1]
    return media.stopping_power[material, _cell(kinetic, 0.0, _ENERGIES_PER_OCTAVE, cells)]


@inline
def split_for_step(media: Media, material: int, length: float) -> tuple[float, float, float]:
    """The squared kick that parts soft from hard, the soft variance and the candidates per mm."""
    cell = _cell(length, float(_SHORTEST), 1, media.steps.shape[1])
    steps = media.steps
    return steps[material, cell, 0], steps[material, cell, 1], steps[material, cell, 2]


@inline
def real_share(media: Media, material: int, kick2: float) -> float:
    """The chance that a candidate, drawn from Rutherford's law, is a real scatter."""
    first = scattering.LOWEST_OCTAVE - 0.5 / scattering.POINTS_PER_OCTAVE
    cell = _cell(kick2, first, scattering.POINTS_PER_OCTAVE, media.suppression.shape[1])
    return media.suppression[material, cell]
