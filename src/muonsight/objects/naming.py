"""Which materials a measured 1/X0 may be, and what may be claimed of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from muonsight.objects.makeup import Stops, mass_lengths
from muonsight.physics.candidates import candidate, z_group
from muonsight.physics.constants import MM_PER_M
from muonsight.scene.solids import UNKNOWN

COMMON_MATERIALS = (
    *("water", "polyethylene", "sand", "concrete", "Al", "Ti", "Fe", "stainless-steel", "Cu"),
    *("Pb", "UO2", "W", "Au", "U"),
)
KG = 1e8  # of (1/m) × mm³ × g/cm²
UNDETERMINED = "undetermined"
_FREEDOM = 6  # of Student's t, whose tails allow for an error that was itself misjudged
_T_PEAK = 0.3827  # its density at 0
_SMOOTHING = 0.5  # share of the draws' spread that goes into the kernel
# Beforehand, one object in ten is of no candidate, and then anywhere in this range of ln(1/X0).
_OTHER, _RANGE = 0.1, 6.0
_CLAIM = 0.95  # the names in a claim are this probable together
_MOST_NAMES = 3
_GROUP_NAMES = {"low": "light matter", "medium": "medium metal", "high": "heavy metal"}


@dataclass(frozen=True)
class Naming:
    material: str  # the likeliest, or "unknown" if it is more likely none of them
    probabilities: dict[str, float]  # falling; they assume that it is one of the candidates
    alike: list[str]
    claim: str  # no more than the scan shows


def name_material(
    logs: np.ndarray, error: float, candidates: Sequence[str], stops: Stops | None = None
) -> Naming:
    """From draws of ln(1/X0 in 1/m), and the error in that which they do not have."""
    evidence = _evidence(logs, error, candidates, stops)
    order = np.argsort(-evidence, kind="stable")
    shares = evidence[order] / evidence.sum()
    names = [candidates[number] for number in order]
    probabilities = dict(zip(names, shares.tolist(), strict=True))
    if (1 - _OTHER) * evidence.mean() < _OTHER / _RANGE:
        return Naming(UNKNOWN, probabilities, [], "none of the candidates")
    likely = names[: np.searchsorted(np.cumsum(shares), _CLAIM) + 1]
    return Naming(names[0], probabilities, likely[1:], _claim(likely))


def withheld(naming: Naming) -> Naming:
    return Naming(UNKNOWN, naming.probabilities, [], UNDETERMINED)


def _evidence(
    logs: np.ndarray, error: float, candidates: Sequence[str], stops: Stops | None
) -> np.ndarray:
    """The posterior's density at each candidate, times the odds that the lost muons give it."""
    wanted = np.log([MM_PER_M / candidate(name).radiation_length for name in candidates])
    centres = logs.mean() + (logs - logs.mean()) * (1 - _SMOOTHING**2) ** 0.5
    width = np.hypot(error, _SMOOTHING * logs.std())
    pulls = (wanted[:, None] - centres) / width
    odds = stops.odds(list(map(candidate, candidates)), logs, error) if stops else 1.0
    return (
        odds * _T_PEAK / width * ((1 + pulls**2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2)).mean(axis=1)
    )


def _claim(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMES:
        ordered = sorted(names, key=lambda name: -candidate(name).radiation_length)
        return " or ".join(filter(None, [", ".join(ordered[:-1]), ordered[-1]]))
    groups = {z_group(candidate(name)) for name in names}
    return _GROUP_NAMES[groups.pop()] if len(groups) == 1 else UNDETERMINED


def mass_length(
    logs: np.ndarray, error: float, candidates: Sequence[str], stops: Stops | None = None
) -> tuple[float, float]:
    """The radiation length in g/cm², which turns 1/X0 into density; and its relative error.

    It differs little between materials that could be mistaken for each other. Where `stops`
    measure it, or rule those out, matter that is none of them has its share too.
    """
    names = list(dict.fromkeys([*candidates, *COMMON_MATERIALS]))
    values = np.log(
        [candidate(name).radiation_length * candidate(name).density / 10 for name in names]
    )
    weights = _evidence(logs, error, names, stops) * (1 - _OTHER) / len(names)
    if stops and (stops.resolves(logs, error) or weights.sum() < _OTHER / _RANGE):
        values = np.r_[values, np.log(mass_lengths(logs))]
        weights = np.r_[weights, stops.posterior(logs, error) * _OTHER / _RANGE]
    mean = np.average(values, weights=weights)
    return float(np.exp(mean)), float(np.average((values - mean) ** 2, weights=weights) ** 0.5)
