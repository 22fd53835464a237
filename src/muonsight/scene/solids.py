"""The objects in a scene."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, StrictInt, model_validator

from muonsight.geometry.forms import probe
from muonsight.geometry.forms.form import Form, Surface
from muonsight.geometry.forms.mesh import Mesh
from muonsight.geometry.forms.plain import Plain
from muonsight.geometry.forms.repeat import Repeat
from muonsight.geometry.forms.tube import Tube
from muonsight.geometry.forms.voxels import Voxels
from muonsight.geometry.poses import Motion, axes_of, degrees_of
from muonsight.geometry.shapes import SHAPES
from muonsight.physics import materials
from muonsight.runtime.errors import InputError
from muonsight.scene.fields import Density, Extent, Length, Number, Point, Table, Width
from muonsight.scene.shape_files import MM_PER_UNIT, Stamp, read_labels, read_mesh, stamp_of

UNKNOWN = "unknown"
DIMENSIONS = {
    "box": {"size"},
    "cylinder": {"radius", "height"},
    "sphere": {"radius"},
    "tube": {"radius", "height", "wall"},
    "mesh": {"file"},
    "voxels": {"file", "size"},
}
MAX_COPIES, MAX_LABELS = 1_000_000, 64
_OWN_KEYS = {"unit": "mesh", "label": "voxels", "by_label": "voxels"}
_OUTLINE = ("shape", "size", "radius", "height", "wall", "file", "unit", "label", "repeat", "pitch")
_SNUG = 1 - 1e-6  # copies that touch do not overlap, however their size was rounded

Count = Annotated[StrictInt, Field(ge=1, le=MAX_COPIES)]


class Solid(Table):
    """Its `file` is read only once its shape is needed, so a stored scene opens without it."""

    name: str = ""
    shape: Literal["box", "cylinder", "sphere", "tube", "mesh", "voxels"]
    material: str
    density: Density | None = None
    center: Point
    size: Extent | None = None
    radius: Length | None = None
    height: Length | None = None
    wall: Length | None = None
    file: Annotated[Path, AfterValidator(Path.absolute)] | None = None
    unit: Literal["um", "mm", "cm", "m", "in"] | None = None  # of a mesh's file
    label: Count | None = None  # of the voxels that it fills; otherwise all that are not 0
    by_label: Annotated[
        tuple[str, ...] | None, Field(alias="materials", min_length=1, max_length=MAX_LABELS)
    ] = None
    repeat: tuple[Count, Count, Count] | None = None  # copies along its own axes, about `center`
    pitch: tuple[Width, Width, Width] | None = None
    rotation: Number | tuple[Number, Number, Number] = 0.0
    known: bool = False
    fixed: bool = False  # it stays where it is when a pose turns the contents

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if names := data.get("materials"):
            if {"material", "density", "label"} & data.keys():
                raise ValueError(
                    "`materials` stands in place of `material`, `density` and `label`. For other "
                    "densities, write one object for each `label`."
                )
            data = data | {"material": names[0] if isinstance(names, list | tuple) else UNKNOWN}
        if data.get("shape") == "mesh" and "center" not in data:  # it stays where its file has it
            unplaced = cls.model_validate(data | {"center": (0, 0, 0)})
            data = data | {"center": tuple(_middle(unplaced._file_surface().points).tolist())}
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = DIMENSIONS[self.shape]
        if needed != {key for key in set().union(*DIMENSIONS.values()) if getattr(self, key)}:
            keys = " and ".join(f"`{key}`" for key in sorted(needed))
            what = "a phantom of voxels" if self.shape == "voxels" else f"a {self.shape}"
            raise ValueError(f"{what} takes {keys}, and no other dimension.")
        for key, shape in _OWN_KEYS.items():
            if getattr(self, key) and self.shape != shape:
                key = Solid.model_fields[key].alias or key
                raise ValueError(f'`{key}` is only for `shape = "{shape}"`.')
        if self.wall and self.radius and self.wall >= self.radius:
            raise ValueError("`wall` must be less than `radius`, which is the outer one.")
        if (self.repeat is None) != (self.pitch is None):
            raise ValueError("`repeat` and `pitch` go together, each with a number for x, y and z.")
        if self.repeat and math.prod(self.repeat) > MAX_COPIES:
            raise ValueError(f"`repeat` is past the limit of {MAX_COPIES:,} copies.")
        if self.repeat and not self.file:
            self._build_form()  # which refuses copies that overlap
        for name in self.by_label or ():
            materials.material(name)
        if self.has_material:
            materials.material(self.material, self.density)
        elif self.known:
            raise ValueError("a known object needs a material. Name it, or remove `known`.")
        return self

    @property
    def has_material(self) -> bool:
        return self.material.lower() != UNKNOWN

    @property
    def matter(self) -> materials.Material:
        return materials.material(self.material, self.density)

    @property
    def is_at_hand(self) -> bool:
        """Whether its shape can be had. A stored scene may name a file that is gone."""
        return not self.file or self.file.is_file()

    @property
    def form(self) -> Form | None:
        """None for one box, cylinder or sphere."""
        if self.shape in SHAPES and not self.repeat:
            return None
        outline = tuple((key, getattr(self, key)) for key in _OUTLINE)
        return _shared_form(outline, self.file and stamp_of(self.file))

    def _build_form(self) -> Form:
        copy = self._single_form()
        if not self.repeat:
            return copy
        counts, pitches = np.array(self.repeat), np.array(self.pitch)
        for axis, count, pitch, size in zip("xyz", counts, pitches, 2 * copy.half, strict=True):
            if count > 1 and pitch < _SNUG * size:
                raise InputError(
                    f"copies that are {size:g} mm long in their own {axis} would overlap at a "
                    f"`pitch` of {pitch:g}. It is from centre to centre."
                )
        return Repeat(copy, counts, pitches)

    def _single_form(self) -> Form:
        if self.shape == "mesh":
            points, faces = self._file_surface()
            return Mesh(Surface(points - _middle(points), faces))
        if self.shape == "voxels":
            filled = self.labels() == self.label if self.label else self.labels() > 0
            if not filled.any():
                raise InputError(f"{self.file}: no voxel is {self.label or 'above 0'}. Check it.")
            return Voxels(filled, np.array(self.size))
        if self.wall and self.radius and self.height:
            return Tube(self.radius, self.height, self.wall)
        return Plain(self.shape, self._plain_half)

    def _file_surface(self) -> Surface:
        assert self.file
        points, faces = read_mesh(self.file, stamp_of(self.file))
        return Surface(points * MM_PER_UNIT[self.unit or "mm"], faces)

    def labels(self) -> np.ndarray:
        """A phantom's whole array."""
        assert self.file
        return read_labels(self.file, stamp_of(self.file))

    @property
    def half_size(self) -> np.ndarray:
        """Half the extent along the solid's own axes, with all its copies."""
        return form.half if (form := self.form) else self._plain_half

    @property
    def volume(self) -> float:
        return (self.form or self._single_form()).volume

    @property
    def _plain_half(self) -> np.ndarray:
        if self.size:
            return np.array(self.size) / 2
        assert self.radius
        return np.array([self.radius, self.radius, self.height / 2 if self.height else self.radius])

    @property
    def axes(self) -> np.ndarray:
        """The solid's own axes as rows: turned about x, then y, then z, by `rotation` degrees."""
        return axes_of(self.rotation)

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner of the bounding box."""
        form, axes = self.form, self.axes
        reach = form.reach(axes) if form else SHAPES[self.shape].reach(self.half_size, axes)
        return self.center + np.outer([-1, 1], reach)

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """For points as (point, 3), once its faces have moved out by a margin."""
        own = (points - self.center) @ self.axes.T
        if form := self.form:
            return probe.contains(form, own, margin)
        return SHAPES[self.shape].gauge(own / (self.half_size + margin)) < 1

    def surface(self, most_faces: int = 20_000) -> Surface:
        """Triangles for drawing it, in the scene's axes."""
        points, faces = (self.form or self._single_form()).surface(most_faces)
        return Surface(self.center + points @ self.axes, faces)

    def copies(self) -> list[Self]:
        """Each of a repeat on its own, named by its place from 1, as in rod[3,1,1]; or itself."""
        if not isinstance(form := self.form, Repeat):
            return [self]
        copies, centers = [], (self.center + form.places @ self.axes).tolist()
        for cell, center in zip(np.ndindex(*form.counts), centers, strict=True):
            name = self.name and f"{self.name}[{','.join(str(index + 1) for index in cell)}]"
            changes = {"name": name, "center": tuple(center), "repeat": None, "pitch": None}
            copies.append(self.model_copy(update=changes))
        return copies

    def moved(self, motion: Motion) -> Self:
        center, turns = motion(np.array(self.center)), degrees_of(self.axes @ motion.turn)
        changes = {"center": tuple(center.tolist()), "rotation": tuple(turns.tolist())}
        return self.model_copy(update=changes) if motion else self


def _middle(points: np.ndarray) -> np.ndarray:
    return (points.min(axis=0) + points.max(axis=0)) / 2


@lru_cache(256)
def _shared_form(outline: tuple[tuple[str, Any], ...], stamp: Stamp | None) -> Form:
    """Solids of one outline have one form, wherever they are and whatever they are made of."""
    return Solid.model_construct(**dict(outline))._build_form()
