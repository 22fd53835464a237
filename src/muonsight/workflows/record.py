"""What a job records of itself: the `data` and `settings` of results.json and verdicts.json."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from muonsight.objects.naming import COMMON_MATERIALS
from muonsight.rig.exposure import exposure_table
from muonsight.rig.views import Views
from muonsight.runtime.outputs import PathLike
from muonsight.scene.poses import PoseLike


def data_table(views: Views, hours: float | None) -> dict[str, Any]:
    """Of a scan that has been read. `hours` is for all its poses together."""
    tally = views.tally
    return {
        "rows_read": tally.rows,
        "rows_used": tally.used,
        "rows_one_sided": tally.one_sided,
        "dropped": dict(tally.dropped),
        "ignored_hits": dict(tally.ignored_hits),
        "resolution": views.scene.detector.sigmas.tolist(),
        "momentum": "binned" if views.momentum == "bins" else views.momentum,
        **exposure_table(views, hours),
        "notes": views.notes,
    }


@dataclass(frozen=True)
class Request:
    """What `analyze` was asked. Hits and a scene that were in memory have no path."""

    hits: Sequence[Path]
    scene: Path | None
    candidates: Sequence[str]
    background: Sequence[Path] | None  # None without an empty run
    poses: Sequence[PoseLike]
    hours: float | None
    output: PathLike | None

    def table(self) -> dict[str, Any]:
        options: list[str | Path] = []
        if tuple(self.candidates) != COMMON_MATERIALS:
            options += ["--candidates", ",".join(self.candidates)]
        options += _files("--background", self.background)
        options += _numbers({"hours": self.hours})
        return {
            **_settings("analyze", self.hits, self.scene, self.poses, options, self.output),
            "candidates": list(self.candidates),
            "background": None if self.background is None else list(map(str, self.background)),
        }


def search_settings(
    command: str,
    hits: Sequence[Path],
    scene: Path | None,
    poses: Sequence[PoseLike],
    numbers: Mapping[str, float | None],
    reference: Sequence[Path] | None,
    output: PathLike,
) -> dict[str, Any]:
    """What `screen` or `verify` was asked. `numbers` are named as their keywords are."""
    options = [*_numbers(numbers), *_files("--reference", reference)]
    settings = {**numbers, **_settings(command, hits, scene, poses, options, output)}
    against = "the scene" if reference is None else ", ".join(map(str, reference)) or "a table"
    return settings | ({"against": against} if command == "verify" else {})


def _settings(
    command: str,
    hits: Sequence[Path],
    scene: Path | None,
    poses: Sequence[PoseLike],
    options: Sequence[str | Path],
    output: PathLike | None,
) -> dict[str, Any]:
    texts = list(map(_pose_text, poses))
    words: list[str | Path] = ["muonsight", command]
    words += hits if hits else ["HITS"]
    words += ["--scene", scene or "SCENE", *(f"--pose={text}" for text in texts), *options]
    words += ["-o", Path(output or "results")]
    folder = None if output is None else Path(output).resolve()
    return {
        "hits": list(map(str, hits)),
        "scene": scene and str(scene),
        "poses": texts,
        "command": _joined(words, str),
        "command_in_folder": folder and _joined(words, lambda path: _seen_from(folder, path)),
    }


def _numbers(numbers: Mapping[str, float | None]) -> list[str]:
    given = ((f"--{key.replace('_', '-')}", f"{n:.12g}") for key, n in numbers.items() if n)
    return [word for pair in given for word in pair]


def _files(option: str, files: Sequence[Path] | None) -> list[str | Path]:
    """None if the option was not given, and no files if its hits were in memory."""
    if files is None:
        return []
    return [word for file in files for word in (option, file)] or [option, "HITS"]


def _joined(words: Sequence[str | Path], spelled: Callable[[Path], str]) -> str:
    def name(path: Path) -> str:
        """One that cannot be taken for an option."""
        return f"./{text}" if (text := spelled(path)).startswith("-") else text

    return shlex.join(name(word) if isinstance(word, Path) else word for word in words)


def _pose_text(pose: PoseLike) -> str:
    numbers = pose.split(",") if isinstance(pose, str) else pose
    return ",".join(f"{float(number):.12g}" for number in numbers)


def _seen_from(folder: Path, path: Path) -> str:
    """A path that was given in full stays so, unless it would move with the folder."""
    # A link to a file keeps its own name, whose ending tells its format.
    real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    stays = path.is_absolute() and not real.is_relative_to(folder)
    return str(path) if stays else os.path.relpath(real, folder)
