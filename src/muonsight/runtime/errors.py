"""The error that a user's mistake raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something in a user's files or settings. The message names the file, cause and cure."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word; empty if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of an optional package: name the extra that brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {error.name}, which is in the extra `{extra}`. "
            f"Run: pip install 'muonsight[{extra}]'"
        ) from None
