"""How far apart two clouds of features are, and how well a network sorts unlabelled scans."""

import torch
from torch import Tensor, nn

_KERNELS = 5  # Gaussians whose σ² rise by factors of two, with equation 5's in the middle


def mmd(source: Tensor, target: Tensor) -> Tensor:
    """Equation 4, the squared maximum mean discrepancy, summed over a ladder of kernels."""
    both = torch.cat([source, target])
    norms = both.square().sum(dim=1)
    distances = torch.addmm(norms[:, None] + norms, both, both.T, alpha=-2)
    with torch.no_grad():
        # Every fourth point on each side, never paired with itself, gives the median well enough.
        sigma2 = distances[::4, 1::4].median().clamp(min=1e-12) / 4
    kernel = torch.exp(distances.div(-2 * sigma2 * 2 ** (_KERNELS // 2)).clamp(min=-4))
    total = kernel
    for _ in range(_KERNELS - 1):
        kernel = kernel.square()  # which halves σ²
        total = total + kernel
    signs = torch.cat([side.new_ones(len(side)) / len(side) for side in (source, target)])
    signs[len(source) :] *= -1
    return signs @ total @ signs


def adversarial(discriminator: nn.Module, source: Tensor, target: Tensor) -> Tensor:
    """The discriminator's loss, whose gradient reaches the target's extractor reversed."""
    reversed_target = 2 * target.detach() - target  # the same values, the opposite slope
    logits = discriminator(torch.cat([source, reversed_target]))[:, 0]
    is_target = torch.arange(len(logits), device=logits.device) >= len(source)
    return nn.functional.binary_cross_entropy_with_logits(logits, is_target.float())


def information_score(logits: Tensor) -> float:
    """Equation 6: low when each answer is confident and the answers are diverse."""
    probabilities = logits.softmax(dim=1)
    conditional = torch.special.entr(probabilities).sum(dim=1).mean()
    return float(conditional - torch.special.entr(probabilities.mean(dim=0)).sum())
