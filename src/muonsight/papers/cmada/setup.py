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
    planes = [375, 175, -175, -375]
    detector = {"planes": planes, "size": [300, 300], "resolution": 0.0, "self_check": False}
    return load_scene(
        {"detector": detector, "source": {"momentum_scale_error": 0}, "object": objects}
    )


# Published figures, by (method, coat, momentum bins, mode). "exact" is the paper's "precise".
Trial = tuple[str, str, str, str]
BARE, EXACT, RAPID, REVIEW = "none", "exact", "rapid", "review"

PUBLISHED_ACCURACY: dict[Trial, float] = {
    ("network", BARE, "0", RAPID): 62.15,
    ("network", BARE, "3", RAPID): 85.81,
    ("network", BARE, "5", RAPID): 89.52,
    ("network", BARE, EXACT, RAPID): 92.22,
    ("network", BARE, "5", REVIEW): 93.37,
    ("network", "Al", "5", REVIEW): 71.74,
    ("dann", "Al", "5", REVIEW): 83.26,
    ("cmada", "Al", "5", REVIEW): 89.00,
}
# Tables 2 and 3, in the order of MATERIALS.
PUBLISHED_BY_MATERIAL: dict[Trial, tuple[float, ...]] = {
    ("network", BARE, "0", RAPID): (69.67, 74.67, 71.67, 54.33, 63.33, 65.00, 36.33, 58.67, 65.67),
    ("network", BARE, "3", RAPID): (93.33, 95.00, 95.00, 85.67, 87.00, 95.67, 60.33, 89.00, 71.33),
    ("network", BARE, "5", RAPID): (95.33, 97.33, 96.00, 92.00, 93.00, 99.33, 57.33, 93.33, 82.00),
    ("network", BARE, EXACT, RAPID): (97.33, 98.33, 100, 96.67, 92.00, 98.67, 68.67, 97.00, 81.33),
    ("network", "Al", "5", REVIEW): (99.67, 0.00, 99.67, 93.00, 63.67, 83.67, 67.67, 88.67, 49.67),
    ("dann", "Al", "5", REVIEW): (98.67, 40.67, 97.00, 96.33, 91.67, 98.33, 73.00, 91.00, 62.67),
    ("cmada", "Al", "5", REVIEW): (70.00, 98.33, 98.00, 87.33, 98.67, 100, 80.67, 95.33, 72.67),
}
PUBLISHED_SILHOUETTE = {"0": 0.02, "3": 0.12, "5": 0.20, EXACT: 0.30}
