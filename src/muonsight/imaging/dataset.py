"""A reconstruction as a labelled dataset that records where it came from."""

import numpy as np
import xarray as xr

from muonsight import __version__
from muonsight.errors import InputError
from muonsight.imaging.result import Reconstruction
from muonsight.tracking.run import Run

FORMAT_VERSION = 1
AXES = ("x", "y", "z")


def as_dataset(result: Reconstruction, run: Run, method: str) -> xr.Dataset:
    volume, reached = run.scene.region, result.muons > 0
    if not reached.any():
        raise InputError(
            f"{run.label}: no muon crosses the volume of {run.scene.label}. Check its place, and "
            "that the hits and the scene use the same origin and unit."
        )

    def measured(values: np.ndarray, name: str) -> tuple[object, ...]:
        attributes = {"long_name": name, "units": result.units}
        return AXES, np.where(reached, values, np.nan).astype(np.float32), attributes

    variables = {
        "density": measured(result.density, result.quantity),
        "muons": (AXES, result.muons.astype(np.int64), {"long_name": "muons through the voxel"}),
    }
    if result.uncertainty is not None:
        variables["uncertainty"] = measured(result.uncertainty, "standard error of the density")
    return xr.Dataset(
        variables,
        {name: (name, volume.centres(axis), {"units": "mm"}) for axis, name in enumerate(AXES)},
        {
            "format_version": FORMAT_VERSION,
            "muonsight_version": __version__,
            "method": method,
            "hits": run.label,
            "scene": run.scene.model_dump_json(by_alias=True, exclude_unset=True),
            "voxel": volume.voxel,
            "rows_read": run.tally.rows,
            "rows_used": run.tally.used,
            "notes": " ".join([*getattr(run, "notes", []), str(run.tally)]),
            **result.choices,
        },
    )
