"""`mlsd`: maximum likelihood from scattering and displacement (Schultz et al. 2007, IEEE TIP 16).

Each muon is one Gaussian along PoCA's two segments, at its own momentum or else a nominal one, and
there is no prior. The step λ ← λ − λ² (∂cost/∂λ)/2N, for the N muons through a voxel, is the
paper's mean update. It is applied to ordered subsets, which reach the same image sooner.
"""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np
from numpy import float32 as f32

from muonsight.forward.known import known_image
from muonsight.forward.lattice import lattice_for, rim_to_planes
from muonsight.forward.mixture import LARGEST_CHI2
from muonsight.forward.site import Site
from muonsight.forward.view import view_of
from muonsight.imaging.classic.crossings import count_crossings
from muonsight.imaging.classic.vertices import poca_vertices
from muonsight.imaging.cluster_term import data_term
from muonsight.imaging.result import INVERSE_RADIATION_LENGTH, Reconstruction, Settings
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.physics.scale_mixture import single_gaussian
from muonsight.rig.run import Run
from muonsight.runtime.feedback import report_progress
from muonsight.runtime.threads import Team

_UPDATES = 300
_MUONS_PER_COLUMN = 25  # in a subset
_START = 10.0  # 1/m
_ENDLESS = f32(1e7)  # mm: the paper's planes lose no muon


def mlsd(run: Run, settings: Settings) -> Reconstruction:
    view, volume = view_of(run, Site.of(run.scene, run.momentum).rig), run.scene.region
    mixture = single_gaussian(view.rig.mixture, LARGEST_CHI2)
    endless = view.rig.last_plane[0], -_ENDLESS, -_ENDLESS, _ENDLESS, _ENDLESS
    rig = view.rig._replace(mixture=mixture, last_plane=endless, first_plane=endless)
    view = replace(view, rig=rig)
    voxels, lattice = lattice_for(volume), lattice_for(volume, 1, rim_to_planes(run.scene))

    def bend_and_count(blocks: np.ndarray) -> np.ndarray:
        poca_vertices(blocks, voxels)
        return count_crossings(blocks, lattice)

    muons = view.sum_over(bend_and_count)

    # The update all but freezes faint matter, so a rim that began denser than air would stay so.
    density = np.full(lattice.shape, MM_PER_M / material("air").radiation_length, f32)
    lattice.inside(density)[:] = _START
    count = max(view.count // (_MUONS_PER_COLUMN * volume.shape[0] * volume.shape[1]), 1)
    subsets = [
        np.arange(first, len(view.blocks), count) for first in range(min(count, len(view.blocks)))
    ]
    step = (len(subsets) / (2 * np.maximum(muons, len(subsets)))).astype(f32)
    with Team() as team:
        data = data_term(view, lattice, team)
        for done, chosen in enumerate(islice(cycle(subsets), _UPDATES), 1):
            slope = data.full_gradient(chosen, np.sqrt(density))
            # A subset's noise could overshoot, which the update on all muons cannot.
            density *= (1 - density * slope * step).clip(0.5, 2)
            report_progress("Fitting", done, _UPDATES)
    image = lattice.inside(density) + known_image(run.scene)
    return Reconstruction(
        image, lattice.inside(muons), *INVERSE_RADIATION_LENGTH, {"updates": _UPDATES}
    )
