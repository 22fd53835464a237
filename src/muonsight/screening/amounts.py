"""How much matter a change is: from a box fitted to the muons near it."""

import math

import numpy as np

from muonsight.forward import solids
from muonsight.forward.scoring import Prior, most_probable
from muonsight.objects.parts import Part, typical
from muonsight.physics.constants import MM_PER_M
from muonsight.screening.muons import Muons

_MOST_MUONS = 20_000
_DENSEST, _MOST_TAKEN = 320.0, 0.97  # 1/m; of the matter that was there


def fit_change(muons: Muons, center: np.ndarray, side: float, lengths: float, host: float) -> Part:
    """From a guess of the radiation `lengths` added. Its density is the change, in either way.

    `host` is the 1/X0 that was there.
    """
    numbers = np.flatnonzero(muons.within(center, 1.5 * side + 30))
    near, sign = (
        muons.picked(numbers[:: 1 + len(numbers) // _MOST_MUONS]),
        math.copysign(1, lengths),
    )
    most = math.log(_DENSEST if sign > 0 else _MOST_TAKEN * max(host, 1))
    start = min(math.log(max(abs(lengths) * MM_PER_M / side, 0.1)), most)

    def part_at(point: np.ndarray) -> Part:
        half, density = side / 2 * np.exp(point[3:6]), math.exp(point[6])
        return Part("box", center + side * point[:3], np.eye(3), half, density)

    def costs(point: np.ndarray) -> np.ndarray:
        part = part_at(point)
        matter = typical(max(host + sign * part.density, 1e-6))[:1] - typical(host)[:1]
        sums = solids.forward(
            near.lines, solids.solids_from_rows(part.row[None], matter, (1e9, -1e9))
        )
        _leave_some(near.sums, sums)
        return near.plus(sums).costs.ravel()

    # A score tells little of a change that is far more than was there.
    starts = np.arange(start, most + 1e-9, 1.0)
    start = min(starts, key=lambda each: costs(np.r_[np.zeros(6), each]).sum())
    centres, widths = np.r_[np.zeros(6), start], np.array([0.3] * 3 + [0.4] * 3 + [1.0])
    prior = Prior(centres, widths, centres - 3 * widths, np.r_[3 * widths[:6], most])
    return part_at(most_probable(costs, centres, prior, edges=True)[0])


def _leave_some(there: np.ndarray, change: np.ndarray) -> None:
    """Shrink a change that would take more from a path than it has."""
    shares = [_MOST_TAKEN * there[key] / (-change[key]).clip(1e-12) for key in ("zeroth", "loss")]
    share = np.minimum(*shares).clip(0, 1)
    for name in change.dtype.names or ():
        change[name] *= np.where(change["zeroth"] < 0, share, 1)
