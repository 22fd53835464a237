"""What an analysis records of itself: the `data` and `settings` of results.json."""

import os
import shlex
from collections.abc import Callable, Sequence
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
        folder = None if self.output is None else Path(self.output).resolve()
        return {
            "hits": list(map(str, self.hits)),
            "scene": self.scene and str(self.scene),
            "candidates": list(self.candidates),
            "background": None if self.background is None else list(map(str, self.background)),
            "poses": list(map(_pose_text, self.poses)),
            "command": self._command(str),
            "command_in_folder": folder and self._command(lambda path: _seen_from(folder, path)),
        }

    def _command(self, spelled: Callable[[Path], str]) -> str:
        def word(path: Path) -> str:
            """One that cannot be taken for an option."""
            return f"./{text}" if (text := spelled(path)).startswith("-") else text

        words = ["muonsight", "analyze", *([*map(word, self.hits)] or ["HITS"])]
        words += ["--scene", word(self.scene) if self.scene else "SCENE"]
        words += [f"--pose={_pose_text(pose)}" for pose in self.poses]
        if tuple(self.candidates) != COMMON_MATERIALS:
            words += ["--candidates", ",".join(self.candidates)]
        if self.background is not None:
            for name in [*map(word, self.background)] or ["EMPTY"]:
                words += ["--background", name]
        if self.hours:
            words += ["--hours", f"{self.hours:.12g}"]
        return shlex.join([*words, "-o", word(Path(self.output or "results"))])


def _pose_text(pose: PoseLike) -> str:
    numbers = pose.split(",") if isinstance(pose, str) else pose
    return ",".join(f"{float(number):.12g}" for number in numbers)


def _seen_from(folder: Path, path: Path) -> str:
    """A path that was given in full stays so, unless it would move with the folder."""
    # A link to a file keeps its own name, whose ending tells its format.
    real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    stays = path.is_absolute() and not real.is_relative_to(folder)
    return str(path) if stays else os.path.relpath(real, folder)
