"""The first stage: training extractor and classifier on labelled scans, by equation 3."""

import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from muonsight.identification import examples
from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.network import layers
from muonsight.identification.network.inputs import dealt, scaled_angles
from muonsight.identification.network.model import NetworkModel
from muonsight.identification.specimen import Specimen
from muonsight.physics.candidates import candidate, candidate_or_none, z_group
from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import report_progress
from muonsight.scene.solids import UNKNOWN

SCAN_LENGTH, _LONGEST_SCAN = 500, 5000
_SIMULATED_MUONS = 300_000
_FEWEST_SCANS = 10  # of each material
_LEARNING_RATE, _PATIENCE = 1e-4, 15
_HELD_OUT, _VALIDATION_SCANS = 0.15, 2304


def from_scene(
    specimen: Specimen,
    names: Sequence[str],
    momentum: MomentumUse,
    seed: int = 0,
    length: int | None = None,
) -> NetworkModel:
    length, pools = _checked_length(length, len(names)), {}
    for name, matter in zip(names, list(map(candidate, names)), strict=True):
        tracks = examples.simulated(specimen, matter, _SIMULATED_MUONS, seed)
        pools[name] = scaled_angles(tracks, specimen, momentum)[1]
        report_progress("Simulating the candidates", len(pools), len(names))
    return from_angles(specimen, pools, momentum, seed, length)


def from_labelled(
    specimen: Specimen,
    labelled: Mapping[str, Sequence[Run]],
    momentum: MomentumUse,
    seed: int = 0,
    length: int | None = None,
) -> NetworkModel:
    length, pools = _checked_length(length, len(labelled)), {}
    for label, runs in labelled.items():
        batches = examples.labelled(runs, specimen, momentum)
        pools[label] = np.concatenate([scaled_angles(b, specimen, momentum)[1] for b in batches])
    return from_angles(specimen, pools, momentum, seed, length)


def _checked_length(length: int | None, classes: int) -> int:
    if classes < 2:
        raise InputError("a network needs two or more materials to tell apart.")
    if length and length > _LONGEST_SCAN:
        raise InputError(f"a network's scans are limited to {_LONGEST_SCAN:,} muons. Lower --scan.")
    return length or SCAN_LENGTH


def from_angles(
    specimen: Specimen,
    pools: Mapping[str, np.ndarray],
    momentum: MomentumUse,
    seed: int = 0,
    length: int = SCAN_LENGTH,
    epochs: int = layers.EPOCHS,
) -> NetworkModel:
    """Train on each label's scaled angles, and keep the epoch that does best on held-out muons."""
    for label, angles in pools.items():
        if len(angles) < _FEWEST_SCANS * length:
            raise InputError(
                f"only {len(angles):,} muons go right through {specimen.name!r} for {label}, and "
                f"the network needs {_FEWEST_SCANS} scans of {length:,}. Give more hits, lower "
                "--scan, or use --method likelihood."
            )
    rng = np.random.default_rng(seed)
    parted = [np.split(angles, [round(_HELD_OUT * len(angles))]) for angles in pools.values()]
    held_out, training = zip(*parted, strict=True)

    with layers.seeded_device(seed) as device:

        def deal(source: Sequence[np.ndarray], scans: int) -> tuple[Tensor, Tensor]:
            each = math.ceil(scans / len(source))
            vectors = np.concatenate([dealt(angles, each, length, rng) for angles in source])
            labels = torch.arange(len(source), device=device).repeat_interleave(each)
            return layers.tensor(vectors, device), labels

        network = nn.Sequential(layers.extractor(length), layers.classifier(len(pools))).to(device)
        validation = deal(held_out, _VALIDATION_SCANS)
        network[0][0].fit(deal(training, _VALIDATION_SCANS)[0])
        optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE, fused=True)
        best, lowest, best_epoch = network, math.inf, 0
        for epoch in range(epochs):
            _train_once(network, optimiser, *deal(training, layers.SCANS_AN_EPOCH))
            if (loss := _validation_loss(network, *validation)) < lowest:
                best, lowest, best_epoch = copy.deepcopy(network), loss, epoch
            report_progress("Training the network", epoch, epochs)
            if epoch - best_epoch >= _PATIENCE:
                break
        report_progress("Training the network", epochs, epochs)
        with torch.no_grad():
            features = best[0](deal(training, _VALIDATION_SCANS)[0]).half().float().cpu().numpy()

    matters = map(candidate_or_none, pools)
    groups = tuple(z_group(matter) if matter else UNKNOWN for matter in matters)
    extractor, classifier = best.cpu()
    return NetworkModel(
        specimen, momentum, tuple(pools), groups, length, extractor, classifier, features
    )


def _train_once(
    network: nn.Module, optimiser: torch.optim.Optimizer, vectors: Tensor, labels: Tensor
) -> None:
    network.train()
    for first in range(layers.BATCHES_AN_EPOCH):
        batch = slice(first, None, layers.BATCHES_AN_EPOCH)  # every class in the same share
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(vectors[batch]), labels[batch]).backward()
        optimiser.step()
    layers.settle(network[0], vectors)


def _validation_loss(network: nn.Module, vectors: Tensor, labels: Tensor) -> float:
    with torch.no_grad():
        return float(nn.functional.cross_entropy(network.eval()(vectors), labels))
