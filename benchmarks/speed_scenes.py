"""Scenes for timing. The simulator and the methods were tuned on none of them."""

from itertools import cycle, product
from typing import Any

Tables = dict[str, Any]


def _rig(planes: list[int], size: list[int]) -> Tables:
    return {"planes": planes + [-z for z in planes[::-1]], "size": size, "resolution": 0.1}


def _volume(size: list[int], voxel: float) -> Tables:
    return {"center": [0, 0, 0], "size": size, "voxel": voxel}


def _box(material: str, center: list[int], size: list[int]) -> Tables:
    return {"shape": "box", "material": material, "center": center, "size": size}


def _sphere(material: str, center: list[int], radius: int) -> Tables:
    return {"shape": "sphere", "material": material, "center": center, "radius": radius}


def bench(voxel: float, known: bool = False) -> Tables:
    """Three samples on a table. With 10 mm voxels this is the standard grid."""
    objects = [
        _box("Al", [0, 0, -105], [500, 500, 10]),
        _box("Fe", [-120, 70, -40], [130, 90, 120]) | {"name": "iron"},
        _box("water", [30, -140, 0], [200, 110, 200]),
        _sphere("Pb", [115, 95, 10], 55),
    ]
    return {
        "detector": _rig([400, 300, 200], [600, 600]),
        "volume": _volume([600, 600, 300], voxel),
        "object": [solid | {"known": known} for solid in objects],
    }


def crowd() -> Tables:
    """Two hundred small objects."""
    places = product(range(-225, 226, 50), range(-200, 201, 100), range(-105, 106, 70))
    materials = cycle(["Al", "Fe", "Pb", "water", "concrete", "Cu", "W"])
    return bench(10) | {
        "object": [
            _sphere(material, list(place), 20) if n % 3 else _box(material, list(place), [35] * 3)
            for n, (place, material) in enumerate(zip(places, materials, strict=False))
        ]
    }


def cargo() -> Tables:
    """A 20-foot container, on 3 cm voxels, with a tungsten block among its load."""
    return {
        "detector": _rig([2000, 1750, 1500], [7000, 3400]),
        "volume": _volume([6000, 2400, 2610], 30),
        "object": [
            _box("Fe", [0, 0, 0], [5900, 2340, 2560]),
            _box("air", [0, 0, 0], [5894, 2334, 2554]),
            _box("water", [-1800, 0, -700], [1200, 1000, 1100]),
            _box("polyethylene", [0, 300, -600], [1200, 1000, 1300]),
            _box("Fe", [1800, -300, -1000], [800, 600, 400]),
            _box("W", [90, 330, -495], [120, 120, 120]),
        ],
    }


def portal() -> Tables:
    """The same container, between planes that are as close and as wide as a portal's can be."""
    return cargo() | {"detector": _rig([1650, 1500, 1350], [8000, 4500])}
