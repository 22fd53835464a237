"""The commands that preview and plan a measurement, and reproduce the papers."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import muonsight
from muonsight.cli.arguments import Commands, add_output, add_scheduler, command, count
from muonsight.cli.simulation import add_engine


def show(options: Namespace) -> None:
    """Draw a scene, hits, paths, an image or an analysis as an HTML page."""
    muonsight.show(options.file, options.scene, muons=options.muons, output=options.output)
    print(f"Page: {options.output}")


def plan(options: Namespace) -> None:
    """Say how long it takes to detect an object, or to tell it from other materials.

    Every combination of the resolutions, spacings, momentum bins and spectrometers is a design.
    """
    result = muonsight.plan(
        options.scene,
        options.object,
        candidates=options.candidates,
        error_rate=options.error_rate,
        resolutions=options.resolutions,
        spacings=options.spacings,
        momentum_bins=options.momentum_bins,
        spectrometers=options.spectrometers,
        muons=options.muons,
        seed=options.seed,
        output=options.output,
        client=options.scheduler,
    )
    print(result)
    if options.output:
        print(f"\nCurves and tables: {options.output}")


def reproduce(options: Namespace) -> None:
    """Rebuild a paper's figures and tables, with its published values beside ours."""
    summary = muonsight.reproduce(
        options.paper, options.output, quick=options.quick, engine=options.engine
    )
    print(f"Summary: {summary}")


def lengths(text: str) -> list[float]:
    return [float(item) for item in text.split(",")]


def bins(text: str) -> list[int | str]:
    return [int(item) if item.isdecimal() else item for item in map(str.strip, text.split(","))]


def register(commands: Commands) -> None:
    parser = command(commands, plan)
    parser.add_argument("scene", type=Path, help="the scene's TOML file")
    parser.add_argument("--object", required=True, metavar="NAME", help="what is looked for")
    parser.add_argument("--candidates", metavar="A,B", help="materials to tell it from")
    parser.add_argument("--error-rate", type=float, default=0.05, help="0.05 by default")
    listed: dict[str, Any] = {"default": (), "metavar": "A,B"}
    parser.add_argument("--resolutions", type=lengths, help="in mm", **listed)
    parser.add_argument("--spacings", type=lengths, help="mm between one side's planes", **listed)
    parser.add_argument("--momentum-bins", type=bins, help="0, a number, or exact", **listed)
    parser.add_argument("--spectrometers", type=lengths, help="mm of iron; 0 for none", **listed)
    parser.add_argument(
        "--muons", type=count, default=100_000, help="to simulate for each material"
    )
    parser.add_argument("--seed", type=int, default=0)
    add_scheduler(parser)
    parser.add_argument("-o", "--output", type=Path, help="a folder for the curves and tables")

    parser = command(commands, reproduce)
    parser.add_argument("paper", choices=["mutea", "cmada"])
    parser.add_argument("--quick", action="store_true", help="fewer muons, for a first look")
    add_engine(parser)
    add_output(parser, "a folder")

    parser = command(commands, show)
    parser.add_argument("file", type=Path, metavar="FILE", help="or the folder of an analysis")
    parser.add_argument("--scene", type=Path, help="the scene of the hits or paths")
    parser.add_argument("--muons", type=count, default=50, help="how many hits or paths to draw")
    add_output(parser, "an .html file")
