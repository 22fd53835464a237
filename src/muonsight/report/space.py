"""The 3D view: what to draw in it. `assets/space.js` does the drawing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from muonsight.report.markup import Html, json_script, picture, tag
from muonsight.report.meshes import MOST_FACES, Mesh, solid_edges, solid_mesh
from muonsight.report.stills import space_still
from muonsight.scene.solids import Solid

# Okabe and Ito's hues, which stay apart for colour-blind readers, darkened to bear white letters.
_PALETTE = ("#0072b2", "#c25000", "#00805d", "#a84a83", "#8f6a00", "#1f3f77", "#6a51a3")
INK, GREY = "#1f2933", "#66727f"
_LONGEST_OPEN_KEY = 40
_CAMERA = {"azimuth": 0.5, "elevation": 0.42}  # rad
_HINT = (
    " Drag to turn, and with Shift to move. To zoom, pinch, or hold Ctrl and scroll. "
    "Keys: arrows, +, − and 0."
)
_BUTTONS = (("+", "+", "Zoom in"), ("-", "−", "Zoom out"), ("0", "Reset", "Reset the view"))


def colour(number: int) -> str:
    return _PALETTE[number % len(_PALETTE)]


@dataclass
class Space:
    """Surfaces, lines and labels within `bounds`, the lowest and highest corner in mm."""

    bounds: np.ndarray
    surfaces: list[dict[str, Any]] = field(default_factory=list)
    lines: list[dict[str, Any]] = field(default_factory=list)
    labels: list[dict[str, Any]] = field(default_factory=list)

    def add_surface(self, mesh: Mesh, colour: str, opacity: float = 1) -> None:
        shape = {"points": _listed(mesh.points), "faces": mesh.faces.tolist()}
        self.surfaces.append({**shape, "colour": colour, "opacity": opacity})

    def add_lines(
        self, lines: Iterable[np.ndarray], colour: str, opacity: float = 1, dots: bool = False
    ) -> None:
        paths = [_listed(line) for line in lines if len(line)]
        self.lines.append({"paths": paths, "colour": colour, "opacity": opacity, "dots": dots})

    def add_solid(self, solid: Solid, colour: str, opacity: float, among: int = 1) -> None:
        """The more solids it is `among`, the coarser it is drawn."""
        most_faces = MOST_FACES // among
        if opacity:
            self.add_surface(solid_mesh(solid, most_faces), colour, opacity)
        self.add_lines(solid_edges(solid, most_faces), colour, 0.7)

    def add_label(self, text: str, short: str, solid: Solid, colour: str) -> None:
        """It points to the solid's top. Among many labels, the `short` text stands for it."""
        top = _listed((*solid.bounds.mean(axis=0)[:2], solid.bounds[1, 2]))
        self.labels.append({"text": text, "short": short, "at": top, "colour": colour})

    def figure(self, caption: str, with_key: bool = False) -> Html:
        """A key spells the short labels out."""
        content = {**vars(self), "bounds": _listed(self.bounds), "camera": _CAMERA}
        description = ", ".join(["A 3D view", *(label["text"] for label in self.labels)])
        buttons = (tag("button", text, value=key, aria_label=name) for key, text, name in _BUTTONS)
        canvas = tag("canvas", role="img", aria_label=description, tabindex=0)
        return tag(
            "figure.space",
            tag("div.still", picture(space_still(content), description)),
            tag("div.live", canvas, tag("div.tools.on-screen", *buttons), tag("p.crowded")),
            tag("figcaption", caption, tag("span.live.on-screen", _HINT)),
            self._key() if with_key and self.labels else "",
            json_script(content),
        )

    def _key(self) -> Html:
        items = [
            tag("li", tag("b", each["short"], style=f"background: {each['colour']}"), each["text"])
            for each in self.labels
        ]
        state = {"open": ""} if len(items) <= _LONGEST_OPEN_KEY else {}
        return tag("details", tag("summary", "The objects"), tag("ul.key", *items), **state)


def box(center: ArrayLike, size: ArrayLike, rotation: ArrayLike = 0.0) -> Solid:
    """A box to draw. It may have no thickness, as a scene's may not."""
    place: dict[str, Any] = {"center": center, "size": size, "rotation": rotation}
    return Solid.model_construct(shape="box", material="unknown", **place)


def _listed(points: ArrayLike) -> list[Any]:
    return np.round(np.asarray(points, float), 2).tolist()
