"""The error that a user's mistake raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something in a user's files or settings. The message names the file, cause and cure."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word; empty if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
