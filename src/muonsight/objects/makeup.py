"""Density and Z apart: scattering gives their product, and the muons that stop give their ratio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from muonsight.objects.parts import typical
from muonsight.physics.candidates import candidate
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import Material, material
from muonsight.physics.ranges import composition, lightness
from muonsight.physics.typical_matter import LADDER, power_and_loss
from muonsight.scene.fields import MAX_DENSITY
from muonsight.scene.solids import Solid

LIGHTNESSES = np.linspace(0.5, 7.0, 326)  # it reaches well beyond uranium's and hydrogen's
_BEYOND = 0.1  # uranium's, by which an object may seem heavier still
_DENSEST = 1.0, 0.4, 23.0  # g/cm³: beforehand, no matter is denser than a + bZ, or c
_RESOLVED = 2.0  # nats, by which a lightness that is off by 1 must fit worse
# In ln(density), of matter with one lightness. Where Z is low, much depends on its hydrogen.
_UNLIKE = (8, 13), (0.08, 0.03)


class Makeup(NamedTuple):
    density: float  # g/cm³
    density_spread: float  # of its logarithm
    effective_z: float
    effective_z_error: float

    def filling(self, solid: Solid, candidates: Sequence[str]) -> Solid:
        """Of the material nearest in Z, at the density that keeps the solid's scattering."""
        matters = [*map(candidate, candidates), *map(material, LADDER)]
        nearest = min(matters, key=lambda m: abs(math.log(m.effective_z / self.effective_z)))
        factor = power_and_loss(solid.matter)[0] / power_and_loss(nearest)[0]
        density = min(round(factor * nearest.density, 3), MAX_DENSITY)
        return solid.model_copy(update={"material": nearest.name, "density": density})


@dataclass(frozen=True)
class Stops:
    """What the muons that are lost in an object say of it."""

    aimed: int
    lost: int
    likelihood: np.ndarray  # at each of `LIGHTNESSES`
    leaning: float  # how far its peak moves, as another spectrum moves ln(1/X0)

    def posterior(self, logs: np.ndarray, error: float) -> np.ndarray:
        """Given draws of ln(1/X0 in 1/m), and the error in that which they do not have."""
        weights = _prior(logs, error) * self.likelihood
        return weights / weights.sum()

    def odds(self, matters: Sequence[Material], logs: np.ndarray, error: float) -> np.ndarray:
        """The likelihood of each, over that of any matter that scatters as the object does."""
        own = np.interp(list(map(lightness, matters)), LIGHTNESSES, self.likelihood)
        return own / (_prior(logs, error) @ self.likelihood)

    def resolves(self, logs: np.ndarray, error: float) -> bool:
        """Whether the muons, and not just what could exist, bound the lightness on both sides."""
        near = abs(LIGHTNESSES - self._interval(logs, error)[1]) < 0.5
        places = LIGHTNESSES[(self.likelihood * near).argmax()] + np.array([0, -1, 1])
        peak, *beside = np.interp(places, LIGHTNESSES, self.likelihood)
        return max(beside) < peak * math.exp(-_RESOLVED)

    def _interval(self, logs: np.ndarray, error: float) -> np.ndarray:
        weights = self.posterior(logs, error)
        return np.interp([0.16, 0.5, 0.84], weights.cumsum() - weights / 2, LIGHTNESSES)

    def makeup(self, logs: np.ndarray, error: float, scale_error: float) -> Makeup | None:
        """None if the muons do not measure it. `scale_error` is the spectrum's part of `error`."""
        if not self.resolves(logs, error):
            return None
        low, middle, high = self._interval(logs, error)
        zs, grams = composition(np.array([low, middle, high]))
        own, unlike = abs(np.diff(np.log(grams))).max(), np.interp(zs[1], *_UNLIKE)
        shared = math.log(grams[2] / grams[0]) / (high - low) * self.leaning * scale_error**2
        variance = logs.var() + error**2 + own**2 + unlike**2 + 2 * shared
        return Makeup(
            float(grams[1] * _power(logs)),
            math.sqrt(max(variance, own**2)),
            float(zs[1]),
            math.hypot(abs(np.diff(zs)).max(), unlike * zs[1]),
        )


def mass_lengths(logs: np.ndarray) -> np.ndarray:
    """The radiation length in g/cm² at each of `LIGHTNESSES`, as the fit defines 1/X0."""
    millimetres = MM_PER_M / math.exp(logs.mean())
    return composition(LIGHTNESSES).grams * _power(logs) * millimetres / 10


def _power(logs: np.ndarray) -> float:
    return float(typical(math.exp(logs.mean()))[0, 0])


def _prior(logs: np.ndarray, error: float) -> np.ndarray:
    """Even, over all matter that could exist and scatter so much."""
    from scipy.special import ndtr

    zs, grams = composition(LIGHTNESSES)
    room = np.log(np.minimum(_DENSEST[0] + _DENSEST[1] * zs, _DENSEST[2]) / (grams * _power(logs)))
    least, most = lightness(material("U")) - _BEYOND, lightness(material("H"))
    weights = ndtr(room / math.hypot(logs.std(), error)) + 1e-12
    weights *= (least < LIGHTNESSES) & (most > LIGHTNESSES)
    return weights / weights.sum()
