"""The operation of any form that is no repeat."""

import numpy as np

from muonsight.geometry.forms import mesh, plain, tube, voxels
from muonsight.geometry.forms.form import KIND, MESH, TUBE, VOXELS
from muonsight.geometry.spans import Vector
from muonsight.runtime.compiled import kernel


@kernel
def next_face(table: np.ndarray, start: Vector, rate: Vector) -> tuple[bool, float]:
    if table[KIND] == TUBE:
        return tube.next_face(table, start, rate)
    if table[KIND] == MESH:
        return mesh.next_face(table, start, rate)
    if table[KIND] == VOXELS:
        return voxels.next_face(table, start, rate)
    return plain.next_face(table, start, rate)
