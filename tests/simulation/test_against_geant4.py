"""The fast simulator against a table of Geant4's results."""

import numpy as np
import polars as pl
import pytest
from scenes import DATA, box

from muonsight import builtin_scene, simulate

TABLE = pl.read_csv(DATA / "geant4_widths.csv", comment_prefix="#").to_dicts()


def deflections(hits):
    x = np.array(
        [[hits[f"{axis}{plane}"].to_numpy() for axis in "xy"] for plane in range(4)], float
    )
    before, after = (x[1] - x[0]) / 200, (x[3] - x[2]) / 200
    return abs(np.arctan(after) - np.arctan(before)) * 1000, abs(
        x[2] - x[1] - 175 * (before + after)
    )


@pytest.mark.parametrize(
    "row", TABLE, ids=lambda row: "{material}-{thickness}mm-in-{slices}".format(**row)
)
def test_widths_and_rate(row):
    block = box(row["material"], [row["width"], row["width"], row["thickness"]], name="sample")
    scene = {"detector": builtin_scene("cube").detector, "object": [block]}
    hours = 400_000 / row["per_hour"]
    hits = simulate(scene, hours=hours, through="sample", seed=1)
    assert len(hits) / hours == pytest.approx(row["per_hour"], rel=0.015)
    angle, offset = deflections(hits)
    for share, tolerance in {68: 0.02, 95: 0.04, 99: 0.1}.items():
        if share == 68 and row["width"] == 100 and row["material"] != "water":
            tolerance = 0.015  # 1%, and the counting noise of both samples
        assert np.percentile(angle, share) == pytest.approx(row[f"angle{share}"], rel=tolerance)
        # Geant4 omits the sideways move of the last step in each volume. That widens the offset
        # behind a thin plate, less so if the plate is sliced, and behind air by about 5%.
        if row["thickness"] >= 100:
            assert np.percentile(offset, share) == pytest.approx(
                row[f"offset{share}"], rel=tolerance
            )
        elif row["slices"] > 1:
            assert np.percentile(offset, share) == pytest.approx(row[f"offset{share}"], rel=0.07)
