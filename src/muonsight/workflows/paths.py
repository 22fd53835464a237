"""`paths`: where each muon most probably was, at chosen heights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, overload

import numpy as np
from scipy.ndimage import gaussian_filter

from muonsight.forward.paths import PathModel
from muonsight.forward.site import Site
from muonsight.forward.view import view_of
from muonsight.hits.reading import HitsLike, input_files
from muonsight.imaging.map.method import fit_map
from muonsight.imaging.result import Settings
from muonsight.imaging.uniform import uniform_density
from muonsight.rig.run import Run
from muonsight.rig.views import Views
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.outputs import Output, PathLike
from muonsight.runtime.table_files import SUFFIXES, Columns, collect, write_table
from muonsight.scene.files import SceneLike, load_scene
from muonsight.tracking.tracks import Tracks

if TYPE_CHECKING:
    import polars as pl

MAX_HEIGHTS = 256
MATTERS = ("image", "uniform", "known")
_DOUBT = (0.5, 0.5, 2)  # voxels: a path should hedge over where the image's faces really are
_MUONS_FOR_MATTER = 1_000_000  # more would sharpen no path


@overload
def paths(
    hits: HitsLike,
    scene: SceneLike,
    z: float | Sequence[float],
    *,
    matter: str = ...,
    output: None = ...,
) -> "pl.DataFrame": ...


@overload
def paths(
    hits: HitsLike,
    scene: SceneLike,
    z: float | Sequence[float],
    *,
    matter: str = ...,
    output: PathLike,
) -> None: ...


def paths(
    hits: HitsLike,
    scene: SceneLike,
    z: float | Sequence[float],
    *,
    matter: str = "image",
    output: PathLike | None = None,
) -> "pl.DataFrame | None":
    """Each muon's most probable position and direction at some heights, with their sigmas.

    Args:
        hits: Files of one run, or a table in memory.
        scene: The rig. Paths always cross its `known` objects.
        z: One height or several, in mm.
        matter: What else they cross. "image" is what a `map` of the hits finds, and is right for
            any contents. "uniform" is one fitted density that fills the volume, as in the MuTEA
            paper. "known" is only air: the fastest, and right if every object is known.
        output: A .parquet, .csv or .csv.gz file to write batch by batch.

    Returns:
        A row for each muon and height, or None if there is an `output`.
    """
    if matter not in MATTERS:
        raise InputError(f"matter must be one of {', '.join(MATTERS)}, not {matter!r}.")
    scene = load_scene(scene)
    inputs = [*input_files(hits), scene.path]
    file = None if output is None else Output(output, SUFFIXES, inputs, kind="paths")
    run, heights = Run(hits, scene), np.atleast_1d(np.array(z, float))
    planes = run.scene.detector.planes
    if not 0 < len(heights) <= MAX_HEIGHTS:
        raise InputError(f"give from 1 to {MAX_HEIGHTS} heights, not {len(heights)}.")
    if not ((heights >= min(planes)) & (heights <= max(planes))).all():
        raise InputError(
            f"{run.scene.label}: each z must lie within the planes, {min(planes):g} to "
            f"{max(planes):g} mm."
        )
    site, density = _matter(run, matter)
    scene = run.scene.model_copy(update={"objects": (*site.sheets, *run.scene.objects)})
    model = PathModel(scene, site.scene, replace(site, roof=0.0, floor=0.0).rig, density)
    tables = run.map(lambda tracks: _table(tracks, heights, model.most_probable(tracks, heights)))
    if file is None:
        return collect(tables)
    write_table(tables, file)
    return None


def _matter(run: Run, matter: str) -> tuple[Site, np.ndarray | None]:
    if matter == "image":
        fitted = fit_map(Views.of(run), Settings(), _MUONS_FOR_MATTER)
        return fitted.views[0].site, gaussian_filter(fitted.found.clip(0), _DOUBT)
    site = Site.of_run(run)
    if matter == "known":
        return site, None
    density = uniform_density(view_of(run, site.rig, _MUONS_FOR_MATTER), run.scene.region)
    log.info(f"The volume scatters like uniform matter with 1/X0 = {density:.3g} /m.")
    return site, np.full(run.scene.region.shape, density)


def _table(tracks: Tracks, heights: np.ndarray, estimate: np.ndarray) -> Columns:
    position, slope, position_sigma, slope_sigma = estimate.reshape(4, 2, -1)
    return {
        "muon": np.repeat(tracks.rows, len(heights)),
        "z": np.tile(heights, len(tracks)),
        "x": position[0],
        "y": position[1],
        "sigma_x": position_sigma[0],
        "sigma_y": position_sigma[1],
        "dx_dz": -slope[0],
        "dy_dz": -slope[1],
        "sigma_dx_dz": slope_sigma[0],
        "sigma_dy_dz": slope_sigma[1],
    }
