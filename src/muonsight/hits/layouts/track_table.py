"""The hits in a table that `tracks` wrote. They have one form, whatever the raw files had."""

import re
from collections.abc import Sequence

from muonsight.scene.hit_format import SKIP, HitFormat

_MARKS = {"muon", "mutea_z", "x0", "y0", "z0"}


def format_for(names: Sequence[str], stated: HitFormat) -> HitFormat:
    """How to read a table with these columns. The scene's `[hits]` describes only the raw files."""
    if not _MARKS.issubset(names):
        return stated
    planes = range(sum(bool(re.fullmatch(r"x\d+", name)) for name in names))
    columns = {"x": "x", "y": "y", "z": "z"} | ({"z_of_y": "zy"} if "zy0" in names else {})
    directions = [[f"dir_{axis}{plane}" for axis in "xyz"] for plane in planes]
    momentum = next((name for name in ("p", "momentum_bin") if name in names), SKIP)
    return HitFormat.model_validate(
        {key: [f"{stem}{plane}" for plane in planes] for key, stem in columns.items()}
        | {"unit": "mm", "axes": ["x", "y", "z"], "strips": False, "missing": []}
        | {"direction": directions if len(planes) == 2 else None, "energy_unit": "MeV"}
        | {"momentum": SKIP if stated.momentum == SKIP else momentum}
    )
