"""Random numbers. Each muon has its own stream, so threads and batches change nothing."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy import uint64

from muonsight.runtime.compiled import inline

_GOLDEN = uint64(0x9E3779B97F4A7C15)
_NORMAL_BITS = 12


@inline
def _mix(bits: uint64) -> uint64:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014)."""
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@inline
def start(stream: np.ndarray, key: uint64, muon: int) -> None:
    """Set `stream`, an array of one uint64, to the start of a muon's numbers."""
    stream[0] = _mix(key + _mix(uint64(muon) * _GOLDEN))


@inline
def _bits(stream: np.ndarray) -> uint64:
    stream[0] += _GOLDEN
    return _mix(stream[0])


@inline
def uniform(stream: np.ndarray) -> float:
    """A number above 0 and below 1."""
    return (float(np.int64(_bits(stream) >> uint64(12))) + 0.5) * 2.0**-52


@inline
def exponential(stream: np.ndarray) -> float:
    return -math.log(uniform(stream))


@inline
def _normal(quantiles: np.ndarray, bits: uint64) -> float:
    """Interpolate the inverse of the normal distribution at 32 random bits."""
    cell = np.int64(bits >> uint64(32 - _NORMAL_BITS))
    within = np.int64(bits & uint64(2 ** (32 - _NORMAL_BITS) - 1)) * 2.0 ** (_NORMAL_BITS - 32)
    return quantiles[cell] + within * (quantiles[cell + 1] - quantiles[cell])


@inline
def normal_pair(stream: np.ndarray, quantiles: np.ndarray) -> tuple[float, float]:
    bits = _bits(stream)
    return _normal(quantiles, bits >> uint64(32)), _normal(quantiles, bits & uint64(2**32 - 1))


@cache
def normal_quantiles() -> np.ndarray:
    """The table behind `normal_pair`. It ends near 4σ, where the last cell keeps its true mean."""
    cells, normal = 2**_NORMAL_BITS, NormalDist()
    inner = [normal.inv_cdf(step / cells) for step in range(1, cells)]
    end = 2 * cells * normal.pdf(inner[-1]) - inner[-1]
    return np.array([-end, *inner, end])
