"""When a scan was taken and for how long, and how to repeat what was made of it."""

from collections.abc import Mapping
from typing import Any

from muonsight.report.markup import Html, tag
from muonsight.runtime.feedback import duration

UNRECORDED, IN_MEMORY = "not recorded", "a table in memory"
_EXPOSURE = {
    "given": "{}, as given",
    "hits": "{}, by the hits' times",
    "estimate": "about {}, estimated from the number of muons",
}
_DATE = {"hits": "{} (UTC), by the hits' times", "file": "not recorded; the hits were saved on {}"}


def exposure_in_words(table: Mapping[str, Any]) -> str:
    """Of a table with the keys of `rig.exposure`, which stored results may lack."""
    hours = table.get("hours")
    return _EXPOSURE[table["hours_from"]].format(duration(hours)) if hours else UNRECORDED


def date_in_words(table: Mapping[str, Any]) -> str:
    return _DATE[table["date_from"]].format(table["date"]) if table.get("date") else UNRECORDED


def repetition(settings: Mapping[str, Any]) -> list[Html]:
    command = settings.get("command_in_folder")
    where = "the folder of its results" if command else "the folder that it was started from"
    return [
        tag("p", f"To repeat it, run this in {where}:"),
        tag("pre.command", command or settings["command"]),
    ]
