"""What was found out about a run, for its user to read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from muonsight.runtime.feedback import log

_LONGEST_NAME = 120


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks(self.notes + other.notes, self.warnings + other.warnings)

    def tell(self) -> None:
        for note in self.notes:
            log.info(note)
        for warning in self.warnings:
            log.warning(warning)


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:_LONGEST_NAME] for name in names[:most]) + more


def lines_to_add(**settings: object) -> str:
    """The end of a message that shows what to put in the scene."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    return "\n    ".join(["\n", "[hits]", *lines])
