"""The commands that preview and plan a measurement, and reproduce the papers."""

from argparse import Namespace
from pathlib import Path

import muonsight
from muonsight.cli.arguments import Commands, add_output, command


def show(options: Namespace) -> None:
    """Draw a scene, hits, paths, an image or an analysis as an HTML page."""
    muonsight.show(options.file, options.scene, muons=options.muons, output=options.output)
    print(f"Page: {options.output}")


def register(commands: Commands) -> None:
    parser = command(commands, show)
    parser.add_argument("file", type=Path, metavar="FILE", help="or the folder of an analysis")
    parser.add_argument("--scene", type=Path, help="the scene of the hits or paths")
    parser.add_argument("--muons", type=int, default=50, help="how many hits or paths to draw")
    add_output(parser, "an .html file")
