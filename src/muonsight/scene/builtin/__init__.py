"""Scenes that come with the package: the papers' set-ups, and the demo."""

import tomllib
from importlib.resources import files

from muonsight.runtime.errors import InputError
from muonsight.scene.files import load_scene
from muonsight.scene.model import Scene


def builtin_text(name: str) -> str:
    scenes = {
        file.name.removesuffix(".toml"): file
        for file in files(__name__).iterdir()
        if file.name.endswith(".toml")
    }
    if name not in scenes:
        raise InputError(
            f"no built-in scene is named {name!r}. They are: {', '.join(sorted(scenes))}."
        )
    return scenes[name].read_text(encoding="utf-8")


def builtin_scene(name: str) -> Scene:
    """A scene that comes with the package.

    Args:
        name: "canister", "zhong", "sand" or "slab" from the MuTEA paper, "cube" from the CMADA
            paper, "drum" or "demo".
    """
    return load_scene(tomllib.loads(builtin_text(name)))
