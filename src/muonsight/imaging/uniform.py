"""The simplest image: one density for the whole volume."""

import numpy as np

from muonsight.forward.lattice import lattice_for
from muonsight.forward.view import View
from muonsight.imaging.data_term import DataTerm
from muonsight.runtime.threads import Team
from muonsight.scene.volume import Volume

_RANGE = (1e-4, 600.0)  # 1/m


def uniform_density(view: View, volume: Volume) -> float:
    """The 1/X0, in 1/m, at which the likelihood's slope changes sign. Known objects come on top."""
    lattice, blocks = lattice_for(volume), np.arange(len(view.blocks))
    filled = np.zeros(lattice.shape, np.float32)
    filled[lattice.rim_layers : -lattice.rim_layers] = 1
    low, high = _RANGE
    with Team() as team:
        data = DataTerm(view, lattice, team)
        while high > 1.002 * low:
            middle = (low * high) ** 0.5
            slope = (data.full_gradient(blocks, filled * middle**0.5) * filled).sum(dtype=float)
            low, high = (low, middle) if slope > 0 else (middle, high)
    return low
