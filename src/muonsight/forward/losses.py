"""The likelihood of the muons that were lost on their way through some matter.

Each is lost or not with its own chance. Nearly all that this says of the matter is in their count,
which is also proof against the few whose chance is misjudged. So the count is what is weighed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from muonsight.forward.arrival import Arrival
from muonsight.forward.burdens import POWER, burdens_of
from muonsight.scene.solids import Solid
from muonsight.tracking.tracks import Tracks

FIRST_MUONS = 400_000  # of a run, among which its `bystanders` are found
_MODEL_ERROR = 0.05  # of the muons that matter takes, against Geant4
_ELECTRON_ERROR = 0.4  # of the electrons that it takes: a site's own are not those of the model
_ROUGH = 0.3  # of the few muons that planes, or thin matter, are expected to lose
_NEGLIGIBLE, _SLIGHT = 1e-4, 0.01  # chances of being lost in matter

# Beforehand, one rig in twenty loses muons for a cause that no hit shows, such as dead time.
# As many lose particles only in matter, such as a few electrons. Any such share is as likely as its
# double. In one scan of a thousand the count means nothing at all.
_SURPRISES = np.geomspace(1e-3, 0.6, 14)
_SURPRISE, _SURPRISE_WIDTH, _MEANINGLESS = 0.05, 0.3, 1e-3
_UNLIKELY = 1e-5


class Count(NamedTuple):
    """For each muon, or added up. The fields broadcast."""

    aimed: np.ndarray
    lost: np.ndarray
    stopping: np.ndarray  # these three are expected, and are as `Arrival.chances` gives them
    electrons: np.ndarray
    overlooked: np.ndarray
    variance: np.ndarray

    @property
    def expected(self) -> np.ndarray:
        return self.stopping + self.electrons + self.overlooked


def count_of(arrival: Arrival, tracks: Tracks, burdens: np.ndarray) -> np.ndarray:
    """The fields of a `Count`: (field, muon)."""
    assert tracks.arrived is not None
    chances = arrival.chances(tracks, burdens)
    total = chances.sum(axis=0)
    return np.array([np.ones(len(tracks)), ~tracks.arrived, *chances, total * (1 - total)])


def at_risk(
    arrival: Arrival, tracks: Tracks, solids: Sequence[Solid], matter: np.ndarray
) -> np.ndarray:
    """Whether each muon could be lost in the solids. One that is measured to be fast could not."""
    return arrival.chances(tracks, burdens_of(tracks, solids, matter))[0] > _NEGLIGIBLE


def bystanders(
    arrival: Arrival, tracks: Tracks, heaviest: np.ndarray, unknown: np.ndarray
) -> np.ndarray:
    """The count of the muons that miss the scene's `unknown` solids, or are too fast to stop there.

    `heaviest` is the most that each solid's `matter` could be.
    """
    tracks, solids = tracks[arrival.heeds(tracks)], arrival.scene.objects
    crosses = burdens_of(tracks, solids, heaviest * unknown[:, None])[POWER] > 0
    each = count_of(arrival, tracks, burdens_of(tracks, solids, heaviest))
    return each[:, Count(*each).stopping <= np.where(crosses, _NEGLIGIBLE, _SLIGHT)].sum(axis=1)


@dataclass(frozen=True)
class Background:
    """The share of muons that is lost besides what `Arrival` expects, as a mixture of Gaussians."""

    weights: np.ndarray
    shares: np.ndarray
    errors: np.ndarray
    bystanders: int  # the muons that measured it

    @classmethod
    def of(cls, arrival: Arrival, count: Count) -> "Background":
        """From the count of the `bystanders`."""
        overlooked = np.prod(1 - np.array(arrival.efficiency))
        weights = np.r_[1 - _SURPRISE, np.full(len(_SURPRISES), _SURPRISE / len(_SURPRISES))]
        shares = np.r_[0, _SURPRISES]
        errors = np.r_[_ROUGH * overlooked, _SURPRISE_WIDTH * _SURPRISES]
        if count.aimed:
            seen = (count.lost - count.expected) / count.aimed
            noise = (count.lost + 1 + (_ROUGH * count.stopping) ** 2) / count.aimed**2
            variances = errors**2 + noise
            logs = np.log(weights / np.sqrt(variances)) - (seen - shares) ** 2 / (2 * variances)
            weights, gains = np.exp(logs - logs.max()), errors**2 / variances
            shares, errors = shares + gains * (seen - shares), np.sqrt(gains * noise)
        weights /= weights.sum()
        kept, best = weights > _UNLIKELY, weights.argmax()
        in_matter = np.full(len(_SURPRISES), _SURPRISE / len(_SURPRISES))
        return cls(
            np.r_[(1 - _SURPRISE) * weights[kept], in_matter],
            np.r_[shares[kept], shares[best] + _SURPRISES],
            np.r_[errors[kept], np.hypot(errors[best], _SURPRISE_WIDTH * _SURPRISES)],
            int(count.aimed),
        )

    @property
    def share(self) -> float:
        """The likeliest."""
        return float(self.shares[self.weights.argmax()])

    def expected(self, count: Count) -> np.ndarray:
        return count.expected + self.share * (count.aimed - count.expected)

    def likelihood(self, count: Count, doubt: np.ndarray | float) -> np.ndarray:
        """`doubt` is the error in the expected count that comes of the spectrum and the matter."""
        total = _MEANINGLESS / np.sqrt(count.aimed + 1)
        for weight, share, error in zip(self.weights, self.shares, self.errors, strict=True):
            pull, width = _pull(count, doubt, share, error)
            total = total + weight * np.exp(-(pull**2) / 2) / (math.sqrt(2 * math.pi) * width)
        return total

    def pull(self, count: Count, doubt: np.ndarray | float) -> np.ndarray:
        """The standard deviations by which more muons were lost than expected."""
        return _pull(count, doubt, self.share, self.errors[self.weights.argmax()])[0]


def _pull(
    count: Count, doubt: np.ndarray | float, share: float, error: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of the count's square root, which is nearly Gaussian even for a few; and its width."""
    spared = count.aimed - count.expected
    mean = np.maximum(count.expected + share * spared, 0) + 0.5
    variance = count.variance + 0.5 + max(share, 0) * (1 - share) * spared + (error * spared) ** 2
    variance += (_MODEL_ERROR * count.stopping) ** 2 + (_ELECTRON_ERROR * count.electrons) ** 2
    width = np.sqrt((variance + doubt**2) / (4 * mean))
    return (np.sqrt(count.lost + 0.5) - np.sqrt(mean)) / width, width


class Leanings(NamedTuple):
    """The slopes of ln(muons stopped)."""

    scale: float  # in ln of the source's momenta
    soft_end: float  # in one standard error of the source's share of slow muons


def leanings(arrival: Arrival, tracks: Tracks, burdens: np.ndarray) -> Leanings:
    sources = arrival, *arrival.neighbours
    own, harder, softer = (each.chances(tracks, burdens)[0].sum() + 1e-9 for each in sources)
    return Leanings(math.log(harder / own) / math.log(sources[1].scale), math.log(softer / own))
