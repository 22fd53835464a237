"""The fast simulator against a table of Geant4's results."""

import numpy as np
import polars as pl
import pytest
from scenes import DATA, box

from muonsight import builtin_scene, simulate

TABLE = pl.read_csv(DATA / "geant4_widths.csv", comment_prefix="#").to_dicts()
SLANTED = pl.read_csv(DATA / "geant4_slanted.csv", comment_prefix="#")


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


def slanted_widths(hits):
    """For each band of zenith angle: muons, and 68% of p × angle and of p × offset across them."""
    at = np.array([hits[[f"{axis}{n}" for axis in "xyz"]].to_numpy() for n in range(4)], float)
    before, after = ((at[n + 1] - at[n])[:, :2] / 90 for n in (0, 2))
    gap, momentum = (at[2] - at[1])[:, :2] - 110 * (before + after), hits["p"].to_numpy()
    cos = 1 / np.hypot(1, np.hypot(*before.T))
    heading = np.exp(1j * np.arctan2(before[:, 1], before[:, 0]))
    angle, offset = ((each @ [1, 1j]) / heading * momentum for each in (after - before, gap))
    angle, offset = (
        np.c_[angle.real * cos, angle.imag] * cos[:, None],
        np.c_[offset.real * cos, offset.imag],
    )
    bands = np.digitize(np.degrees(np.arccos(cos)), [25, 45, 60, 80])
    fast = (momentum > 1e3) & (momentum < 2e4)
    return [
        (
            (bands == n).sum(),
            *(np.quantile(abs(each[(bands == n) & fast]), 0.68) for each in (angle, offset)),
        )
        for n in range(4)
    ]


@pytest.mark.parametrize(("material", "placed"), [("Sn", False), ("Sn", True), ("U", False)])
def test_slanted_muons_behind_a_plate(material, placed):
    rows, heights = SLANTED.filter(material=material), [200, 110, -110, -200]
    detector = {"planes": heights, "size": [4000, 4000]}
    if placed:
        detector = {"plane": [{"center": [0, 0, z], "size": [4000, 4000]} for z in heights]}
    plate = box(material, [3990, 3990, rows["thickness"][0]])
    found = slanted_widths(simulate({"detector": detector, "object": [plate]}, hours=0.05))
    for (muons, *widths), row in zip(found, rows.to_dicts(), strict=True):
        noise = 2.5 / row["muons"] ** 0.5
        assert muons / 0.05 == pytest.approx(row["per_hour"], rel=0.05)
        assert widths == pytest.approx([row["angle68"], row["offset68"]], rel=0.01 + noise)


def test_the_rate_through_a_cask_between_upright_planes():
    """Geant4 recorded 20,428 muons in 0.7 hours, with one assembly's place filled with air."""
    places = [(-1600, 1100), (-1300, 900), (1300, -900), (1600, -1100)]
    planes = [
        {"center": [x, 0, z], "size": [1500, 2400], "rotation": [0, 90, 0]} for x, z in places
    ]
    cask = [
        {
            "shape": "cylinder",
            "material": name,
            "center": [0, 0, 0],
            "radius": radius,
            "height": height,
        }
        for name, radius, height in (("Fe", 1100, 4400), ("air", 880, 3900))
    ]
    slots = [(x, y) for x in range(-600, 601, 240) for y in range(-600, 601, 240)]
    slots = [(x, y, 0) for x, y in slots if abs(x) + abs(y) < 730 and (x, y) != (360, -120)]
    fuel = [box("UO2", [210, 210, 3700], slot, density=3.5) for slot in slots]
    volume = {"center": [0, 0, 0], "size": [2280, 2280, 3000], "voxel": 60}
    scene = {"detector": {"plane": planes}, "volume": volume, "object": cask + fuel}
    assert len(simulate(scene, hours=0.7)) == pytest.approx(20_428, rel=0.05)
