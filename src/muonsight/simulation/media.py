"""The physics of a scene's materials, as tables that the transport can look up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muonsight.physics.energy_loss import stopping_power
from muonsight.physics.materials import Material
from muonsight.physics.scattering import cross_section
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import table_cell, table_centres

# Each table's lowest octave, cells per octave and cells.
_ENERGIES, _STEPS, _KICKS = (0, 32, 896), (-12, 2, 72), (-24, 8, 384)
# Single scatters drawn in a step. More would change no quantile by 0.1%, and a gas adds too little
# to any total to deserve as many.
_HARD_SCATTERS, _HARD_SCATTERS_IN_GAS = 0.3, 0.05


class Media(NamedTuple):
    """Each table's first index is the material."""

    stopping_power: np.ndarray  # by the kinetic energy
    steps: np.ndarray  # by the step: the cut, soft variance per mm, candidates per mm
    suppression: np.ndarray  # by the squared kick
    radiation_length: np.ndarray


def tabulate(materials: Sequence[Material]) -> Media:
    steps, suppression = [], []
    for material in materials:
        scatters = cross_section(material)
        per_step = _HARD_SCATTERS_IN_GAS if material.is_gas else _HARD_SCATTERS
        candidates = per_step / table_centres(*_STEPS)
        cut = scatters.rutherford / candidates
        steps.append(np.c_[cut, scatters.variance_below(cut), candidates])
        suppression.append(scatters.suppression_at(table_centres(*_KICKS)))
    losses = [stopping_power(material, table_centres(*_ENERGIES)) for material in materials]
    lengths = np.array([material.radiation_length for material in materials])
    return Media(np.array(losses), np.array(steps), np.array(suppression), lengths)


@inline
def energy_loss_rate(media: Media, material: int, kinetic: float) -> float:
    return media.stopping_power[material, table_cell(kinetic, *_ENERGIES)]


@inline
def split_for_step(media: Media, material: int, length: float) -> tuple[float, float, float]:
    """The squared kick that parts soft from hard, the soft variance and the candidates per mm."""
    cell, steps = table_cell(length, *_STEPS), media.steps
    return steps[material, cell, 0], steps[material, cell, 1], steps[material, cell, 2]


@inline
def real_share(media: Media, material: int, kick2: float) -> float:
    """The chance that a candidate, drawn from Rutherford's law, is a real scatter."""
    return media.suppression[material, table_cell(kick2, *_KICKS)]
