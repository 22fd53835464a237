"""A scene and the physics settings, handed to Geant4 through calzone."""

import ctypes
import hashlib
from types import ModuleType
from typing import Any

import numpy as np

from muonsight.physics.materials import Material, material
from muonsight.runtime.errors import InputError, needs_extra
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.simulation.faces import faces_of, slabs_of

MM_PER_CM = 10.0  # calzone works in cm
_PRODUCTION_CUT = 0.7  # mm, Geant4's own default
_COMMANDS = (
    # Off by default for muons, which leaves exit points too near the straight line.
    "/process/msc/MuHadLateralDisplacement true",
    # A step is at most the first number times the range, plus twice the second. That is 10 mm in
    # solids and far more in gas. Longer steps misplace the exit point.
    "/process/eLoss/StepFunctionMuHad 1e-5 5 mm",
)


def load_calzone() -> ModuleType:
    with needs_extra("geant4", "the Geant4 engine"):
        import calzone
    return calzone


def start_simulation(scene: Scene, seed: int) -> Any:
    """A calzone simulation that follows the muon alone, and keeps each of its steps."""
    calzone = load_calzone()
    try:
        simulation = calzone.Simulation(
            calzone.Geometry(geometry(scene)),
            physics=calzone.Physics("standard", default_cut=_PRODUCTION_CUT / MM_PER_CM),
            random=calzone.Random(seed),
            secondaries=False,
            tracking=True,
        )
        # The first run builds the physics list, which resets every setting.
        simulation.run(calzone.particles(0))
    except FileNotFoundError as error:
        raise InputError(
            f"Geant4 lacks its data sets: {error}. Fetch them once with "
            "`python -m calzone download`, or set GEANT4_DATA_DIR to the folder that holds them."
        ) from None
    for command in _COMMANDS:
        _apply(command)
    return simulation


def _apply(command: str) -> None:
    """Give Geant4 one of its own commands. Calzone has no call for this, so go by C++ names."""
    library, pointer = ctypes.CDLL(load_calzone()._core.__file__), ctypes.c_void_p
    get_manager = ctypes.CFUNCTYPE(pointer)(("_ZN11G4UImanager12GetUIpointerEv", library))
    apply_command = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_char_p)(
        ("_ZN11G4UImanager12ApplyCommandEPKc", library)
    )
    if status := apply_command(get_manager(), command.encode()):
        raise RuntimeError(f"Geant4 refused {command!r} with status {status}.")


def geometry(scene: Scene) -> dict[str, Any]:
    """The scene as calzone's volumes. Each solid has the later ones cut out of it."""
    solids = [*scene.objects, *slabs_of(scene.detector)]
    bounds = np.array([solid.bounds for solid in solids]).reshape(-1, 2, 3)
    volumes = {}
    for index, solid in enumerate(solids):
        low, high = bounds[index]
        meets = ((bounds[:, 0] < high) & (bounds[:, 1] > low)).all(axis=1)
        later = [f"Solid{other}" for other in np.flatnonzero(meets) if other > index]
        volumes[f"Solid{index}"] = _volume(solid) | {"subtract": later}

    faces = faces_of(scene)  # no muon starts further out than √2 of its radius
    reach = np.abs(faces.middle) + 2 * faces.radius
    world = {"box": {"size": (2 * reach / MM_PER_CM).tolist()}, "material": _name(material("air"))}
    matters = {material("air"), *(solid.matter for solid in solids)}
    mixtures = {_name(matter): _mixture(matter) for matter in matters}
    return {"World": world | volumes, "materials": {"mixtures": mixtures}}


def _volume(solid: Solid) -> dict[str, Any]:
    half = (solid.half_size / MM_PER_CM).tolist()
    dimensions = {
        "box": {"size": [2 * length for length in half]},
        "cylinder": {"radius": half[0], "length": 2 * half[2]},
        "sphere": {"radius": half[0]},
    }
    return {
        solid.shape: dimensions[solid.shape],
        "material": _name(solid.matter),
        "position": [coordinate / MM_PER_CM for coordinate in solid.center],
        "rotation": solid.axes.tolist(),
    }


def _mixture(matter: Material) -> dict[str, Any]:
    return {
        "density": matter.density,
        "composition": {atom.symbol: share for atom, share in matter.composition},
        "state": "gas" if matter.is_gas else "solid",
    }


def _name(matter: Material) -> str:
    """Geant4 keeps a material for the life of the process, so its name must follow its contents."""
    return "Matter" + hashlib.sha256(repr(matter).encode()).hexdigest()[:12]
