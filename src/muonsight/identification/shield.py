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

from muonsight.identification.coat import Coat
from muonsight.identification.coat_search import best_coat
from muonsight.identification.crossings import Crossings, crossings
from muonsight.identification.likelihood_model import LikelihoodModel
from muonsight.rig.run import Run
from muonsight.rig.scans import Scan
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.threads import serial_blas

_POOL_MUONS, _SEARCH_MUONS, _FEWEST_MUONS = 120_000, 40_000, 100
_BLOCK = 1000  # rows; a large pool is thinned in blocks, so that short scans stay whole
_THIN_COAT_PRIOR = 1.0  # log-likelihood that each factor e of (1 + radiation lengths) must earn
_HARDENING = {"none": 0.03, "bins": 0.005, "exact": 0.0}  # of ln λ a radiation length, one sigma
_PRESENT = 0.005  # the least share of the pool that counts
_LOOSE = 0.2  # a candidate's tolerance, in ln λ, that gets a warning
_EM_STEPS = 60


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


@serial_blas
def shield(
    model: LikelihoodModel, runs: Sequence[Run], scan: int | None, seed: int = 0
) -> LikelihoodModel:
    """The model with the coat that fits the scans best, in place of any that it had."""
    model = replace(model, coat=None)
    pool = _gather(model, runs, scan, seed)
    coat = best_coat(
        partial(_merit, model, pool),
        partial(_merit, model, pool.thinned(_SEARCH_MUONS)),
        model.specimen,
    )
    fit = _fit_shares(model, pool, coat)
    coat = replace(coat, gain=_gain(model, coat, fit), error=_error(model, pool, coat, fit))
    adapted = replace(model, coat=coat)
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


def _gain(model: LikelihoodModel, coat: Coat, fit: _Fit) -> float:
    """Take up what all candidates lean by, as far as so much coat can harden the spectrum."""
    prior = (_HARDENING[model.momentum.measured] * sum(coat.lengths)) ** 2
    return math.exp(prior * fit.pull.sum() / (prior * fit.stiffness.sum() + 1))


def _error(model: LikelihoodModel, pool: _Pool, coat: Coat, fit: _Fit) -> float:
    """Counting error, with the model's tolerance on the lightest object that the pool holds."""
    present = fit.shares > _PRESENT
    lightest = min(response.density for response in compress(model.responses, present))
    # Add shell until the log-likelihood has dropped by 2, which is at two sigma.
    peak = _merit(model, pool, coat)
    for more in 0.005 * 2.0 ** np.arange(12):
        drop = peak - _merit(model, pool, replace(coat, shell=coat.shell + more / 2))
        if drop > 2:
            break
    counting = more / math.sqrt(2 * max(drop, 2))
    return math.hypot(counting, model.tolerance * lightest * model.specimen.depth)


def _describe(model: LikelihoodModel, pool: _Pool) -> None:
    """Say what the pool seems to hold, and warn if the coat does not explain it."""
    assert model.coat
    shares = _fit_shares(model, pool, model.coat).shares
    present = [
        f"{name} {s:.0%}" for name, s in zip(model.candidates, shares, strict=True) if s > _PRESENT
    ]
    log.info(f"The pool seems to hold {', '.join(present)}.")
    if model.tolerances.max() > _LOOSE:
        log.warning(
            "these scans fix the coat too loosely to tell the lightest candidates apart. Add "
            "scans, best of all of a light material, as a heavy one hides its coat."
        )
    by_scan = np.split(model.evidence(pool.muons), _starts(pool)[1:], axis=-1)
    verdicts = [model.judge([Scan("", 0, [(np.empty(e.shape[-1]), e)])]) for e in by_scan]
    if (misfits := np.mean([verdict.fits is False for verdict in verdicts])) > 0.05:
        log.warning(
            f"{misfits:.0%} of the scans fit no candidate even with this coat. The pool may mix "
            "coats, mix materials within a scan (see --scan), or hold other materials."
        )
