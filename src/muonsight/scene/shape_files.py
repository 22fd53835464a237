"""Reading the files of meshes and voxel phantoms. Each is read once, unless it changes."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from muonsight.geometry.forms.form import Surface
from muonsight.geometry.forms.mesh import enclosed
from muonsight.runtime.errors import InputError
from muonsight.scene.volume import MAX_VOXELS

MM_PER_UNIT = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3, "in": 25.4}
MAX_TRIANGLES = 2_000_000
MAX_MESH_BYTES = 500_000_000
_SAME_POINT = 1e-7  # of a mesh's size, which is about what single precision resolves

Stamp = tuple[int, int]


def stamp_of(path: Path) -> Stamp:
    """What changes when a file does: its size, and its time."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the object's `file`.")
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(16)
def read_mesh(path: Path, stamp: Stamp) -> Surface:
    """A closed surface that faces outwards, in the file's own coordinates."""
    corners = _triangles(path, stamp[0]).reshape(-1, 3)
    places = np.rint((corners - corners.min(axis=0)) / (_SAME_POINT * np.ptp(corners) or 1))
    order = np.lexsort(places.T)
    is_new = np.r_[True, np.diff(places[order], axis=0).any(axis=1)]
    numbers = np.empty(len(order), np.int64)
    numbers[order] = is_new.cumsum() - 1
    points, faces = corners[order[is_new]], numbers.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    _check_closed(path, points, faces)
    volume = enclosed(Surface(points - points[0], faces))
    if (
        abs(volume) <= _SAME_POINT * np.ptp(points, axis=0).prod()
        or np.ptp(points, axis=0).min() == 0
    ):
        raise InputError(f"{path}: the mesh encloses no volume. Export a solid, not a sheet.")
    return Surface(points, faces if volume > 0 else faces[:, ::-1])


def _triangles(path: Path, size: int) -> np.ndarray:
    import trimesh

    kind = path.suffix.lower()[1:]
    if kind not in ("stl", "obj"):
        raise InputError(f"{path}: a mesh must be an .stl or an .obj file. Export it as one.")
    if size > MAX_MESH_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_MESH_BYTES // 10**6} MB. Simplify it.")
    try:
        with path.open("rb") as file:
            corners = trimesh.load_mesh(file, kind, process=False, skip_materials=True).triangles
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the object's `file`.") from None
    except (ValueError, LookupError, TypeError, AttributeError, ImportError):
        corners = np.empty(0)  # trimesh has no error of its own for a broken file
    if not corners.size or not np.isfinite(corners).all():
        raise InputError(
            f"{path} has no {kind.upper()} triangles that can be read. Export it again."
        )
    if len(corners) > MAX_TRIANGLES:
        raise InputError(
            f"{path}: {len(corners):,} triangles are past the limit of {MAX_TRIANGLES:,}. "
            "Simplify the mesh."
        )
    return np.array(corners, float)


def _check_closed(path: Path, points: np.ndarray, faces: np.ndarray) -> None:
    """In a closed surface, each edge is run through as often in one direction as in the other."""
    starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * len(points) + np.maximum(starts, ends)
    edges, owners = np.unique(keys, return_inverse=True)
    balance = np.bincount(owners, np.sign(ends - starts))
    faults = {
        "has holes, and so no inside: {} edges have a face on one side only": balance % 2 != 0,
        "has faces that are turned inside out, along {} edges": balance != 0,
    }
    for fault, bad in faults.items():
        if bad.any():
            x, y, z = points[edges[bad][0] // len(points)]
            raise InputError(
                f"{path}: the mesh {fault.format(f'{bad.sum():,}')}. One is at ({x:.4g}, {y:.4g}, "
                f"{z:.4g}). Repair it in a mesh editor, or export it again as a closed solid."
            )


@lru_cache(4)
def read_labels(path: Path, stamp: Stamp) -> np.ndarray:
    """A phantom's whole numbers, indexed by x, y and z."""
    try:
        labels = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError):
        raise InputError(
            f"{path} is not an array of numbers in NumPy's .npy format. Write it with numpy.save."
        ) from None
    if labels.ndim != 3 or not 0 < labels.size <= MAX_VOXELS:
        raise InputError(
            f"{path}: a phantom has three dimensions, x, y and z, and at most {MAX_VOXELS:,} "
            f"voxels. This one's shape is {labels.shape}."
        )
    if labels.dtype.kind not in "biuf" or not ((labels >= 0) & (labels == np.rint(labels))).all():
        raise InputError(
            f"{path}: a phantom's values must be whole numbers: 0 where it is empty, and 1, 2 and "
            "so on for its materials. Sort densities into such classes first."
        )
    return np.array(labels)
