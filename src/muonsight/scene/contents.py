"""What is done to a scene's objects together, as the scene is loaded."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from muonsight.geometry.forms.repeat import Repeat
from muonsight.runtime.errors import InputError
from muonsight.scene.shape_files import MM_PER_UNIT
from muonsight.scene.solids import Solid

if TYPE_CHECKING:
    from muonsight.scene.model import Scene

_SMALLEST, _LARGEST = 0.01, 10  # times the rig's size: a mesh beyond these has the wrong unit


def by_material(solids: tuple[Solid, ...]) -> tuple[Solid, ...]:
    """With each phantom of several `materials` as one object for each."""
    return tuple(
        part for solid in solids for part in (_parts(solid) if solid.by_label else [solid])
    )


def _parts(phantom: Solid) -> Iterator[Solid]:
    present, names = np.unique(phantom.labels()), phantom.by_label or ()
    if not 0 < present[-1] <= len(names):
        raise InputError(
            f"has a phantom, {phantom.file}, with labels up to {present[-1]:g}, and its "
            f"`materials` names {len(names)}. Name one for each label from 1."
        )
    shared = phantom.model_dump(exclude_unset=True, exclude={"by_label"})
    for label in map(int, present[present > 0]):
        name = phantom.name and f"{phantom.name}.{label}"
        yield Solid.model_validate(
            shared | {"name": name, "label": label, "material": names[label - 1]}
        )


def check_shapes(scene: "Scene") -> None:
    """Read the objects' files, and doubt a mesh of no stated unit whose size makes no sense."""
    for solid in (solid for solid in scene.objects if solid.file):
        form = solid.form
        if form and solid.shape == "mesh" and not solid.unit:
            size = 2 * (form.copy if isinstance(form, Repeat) else form).half.max()
            rig, voxel = np.ptp(scene.detector.corners, axis=0).max(), scene.region.voxel
            if not max(voxel, rig * _SMALLEST) < size < rig * _LARGEST:
                raise InputError(
                    f"{solid.file}: the mesh is {size:.3g} mm across, in a rig of {rig:.0f} mm "
                    f"with voxels of {voxel:g} mm, so its unit is probably not mm. Give the object "
                    f'the file\'s `unit`, one of {", ".join(MM_PER_UNIT)}; "mm" if that is right.'
                )
