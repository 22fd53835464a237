"""The three small networks of table 1."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

FEATURES, BATCH, EPOCHS = 128, 256, 100
BATCHES_AN_EPOCH = 25  # the paper's 9 × 700 training scans
SCANS_AN_EPOCH = BATCHES_AN_EPOCH * BATCH
_SMALLEST_ANGLE = 1e-7


class Standardise(nn.Module):
    """Logarithms of the angles, centred and scaled as on the labelled scans."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(length))
        self.register_buffer("spread", torch.ones(length))

    def fit(self, angles: Tensor) -> None:
        logs = torch.log(angles + _SMALLEST_ANGLE)
        self.mean.copy_(logs.mean(dim=0))
        self.spread.copy_(logs.std(dim=0).clamp(min=1e-3))

    def forward(self, angles: Tensor) -> Tensor:
        return (torch.log(angles + _SMALLEST_ANGLE) - self.mean) / self.spread


def extractor(length: int) -> nn.Sequential:
    return nn.Sequential(
        Standardise(length),
        nn.Linear(length, FEATURES),
        nn.BatchNorm1d(FEATURES, momentum=1.0),
        nn.ReLU(),
        nn.Linear(FEATURES, FEATURES),
        nn.ReLU(),
    )


def settle(extractor: nn.Module, angles: Tensor) -> None:
    """Take the batch norm's statistics from all these scans at once, and hold them.

    Its running means wander by 1% in angle from batch to batch, and W and U differ by 5%.
    """
    with torch.no_grad():
        extractor.train()(angles)
    extractor.eval()


def classifier(classes: int) -> nn.Sequential:
    return _head(64, classes)


def discriminator() -> nn.Sequential:
    return _head(128, 1)


def _head(hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(FEATURES, 128),
        nn.ReLU(),
        nn.Linear(128, hidden),
        nn.ReLU(),
        nn.Linear(hidden, outputs),
    )


@contextmanager
def seeded_device(seed: int) -> Iterator[torch.device]:
    """A GPU if there is one. Weights are drawn on the CPU, whose generator is put back after."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(values: np.ndarray, device: torch.device | None = None) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device)
