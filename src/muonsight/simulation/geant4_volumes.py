"""A scene as calzone's volumes and materials."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.geometry.forms import probe
from muonsight.geometry.forms.form import Form, Surface
from muonsight.geometry.forms.mesh import Mesh
from muonsight.geometry.forms.plain import Plain
from muonsight.geometry.forms.repeat import Repeat
from muonsight.geometry.forms.voxels import Voxels
from muonsight.physics.materials import Material, material
from muonsight.runtime.errors import InputError
from muonsight.scene.model import MAX_OBJECTS, Scene
from muonsight.scene.shape_files import MAX_TRIANGLES
from muonsight.scene.solids import Solid
from muonsight.simulation.faces import faces_of, slabs_of

MM_PER_CM = 10.0  # calzone works in cm
_MOST_COLUMNS = 20_000
_GAP = 1e-4  # of a voxel, between columns
_SKIN = 1e-4  # of a mesh's size: how far outside its faces to look for more of it


def geometry(scene: Scene, folder: Path) -> dict[str, Any]:
    """Each solid has the later ones cut out of it. Meshes are written to `folder`."""
    _check(scene)
    solids = [copy for solid in scene.objects for copy in solid.copies()] + slabs_of(scene.detector)
    bounds = np.array([solid.bounds for solid in solids]).reshape(-1, 2, 3)
    volumes = {}
    for index, solid in enumerate(solids):
        low, high = bounds[index]
        meets = ((bounds[:, 0] < high) & (bounds[:, 1] > low)).all(axis=1)
        later = (n for n in np.flatnonzero(meets) if n > index and not _apart(solid, solids[n]))
        volumes[f"Solid{index}"] = _volume(solid, folder) | {
            "subtract": [f"Solid{n}" for n in later]
        }

    faces = faces_of(scene)  # no muon starts further out than √2 of its radius
    reach = np.abs(faces.middle) + 2 * faces.radius
    world = {"box": {"size": (2 * reach / MM_PER_CM).tolist()}, "material": _name(material("air"))}
    matters = {material("air"), *(solid.matter for solid in solids)}
    mixtures = {_name(matter): _mixture(matter) for matter in matters}
    return {"World": world | volumes, "materials": {"mixtures": mixtures}}


def _check(scene: Scene) -> None:
    copies = sum(np.prod(solid.repeat or 1) for solid in scene.objects)
    if copies > MAX_OBJECTS:
        raise InputError(
            f"{scene.label}: Geant4 takes each copy as an object, and {copies:,} are past the "
            f"limit of {MAX_OBJECTS:,}. Use the fast engine."
        )
    for solid in scene.objects:
        form = solid.form.copy if isinstance(solid.form, Repeat) else solid.form
        if isinstance(form, Mesh) and _has_inner_faces(form):
            raise InputError(
                f"{solid.file}: the mesh's bodies touch or overlap, which Geant4 does not allow. "
                "Join them in a mesh editor, or use the fast engine."
            )
        if isinstance(form, Voxels) and len(_columns(form)) > _MOST_COLUMNS:
            raise InputError(
                f"{solid.file}: Geant4 takes a phantom as upright columns of one material, and "
                f"this one has over {_MOST_COLUMNS:,}. Use larger voxels, or the fast engine."
            )


def _has_inner_faces(mesh: Mesh) -> bool:
    corners = mesh.whole.points[mesh.whole.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
    outside = corners.mean(axis=1) + normals * _SKIN * mesh.half.max()
    return bool(probe.contains(mesh, outside[normals.any(axis=1)]).any())


def _apart(solid: Solid, other: Solid) -> bool:
    """Whether they are two labels of one phantom."""
    same = all(
        getattr(solid, k) == getattr(other, k) for k in ("file", "center", "size", "rotation")
    )
    return same and bool(solid.label and other.label and solid.label != other.label)


def _volume(solid: Solid, folder: Path) -> dict[str, Any]:
    return _shape(solid, folder) | {
        "material": _name(solid.matter),
        "position": [coordinate / MM_PER_CM for coordinate in solid.center],
        "rotation": solid.axes.tolist(),
    }


def _shape(solid: Solid, folder: Path) -> dict[str, Any]:
    if solid.file and solid.form:
        # Geant4's own search of a mesh is 40 times slower at 100,000 triangles.
        path = str(_mesh_file(solid.form, folder))
        return {"mesh": {"path": path, "units": "mm", "algorithm": "bvh"}}
    half = (solid.half_size / MM_PER_CM).tolist()
    if solid.shape == "box":
        return {"box": {"size": [2 * length for length in half]}}
    if solid.shape == "sphere":
        return {"sphere": {"radius": half[0]}}
    wall = {"thickness": solid.wall / MM_PER_CM} if solid.wall else {}
    return {"cylinder": {"radius": half[0], "length": 2 * half[2]} | wall}


def _mesh_file(form: Form, folder: Path) -> Path:
    import trimesh

    path = folder / f"{hashlib.sha256(form.table.tobytes()).hexdigest()}.stl"
    if not path.exists():
        surface = _as_columns(form) if isinstance(form, Voxels) else form.surface(MAX_TRIANGLES)
        trimesh.Trimesh(*surface, process=False).export(path)
    return path


def _columns(voxels: Voxels) -> np.ndarray:
    """The low and high corner of each upright run of filled voxels, counted in voxels."""
    changes = np.diff(voxels.filled.astype(np.int8), prepend=0, append=0)
    return np.stack([np.argwhere(changes > 0), np.add(np.argwhere(changes < 0), (1, 1, 0))], axis=1)


def _as_columns(voxels: Voxels) -> Surface:
    """They stand a little apart, since Geant4 takes no surface with four faces on one edge."""
    columns, cube = _columns(voxels), Plain("box", np.ones(3)).surface(12)
    corners = np.where(cube.points > 0, columns[:, 1:] - _GAP, columns[:, :1] + _GAP)
    faces = cube.faces + len(cube.points) * np.arange(len(columns))[:, None, None]
    return Surface(corners.reshape(-1, 3) * voxels.sizes - voxels.half, faces.reshape(-1, 3))


def _mixture(matter: Material) -> dict[str, Any]:
    return {
        "density": matter.density,
        "composition": {atom.symbol: share for atom, share in matter.composition},
        "state": "gas" if matter.is_gas else "solid",
    }


def _name(matter: Material) -> str:
    """Geant4 keeps a material for the life of the process, so its name must follow its contents."""
    return "Matter" + hashlib.sha256(repr(matter).encode()).hexdigest()[:12]
