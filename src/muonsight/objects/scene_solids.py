"""Fitted parts as the objects of a scene."""

import math
from collections.abc import Sequence

import numpy as np

from muonsight.geometry.poses import degrees_of
from muonsight.objects.naming import COMMON_MATERIALS
from muonsight.objects.parts import FAINTEST, Part
from muonsight.physics.candidates import candidate
from muonsight.physics.constants import MM_PER_M
from muonsight.scene.fields import MAX_DENSITY
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid


def as_solid(layer: Part, name: str, candidates: Sequence[str], origin: Sequence[float]) -> Solid:
    """Of the nearest material, at the density that gives the fitted radiation length."""
    table: dict[str, object] = {"name": name, "shape": layer.shape, "material": "air"}
    if layer.density >= FAINTEST:
        matters = [candidate(each) for each in (*candidates, *COMMON_MATERIALS)]
        factors = [layer.density * matter.radiation_length / MM_PER_M for matter in matters]
        factor, matter = min(zip(factors, matters, strict=True), key=lambda f: abs(math.log(f[0])))
        density = min(round(factor * matter.density, 3), MAX_DENSITY)
        table |= {"material": matter.name, "density": density}
    size = np.maximum(2 * layer.half_size, 0.02).round(2).tolist()
    rotation = (degrees_of(layer.axes).round(2) + 0).tolist()
    table |= {
        "box": {"size": size, "rotation": rotation},
        "cylinder": {"radius": size[0] / 2, "height": size[2], "rotation": rotation},
        "sphere": {"radius": size[0] / 2},
    }[layer.shape]
    return Solid.model_validate(table | {"center": (origin + layer.center).round(2).tolist()})


def with_solids(scene: Scene, solids: Sequence[Solid], known: bool = False) -> Scene:
    """Of the scene's own objects only the known stay, and they keep their names."""
    taken = {solid.name for solid in scene.known_objects}
    changes = {"name": "", "known": True} if known else {"name": ""}
    added = [s.model_copy(update=changes) if known or s.name in taken else s for s in solids]
    return scene.model_copy(update={"objects": (*scene.known_objects, *added)})
