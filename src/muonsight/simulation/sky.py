"""Drawing a muon's momentum and zenith angle, or an electron in its place.

Most of a source's muons could never be recorded. Zenith angles are therefore drawn in proportion to
the area from which they can, and the clock is run as if all the others had come too.
"""

import math
from typing import NamedTuple

import numpy as np

from muonsight.physics.electrons import LOG_ENERGIES, LOG_SHARES
from muonsight.physics.spectra import Spectrum
from muonsight.runtime.compiled import inline
from muonsight.simulation.streams import uniform


class Sky(NamedTuple):
    log_momentum_edges: np.ndarray
    cos_edges: np.ndarray
    keep: np.ndarray  # Walker's alias table over the spectrum's cells
    alias: np.ndarray
    electrons: float  # their share of the draws


def sky_of(spectrum: Spectrum, areas: np.ndarray, electrons: float) -> tuple[Sky, float]:
    """With the draws a second. `areas` are level ones, one for each zenith cell."""
    rates = (spectrum.rates * areas).ravel()
    edges = spectrum.log_momentum_edges, spectrum.cos_zenith_edges
    sky = Sky(*edges, *_alias_table(rates), electrons / (1 + electrons))
    return sky, float(rates.sum()) * (1 + electrons)


def _alias_table(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vose's construction: each cell keeps a share of its draws and passes on the rest."""
    keep = (weights / (weights.mean() or 1)).tolist()
    alias = list(range(len(keep)))
    small = [cell for cell in alias if keep[cell] < 1]
    large = [cell for cell in alias if keep[cell] >= 1]
    while small and large:
        cell = small.pop()
        alias[cell] = large[-1]
        keep[large[-1]] -= 1 - keep[cell]
        if keep[large[-1]] < 1:
            small.append(large.pop())
    return np.array(keep, np.float32), np.array(alias, np.int32)


@inline
def within_cell(edges: np.ndarray, cell: int, stream: np.ndarray) -> float:
    return edges[cell] + uniform(stream) * (edges[cell + 1] - edges[cell])


@inline
def draw_cell(sky: Sky, stream: np.ndarray) -> tuple[int, int]:
    """One of momentum, and one of the zenith angle."""
    pick = uniform(stream) * len(sky.keep)
    cell = int(pick)
    if pick - cell >= sky.keep[cell]:
        cell = sky.alias[cell]
    momentum_cell, zenith_cell = divmod(np.uint32(cell), np.uint32(len(sky.cos_edges) - 1))
    return int(momentum_cell), int(zenith_cell)


@inline
def draw_momentum(sky: Sky, cell: int, stream: np.ndarray) -> float:
    return math.exp(within_cell(sky.log_momentum_edges, cell, stream))


@inline
def draw_electron(sky: Sky, stream: np.ndarray) -> float:
    """The energy of the electron that comes in a muon's place, and along its line; or 0."""
    if not sky.electrons or uniform(stream) > sky.electrons:
        return 0.0
    log_share, piece = max(math.log(uniform(stream)), LOG_SHARES[-1]), 1
    while log_share < LOG_SHARES[piece]:
        piece += 1
    within = (log_share - LOG_SHARES[piece]) / (LOG_SHARES[piece - 1] - LOG_SHARES[piece])
    return math.exp(LOG_ENERGIES[piece] + within * (LOG_ENERGIES[piece - 1] - LOG_ENERGIES[piece]))
