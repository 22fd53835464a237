"""The commands that decide: alarm, clear or inconclusive."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import muonsight
from muonsight.cli.arguments import Commands, add_hits, add_poses, add_scheduler, command, count
from muonsight.cli.watching import add_watch, heading, is_watching, looks, until_interrupted

if TYPE_CHECKING:
    from muonsight.screening.verdicts import Decision

Search = Callable[..., "list[Decision]"]
_EXIT_CODES = {"alarm": 3, "inconclusive": 4, "clear": 0}  # the gravest first


def screen(options: Namespace) -> int:
    """Search for a lump of heavy metal among undeclared goods.

    It exits with 3 if any scan raises an alarm, else with 4 if any is inconclusive, else with 0.
    """
    return _decide(muonsight.screen, options)


def verify(options: Namespace) -> int:
    """Compare a scan with the scene's known objects, or with an earlier scan.

    It exits with 3 if any scan raises an alarm, else with 4 if any is inconclusive, else with 0.
    """
    return _decide(muonsight.verify, options, reference=options.reference)


def _decide(job: Search, options: Namespace, **settings: Any) -> int:
    from muonsight.workflows.screening import REPORT

    keys = ("poses", "false_alarm", "mass", "scan", "output")
    settings |= {key: getattr(options, key) for key in keys} | {"client": options.scheduler}
    if is_watching(options):
        decisions = _watch(job, options, settings)
    else:
        decisions = job(options.hits, options.scene, **settings)
        for decision in decisions:
            _announce(decision, options)
    if options.output and not options.json:
        print(f"\nReport: {options.output / REPORT}")
    verdicts = {decision.verdict for decision in decisions}
    return next(code for verdict, code in _EXIT_CODES.items() if verdict in verdicts)


def _watch(job: Search, options: Namespace, settings: dict[str, Any]) -> "list[Decision]":
    """Announce the scans that each look changes. Returns the last look's, and every alarm."""
    from muonsight.workflows.settling import save_history, scan_history, settling_outputs

    outputs = options.output and settling_outputs(options.output)
    told: list[Decision] = []
    latest: list[Decision] = []
    with until_interrupted(latest):
        for decisions in looks(job, options, **settings):
            changed = [decision for decision in decisions if decision not in latest]
            told, latest[:] = told + changed, decisions
            if outputs:
                save_history(scan_history(told), outputs)
            for decision in changed:
                _announce(decision, options, heading(decision.muons, decision.hours) + ", ")
    return latest + [decision for decision in told if decision.verdict == "alarm"]


def _announce(decision: "Decision", options: Namespace, before: str = "") -> None:
    from muonsight.screening.wording import in_words

    where = decision.source + f", from row {decision.first_row:,}" * bool(options.scan)
    words = "\n  ".join(in_words(decision))
    print(json.dumps(decision.table()) if options.json else f"{before}{where}: {words}")


def _add_shared(parser: ArgumentParser, mass: float | None) -> None:
    add_hits(parser)
    add_poses(parser)
    parser.add_argument(
        "--false-alarm", type=float, default=0.01, metavar="RATE", help="0.01 by default"
    )
    parser.add_argument(
        "--mass", type=float, default=mass, metavar="KG", help="the lump that `clear` rules out"
    )
    parser.add_argument("--scan", type=count, metavar="N", help="judge each N rows apart")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each scan")
    add_watch(parser)
    add_scheduler(parser)
    parser.add_argument("-o", "--output", type=Path, help="a folder for the report")


def register(commands: Commands) -> None:
    _add_shared(command(commands, screen), 10.0)
    parser = command(commands, verify)
    _add_shared(parser, None)
    parser.add_argument(
        "--reference", type=Path, action="append", metavar="HITS", help="an earlier scan"
    )
