"""Findings in words, and as the tables of results.json."""

from typing import Any

import numpy as np

from muonsight.objects.findings import COMPOUND, Matter, Region, upward
from muonsight.objects.inventory import Inventory
from muonsight.objects.remarks import allowances, check_table, limits, site_table, warnings
from muonsight.physics.constants import MM3_PER_CM3
from muonsight.runtime.feedback import with_error
from muonsight.scene.volume import Volume


def tables(inventory: Inventory, volume: Volume) -> dict[str, Any]:
    findings = inventory.findings
    return {
        "objects": [_object(region, matter, volume) for region, matter in findings.objects],
        "cavities": [
            _region(region) | {"summary": _cavity(region)} for region in findings.cavities
        ],
        "limit_kg": inventory.limit_kg and float(f"{inventory.limit_kg:.2g}"),
        "remarks": _remarks(inventory),
        "check": check_table(inventory),
        "site": site_table(inventory),
    }


def _region(region: Region) -> dict[str, Any]:
    lengths = {
        key: getattr(region, key) for key in ("center", "center_error", "size", "size_error")
    }
    return {
        "name": region.name,
        "shape": region.shape,
        **{key: values.round(2).tolist() for key, values in lengths.items()},
        "volume": round(region.volume, 1),
        "volume_error": round(region.volume_error, 1),
        "inside": region.inside,
        "solids": [solid.model_dump(mode="json", exclude_unset=True) for solid in region.solids],
    }


def _object(region: Region, matter: Matter, volume: Volume) -> dict[str, Any]:
    return _region(region) | {
        "wall": matter.wall and round(matter.wall, 2),
        "radiation_length": matter.radiation_length,
        "radiation_length_error": matter.radiation_length_error,
        "mass": matter.mass,
        "mass_error": matter.mass_error,
        "material": matter.naming.material,
        "probabilities": matter.naming.probabilities,
        "alike": matter.naming.alike,
        "claim": matter.naming.claim,
        **_makeup(matter),
        "summary": _summary(region, matter, volume),
    }


def _makeup(matter: Matter) -> dict[str, Any]:
    """Only where muons were counted as lost."""
    if not (stops := matter.stops):
        return {}
    keys = "density", "density_error", "effective_z", "effective_z_error"
    table: dict[str, Any] = dict.fromkeys(keys)
    if makeup := matter.makeup:
        error = makeup.density * upward(makeup.density_spread)
        table = dict(zip(keys, makeup._replace(density_spread=error), strict=True))
    return table | {"muons_aimed": stops.aimed, "muons_lost": stops.lost}


def _summary(region: Region, matter: Matter, volume: Volume) -> str:
    claim = matter.naming.claim[0].upper() + matter.naming.claim[1:]
    mass = "" if region.endless else f", {with_error(matter.mass, matter.mass_error)} kg"
    length = with_error(matter.radiation_length, matter.radiation_length_error)
    walls = f", with walls {matter.wall:.2g} mm thick" if matter.wall else ""
    text = f"{claim}{mass}: {_outline(region)}{walls}; radiation length {length} mm."
    if matter.makeup:
        found = _makeup(matter)
        density, z = (with_error(found[k], found[f"{k}_error"]) for k in ("density", "effective_z"))
        text += f" Density {density} g/cm³, and effective Z {z}."
    reach = abs(region.center - volume.center) + region.size / 2
    if region.endless:
        return text + " It goes on beyond the planes' edges, so its width is not measured."
    if (reach > np.array(volume.size) / 2 + volume.voxel / 2).any():
        return text + " It goes on beyond the volume."
    return text


def _cavity(region: Region) -> str:
    volume = with_error(region.volume / MM3_PER_CM3, region.volume_error / MM3_PER_CM3)
    # A taller pocket of light matter lacks as much along each path as a void does.
    return f"Empty, or filled with light matter. If empty, {volume} cm³: {_outline(region)}."


def _outline(region: Region) -> str:
    noun = "an irregular body" if region.shape == COMPOUND else f"a {region.shape}"
    size = " × ".join(f"{length:.0f}" for length in region.size)
    place = ", ".join(str(round(coordinate)) for coordinate in region.center)
    return f"{noun} that spans {size} mm, centred at ({place})" + (
        f", inside {region.inside}" if region.inside else ""
    )


def _remarks(inventory: Inventory) -> list[str]:
    outside = [
        f"Matter outside the volume is allowed for: {_outline(each)}."
        for each in inventory.findings.outside
    ]
    allowed = [*outside, *allowances(inventory), *inventory.findings.remarks]
    return warnings(inventory) + allowed + limits(inventory)
