"""Which materials a measured radiation length may be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from muonsight.physics.candidates import candidate
from muonsight.scene.solids import UNKNOWN

COMMON_MATERIALS = (
    *("water", "polyethylene", "sand", "concrete", "Al", "Ti", "Fe", "stainless-steel", "Cu"),
    *("Pb", "UO2", "W", "Au", "U"),
)
_FREEDOM = 6  # of Student's t, whose tails allow for an error that was itself misjudged
_MISFIT = 4.5  # standard errors, beyond which a material is ruled out
_ALIKE = 2.0  # standard errors, within which two materials cannot be told apart


@dataclass(frozen=True)
class Naming:
    material: str  # "unknown" if no candidate fits
    probabilities: dict[str, float]  # falling; they assume that it is one of the candidates
    alike: list[str]


def name_material(
    radiation_length: float, relative_error: float, candidates: Sequence[str]
) -> Naming:
    logs = np.log([candidate(name).radiation_length for name in candidates])
    pulls = (logs - np.log(radiation_length)) / relative_error
    chances = (1 + pulls**2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2)
    best, *others = order = np.argsort(-chances, kind="stable")
    probabilities = {candidates[k]: float(chances[k] / chances.sum()) for k in order}
    if abs(pulls[best]) > _MISFIT:
        return Naming(UNKNOWN, probabilities, [])
    alike = [
        candidates[k] for k in others if min(abs(pulls[k]), abs(pulls[k] - pulls[best])) < _ALIKE
    ]
    return Naming(candidates[best], probabilities, alike)
