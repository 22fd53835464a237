"""The 3D view: what to draw in it. `assets/space.js` does the drawing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from muonsight.report.markup import Html, json_script, tag
from muonsight.report.meshes import Mesh, solid_edges, solid_mesh
from muonsight.scene.solids import Solid

# After Okabe and Ito's colours, which stay apart for colour-blind readers.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#b0568c", "#b98000", "#3d9bd1", "#6a51a3")
GREY = "#7b8794"
_MOST_LABELS = 16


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
        paths = [_listed(line) for line in lines]
        self.lines.append({"paths": paths, "colour": colour, "opacity": opacity, "dots": dots})

    def add_solid(self, solid: Solid, colour: str, opacity: float) -> None:
        self.add_surface(solid_mesh(solid), colour, opacity)
        self.add_lines(solid_edges(solid), colour, 0.7)

    def add_label(self, text: str, at: ArrayLike, colour: str) -> None:
        if len(self.labels) < _MOST_LABELS:
            self.labels.append({"text": text, "at": _listed(at), "colour": colour})

    def figure(self, caption: str) -> Html:
        content = {**vars(self), "bounds": _listed(self.bounds)}
        description = ", ".join(["A 3D view", *(label["text"] for label in self.labels)])
        hint = tag("span.on-screen", " Drag to turn; hold Ctrl and scroll to zoom.")
        return tag(
            "figure.space",
            tag("canvas", role="img", aria_label=description, tabindex=0),
            tag("figcaption", caption, hint),
            json_script(content),
        )


def box(center: Sequence[float], size: Sequence[float]) -> Solid:
    """A box to draw. It may have no thickness, as a scene's may not."""
    return Solid.model_construct(shape="box", material="unknown", center=center, size=size)


def _listed(points: ArrayLike) -> list[Any]:
    return np.round(np.asarray(points, float), 2).tolist()
