"""The shapes by name and, for kernels, by number. A new shape is a module and a line in each."""

from types import ModuleType

from muonsight.geometry import box, cylinder, sphere
from muonsight.geometry.spans import Span, Vector
from muonsight.runtime.compiled import inline

SHAPES: dict[str, ModuleType] = {"box": box, "cylinder": cylinder, "sphere": sphere}
BOX, CYLINDER, SPHERE = range(len(SHAPES))


@inline
def span(shape: int, start: Vector, rate: Vector, half: Vector) -> Span:
    if shape == BOX:
        return box.span(start, rate, half)
    if shape == CYLINDER:
        return cylinder.span(start, rate, half)
    return sphere.span(start, rate, half)


@inline
def normal(shape: int, point: Vector, half: Vector) -> Vector:
    if shape == BOX:
        return box.normal(point, half)
    if shape == CYLINDER:
        return cylinder.normal(point, half)
    return sphere.normal(point, half)
