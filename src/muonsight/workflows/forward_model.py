"""`forward_model`: the likelihood and the paths of a scan, for a method of your own."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr
from scipy.sparse import csr_array, vstack

from muonsight.forward.known import known_image
from muonsight.forward.lattice import lattice_for
from muonsight.forward.path_lengths import path_lengths
from muonsight.forward.placed import PlacedView
from muonsight.forward.site import Site
from muonsight.forward.view import blocks_of, misses_volume, near_volume
from muonsight.geometry.poses import Motion
from muonsight.hits.reading import HitsLike
from muonsight.imaging.grids import on_grid, values_on_grid
from muonsight.imaging.joint_term import JointTerm
from muonsight.imaging.quality import ImageLike
from muonsight.rig.views import Views
from muonsight.runtime.errors import InputError
from muonsight.runtime.threads import Team
from muonsight.scene.files import SceneLike
from muonsight.scene.model import Scene
from muonsight.scene.poses import PoseLike
from muonsight.tracking.curves import NOWHERE
from muonsight.workflows.imaging import check_grid_fits

_DENSEST = 10_000  # 1/m: thirty times uranium


@dataclass(frozen=True, eq=False)
class ForwardModel:
    """How probable a scan's muons are, given an image. Make one with `forward_model`.

    An image is an array of `shape`, indexed (x, y, z), of 1/X0 in 1/m. It is what the volume holds
    besides air and the scene's `known` objects, which are allowed for.

    Attributes:
        scene: The scene, with the alignment and resolution that the hits showed.
        muons: The input row of each muon that crosses the volume, as in the column `muon` of
            `tracks`. Arrays with a value for each muon are in this order.
    """

    scene: Scene
    muons: np.ndarray
    _term: JointTerm = field(repr=False)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The voxels along x, y and z."""
        return self.scene.region.shape

    def muon_costs(self, image: ImageLike) -> np.ndarray:
        """Each muon's negative log-likelihood, up to a constant.

        Args:
            image: The matter that the muons crossed.
        """
        costs = self._term.judge(self._term.blocks, self._roots(image))[0]["cost"]
        is_muon = np.concatenate([each.view.blocks["x"] != NOWHERE for each in self._term.views])
        return costs[is_muon].astype(float)

    def cost(self, image: ImageLike) -> float:
        """The sum of `muon_costs`. The likeliest image has the least.

        Args:
            image: The matter that the muons crossed.
        """
        return float(self.muon_costs(image).sum())

    def gradient(self, image: ImageLike) -> np.ndarray:
        """The derivative of `cost` in each voxel's 1/X0.

        Args:
            image: Where to take it.
        """
        cells = self._term.full_gradient(self._term.blocks, self._roots(image))
        return self._term.lattice.inside(cells).astype(float)

    def through(self, image: ImageLike) -> "ForwardModel":
        """The same model, with each path bent where an image puts its matter.

        At first, paths bend as if even matter filled the volume's height.

        Args:
            image: An estimate of the contents.
        """
        term = copy(self._term)
        term.views = [
            replace(each, view=replace(each.view, blocks=each.view.blocks.copy()))
            for each in term.views
        ]
        term.bend(term.blocks, term.judge(term.blocks, self._roots(image))[1])
        return replace(self, _term=term)

    def path_lengths(self) -> csr_array:
        """The system matrix: the mm of each muon's path (row) in each voxel (column).

        Columns are in the order of `image.ravel()`, so `lengths @ image.ravel() / 1000` is the
        radiation lengths that each muon crossed.
        """
        parts = [
            path_lengths(each.view.blocks, each.view.count, self.scene.region, each.motion)
            for each in self._term.views
        ]
        return vstack(parts, "csr")

    def as_image(self, image: ImageLike, method: str = "own") -> xr.Dataset:
        """An array with the known matter added, as a dataset for `score`, `show` and `export`.

        Args:
            image: Your result.
            method: What to call your method in figures.
        """
        return on_grid(
            values_on_grid(image, self.scene) + known_image(self.scene), self.scene, method
        )

    def _roots(self, image: ImageLike) -> np.ndarray:
        values = values_on_grid(image, self.scene)
        if not ((values >= 0) & (values <= _DENSEST)).all():
            raise InputError(
                f"an image holds 1/X0 in 1/m, from 0 to {_DENSEST:,}, but this one has values from "
                f"{values.min():.3g} to {values.max():.3g}. Clip it, and put 0 for NaN."
            )
        return self._term.lattice.filled(np.sqrt(values))


def forward_model(
    hits: "HitsLike | Sequence[HitsLike]",
    scene: SceneLike,
    *,
    poses: Sequence[PoseLike] | None = None,
) -> ForwardModel:
    """The likelihood that `map` maximises, and the muons' paths, to build a method on.

    It allows for the spectrum or the measured momenta, energy loss, heavy tails, the planes'
    resolution and their edges. Unlike `map`, it takes the rig as the scene describes it.

    Args:
        hits: Files, or a table in memory.
        scene: The rig, the voxels and the `known` objects.
        poses: How the contents were turned for each file or table, as for `image`.
    """
    scan = Views(hits, scene, poses)
    check_grid_fits(scan.scene, "map")
    views, rows = [], []
    for run in scan.runs:
        tracks = run.tracks()
        if not len(tracks := tracks[near_volume(tracks, run.scene)]):
            raise misses_volume(run)
        views.append(PlacedView.of_blocks(run, Site.of_run(run), blocks_of(run.scene, tracks)))
        rows.append(
            tracks.rows + sum(each.tally.rows for each in scan.runs if each.pose < run.pose)
        )
    scan.tell_tally()
    term = JointTerm(views, lattice_for(scan.scene.region), Motion(), Team())
    return ForwardModel(scan.scene, np.concatenate(rows), term)
