"""A scene and the physics settings, handed to Geant4 through calzone."""

import ctypes
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from muonsight.runtime.errors import InputError, needs_extra
from muonsight.scene.model import Scene
from muonsight.simulation.geant4_volumes import MM_PER_CM, geometry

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
            _built(scene),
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


def _built(scene: Scene) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        volumes = geometry(scene, Path(folder))
        try:
            return load_calzone().Geometry(volumes)
        except ValueError as error:
            raise InputError(
                f"{scene.label}: Geant4 refuses a shape, such as a mesh with slivers or with four "
                f"faces on one edge. Mend it, or use the fast engine. It says: {error}"
            ) from None


def _apply(command: str) -> None:
    """Give Geant4 one of its own commands. Calzone has no call for this, so go by C++ names."""
    library, pointer = ctypes.CDLL(load_calzone()._core.__file__), ctypes.c_void_p
    get_manager = ctypes.CFUNCTYPE(pointer)(("_ZN11G4UImanager12GetUIpointerEv", library))
    apply_command = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_char_p)(
        ("_ZN11G4UImanager12ApplyCommandEPKc", library)
    )
    if status := apply_command(get_manager(), command.encode()):
        raise RuntimeError(f"Geant4 refused {command!r} with status {status}.")
