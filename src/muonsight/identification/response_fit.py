"""Fitting a material's response to muons that are known to have crossed it."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from muonsight.identification.crossings import PATH_CLASSES, Crossings, typical_loss
from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.response import LOG_SCALES, NODES, Response
from muonsight.physics.materials import Material

# Priors on the log-weights, as precisions: on their curvature from node to node, and on each.
_SMOOTH = 1.0, 1e-3
_NEAR_SIMULATION = 300.0, 3.0
_STRENGTH_PRECISION = 10.0  # of the logarithms that `fit_strengths` fits
_ROUGH_MUONS = 30_000  # enough for all but the last fit of the weights
_ITERATIONS, _SETTLED = 40, 0.05  # a fit ends when a step gains less log-likelihood than this
_CURVATURE = np.diff(np.eye(NODES), 2, axis=0)


def learn(matter: Material, muons: Crossings, momentum: MomentumUse) -> Response:
    """A response from simulated muons, starting from Highland's formula."""
    width = {"exact": 0.3, "bins": 0.6, "kinks": 1.4, "none": 2.0}[momentum.kind]
    start = softmax(-np.hypot(LOG_SCALES / width, 1)).astype(np.float32)
    cells = len(momentum.medians) * PATH_CLASSES
    response = Response(
        1 / matter.radiation_length, 1.0, 1.0, typical_loss(matter), np.tile(start, (cells, 1))
    )
    prior, few = response.weights, muons[:_ROUGH_MUONS]
    response = fit_strengths(_fit_weights(response, few, prior, _SMOOTH), few)
    return _fit_weights(response, muons, prior, _SMOOTH)


def correct(simulated: Response, muons: Crossings) -> Response:
    """Move a simulated response as far towards labelled muons as their number warrants."""
    response = fit_strengths(simulated, muons[: 3 * _ROUGH_MUONS])
    return _fit_weights(response, muons, simulated.weights, _NEAR_SIMULATION)


def fit_strengths(response: Response, muons: Crossings) -> Response:
    """Fit λ inside the object and around it, and the sag, with the weights held.

    They set the offset's size and its correlation with the angle. Were those off, every scan
    would lean towards the candidate, or the coat, that happens to make up for it.
    """

    def scaled(logs: np.ndarray) -> Response:
        inside, around, sag = np.exp(logs).tolist()
        return replace(
            response,
            density=response.density * inside,
            surroundings=response.surroundings * around,
            sag=response.sag * sag,
        )

    logs, nudge = np.zeros(3), 0.02
    for _ in range(_ITERATIONS):
        rises = [
            scaled(logs + step).evaluate(muons)[0] - scaled(logs - step).evaluate(muons)[0]
            for step in nudge * np.eye(3)
        ]
        scores = np.array(rises, float) / (2 * nudge)
        gradient = scores.sum(axis=1) - _STRENGTH_PRECISION * logs
        step = np.linalg.solve(scores @ scores.T + _STRENGTH_PRECISION * np.eye(3), gradient)
        logs += step / max(1, 2 * np.abs(step).max())
        if step @ gradient < 1:
            break
    return scaled(logs)


def _fit_weights(
    response: Response, muons: Crossings, prior: np.ndarray, precisions: tuple[float, float]
) -> Response:
    penalty = precisions[0] * _CURVATURE.T @ _CURVATURE + precisions[1] * np.eye(NODES)
    densities = response.by_node(muons)
    weights = [
        _fit_cell(densities[muons.cell == cell], start, np.log(prior[cell]), penalty)
        for cell, start in enumerate(response.weights)
    ]
    return replace(response, weights=np.array(weights))


def _fit_cell(
    densities: np.ndarray, start: np.ndarray, centre: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """Penalised maximum likelihood of one mixture's weights, by Fisher scoring on their logs."""

    def weights_of(logs: np.ndarray) -> np.ndarray:
        return np.maximum(softmax(logs), 1e-12).astype(np.float32)

    def merit(logs: np.ndarray) -> float:
        fit = np.log(densities @ weights_of(logs)).sum(dtype=float)
        return float(fit - (logs - centre) @ penalty @ (logs - centre) / 2)

    logs = np.log(start, dtype=float)
    best = merit(logs)
    for _ in range(_ITERATIONS):
        weights = weights_of(logs)
        ratios = densities * (1 / (densities @ weights))[:, None]
        gradient = weights * (np.ones(len(ratios), np.float32) @ ratios - len(ratios))
        gradient = gradient - penalty @ (logs - centre)
        # The curvature steers the step but not where it ends, so a part of the muons will do.
        stride = 1 + len(ratios) // 4000
        scores = (ratios[::stride] - 1) * weights.astype(float)
        step = np.linalg.solve(stride * scores.T @ scores + penalty, gradient)
        while step @ gradient > _SETTLED and (trial := merit(logs + step)) < best:
            step /= 2
        if step @ gradient <= _SETTLED:
            break
        logs, best = logs + step, trial
    return weights_of(logs)
