"""The report of `screen` or `verify`: the verdict first, then a map of the evidence."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from muonsight.report.markup import Html, document, facts, save_page, tag
from muonsight.scene.volume import Volume
from muonsight.screening.verdicts import ALARM, CLEAR, INCONCLUSIVE, Decision
from muonsight.screening.wording import in_words

_MOST_MAPS = 20  # the gravest verdicts get them
_GRAVITY = (ALARM, INCONCLUSIVE, CLEAR)
_STRONG = 100.0  # nats


def write_decisions(
    decisions: Sequence[Decision], volume: Volume, settings: list[tuple[str, str]], path: Path
) -> None:
    ranked = sorted(decisions, key=lambda each: (_GRAVITY.index(each.verdict), each.p_value))
    counts = [sum(each.verdict == verdict for each in ranked) for verdict in _GRAVITY]
    title = ranked[0].verdict.capitalize()
    if len(ranked) > 1:
        title += ": " + ", ".join(f"{n} {v}" for n, v in zip(counts, _GRAVITY, strict=True) if n)
    header = tag("header", tag(f"h1.{ranked[0].verdict}", title))
    sections = [_section(each, volume, rank < _MOST_MAPS) for rank, each in enumerate(ranked)]
    footer = tag("section", tag("h2", "Settings"), facts(settings))
    save_page(
        document(f"muonsight: {title.lower()}", [tag("main", header, *sections, footer)]), path
    )


def _section(decision: Decision, volume: Volume, with_map: bool) -> Html:
    title = f"{decision.source}, from row {decision.first_row:,}: {decision.muons:,} muons"
    lines = [tag("p", line) for line in in_words(decision)]
    figure = _figure(decision, volume) if with_map and decision.evidence else ""
    return tag("section", tag("h2", title), *lines, figure)


def _figure(decision: Decision, volume: Volume) -> Html:
    assert decision.evidence
    figure, spans = Figure((9, 3.9), dpi=110, layout="constrained"), volume.bounds.T
    views = ("from above", decision.evidence.above, 1), ("from the side", decision.evidence.side, 2)
    for axes, (title, values, up) in zip(figure.subplots(1, 2), views, strict=True):
        norm = SymLogNorm(10, vmin=-_STRONG, vmax=_STRONG)
        shown = axes.imshow(
            values.T, "RdBu_r", norm, origin="lower", extent=(*spans[0], *spans[up])
        )
        centres = np.reshape([finding.center for finding in decision.findings], (-1, 3))
        axes.scatter(centres[:, 0], centres[:, up], 500, facecolors="none", edgecolors="black")
        axes.set(title=title, xlabel="x (mm)", ylabel=f"{'xyz'[up]} (mm)")
    figure.colorbar(shown, label="evidence: less matter ← nats → more")
    figure.savefig(picture := io.BytesIO(), format="png")
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    words = "The strongest evidence along each line of sight. Findings are ringed."
    return tag("figure", tag("img", src=source, alt=words), tag("figcaption", words))
