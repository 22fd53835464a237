"""The commands that examine the rig."""

from argparse import Namespace
from pathlib import Path

import muonsight
from muonsight.cli.arguments import Commands, add_hits, add_output, command


def inspect(options: Namespace) -> None:
    """Describe a run and its rig, and write a scene to start from. No scene is needed."""
    output = options.output or Path(options.hits[0].name.partition(".")[0] + "-inspection")
    found = muonsight.inspect(
        options.hits,
        options.scene,
        unit=options.unit,
        planes=options.planes,
        pitch=options.pitch,
        hours=options.hours,
        output=output,
    )
    scene, picture = found.files
    print(f"{found}\n\nScene:   {scene}\nPicture: {picture}")


def align(options: Namespace) -> None:
    """Find each plane's shift and rotation, and write a scene that has them."""
    rig = muonsight.align(options.hits, options.scene, output=options.output)
    print(f"{rig}\n\nScene: {options.output}")


def register(commands: Commands) -> None:
    parser = command(commands, inspect)
    parser.add_argument("hits", nargs="+", type=Path, metavar="HITS", help="hit files")
    parser.add_argument("--scene", type=Path, help="a scene, or only its [hits] table")
    parser.add_argument("--unit", choices=["um", "mm", "cm", "m"], help="of the file's lengths")
    parser.add_argument("--planes", nargs="+", type=float, metavar="Z", help="heights in mm")
    parser.add_argument("--pitch", type=float, metavar="MM", help="of strips that the file numbers")
    parser.add_argument("--hours", type=float, help="how long the run took")
    parser.add_argument(
        "-o", "--output", type=Path, help="a folder (default: HITS-inspection), or a .toml file"
    )

    parser = command(commands, align)
    add_hits(parser)
    add_output(parser, "the aligned scene, a .toml file")
