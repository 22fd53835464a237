"""Cosmic-ray muon scattering tomography: what is inside, where, which material, and how sure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.5.0"

# A name's module is imported on first use, so that a command pays only for its own stage.
_HOMES = {
    "InputError": "runtime.errors",
    "material": "physics.materials",
    "Scene": "scene.model",
    "load_scene": "scene.files",
    "save_scene": "scene.files",
    "analyze": "workflows.analysis",
    "screen": "workflows.screening",
    "verify": "workflows.screening",
    "calibrate": "workflows.calibration",
    "demo": "workflows.demo",
    "read_hits": "hits.reading",
    "simulate": "simulation.run",
    "image": "workflows.imaging",
    "export": "workflows.imaging",
    "load_image": "imaging.dataset",
    "paths": "workflows.paths",
    "builtin_scene": "scene.builtin",
    "gradient_magnitude": "imaging.quality",
    "contrast": "imaging.quality",
    "show": "report.show",
    "plan": "workflows.planning",
    "reproduce": "papers.reproduce",
    "inspect": "workflows.inspection",
    "align": "workflows.alignment",
    "identify": "identification.commands",
    "train": "identification.commands",
    "adapt": "identification.commands",
    "load_model": "identification.model_files",
    "tracks": "workflows.track_table",
    "forward_model": "workflows.forward_model",
    "ForwardModel": "workflows.forward_model",
    "true_image": "imaging.truth",
    "score": "imaging.truth",
    "random_scene": "scene.random_scenes",
    "labelled_data": "workflows.labelled",
    "watch": "workflows.watching",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from muonsight.hits.reading import read_hits as read_hits
    from muonsight.identification.commands import adapt as adapt
    from muonsight.identification.commands import identify as identify
    from muonsight.identification.commands import train as train
    from muonsight.identification.model_files import load_model as load_model
    from muonsight.imaging.dataset import load_image as load_image
    from muonsight.imaging.quality import contrast as contrast
    from muonsight.imaging.quality import gradient_magnitude as gradient_magnitude
    from muonsight.imaging.truth import score as score
    from muonsight.imaging.truth import true_image as true_image
    from muonsight.papers.reproduce import reproduce as reproduce
    from muonsight.physics.materials import material as material
    from muonsight.report.show import show as show
    from muonsight.runtime.errors import InputError as InputError
    from muonsight.scene.builtin import builtin_scene as builtin_scene
    from muonsight.scene.files import load_scene as load_scene
    from muonsight.scene.files import save_scene as save_scene
    from muonsight.scene.model import Scene as Scene
    from muonsight.scene.random_scenes import random_scene as random_scene
    from muonsight.simulation.run import simulate as simulate
    from muonsight.workflows.alignment import align as align
    from muonsight.workflows.analysis import analyze as analyze
    from muonsight.workflows.calibration import calibrate as calibrate
    from muonsight.workflows.demo import demo as demo
    from muonsight.workflows.forward_model import ForwardModel as ForwardModel
    from muonsight.workflows.forward_model import forward_model as forward_model
    from muonsight.workflows.imaging import export as export
    from muonsight.workflows.imaging import image as image
    from muonsight.workflows.inspection import inspect as inspect
    from muonsight.workflows.labelled import labelled_data as labelled_data
    from muonsight.workflows.paths import paths as paths
    from muonsight.workflows.planning import plan as plan
    from muonsight.workflows.screening import screen as screen
    from muonsight.workflows.screening import verify as verify
    from muonsight.workflows.track_table import tracks as tracks
    from muonsight.workflows.watching import watch as watch


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'muonsight' has no attribute {name!r}")
    return getattr(import_module(f"muonsight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
