"""The objects and cavities of results.json, as a page needs them. Stored ones may lack keys."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from muonsight.physics.constants import MM_PER_M
from muonsight.report.digits import number
from muonsight.report.space import GREY, box, colour
from muonsight.runtime.feedback import with_error
from muonsight.scene.solids import Solid

Results = Mapping[str, Any]  # the whole of results.json
Found = Mapping[str, Any]  # one of its `objects` or `cavities`

NOBODY = -1
_DEEP = 0.7  # of the greatest depth in an object: its edges blur no voxel that is so deep


def listed(results: Results) -> list[Found]:
    """The objects and then the cavities, each with its `number`, `letter` and `colour`."""
    marks = [(found, found["name"], colour(rank)) for rank, found in enumerate(results["objects"])]
    marks += [(found, str(rank), GREY) for rank, found in enumerate(results.get("cavities", ()), 1)]
    return [
        {**found, "number": rank, "letter": letter, "colour": own}
        for rank, (found, letter, own) in enumerate(marks)
    ]


def is_object(found: Found) -> bool:
    return "material" in found


def claim_of(found: Found) -> str:
    return found.get("claim", found["material"])


def title_of(found: Found) -> str:
    if not is_object(found):
        return found["name"]
    return f"{found['name']}: {claim_of(found)}" + ", hollow" * bool(found.get("wall"))


def measure(found: Found, key: str, unit: str, per: float = 1) -> str:
    """A value with its error; empty if there is none."""
    if found.get(key) is None:
        return ""
    value, error = found[key] / per, (found.get(f"{key}_error") or 0) / per
    return f"{with_error(value, error) if error else number(value)} {unit}".strip()


def inverse_length(found: Found) -> float:
    return MM_PER_M / found["radiation_length"]


def total_mass(objects: Sequence[Found]) -> str:
    """Much of each error is the spectrum's or the model's, which all share. So they add in full."""
    if not objects or not all("mass" in found for found in objects):
        return ""
    sums = {key: sum(found[key] for found in objects) for key in ("mass", "mass_error")}
    return measure(sums, "mass", "kg")


def solids_of(found: Found) -> list[Solid]:
    """Results that were stored before solids were fitted have only a bounding box."""
    fitted = [Solid.model_validate(table) for table in found.get("solids", ())]
    return fitted or [box(found["center"], found["size"])]


def bounds_of(found: Found) -> np.ndarray:
    corners = np.concatenate([solid.bounds for solid in solids_of(found)])
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def owners(image: xr.Dataset, everything: Sequence[Found]) -> np.ndarray:
    """The number of what fills each voxel's centre, as (x, y, z). Smaller things replace larger."""
    centres = [image[axis].values for axis in "xyz"]
    owner = np.full(list(map(len, centres)), NOBODY, np.int16)
    for found in sorted(everything, key=lambda each: -np.ptp(bounds_of(each), axis=0).prod()):
        for solid in solids_of(found):
            ends = zip(centres, solid.bounds.T, strict=True)
            near = tuple(slice(*np.searchsorted(along, span)) for along, span in ends)
            x, y, z = (along[cut] for along, cut in zip(centres, near, strict=True))
            points = np.stack(np.meshgrid(x, y, z, indexing="ij"), axis=-1)
            inside = solid.contains(points.reshape(-1, 3)).reshape(points.shape[:3])
            owner[near][inside] = found["number"]
    return owner


def own_point(found: Found, image: xr.Dataset, owner: np.ndarray) -> list[float]:
    """A point deep in its own matter, which its centre need not be, and near that centre."""
    from scipy.ndimage import distance_transform_edt

    cells = np.argwhere((owner == found["number"]) & image["density"].notnull().values)
    if not len(cells):  # it is thinner than a voxel
        solid, wall = solids_of(found)[0], found.get("wall")
        outward = solid.axes[0] * (solid.half_size[0] - wall / 2 if wall else 0)
        return (solid.center + outward).tolist()
    inner = tuple((cells - cells.min(axis=0) + 1).T)
    filled = np.zeros(np.ptp(cells, axis=0) + 3, bool)
    filled[inner] = True
    depths = distance_transform_edt(filled)[inner]
    deep = cells[depths >= _DEEP * depths.max()][::-1]  # ties go up, as a voxel's faces do
    points = np.column_stack([image[axis].values[deep[:, k]] for k, axis in enumerate("xyz")])
    return points[np.linalg.norm(points - bounds_of(found).mean(axis=0), axis=1).argmin()].tolist()
