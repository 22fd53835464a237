"""A model on disk: a NumPy .npz archive of plain arrays and one JSON header. Nothing is pickled."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from muonsight import __version__
from muonsight.identification.extras import network_module
from muonsight.identification.likelihood_model import LikelihoodModel
from muonsight.identification.model import Model
from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.specimen import Specimen
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.model import Scene

FORMAT, FORMAT_VERSION = "muonsight model", 1
_DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)


def save_model(model: Model, output: Output) -> None:
    settings, arrays = model.contents()
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"muonsight {__version__}",
        "method": model.method,
        "scene": model.specimen.scene.model_dump(mode="json", by_alias=True, exclude_defaults=True),
        "object": model.specimen.name,
        "momentum": asdict(model.momentum),
        "candidates": model.candidates,
        "groups": model.groups,
        "settings": settings,
    }
    entries: dict[str, Any] = {"header": np.array(json.dumps(header)), **arrays}
    with output.writing_file() as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **entries)


def load_model(model: Model | PathLike) -> Model:
    """Read a model that `train` or `adapt` wrote.

    Args:
        model: Its file.
    """
    if isinstance(model, Model):
        return model
    path = Path(model)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(str(archive["header"]))
            _check_version(header, path)
            arrays = {name: archive[name] for name in archive if name != "header"}
        return _restore(header, arrays)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the model's path.") from None
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            f"{path} is not a muonsight model, or is damaged. Make one with `muonsight train`."
        ) from None


def _check_version(header: dict[str, Any], path: Path) -> None:
    if header["format"] != FORMAT:
        raise ValueError(header["format"])
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} is in model format {header['format_version']}, and this muonsight reads up "
            f"to {FORMAT_VERSION}. Upgrade muonsight, or train the model again."
        )


def _restore(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    kind, edges, medians = (header["momentum"][key] for key in ("kind", "edges", "medians"))
    if (
        len(medians) != len(edges) + 1
        or len(header["groups"]) != len(header["candidates"])
        or not all(np.isfinite(values).all() for values in arrays.values())
    ):
        raise ValueError("the parts of the model do not agree")
    common = {
        "specimen": Specimen.of(Scene.model_validate(header["scene"]), header["object"]),
        "momentum": MomentumUse(kind, tuple(edges), tuple(medians)),
        "candidates": tuple(header["candidates"]),
        "groups": tuple(header["groups"]),
    }
    is_network = header["method"] == "network"
    kind = network_module("model").NetworkModel if is_network else LikelihoodModel
    return kind.restore(common, header["settings"], arrays)
