"""How far apart two clouds of features are, and how well a network sorts unlabelled scans."""

import torch
from torch import Tensor, nn

_KERNELS = 5  # Gaussians whose σ² rise by factors of two, with equation 5's in the middle
_LEAST_EXPONENT = -40.0  # below it a kernel is nothing, and its gradient would be slow denormals


def kernel_variance(source: Tensor, target: Tensor) -> float:
    """σ² by equation 5: a quarter of the median squared distance within both clouds together."""
    return max(float(torch.pdist(torch.cat([source, target])).median()) ** 2 / 4, 1e-12)


def mmd(variance: float, source: Tensor, target: Tensor) -> Tensor:
    """Equation 4, the squared maximum mean discrepancy, summed over a ladder of kernels."""
    both = torch.cat([source, target])
    norms = both.square().sum(dim=1)
    distances = torch.addmm(norms[:, None] + norms, both, both.T, alpha=-2)
    variances = variance * 2.0 ** (torch.arange(_KERNELS, device=both.device) - _KERNELS // 2)
    total = (distances * (-0.5 / variances)[:, None, None]).clamp(min=_LEAST_EXPONENT).exp().sum(0)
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
