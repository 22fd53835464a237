"""Arguments that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def command(
    commands: Commands, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """Add a command that is named after `run` and described by its docstring."""
    text = run.__doc__ or ""
    parser = commands.add_parser(run.__name__, help=text.partition("\n")[0], description=text)
    parser.set_defaults(run=run)
    return parser


def count(text: str) -> int:
    """A whole number, which may be written as 1000000, 1_000_000 or 1e6."""
    number = float(text)
    if not number.is_integer():
        raise argparse.ArgumentTypeError(f"{text} is not a whole number")
    return int(number)


def add_hits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hits", nargs="+", type=Path, metavar="HITS", help="hit files")
    add_scene(parser)


def add_scene(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scene", required=True, type=Path, help="the scene's TOML file")


def add_output(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path, help=what)


def add_background(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--background", type=Path, action="append", metavar="HITS", help="an empty run of the rig"
    )


def add_poses(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pose",
        dest="poses",
        action="append",
        metavar="RX,RY,RZ[,DX,DY,DZ]",
        help="once for each file: the contents' turn in degrees, then their move in mm",
    )


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on a Dask cluster, as in tls://HOST:8786"
    )
