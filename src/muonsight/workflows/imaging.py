"""`image`: from hits to a 3D image and its picture."""

import math
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import xarray as xr

from muonsight.hits.reading import HitsLike, input_files
from muonsight.imaging.classic.pooling import pooled
from muonsight.imaging.dataset import as_dataset, load_image
from muonsight.imaging.exports import WRITERS, least_bytes
from muonsight.imaging.result import Settings
from muonsight.rig.views import Views
from muonsight.runtime.cluster import ClientLike, connected
from muonsight.runtime.errors import InputError, suggestion
from muonsight.runtime.memory import check_memory
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.scene.poses import PoseLike

_POINT_SETTINGS = {"max_angle", "smoothing", "threshold"}
# Each method's function in `muonsight.imaging`, and the settings that it takes.
METHODS = {
    "map": ("map.method:map_method", {"background"}),
    "mlsd": ("classic.mlsd:mlsd", set()),
    "mutea": ("classic.point_methods:mutea", _POINT_SETTINGS),
    "poca": ("classic.point_methods:poca", _POINT_SETTINGS),
    "asr": ("classic.asr:asr", set()),
    "bca": ("classic.bca:bca", set()),
    "absorption": ("classic.absorption:absorption", {"background"}),
}
# A little under the measured growth of each method's peak memory.
_BYTES_PER_VOXEL, _LEAST_BYTES_PER_VOXEL = {"map": 100, "asr": 120, "bca": 180}, 32


def image(
    hits: HitsLike,
    scene: SceneLike,
    *,
    method: str = "map",
    background: "HitsLike | None" = None,
    poses: Sequence[PoseLike] | None = None,
    max_angle: float | None = None,
    smoothing: float | None = None,
    threshold: float | None = None,
    output: PathLike | None = None,
    client: ClientLike = None,
) -> xr.Dataset:
    """Image a scene's volume from its hits.

    Args:
        hits: Files of one run, or a table in memory.
        scene: The rig, the voxels and the `known` objects.
        method: "map" measures 1/X0 in 1/m, with an uncertainty, and makes the most of each muon.
            "mutea", "poca", "asr" and "bca" give a score in one pass and constant memory, for a
            quick look. "mlsd" is the classic likelihood method. "absorption" gives the percentage
            of muons that do not reach the lower planes, on a rig with `trigger = "top"`.
        background: An empty run of the same rig. "map" holds its matter fixed, and "absorption"
            takes out what it loses.
        poses: How the contents were turned and moved for each file or table of `hits`: degrees
            about x, y and z, and perhaps mm along them. Results are for the contents unturned.
        max_angle: For "mutea" and "poca": leave out muons that bend by more radians.
        smoothing: For the same two: a Gaussian's sigma, in voxels.
        threshold: For the same two: zero what is below this share of the peak.
        output: A .nc, .vti, .nrrd or .tif file. A PNG of slices is written beside it.
        client: A Dask client, or a scheduler's address, whose workers then do the work.

    Returns:
        An xarray dataset indexed (x, y, z), with `density`, `muons` and any `uncertainty`.
    """
    settings = Settings(max_angle, smoothing, threshold, background)
    _check_method(method, settings)
    reconstruct = resolve_name(f"muonsight.imaging.{METHODS[method][0]}")
    scene, file = load_scene(scene), None
    if output is not None:
        empty_run = [] if background is None else input_files(background)
        inputs = [*input_files(hits), scene.path, *empty_run]
        room = least_bytes(scene.region.shape, Path(output))
        file = Output(output, list(WRITERS), inputs, beside=".png", least_bytes=room)
    with connected(client) as cluster:
        scan = Views(hits, scene, poses, cluster=cluster)
        check_grid_fits(scene, method)
        if method == "map":
            from muonsight.objects.reposing import refine_poses

            refine_poses(scan)
            found = reconstruct(scan, settings)
        else:
            found = pooled(reconstruct, scan, settings)
        scan.tell_tally()
        result = as_dataset(found, scan, method)
    if file:
        with file.writing_file() as scratch:
            save_with_picture(result, scratch)
    return result


def _check_method(method: str, settings: Settings) -> None:
    if method not in METHODS:
        hint = suggestion(method, METHODS) or f" Choose from {', '.join(METHODS)}."
        raise InputError(f"unknown method {method!r}.{hint}")
    for name in (field.name for field in fields(settings)):
        if getattr(settings, name) is not None and name not in METHODS[method][1]:
            users = " and ".join(other for other, (_, taken) in METHODS.items() if name in taken)
            raise InputError(f"{name} is a setting of {users}, not of {method}. Leave it out.")


def check_grid_fits(scene: Scene, method: str) -> None:
    voxels = math.prod(scene.region.shape)
    check_memory(
        voxels * _BYTES_PER_VOXEL.get(method, _LEAST_BYTES_PER_VOXEL),
        f"{scene.label}: {voxels:,} voxels",
        "Use a larger `voxel` or a smaller [volume], or give it more.",
    )


def export(image: xr.Dataset | PathLike, output: PathLike) -> None:
    """Save an image, or convert one for another program.

    Args:
        image: An image, or its .nc file.
        output: A .nc file, or .vti for ParaView, .nrrd for 3D Slicer or .tif for ImageJ.
    """
    file = Output(output, list(WRITERS), [image])
    dataset = image if isinstance(image, xr.Dataset) else load_image(image)
    with file.writing_file() as scratch:
        WRITERS[scratch.suffix.lower()](dataset, scratch)


def picture_path(path: Path) -> Path:
    return path.with_suffix(".png")


def save_with_picture(result: xr.Dataset, path: Path) -> None:
    from muonsight.report.slices import draw_slices

    WRITERS[path.suffix.lower()](result, path)
    draw_slices(result).savefig(picture_path(path), pil_kwargs={"compress_level": 1})
