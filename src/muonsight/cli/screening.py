"""The commands that decide: alarm, clear or inconclusive."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import muonsight
from muonsight.cli.arguments import Commands, add_hits, command, count

if TYPE_CHECKING:
    from muonsight.screening.verdicts import Decision

_EXIT_CODES = {"alarm": 3, "inconclusive": 4, "clear": 0}  # the gravest first


def screen(options: Namespace) -> int:
    """Search for a lump of heavy metal among undeclared goods.

    It exits with 3 if any scan raises an alarm, else with 4 if any is inconclusive, else with 0.
    """
    shared = {key: getattr(options, key) for key in ("false_alarm", "mass", "scan", "output")}
    return _announce(muonsight.screen(options.hits, options.scene, **shared), options)


def verify(options: Namespace) -> int:
    """Compare a scan with the scene's known objects, or with an earlier scan.

    It exits with 3 if any scan raises an alarm, else with 4 if any is inconclusive, else with 0.
    """
    keys = ("reference", "false_alarm", "mass", "scan", "output")
    shared = {key: getattr(options, key) for key in keys}
    return _announce(muonsight.verify(options.hits, options.scene, **shared), options)


def _announce(decisions: "list[Decision]", options: Namespace) -> int:
    from muonsight.screening.wording import in_words
    from muonsight.workflows.screening import REPORT

    for decision in decisions:
        where = decision.source + f", from row {decision.first_row:,}" * bool(options.scan)
        words = "\n  ".join(in_words(decision))
        print(json.dumps(decision.table()) if options.json else f"{where}: {words}")
    if options.output and not options.json:
        print(f"\nReport: {options.output / REPORT}")
    verdicts = {decision.verdict for decision in decisions}
    return next(code for verdict, code in _EXIT_CODES.items() if verdict in verdicts)


def _add_shared(parser: ArgumentParser, mass: float | None) -> None:
    add_hits(parser)
    parser.add_argument(
        "--false-alarm", type=float, default=0.01, metavar="RATE", help="0.01 by default"
    )
    parser.add_argument(
        "--mass", type=float, default=mass, metavar="KG", help="the lump that `clear` rules out"
    )
    parser.add_argument("--scan", type=count, metavar="N", help="judge each N rows apart")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each scan")
    parser.add_argument("-o", "--output", type=Path, help="a folder for the report")


def register(commands: Commands) -> None:
    _add_shared(command(commands, screen), 10.0)
    parser = command(commands, verify)
    _add_shared(parser, None)
    parser.add_argument(
        "--reference", type=Path, action="append", metavar="HITS", help="an earlier scan"
    )
