"""`labelled_data`: random scenes, their hits, their images and the truth, for machine learning."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from muonsight import __version__
from muonsight.imaging.truth import true_image
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import quietly, report_progress
from muonsight.runtime.memory import check_memory
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.scene.files import SceneLike, load_scene, save_scene
from muonsight.scene.hit_format import HitFormat
from muonsight.scene.model import Scene
from muonsight.scene.random_scenes import random_scene
from muonsight.simulation.run import simulate
from muonsight.workflows.imaging import image

MAX_SCENES = 100_000
DATA = "data.nc"
_BYTES_PER_VOXEL = 40  # of each scene, while they are joined and written


def labelled_data(
    count: int,
    kind: str = "blocks",
    *,
    hours: float = 1.0,
    seed: int = 0,
    rig: SceneLike | None = None,
    method: str = "poca",
    momentum: bool = False,
    engine: str = "fast",
    output: PathLike | None = None,
) -> xr.Dataset:
    """Draw scenes at random, simulate and image each, and pair every image with its truth.

    Args:
        count: How many scenes.
        kind: Their kind, as for `random_scene`.
        hours: The exposure of each.
        seed: That of the first scene. The others follow in turn, so sets whose ranges of seeds
            do not overlap share no scene.
        rig: Your own rig, as for `random_scene`.
        method: How to make the images, as for `image`.
        momentum: Whether the hits keep each muon's momentum. Most rigs measure none.
        engine: "fast" or "geant4", as for `simulate`.
        output: A folder for data.nc, which holds what is returned, and for each scene and its
            hits, as SEED.toml and SEED.parquet.

    Returns:
        The arrays `density` (the image, NaN where no muon went), `muons` (through each voxel) and
        `truth` (1/X0 in 1/m), all indexed (seed, x, y, z).
    """
    if not isinstance(count, int | np.integer) or not 0 < count <= MAX_SCENES:
        raise InputError(f"count must be a whole number from 1 to {MAX_SCENES:,}, not {count}.")
    # Simulated hits have our own layout, whatever that of the rig's files.
    empty = None if rig is None else load_scene(rig).model_copy(update={"hits": HitFormat()})
    voxels = count * math.prod(random_scene(kind, seed, rig=empty).region.shape)
    check_memory(voxels * _BYTES_PER_VOXEL, f"{count:,} scenes", "Make several smaller sets.")
    seeds = range(seed, seed + count)

    def example(scene: Scene, seed: int, folder: Path | None) -> xr.Dataset:
        hits = simulate(scene, hours=hours, seed=seed, engine=engine)
        hits = hits if momentum else hits.drop("p", "momentum_bin", strict=False)
        if folder:
            save_scene(scene, folder / f"{seed}.toml")
            hits.write_parquet(folder / f"{seed}.parquet")
        return image(hits, scene, method=method).assign(truth=true_image(scene)["density"])

    def examples(folder: Path | None) -> Iterator[xr.Dataset]:
        for done, each in enumerate(seeds, 1):
            with quietly():
                made = example(random_scene(kind, each, rig=empty), each, folder)
            report_progress("Making scenes", done, count)
            yield made

    def joined(folder: Path | None) -> xr.Dataset:
        data = xr.concat(list(examples(folder)), xr.Variable("seed", list(seeds)))
        data.attrs = {"kind": kind, "hours": hours, "method": method, "engine": engine}
        return data.assign_attrs(momentum=int(momentum), muonsight_version=__version__)

    if output is None:
        return joined(None)
    names = [f"{each}.{ending}" for each in seeds for ending in ("toml", "parquet")]
    with Outputs(output, [DATA, *names], [rig]).writing() as scratch:
        data = joined(scratch)
        (scratch / DATA).write_bytes(data.to_netcdf(engine="h5netcdf"))
    return data
