"""The commands that name materials."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import muonsight
from muonsight.cli.arguments import Commands, add_hits, add_output, add_scene, command, count

if TYPE_CHECKING:
    from muonsight.identification.model import Model, Verdict

_WORTH_A_MENTION = 0.005  # the least probability that a line of text lists


def identify(options: Namespace) -> None:
    """Name an object's material, with probabilities, for each scan."""
    verdicts = muonsight.identify(
        options.hits,
        options.scene,
        options.object,
        candidates=options.candidates,
        model=options.model,
        momentum_bins=options.momentum_bins,
        scan=options.scan,
        review=options.review,
        confidence=options.confidence,
    )
    for verdict in verdicts:
        print(json.dumps(vars(verdict)) if options.json else _in_words(verdict, options.scan))


def train(options: Namespace) -> None:
    """Learn materials from the simulator or from labelled hits, and save the model."""
    labelled: dict[str, list[Path]] = {}
    for label, file in options.hits or ():
        labelled.setdefault(label, []).append(file)
    model = muonsight.train(
        options.scene,
        options.object,
        candidates=options.candidates,
        hits=labelled or None,
        momentum_bins=options.momentum_bins,
        method=options.method,
        scan=options.scan,
        seed=options.seed,
        output=options.output,
    )
    _announce(model, options.output)


def adapt(options: Namespace) -> None:
    """Adapt a model to an unknown coat, from scans without labels."""
    model = muonsight.adapt(
        options.model,
        options.hits,
        options.scene,
        scan=options.scan,
        method=options.method,
        seed=options.seed,
        output=options.output,
    )
    _announce(model, options.output)


def _announce(model: "Model", output: Path) -> None:
    print(f"{output}: {model}")


def _in_words(verdict: "Verdict", scan: int | None) -> str:
    where = f"{verdict.source}{f', from row {verdict.first_row:,}' if scan else ''}"
    if not verdict.muons:
        return f"{where}: unknown, as no muon crosses the object"
    basis = f"{verdict.muons:,} muons"
    if verdict.stopped_at_row is not None:
        basis += f", stopped at row {verdict.stopped_at_row:,}"
    if verdict.lost is not None:
        basis += (
            f", {verdict.lost:,} lost where {verdict.closest} loses {verdict.lost_expected:,.0f}"
        )
    if verdict.fits is False and -(verdict.lost_misfit or 0) > abs(verdict.misfit or 0):
        return f"{where}: unknown, as it stops too few muons for any candidate that fits; {basis}"
    if verdict.fits is False and verdict.misfit:
        return (
            f"{where}: unknown, as no candidate fits. It scatters "
            f"{'more' if verdict.misfit > 0 else 'less'} than {verdict.closest}, the closest, by "
            f"{abs(verdict.misfit):.1f} standard deviations; {basis}"
        )
    ranked = sorted(verdict.probabilities.items(), key=lambda item: -item[1])
    listed = ", ".join(f"{name} {_percent(p)}" for name, p in ranked if p >= _WORTH_A_MENTION)
    group = f"{verdict.group} Z {_percent(verdict.group_probabilities[verdict.group])}"
    return f"{where}: {listed}; {group}; {basis}"


def _percent(probability: float) -> str:
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def _labelled_file(text: str) -> tuple[str, Path]:
    label, _, file = text.partition("=")
    if not label.strip() or not file:
        raise ArgumentTypeError(f"write {text!r} as LABEL=FILE, such as Pb=lead.csv")
    return label.strip(), Path(file).expanduser()


def _add_object_and_bins(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--object", required=True, metavar="NAME", help="the object; only its shape is used"
    )
    parser.add_argument(
        "--momentum-bins",
        type=count,
        metavar="B",
        help="coarsen momentum into B equally likely bins; 0 ignores it (default: as in the hits)",
    )


def register(commands: Commands) -> None:
    candidates = "materials with commas between, such as Fe,Pb,water,NaCl@2.16 (g/cm³)"
    scan = "each N consecutive rows are a scan (default: each file is)"

    parser = command(commands, identify)
    add_hits(parser)
    _add_object_and_bins(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--candidates", help=candidates)
    source.add_argument("--model", type=Path, help="a file that `train` or `adapt` wrote")
    parser.add_argument("--scan", type=count, metavar="N", help=scan)
    parser.add_argument("--review", action="store_true", help="judge scans in pairs")
    parser.add_argument(
        "--confidence",
        type=float,
        metavar="P",
        help="end a scan as soon as a candidate reaches this probability, such as 0.99",
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each scan")

    parser = command(commands, train)
    add_scene(parser)
    _add_object_and_bins(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--candidates", help=f"learn from the simulator: {candidates}")
    source.add_argument(
        "--hits",
        action="extend",
        nargs="+",
        type=_labelled_file,
        metavar="LABEL=FILE",
        help="learn from hits of a known material; repeat it for each material or file",
    )
    parser.add_argument(
        "--method",
        choices=("likelihood", "network"),
        default="likelihood",
        help="likelihood (the default, and more accurate), or the CMADA paper's network",
    )
    parser.add_argument(
        "--scan", type=count, metavar="N", help="muons in a scan, for the network (default: 500)"
    )
    parser.add_argument("--seed", type=int, default=0)
    add_output(parser, "the model file to write")

    parser = command(commands, adapt)
    parser.add_argument("model", type=Path, help="a file that `train` wrote")
    add_hits(parser)
    parser.add_argument("--scan", type=count, metavar="N", help=scan)
    parser.add_argument(
        "--method",
        choices=("shield", "cmada", "dann"),
        help="shield for a likelihood model; cmada (the default) or dann for a network",
    )
    parser.add_argument("--seed", type=int, default=0)
    add_output(parser, "the model file to write")
