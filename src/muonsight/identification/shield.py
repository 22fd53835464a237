"""`shield`: learning an unknown coat from scans whose materials are unknown too.

Each scan is of one candidate, and all share the coat. The coat and the candidates' shares of the
pool are fitted together by maximum likelihood, so the pool need not be balanced.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from muonsight.errors import InputError
from muonsight.feedback import log, report_progress
from muonsight.identification.coat import Coat
from muonsight.identification.crossings import Crossings, crossings
from muonsight.identification.likelihood import LikelihoodModel
from muonsight.identification.scans import Scan
from muonsight.tracking.run import Run

_TASK = "Fitting the coat"
_POOL_MUONS, _SEARCH_MUONS, _FEWEST_MUONS = 120_000, 40_000, 100
_BLOCK = 1000  # rows; a large pool is thinned in blocks, so that short scans stay whole
# Radiation lengths in all, close enough that no candidate can pass for its neighbour in between.
_AMOUNTS = 0.25 * (1.2 ** np.arange(27) - 1)
_LEADS = 3  # peaks of the search that are followed up
_CLEAR_LEAD = 3.0  # log-likelihood by which the best coat should beat a different one
_THIN_COAT_PRIOR = 1.0  # log-likelihood that each factor e of (1 + radiation lengths) must earn
_SHAPE_PRICE = 15.0  # log-likelihood that five more parameters must earn over a close shell
_TYPICAL_LOSS = 20.0  # MeV per radiation length, as in iron
_HARDENING = {"none": 0.03, "bins": 0.005, "exact": 0.0}  # of ln λ a radiation length, one sigma
_PRESENT = 0.005  # the least share of the pool that counts
_SHAPE_WORK = 500_000  # muons × candidates in each trial of a shape
_SHAPE_TRIALS, _EM_STEPS = 150, 60


@dataclass(frozen=True)
class _Pool:
    muons: Crossings
    scan: np.ndarray  # each muon's scan; those of one scan are together
    lot: np.ndarray  # a random number that the muons of one block share

    def below(self, cut: float) -> "_Pool":
        kept = np.flatnonzero(self.lot <= cut)
        return _Pool(self.muons[kept], self.scan[kept], self.lot[kept])

    def thinned(self, most: int) -> "_Pool":
        return self.below(np.partition(self.lot, most)[most]) if len(self.lot) > most else self

    def __add__(self, other: "_Pool") -> "_Pool":
        muons = Crossings.join([self.muons, other.muons])
        return _Pool(muons, np.r_[self.scan, other.scan], np.r_[self.lot, other.lot])


def shield(
    model: LikelihoodModel, runs: Sequence[Run], scan: int | None, seed: int = 0
) -> LikelihoodModel:
    """The model with the coat that fits the scans best, in place of any that it had."""
    pool = _gather(model, runs, scan, seed)
    leads = _search(model, pool.thinned(_SEARCH_MUONS))
    merits = [_merit(model, pool, coat) for coat in leads]
    best = leads[int(np.argmax(merits))]
    for coat, merit in zip(leads, merits, strict=True):
        if coat is not best and merit > max(merits) - _CLEAR_LEAD:
            log.warning(
                f"a coat of {coat} fits about as well, with other materials inside. More scans, "
                "or scans of other materials, would settle it."
            )
    # The shape is the slow part, and candidates that are not in the pool have no say in it.
    shares = _fit_shares(model, pool, best).shares
    present = replace(model, responses=tuple(compress(model.responses, shares > _PRESENT)))
    coat = _shape(present, pool.thinned(_SHAPE_WORK // len(present.responses)), best)
    adapted = replace(model, coat=_with_gain(model, pool, coat))
    _describe(adapted, pool)
    return adapted


def _gather(model: LikelihoodModel, runs: Sequence[Run], size: int | None, seed: int) -> _Pool:
    """A fair sample of the scans, in bounded memory: the blocks that drew the lowest lots."""
    pool, scans, cut, rng = None, 0, 1.0, np.random.default_rng(seed)
    reduce = partial(crossings, specimen=model.specimen, momentum=model.momentum)
    for run in runs:
        first = scans
        for muons in model.momentum.map(run, reduce):
            scan = first + muons.rows // (size or np.iinfo(np.int64).max)
            scans = int(scan.max(initial=scans - 1)) + 1
            blocks = np.unique(muons.rows // min(size or _BLOCK, _BLOCK), return_inverse=True)[1]
            batch = _Pool(muons, scan, rng.random(len(muons))[blocks]).below(cut)
            pool = batch if pool is None else pool + batch
            if len(pool.lot) > _POOL_MUONS:
                pool = pool.thinned(_POOL_MUONS)
                cut = pool.lot.max()
    if pool is None or len(pool.lot) < _FEWEST_MUONS:
        raise InputError(
            f"{', '.join(run.label for run in runs)}: fewer than {_FEWEST_MUONS} muons cross "
            f"{model.specimen.name!r}, too few to learn a coat from. Give more scans."
        )
    return pool


def _starts(pool: _Pool) -> np.ndarray:
    return np.flatnonzero(np.diff(pool.scan, prepend=-1))


class _Fit(NamedTuple):
    log_likelihood: float
    shares: np.ndarray  # these three are by candidate
    pull: np.ndarray  # the slope of the log-likelihood against ln λ
    stiffness: np.ndarray  # and its curvature


def _fit_shares(model: LikelihoodModel, pool: _Pool, coat: Coat) -> _Fit:
    """How the pool fits a coat, with the candidates' best shares, which EM finds."""
    evidence = replace(model, coat=coat).evidence(pool.muons)
    logs, slopes, information = np.add.reduceat(evidence, _starts(pool), axis=-1, dtype=float)
    peaks = logs.max(axis=0)
    odds, shares = np.exp(np.maximum(logs - peaks, -50)), np.full(len(logs), 1 / len(logs))
    for _ in range(_EM_STEPS):
        shares = np.maximum(shares * (odds @ (1 / (shares @ odds))) / len(peaks), 1e-30)
    belongs = shares[:, None] * odds / (shares @ odds)
    pull, stiffness = (belongs * slopes).sum(axis=1), (belongs * information).sum(axis=1)
    return _Fit(float(peaks.sum() + np.log(shares @ odds).sum()), shares, pull, stiffness)


def _merit(model: LikelihoodModel, pool: _Pool, coat: Coat) -> float:
    fit = _fit_shares(model, pool, coat)
    # Each candidate's λ may give within the model's tolerance. Otherwise a small error in a heavy
    # one would be taken for coat, which matters greatly to a light one.
    slack = float((fit.pull**2 / (fit.stiffness + model.tolerance**-2)).sum()) / 2
    return fit.log_likelihood + slack - _THIN_COAT_PRIOR * math.log1p(sum(coat.lengths))


def _with_gain(model: LikelihoodModel, pool: _Pool, coat: Coat) -> Coat:
    """Take up what all candidates lean by, as far as so much coat can harden the spectrum."""
    fit = _fit_shares(model, pool, coat)
    prior = (_HARDENING[model.momentum.kind] * sum(coat.lengths)) ** 2
    step = prior * fit.pull.sum() / (prior * fit.stiffness.sum() + 1)
    return replace(coat, gain=math.exp(step))


def _search(model: LikelihoodModel, pool: _Pool) -> list[Coat]:
    """The amounts of a close shell at which the likelihood peaks.

    There can be several: a thicker coat around the next lighter candidate looks much the same.
    """

    def shell(amount: float) -> Coat:
        depth = model.specimen.depth
        return Coat(float(amount) / 2, depth / 10, 0.0, 0.0, depth / 2, _TYPICAL_LOSS)

    def cost(amount: float) -> float:
        return -_merit(model, pool, shell(amount))

    costs = np.array([cost(amount) for amount in _AMOUNTS])
    padded, bounds = np.r_[np.inf, costs, np.inf], np.r_[0, _AMOUNTS, _AMOUNTS[-1]]
    peaks = np.flatnonzero((costs <= padded[:-2]) & (costs < padded[2:]))
    return [
        shell(
            minimize_scalar(
                cost, bounds=bounds[[peak, peak + 2]], options={"xatol": bounds[peak + 2] / 100}
            ).x
        )
        for peak in peaks[np.argsort(costs[peaks])][:_LEADS]
    ]


def _shape(model: LikelihoodModel, pool: _Pool, start: Coat) -> Coat:
    """Free the coat's thickness, its sheets and its energy loss as well as its amount."""
    unit, depth, trials = max(start.shell, 0.01), model.specimen.depth, iter(range(_SHAPE_TRIALS))
    room = max(float(np.ptp(model.specimen.scene.gap)) - depth, depth) / 2

    def coat_of(x: np.ndarray) -> Coat:
        amount, in_sheets, upper, thickness, gap, loss = x.tolist()
        sheets = 2 * unit * amount * in_sheets
        return Coat(
            unit * amount * (1 - in_sheets),
            thickness * depth,
            sheets * upper,
            sheets * (1 - upper),
            gap * room,
            loss * 5 * _TYPICAL_LOSS,
        )

    def cost(x: np.ndarray) -> float:
        report_progress(_TASK, next(trials, _SHAPE_TRIALS - 1), _SHAPE_TRIALS)
        return -_merit(model, pool, coat_of(x))

    first = [start.shell / unit, 0.0, 0.5, start.thickness / depth, 0.3, 0.2]
    bounds = [(0, 4), (0, 1), (0, 1), (0.01, 2), (0, 1), (0.04, 1)]
    options = {"maxfev": _SHAPE_TRIALS, "initial_tr_radius": 0.15, "final_tr_radius": 0.005}
    best = minimize(cost, first, method="COBYQA", bounds=bounds, options=options)
    report_progress(_TASK, _SHAPE_TRIALS, _SHAPE_TRIALS)
    return coat_of(best.x) if -best.fun > _merit(model, pool, start) + _SHAPE_PRICE else start


def _describe(model: LikelihoodModel, pool: _Pool) -> None:
    """Say what the pool seems to hold, and warn if the coat does not explain it."""
    assert model.coat
    shares = _fit_shares(model, pool, model.coat).shares
    present = [
        f"{name} {s:.0%}" for name, s in zip(model.candidates, shares, strict=True) if s > _PRESENT
    ]
    log.info(f"The pool seems to hold {', '.join(present)}.")
    by_scan = np.split(model.evidence(pool.muons), _starts(pool)[1:], axis=-1)
    verdicts = [model.judge([Scan("", 0, [(np.empty(e.shape[-1]), e)])]) for e in by_scan]
    if (misfits := np.mean([verdict.fits is False for verdict in verdicts])) > 0.05:
        log.warning(
            f"{misfits:.0%} of the scans fit no candidate even with this coat. The pool may mix "
            "coats, mix materials within a scan (see --scan), or hold other materials."
        )
