"""`image`: from hits to a 3D image and its picture."""

from dataclasses import fields
from importlib import import_module
from pathlib import Path

import xarray as xr

from muonsight.errors import InputError, suggestion
from muonsight.hits.reading import HitsLike, input_files
from muonsight.imaging.dataset import as_dataset
from muonsight.imaging.result import Settings
from muonsight.outputs import PathLike, checked_output, whole_file
from muonsight.scene.files import SceneLike
from muonsight.tracking.run import Run

_POINT_SETTINGS = {"max_angle", "smoothing", "threshold"}
# Each method's module in `muonsight.imaging`, and the settings that it takes.
METHODS = {
    "mutea": ("point_methods", _POINT_SETTINGS),
    "poca": ("point_methods", _POINT_SETTINGS),
}


def image(
    hits: HitsLike,
    scene: SceneLike,
    *,
    method: str = "mutea",
    background: HitsLike | None = None,
    max_angle: float | None = None,
    smoothing: float | None = None,
    threshold: float | None = None,
    output: PathLike | None = None,
) -> xr.Dataset:
    """Image a scene's volume."""
    settings = Settings(max_angle, smoothing, threshold, background)
    _check_method(method, settings)
    run = Run(hits, scene)
    inputs = [*run.files, run.scene.path, *([] if background is None else input_files(background))]
    path = None if output is None else checked_output(output, [".nc"], inputs)
    reconstruct = getattr(import_module(f"muonsight.imaging.{METHODS[method][0]}"), method)
    result = as_dataset(reconstruct(run, settings), run, method)
    if path:
        save_with_picture(result, path)
    return result


def _check_method(method: str, settings: Settings) -> None:
    if method not in METHODS:
        hint = suggestion(method, METHODS) or f" Choose from {', '.join(METHODS)}."
        raise InputError(f"unknown method {method!r}.{hint}")
    for name in (field.name for field in fields(settings)):
        if getattr(settings, name) is not None and name not in METHODS[method][1]:
            users = " and ".join(other for other, (_, taken) in METHODS.items() if name in taken)
            raise InputError(f"{name} is a setting of {users}, not of {method}. Leave it out.")


def picture_path(path: Path) -> Path:
    return path.with_suffix(".png")


def save_with_picture(result: xr.Dataset, path: Path) -> None:
    from muonsight.report.slices import draw_slices

    with whole_file(picture_path(path)) as picture, whole_file(path) as scratch:
        result.to_netcdf(scratch, engine="h5netcdf")
        draw_slices(result).savefig(picture, pil_kwargs={"compress_level": 1})
