"""`show`: any of muonsight's objects as a page to look at."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from muonsight.imaging.dataset import load_image
from muonsight.report.image_views import levels_view
from muonsight.report.markup import document, save_page, tag
from muonsight.report.page import report_page
from muonsight.report.scene_views import POCA_COLUMNS, hits_view, paths_view, scene_view
from muonsight.report.slice_views import slice_views
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene

_PATH_COLUMNS = {"muon", "x", "y", "z"}
_ONE_VIEW, _MANY_VIEWS = 760, 900  # heights in a notebook, in pixels


@dataclass(frozen=True, repr=False)
class Page:
    """A page that needs no network. A notebook draws it as the value of a cell."""

    html: str
    height: int

    def __repr__(self) -> str:
        return "<muonsight page: give show() an `output` to open it in a browser>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        style = f"width: 100%; height: {self.height}px; border: 0"
        return tag("iframe", srcdoc=self.html, sandbox="allow-scripts", style=style)


def show(
    thing: Any, scene: SceneLike | None = None, *, muons: int = 50, output: PathLike | None = None
) -> Page:
    """Draw something as a page, which a notebook shows as the value of a cell.

    Args:
        thing: A scene, hits, paths, an image or the result of `analyze`, or the file or folder that
            holds it.
        scene: The rig. Hits need it, and paths may have it.
        muons: How many of the first hits or paths to draw.
        output: An HTML file to write.
    """
    if muons < 1:
        raise InputError(f"muons must be 1 or more, not {muons}.")
    file = None if output is None else Output(output, [".html"], [thing, scene])
    if isinstance(thing, str | os.PathLike):
        page = _file_page(Path(thing), scene, muons)
    else:
        page = _object_page(thing, scene, muons)
    if file:
        with file.writing_file() as scratch:
            save_page(page.html, scratch)
    return page


def _file_page(path: Path, scene: SceneLike | None, muons: int) -> Page:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its name.")
    if path.suffix.lower() == ".json" or path.is_dir():
        return _stored_report(path / "results.json" if path.is_dir() else path)
    if path.suffix.lower() == ".html":
        raise InputError(f"{path} is a page already. Open it in a browser.")
    if path.suffix.lower() == ".parquet":
        return _object_page(_table_or_file(path, muons), scene, muons)
    readers = {".toml": load_scene, ".nc": load_image}
    return _object_page(readers.get(path.suffix.lower(), Path)(path), scene, muons)


def _stored_report(results: Path) -> Page:
    """Of the results.json of `analyze`, and the image beside it."""
    if results.name == "verdicts.json" or (
        not results.exists() and results.with_name("verdicts.json").exists()
    ):
        raise InputError(f"the verdicts are drawn already. Open {results.parent / 'report.html'}.")
    if not results.exists():
        raise InputError(
            f"{results.parent} has no results.json. Give a folder that `analyze` wrote."
        )
    try:
        found = json.loads(results.read_bytes())
        return Page(report_page(load_image(results.with_name("image.nc")), found), _MANY_VIEWS)
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        raise InputError(f"{results} is not as `analyze` wrote it. Analyse again.") from None


def _table_or_file(path: Path, muons: int) -> object:
    import polars as pl

    try:
        columns = pl.read_parquet_schema(path)
    except (OSError, pl.exceptions.PolarsError):
        return path  # the reader of hits says what is wrong with it
    if POCA_COLUMNS.issubset(columns):
        return pl.read_parquet(path, n_rows=muons)
    return pl.read_parquet(path) if _PATH_COLUMNS.issubset(columns) else path


def _object_page(thing: Any, scene: SceneLike | None, muons: int) -> Page:
    if hasattr(thing, "image") and hasattr(thing, "results"):
        return Page(report_page(thing.image, thing.results), _MANY_VIEWS)
    if isinstance(thing, xr.Dataset):
        if not ({"density"} <= set(thing) and {"scene", "voxel"} <= set(thing.attrs)):
            raise InputError(
                "this dataset is not one of muonsight's images. Make one with `image`."
            )
        return _page("image", _MANY_VIEWS, slice_views(thing, []), levels_view(thing))
    if isinstance(thing, Scene) or (isinstance(thing, Mapping) and "detector" in thing):
        return _page("scene", _ONE_VIEW, scene_view(load_scene(thing)))
    loaded = None if scene is None else load_scene(scene)
    if _PATH_COLUMNS.issubset(getattr(thing, "columns", ())):
        return _page("paths", _ONE_VIEW, paths_view(thing, loaded, muons))
    if loaded is None:
        raise InputError(
            "hits can be drawn only with their scene. Give it too, or show a scene, paths, an "
            "image or the result of `analyze`."
        )
    return _page("hits", _ONE_VIEW, hits_view(thing, loaded, muons))


def _page(title: str, height: int, *figures: str) -> Page:
    return Page(document(f"muonsight: {title}", [tag("main.alone", *figures)]), height)
