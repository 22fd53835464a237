"""The report of `screen` or `verify`: the verdict first, then maps of the evidence."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from muonsight.report.digits import significant
from muonsight.report.markup import Html, document, facts, picture, save_page, section, tag
from muonsight.report.meshes import MOST_FACES, solid_edges
from muonsight.report.provenance import IN_MEMORY, date_in_words, exposure_in_words, repetition
from muonsight.report.scales import Row, colour_scale
from muonsight.report.space import GREY, INK
from muonsight.report.stills import write_pill
from muonsight.scene.model import Scene
from muonsight.screening.verdicts import ALARM, CLEAR, INCONCLUSIVE, Decision
from muonsight.screening.wording import finding_in_words, headline, remarks

_MOST_MAPS = 20  # the gravest verdicts get them
_GRAVITY = (ALARM, INCONCLUSIVE, CLEAR)
_COLOURS, _NORM = colormaps["RdBu_r"], SymLogNorm(10, vmin=-100, vmax=100)  # nats


def write_decisions(
    decisions: Sequence[Decision], scene: Scene, results: Mapping[str, Any], path: Path
) -> None:
    """`results` are the contents of verdicts.json, which lacks the maps."""
    ranked = sorted(decisions, key=lambda each: (_GRAVITY.index(each.verdict), each.p_value))
    counts = [sum(each.verdict == verdict for each in ranked) for verdict in _GRAVITY]
    gravest = ranked[0]
    title, reason = gravest.verdict.capitalize(), _reason(gravest)
    if len(ranked) > 1:
        title += ": " + ", ".join(f"{n} {v}" for n, v in zip(counts, _GRAVITY, strict=True) if n)
        reason = f"The gravest is {_name(gravest)}. {reason}"
    if len(ranked) > _MOST_MAPS:
        reason += f" Only the first {_MOST_MAPS} have maps."
    header = tag(
        "header",
        tag("p.kind", "Muon scattering scan"),
        tag(f"div.verdict.{gravest.verdict}", tag("h1", title), tag("p", reason)),
    )
    scans = [
        _scan(each, results, _maps(each, scene) if rank < _MOST_MAPS else "")
        for rank, each in enumerate(ranked)
    ]
    main = tag("main", header, *scans, section("Settings", *_settings(results)))
    save_page(document(f"muonsight: {title.lower()}", [main]), path)


def _reason(decision: Decision) -> str:
    if decision.verdict == ALARM and decision.findings:
        return finding_in_words(decision.findings[0])
    if decision.verdict == CLEAR:
        return remarks(decision)[0]
    return headline(decision).partition(" ")[2]


def _name(decision: Decision) -> str:
    return decision.source + f", from row {decision.first_row:,}" * bool(decision.first_row)


def _scan(decision: Decision, results: Mapping[str, Any], maps: str) -> Html:
    verdict, _, reason = headline(decision).partition(" ")
    findings = [
        tag("li", tag("span.badge", str(number)), tag("p", finding_in_words(finding)))
        for number, finding in enumerate(decision.findings, 1)
    ]
    source = results["sources"][decision.source]
    is_timed = source["hours_from"] == "hits" and not results["settings"]["scan"]
    exposure = source if is_timed else {"hours": decision.hours, "hours_from": "estimate"}
    measures = [
        ("Muons", f"{decision.muons:,} through the volume"),
        ("Exposure", exposure_in_words(exposure)),
        ("Date", date_in_words(source)),
    ]
    words = tag(
        "div",
        tag("p.outcome", tag(f"strong.{decision.verdict}", verdict.rstrip(".")), " ", reason),
        tag("ol", *findings),
        *(tag("p.remark", remark) for remark in remarks(decision)),
        facts(measures),
    )
    return tag("section.scan", tag("h2", _name(decision)), tag("div.findings", words, maps))


def _settings(results: Mapping[str, Any]) -> list[Html]:
    settings = results["settings"]
    mass, rows = settings["mass"], settings["scan"]
    listed = [
        ("Hits", "\n".join(settings["hits"]) or IN_MEMORY),
        ("Poses", "\n".join(settings["poses"])),
        ("Scene", settings["scene"] or "given in Python"),
        ("Compared with", settings.get("against", "")),
        (
            "False alarms",
            f"in at most {100 * settings['false_alarm']:g}% of scans with nothing amiss",
        ),
        ("To rule out", f"a lump of {mass:g} kg" if mass else ""),
        ("A scan", f"{rows:,} rows" if rows else ""),
        ("Version", f"muonsight {results['muonsight_version']}"),
    ]
    return [*repetition(settings), facts(listed)]


def _maps(decision: Decision, scene: Scene) -> str:
    if not decision.evidence:
        return ""
    pictures, spans, known = [], scene.region.bounds.T, scene.known_objects
    edges = [line for solid in known for line in solid_edges(solid, MOST_FACES // len(known))]
    views = ("From above", decision.evidence.above, 1), ("From the side", decision.evidence.side, 2)
    for title, values, up in views:
        figure = Figure((3.5, 3.5), dpi=150)
        axes = figure.add_axes((0.22, 0.14, 0.72, 0.75))
        axes.set(title=title, xlabel="x (mm)", ylabel=f"{'xyz'[up]} (mm)")
        axes.imshow(values.T, _COLOURS, _NORM, origin="lower", extent=(*spans[0], *spans[up]))
        outlines = LineCollection([line[:, [0, up]] for line in edges], colors=GREY, linewidths=0.5)
        axes.add_collection(outlines, autolim=False)
        axes.locator_params(nbins=4)
        for number, finding in enumerate(decision.findings, 1):
            at = finding.center[0], finding.center[up]
            for rim, width in (("white", 3), (INK, 1)):  # it shows on any colour
                axes.plot(*at, "o", ms=20, mfc="none", mec=rim, mew=width)
            write_pill(axes, str(number), at, INK, rise=14)
        pictures.append(picture(figure, f"The evidence, as seen {title.lower()}"))
    marks = Row([(value, significant(value)) for value in (-100, -10, 0, 10, 100)])
    sides = [(-15, "less matter"), (15, "more matter")]
    scale = colour_scale(
        "evidence: the natural logarithm of the odds", _COLOURS, _NORM, sides, [marks]
    )
    caption = "The strongest evidence along each line of sight."
    caption += " Findings are ringed." if decision.findings else " None of it is a finding."
    caption += " Declared objects are outlined." * bool(known)
    return tag("figure.maps", tag("div.columns", *pictures), scale, tag("figcaption", caption))
