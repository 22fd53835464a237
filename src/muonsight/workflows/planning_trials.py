"""Many imagined scans of each material, at exposures that double.

Muons are independent, so a scan's evidence is the sum of theirs, and the sum of two scans is a scan
of twice the exposure. One simulated sample therefore serves every exposure.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from muonsight.identification.examples import WINDOW, filled_scene
from muonsight.identification.likelihood_model import LikelihoodModel
from muonsight.physics.candidates import candidate
from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.rig.run import Run
from muonsight.runtime.feedback import quietly
from muonsight.simulation.primaries import primaries
from muonsight.simulation.run import simulate

_PILOT_DRAWS, _MOST_DRAWS_A_MUON = 20_000, 50
_SCANS_A_MUON = 2  # so that the shortest scan holds half a muon
_ROC_SCANS = 50_000
FALSE_ALARMS = np.geomspace(1e-3, 1, 61)


@dataclass(frozen=True)
class Sample:
    """`hours` of muons through each candidate, and what the model makes of them."""

    hours: float
    evidence: list[np.ndarray]  # for each true candidate, ln L as (supposed candidate, muon)


def simulate_sample(model: LikelihoodModel, muons: int, seed: int) -> Sample:
    """About so many muons through each candidate, none of which the model has learnt from."""

    def evidence(name: str, hours: float) -> np.ndarray:
        scene = filled_scene(model.specimen, candidate(name))
        # Learning uses the seeds 0 and 1. With one seed for all candidates, their noise cancels.
        hits = simulate(scene, hours=hours, seed=seed + 2, through=WINDOW)
        run = Run(hits, scene, keep_slow=model.momentum.kind != "exact")
        return np.hstack([logs for _, logs in run.map(model.log_likelihoods)])

    first = model.candidates[0]
    scene = filled_scene(model.specimen, candidate(first))
    draws_an_hour = primaries(scene, scene.find(WINDOW)).draws_per_second * SECONDS_PER_HOUR
    with quietly():
        crossing = evidence(first, _PILOT_DRAWS / draws_an_hour).shape[1]
        hours = muons * min(_PILOT_DRAWS / max(crossing, 1), _MOST_DRAWS_A_MUON) / draws_an_hour
        return Sample(hours, [evidence(name, hours) for name in model.candidates])


def doubling_scans(sample: Sample, seed: int) -> Iterator[tuple[float, np.ndarray]]:
    """Each exposure in hours, with ln L as (true candidate, scan, supposed candidate).

    It stops at half the sample's own exposure, past which the sample's noise would decide.
    """
    rng = np.random.default_rng(seed)
    count = _SCANS_A_MUON * sample.evidence[0].shape[1]
    scans = np.zeros((len(sample.evidence), count, len(sample.evidence)), np.float32)
    for truth, logs in enumerate(sample.evidence):
        # Dealing muons out at random gives each scan a Poisson number of them.
        np.add.at(scans[truth], rng.integers(count, size=logs.shape[1]), (logs - logs[0]).T)
    hours = sample.hours / count
    while hours <= sample.hours / 2:
        yield hours, scans
        hours, scans = 2 * hours, scans + scans.take(rng.permutation(count), axis=1)


def accuracy(scans: np.ndarray, among: Sequence[int]) -> float:
    """How often the likeliest of some candidates is the true one, if each is as often true."""
    chosen = (scans[truth].take(among, axis=1).argmax(axis=1) for truth in among)
    return float(np.mean([np.mean(choices == place) for place, choices in enumerate(chosen)]))


def search_rate(scans: np.ndarray, trials: float, false_alarm: float) -> float:
    """How often the first candidate beats the second by enough for a search of so many `trials`."""
    return float(np.mean(scans[0, :, 0] - scans[0, :, 1] > np.log(max(trials, 1) / false_alarm)))


def detection_rates(scans: np.ndarray, rival: int) -> np.ndarray:
    """The ROC curve of the first candidate against a rival, at each of `FALSE_ALARMS`."""
    few = scans[[0, rival], :_ROC_SCANS]
    doubts = np.sort(few[..., rival] - few[..., 0])
    limits = np.quantile(doubts[1], FALSE_ALARMS)
    # Empty scans tie at 0. The points on both sides of a tie are joined by a straight line.
    found, alarms = (
        np.sort(np.r_[row.searchsorted(limits), row.searchsorted(limits, "right")]) / len(row)
        for row in doubts
    )
    return np.interp(FALSE_ALARMS, alarms, found)


def hours_to_reach(target: float, hours: np.ndarray, accuracies: np.ndarray) -> float | None:
    """Where a rising curve passes `target`; None if it never does.

    Between two points it follows the law for many muons: the normal quantile rises as √hours.
    """
    reached = np.flatnonzero(accuracies >= target)
    if not len(reached):
        return None
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    quantiles = ndtri(accuracies[around].clip(1e-6, 1 - 1e-6))
    return float(np.interp(ndtri(target), quantiles, np.sqrt(hours[around])) ** 2)
