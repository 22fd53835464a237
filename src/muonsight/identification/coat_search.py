"""Finding the coat with the highest log-likelihood.

There can be several peaks, since a thicker coat around the next lighter candidate looks much the
same. So the amount is first scanned for a few plain layouts, and only then is the shape let free.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from muonsight.identification.coat import Coat
from muonsight.identification.specimen import Specimen
from muonsight.runtime.feedback import log, report_progress

Merit = Callable[[Coat], float]

_TASK = "Fitting the coat"
_LEADS = 4  # peaks that are followed up
_CLEAR_LEAD = 3.0  # log-likelihood by which the best coat should beat one of another amount
_SHAPE_PRICE = 15.0  # log-likelihood that any other layout must earn over a close shell
_SHAPE_TRIALS = 120
_MOST_LOSS = 100.0  # MeV per radiation length, as in plastics; iron has 20


def _step(amount: float, steps: int) -> float:
    """Steps are so short that no candidate can pass for its neighbour within one."""
    return (amount + 0.25) * 1.2**steps - 0.25


_AMOUNTS = [_step(0, steps) for steps in range(27)]  # radiation lengths in all, up to 28


class _Layout(NamedTuple):
    """A coat but for its amount, in numbers of about the same range."""

    in_sheets: float = 0.0  # the share of the matter that is not in the shell
    upper: float = 0.5  # the share of that in the sheet above
    thickness: float = 0.1  # of the shell, in depths of the object
    gap: float = 0.5  # share of the way from the object to the inner planes
    loss: float = 0.2

    def coat(self, amount: float, specimen: Specimen) -> Coat:
        depth, (top, bottom) = specimen.depth, specimen.scene.gap
        sheets = float(amount) * self.in_sheets
        return Coat(
            (float(amount) - sheets) / 2,
            self.thickness * depth,
            sheets * self.upper,
            sheets * (1 - self.upper),
            self.gap * max(top - bottom - depth, depth) / 2,
            self.loss * _MOST_LOSS,
        )


_SHELL = _Layout()
_PLAIN_LAYOUTS = (_SHELL, *(_Layout(1.0, upper) for upper in (0.0, 0.5, 1.0)))
_LAYOUT_BOUNDS = [(0, 1), (0, 1), (0.01, 2), (0, 1), (0.04, 1)]


class _Lead(NamedTuple):
    merit: float  # less the price of its layout
    amount: float
    layout: _Layout


def best_coat(merit: Merit, rough_merit: Merit, specimen: Specimen) -> Coat:
    """`rough_merit` is a cheaper estimate of `merit`, which serves for all but the last steps."""

    def lead(judge: Merit, amount: float, layout: _Layout) -> _Lead:
        price = _SHAPE_PRICE * (layout != _SHELL)
        return _Lead(judge(layout.coat(amount, specimen)) - price, amount, layout)

    def summit(amount: float, layout: _Layout) -> _Lead:
        low, high = max(_step(amount, -1), 0.0), _step(amount, 1)
        found = minimize_scalar(
            lambda amount: -lead(merit, amount, layout).merit,
            bounds=(low, high),
            options={"xatol": (high - low) / 20},
        )
        return _Lead(-found.fun, found.x, layout)

    peaks = []
    for done, layout in enumerate(_PLAIN_LAYOUTS):
        report_progress(_TASK, done, 2 * len(_PLAIN_LAYOUTS))
        merits = np.array([lead(rough_merit, amount, layout).merit for amount in _AMOUNTS])
        padded = np.pad(merits, 1, constant_values=-np.inf)
        places = np.flatnonzero((merits >= padded[:-2]) & (merits > padded[2:]))
        peaks += [_Lead(merits[place], _AMOUNTS[place], layout) for place in places]
    leads = [summit(peak.amount, peak.layout) for peak in sorted(peaks)[-_LEADS:]]
    best = max(leads)
    for rival in leads:
        differs = abs(rival.amount - best.amount) > 0.1 + 0.2 * best.amount
        if differs and rival.merit > best.merit - _CLEAR_LEAD:
            log.warning(
                f"a coat of {rival.layout.coat(rival.amount, specimen)} fits about as well, with "
                "other materials inside. More scans, or scans of other materials, would settle it."
            )
            break
    freed = _set_free(partial(lead, rough_merit), best)
    best = max(best, summit(freed.amount, freed.layout))
    report_progress(_TASK, 1, 1)
    return best.layout.coat(best.amount, specimen)


def _set_free(lead: Callable[[float, _Layout], _Lead], start: _Lead) -> _Lead:
    """Fit the whole layout together with the amount."""
    unit, trials = max(start.amount, 0.02), []

    def cost(x: np.ndarray) -> float:
        trials.append(lead(x[0] * unit, _Layout(*x[1:].tolist())))
        report_progress(_TASK, _SHAPE_TRIALS + len(trials) - 1, 2 * _SHAPE_TRIALS)
        # The price is for choosing between results; as a step in the cost it would mislead.
        return -trials[-1].merit + _SHAPE_PRICE * (trials[-1].layout == _SHELL)

    options = {"maxfev": _SHAPE_TRIALS, "initial_tr_radius": 0.15, "final_tr_radius": 0.005}
    first, bounds = [start.amount / unit, *start.layout], [(0, 4), *_LAYOUT_BOUNDS]
    minimize(cost, first, method="COBYQA", bounds=bounds, options=options)
    return max(trials)
