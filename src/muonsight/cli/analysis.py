"""The commands that say what is inside."""

from argparse import Namespace
from pathlib import Path

import muonsight
from muonsight.cli.arguments import Commands, add_background, add_hits, add_output, command


def demo(options: Namespace) -> None:
    """Simulate a built-in scene and analyze it."""
    _print_findings(muonsight.demo(options.output), options.output)


def analyze(options: Namespace) -> None:
    """Find the objects in the volume, name and weigh them, and write a report."""
    chosen = {"candidates": ",".join(options.candidates)} if options.candidates else {}
    analysis = muonsight.analyze(
        options.hits, options.scene, background=options.background, output=options.output, **chosen
    )
    _print_findings(analysis, options.output)


def calibrate(options: Namespace) -> None:
    """Fix the site's momentum scale from a scan of known objects, and write a scene with it."""
    result = muonsight.calibrate(
        options.hits, options.scene, object=options.object, output=options.output
    )
    print(f"{result}\n\nScene: {options.output}")


def _print_findings(analysis: object, folder: Path) -> None:
    from muonsight.workflows.analysis import PICTURE, REPORT, RESULTS

    print(f"{analysis}\n")
    for label, name in (("Report: ", REPORT), ("Picture:", PICTURE), ("Results:", RESULTS)):
        print(label, folder / name)


def register(commands: Commands) -> None:
    parser = command(commands, demo)
    parser.add_argument("-o", "--output", type=Path, default=Path("demo"), help="a folder")

    parser = command(commands, analyze)
    add_hits(parser)
    parser.add_argument(
        "--candidates", nargs="+", metavar="NAME", help="materials to choose from, as in Fe,Pb,U"
    )
    add_background(parser)
    add_output(parser, "a folder for image.nc, results.json, found.toml and report.html")

    parser = command(commands, calibrate)
    add_hits(parser)
    parser.add_argument(
        "--object", metavar="NAME", help="an object to trust besides the known ones"
    )
    add_output(parser, "the calibrated scene, a .toml file")
