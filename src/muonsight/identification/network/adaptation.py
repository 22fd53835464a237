"""The second stage: a copy of the extractor learns to put coated scans where bare ones were.

The classifier and the source's features stay fixed, and nothing here ever sees a label.
"""

import copy
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from muonsight.identification.network import layers, losses
from muonsight.identification.network.inputs import as_vector
from muonsight.identification.network.model import NetworkModel, angles_of
from muonsight.rig.scans import Scan
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log, report_progress

_LEARNING_RATES = {"cmada": 5e-4, "dann": 1e-4}
_FEWEST_SCANS, _MOST_SCANS = 8, 50_000
_MEDIAN_SAMPLE = 1024  # scans from each side, which fix the kernels' width closely enough
_UNEVEN = 0.25  # share of answers that must move, for the pool to be called unbalanced


def align(model: NetworkModel, scans: Iterable[Scan], method: str, seed: int = 0) -> NetworkModel:
    """Adapt by `cmada` or `dann`. A scan several times the model's length counts as several."""
    vectors = (
        as_vector(piece, model.length)
        for angles in map(angles_of, scans)
        if 2 * len(angles) >= model.length
        for piece in np.array_split(angles, max(round(len(angles) / model.length), 1))
    )
    pool = np.array(list(islice(vectors, _MOST_SCANS + 1)))
    if not _FEWEST_SCANS <= len(pool) <= _MOST_SCANS:
        raise InputError(
            f"--method {method} takes from {_FEWEST_SCANS} to {_MOST_SCANS:,} scans in which about "
            f"{model.length:,} muons go right through {model.specimen.name!r}, and the hits have "
            f"{'more' if len(pool) > _MOST_SCANS else len(pool)}. Check --scan and the files."
        )
    _warn_if_uneven(model, pool, method)
    return align_vectors(model, pool, method, seed)


def align_vectors(
    model: NetworkModel, pool: np.ndarray, method: str, seed: int = 0, epochs: int = layers.EPOCHS
) -> NetworkModel:
    with layers.seeded_device(seed) as device:
        source, target = layers.tensor(model.source_features, device), layers.tensor(pool, device)
        extractor = copy.deepcopy(model.extractor).to(device)
        classifier = copy.deepcopy(model.classifier).to(device)
        critic = layers.discriminator().to(device)
        optimiser = torch.optim.Adam(
            [*extractor.parameters(), *critic.parameters()], _LEARNING_RATES[method], fused=True
        )
        # The start competes too. The pool's own batch statistics undo most of a coat at once, and
        # the steps that follow may never do better: the adversarial ones do not even converge.
        lowest = _settled_score(extractor, classifier, target)
        best = copy.deepcopy(extractor)
        if method == "cmada":
            with torch.no_grad():
                clouds = _some(source, _MEDIAN_SAMPLE), extractor(_some(target, _MEDIAN_SAMPLE))
            loss = partial(losses.mmd, losses.kernel_variance(*clouds))
        else:
            loss = partial(losses.adversarial, critic)
        for epoch in range(epochs):
            extractor.train()
            scans = _some(target, layers.SCANS_AN_EPOCH)
            for batch in scans.tensor_split(math.ceil(len(scans) / layers.BATCH)):
                optimiser.zero_grad()
                loss(_some(source, layers.BATCH), extractor(batch)).backward()
                optimiser.step()
            if (score := _settled_score(extractor, classifier, target)) < lowest:
                best, lowest = copy.deepcopy(extractor), score
            report_progress(f"Adapting by {method}", epoch + 1, epochs)
    return replace(model, extractor=best.cpu(), adapted_by=method)


def _some(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randperm(len(rows))[:count]]


def _settled_score(extractor: nn.Module, classifier: nn.Module, pool: Tensor) -> float:
    """Make the extractor a checkpoint, with the pool's batch statistics, and judge it."""
    layers.settle(extractor, pool)
    with torch.no_grad():
        return losses.information_score(classifier(extractor(pool)))


def _warn_if_uneven(model: NetworkModel, pool: np.ndarray, method: str) -> None:
    classes = len(model.candidates)
    shares = np.bincount(model.logits(pool).argmax(axis=1), minlength=classes) / len(pool)
    if np.abs(shares - 1 / classes).sum() / 2 > _UNEVEN:
        log.warning(
            f"the pool does not seem to hold the candidates in like shares, as {method} assumes, "
            "and the adapted model may be worse than before. A likelihood model adapted with "
            "--method shield takes any pool."
        )
