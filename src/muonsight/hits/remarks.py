"""What was found out about a run, for its user to read."""

from dataclasses import dataclass, field

from muonsight.runtime.feedback import log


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
