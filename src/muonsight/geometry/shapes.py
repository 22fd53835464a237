"""The convex shapes by name and, for kernels, by number. For the others, see `forms`."""

from types import ModuleType

from muonsight.geometry import box, cylinder, sphere
from muonsight.geometry.spans import Span, Vector
from muonsight.runtime.compiled import inline

SHAPES: dict[str, ModuleType] = {"box": box, "cylinder": cylinder, "sphere": sphere}
BOX, CYLINDER, SPHERE, FORM = range(len(SHAPES) + 1)  # of a form, `span` gives the box around it


@inline
def span(shape: int, start: Vector, rate: Vector, half: Vector) -> Span:
    if shape == SPHERE:
        return sphere.span(start, rate, half)
    if shape == CYLINDER:
        return cylinder.span(start, rate, half)
    return box.span(start, rate, half)


@inline
def normal(shape: int, point: Vector, half: Vector) -> Vector:
    if shape == BOX:
        return box.normal(point, half)
    if shape == CYLINDER:
        return cylinder.normal(point, half)
    return sphere.normal(point, half)
