"""The one error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_NAMES_LISTED = 12


class FaroutError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the remedy."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> FaroutError:
    """The error for a misspelt name, with the likeliest right one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if close := get_close_matches(str(name).casefold(), by_folded, n=1):
        return FaroutError(f"There is no {what} {name!r}. Did you mean {by_folded[close[0]]!r}?")
    listed = ", ".join(list(by_folded.values())[:_MOST_NAMES_LISTED])
    more = ", ..." if len(by_folded) > _MOST_NAMES_LISTED else ""
    return FaroutError(f"There is no {what} {name!r}. Choose from: {listed}{more}.")
