"""The hidden file beside each output, which shows later that it is ours and is unedited.

Each output has its own, so that jobs and users who share a folder never write to the same file.
"""

import hashlib
import json
import os
from pathlib import Path

# Hashing a larger file would slow the commands that stream. Its time of change stands in.
_LARGEST_HASHED = 2**24


def beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.made")


def write(path: Path, kind: str) -> Path:
    """Write the receipt of a finished file. It stays true when both are renamed."""
    receipt = beside(path)
    receipt.write_text(json.dumps({"made_by": "muonsight", "kind": kind, "state": _state(path)}))
    return receipt


def lacks_one(path: Path) -> bool:
    return path.is_file() and _read(path) is None


def reason_to_keep(path: Path, kind: str) -> str | None:
    """Why an output of this kind must not take this path, as the rest of a sentence about it."""
    if not os.path.lexists(path):
        return None
    if not path.is_file() or (receipt := _read(path)) is None:
        return "exists, and nothing shows that muonsight wrote it"
    made_as, state = receipt
    if state != _state(path):
        return "has changed since muonsight wrote it"
    return None if made_as == kind else f"holds {made_as}, not {kind}"


def _read(path: Path) -> tuple[str, object] | None:
    try:
        receipt = json.loads(beside(path).read_bytes())
        return receipt["kind"], receipt["state"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _state(path: Path) -> dict[str, int | str]:
    status = path.stat()
    if status.st_size > _LARGEST_HASHED:
        return {"bytes": status.st_size, "changed_ns": status.st_mtime_ns}
    return {"bytes": status.st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
