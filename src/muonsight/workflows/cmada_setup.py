"""The set-up of the CMADA paper, and the figures that it published."""

from muonsight.scene.files import load_scene
from muonsight.scene.model import Scene
from muonsight.scene.solids import UNKNOWN

MATERIALS = ("Mg", "Al", "Ti", "Cr", "Cu", "Ag", "W", "Pb", "U")
COATS = ("Al", "polyethylene")
SAMPLE = "sample"


def paper_scene(material: str = UNKNOWN, coat: str | None = None) -> Scene:
    """A 10 cm cube, bare or under 1 cm of a coat, between two pairs of 30 cm planes."""
    cubes = [("coat", coat, 120), (SAMPLE, material, 100)]
    objects = [
        {"name": name, "shape": "box", "material": matter, "center": [0] * 3, "size": [side] * 3}
        for name, matter, side in cubes
        if matter
    ]
    detector = {"planes": [375, 175, -175, -375], "size": [300, 300], "resolution": 0.0}
    return load_scene({"detector": detector, "object": objects})
