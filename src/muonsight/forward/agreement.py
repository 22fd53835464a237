"""Whether some muons' angles are spread as those of their replicas are."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

_LEVELS = np.array([0.25, 0.5, 0.75, 0.9, 0.97, 0.99])  # the quantiles that part the bins
# How far the share in each bin may be out, from the model's own errors: one sigma.
_TOLERANCES = np.array([0.06, 0.05, 0.05, 0.07, 0.12, 0.2, 0.3])
_CLEAR = 4.5  # standard deviations
_NOISY = 4.0  # within so many errors, an angle shows the planes' strips more than any matter
_FLOOR = 1.6  # errors: no angle is below √2 of the blur that the likelihood adds
_FEWEST = 60
# An edge is a cut if the replicas have so many muons beyond it, and such a share of all.
_CUT_MUONS, _CUT_SHARES = 14, {"cut above": 0.004, "cut below": 0.05}

Fault = Literal["cut above", "cut below", "too broad", "too narrow"]


@dataclass(frozen=True)
class Agreement:
    edges: np.ndarray  # rad, between the bins
    seen: np.ndarray
    expected: np.ndarray
    allowed: np.ndarray  # the least and the most in each bin that is no fault
    fault: Fault | None
    cut: float  # rad, if that is the fault
    spread: float  # of the ln(1/X0) that the muons' quartiles would each give

    @property
    def spoils_name(self) -> bool:
        """A fault in the last bin alone does not: a fit leans little on the few largest angles."""
        outside = (self.seen < self.allowed[0]) | (self.seen > self.allowed[1])
        return bool(self.cut or outside[: max(len(outside) - 1, 2)].any())


def agreement(angles: np.ndarray, replicas: np.ndarray, noise: float) -> Agreement | None:
    """`replicas` is (replica, muon), and `noise` the error of an angle. None for too few muons."""
    if len(angles) < _FEWEST:
        return None
    quantiles, copies = np.quantile(replicas, _LEVELS), len(replicas)
    usable = (quantiles > _NOISY * noise) & ((1 - _LEVELS) * len(angles) >= 5)
    edges, tolerances = quantiles[usable], _TOLERANCES[np.r_[True, usable]]
    seen, counts = (
        np.bincount(np.digitize(each.ravel(), edges), minlength=len(edges) + 1)
        for each in (angles, replicas)
    )
    expected = counts / copies
    # Square roots of counts are nearly normal, and keep an excess and a lack on one footing.
    variances = (1 + 1 / copies + tolerances**2 * expected) / 4
    pulls = (np.sqrt(seen) - np.sqrt(expected)) / np.sqrt(variances)
    allowed = (np.sqrt(expected) + np.outer([-_CLEAR, _CLEAR], np.sqrt(variances))).clip(0) ** 2
    bins = edges, seen, expected, allowed

    ratios = 2 * np.log(np.quantile(angles, _LEVELS[:3]).clip(noise) / quantiles[:3].clip(noise))
    spread = float(np.sqrt(np.mean(ratios**2)))
    ends: dict[Fault, tuple[float, np.ndarray]] = {
        "cut above": (angles.max(), replicas > angles.max()),
        "cut below": (angles.min(), (replicas < angles.min()) & (angles.min() > _FLOOR * noise)),
    }
    for fault, (cut, beyond) in ends.items():
        if beyond.sum() > copies * max(_CUT_MUONS, _CUT_SHARES[fault] * len(angles)):
            return Agreement(*bins, fault, float(cut), spread)
    if abs(pulls).max() < _CLEAR:
        return Agreement(*bins, None, 0.0, spread)
    is_broad = seen[-2:].sum() > expected[-2:].sum() if len(edges) > 1 else pulls[-1] > 0
    return Agreement(*bins, "too broad" if is_broad else "too narrow", 0.0, spread)
