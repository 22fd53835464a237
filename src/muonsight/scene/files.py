"""Reading a scene from TOML, and writing one."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.contents import check_shapes
from muonsight.scene.detector import Detector
from muonsight.scene.fields import Table
from muonsight.scene.model import Scene

SceneLike = Scene | Mapping[str, Any] | PathLike
Checked = TypeVar("Checked", bound=Table)
_FLAT_LIST = re.compile(r"\[\n((?: +[^ \[{].*,\n)+) *\]")  # tomli-w gives each item a line


def load_scene(scene: SceneLike) -> Scene:
    """Read a scene, and check it.

    Args:
        scene: A TOML file, or a dict of the same shape. A `Scene` is returned as it is.
    """
    if isinstance(scene, Scene):
        return scene
    path = None if isinstance(scene, Mapping) else Path(scene)
    loaded = checked(Scene, settings_of(scene), str(path or "the scene"))
    loaded._path = path
    check_shapes(loaded)
    return loaded


def settings_of(scene: SceneLike) -> dict[str, Any]:
    """A scene's tables as plain values, unchecked. Settings left at their default are absent."""
    if isinstance(scene, Scene):
        return scene.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
    if isinstance(scene, Mapping):
        return dict(scene)
    path = Path(scene)
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the scene's path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the scene as UTF-8 TOML.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    objects = data.get("object")
    for table in (data.get("source"), *(objects if isinstance(objects, list) else ())):
        if isinstance(table, dict) and isinstance(table.get("file"), str):
            table["file"] = (path.parent / table["file"]).absolute()
    return data


def save_scene(scene: Scene, path: PathLike) -> None:
    """Write the settings that were given, or changed since, as TOML.

    Args:
        scene: A `Scene`, as from `load_scene`.
        path: The file to write.
    """
    save_settings(settings_of(scene), path)


def save_settings(settings: Mapping[str, Any], path: PathLike, remarks: Sequence[str] = ()) -> None:
    """Write a scene's tables, whole or not, below some lines of comment."""
    comments = "".join(f"# {''.join(filter(str.isprintable, line))}\n" for line in remarks)
    text = (comments + as_toml(settings)).encode()
    if Path(path).is_file() and Path(path).read_bytes() == text:
        return  # whoever wrote it, there is nothing to replace
    with Output(path).writing_file() as scratch:
        scratch.write_bytes(text)


def as_toml(settings: Mapping[str, Any]) -> str:
    import tomli_w

    return _FLAT_LIST.sub(_on_one_line, tomli_w.dumps(settings))


def _on_one_line(items: re.Match[str]) -> str:
    return "[" + re.sub(r",\n *", ", ", items[1]).strip(", ") + "]"


def with_detector(scene: Scene, **changes: Any) -> Scene:
    """The same scene with some of its detector's settings changed."""
    names = {field.alias: name for name, field in Detector.model_fields.items()}
    changes = {names.get(key, key): value for key, value in changes.items()}
    return scene.model_copy(update={"detector": scene.detector.model_copy(update=changes)})


def with_source(scene: Scene, **changes: Any) -> Scene:
    return scene.model_copy(update={"source": scene.source.model_copy(update=changes)})


def checked(kind: type[Checked], data: dict[str, Any], label: str) -> Checked:
    """A scene, or one of its tables, from plain values."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{label}: {_explain(error.errors()[0], data)}") from None


def _explain(error: ErrorDetails, data: dict[str, Any]) -> str:
    """Pydantic's complaint, placed and worded as the TOML file has it."""
    where, keys = "", list(error["loc"])
    if keys[:1] == ["object"] and len(keys) > 1 and isinstance(keys[1], int):
        entry = data["object"][keys[1]]
        name = entry.get("name") if isinstance(entry, Mapping) else None
        where, keys = f"[[object]] {repr(name) if name else f'number {keys[1] + 1}'}: ", keys[2:]
    elif keys[:2] == ["detector", "plane"] and len(keys) > 2 and isinstance(keys[2], int):
        where, keys = f"[[detector.plane]] number {keys[2] + 1}: ", keys[3:]
    elif keys and isinstance(data.get(str(keys[0])), Mapping):
        where, keys = f"[{keys[0]}]: ", keys[1:]
    if error["loc"] == ("object",) and error["type"] == "tuple_type":
        return "write each object as a table under [[object]], with double brackets."
    if error["type"] == "missing":
        lack = "is missing. Add it" if len(keys) == 1 else "has too few numbers. Complete it"
        return f"{where}`{keys[0]}` {lack}."
    if error["type"] == "value_error":
        return where + (f"`{keys[0]}` " if keys else "") + str(error["ctx"]["error"])
    complaint = error["msg"].removeprefix("Input ").removeprefix("Tuple ").replace("tuple", "list")
    found = "" if error["type"] in ("too_long", "too_short") else f", not {error['input']!r:.60}"
    subject = f"`{keys[0]}` " if keys else ""
    return f"{where}{subject}{complaint.replace(' after validation', '')}{found}."
