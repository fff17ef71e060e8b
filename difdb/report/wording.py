"""Numbers and lists as a sentence has them."""

from collections.abc import Iterable
from typing import Any

ALPHA = "\N{GREEK SMALL LETTER ALPHA}"
_MOST_LISTED = 24


def listing(words: Iterable[Any], last: str = "and") -> str:
    """Such as "a, b and c". A long list keeps its start and its end."""
    *most, final = map(str, words)
    if len(most) >= _MOST_LISTED:
        return (
            f"{', '.join(most[: _MOST_LISTED // 2])}, … {last} {final} ({len(most) + 1:,} in all)"
        )
    return f"{', '.join(most)} {last} {final}" if most else final


def number(value: float) -> str:
    return f"{value:,.10g}".replace("-", "\N{MINUS SIGN}")


def percent(share: float, decimals: int | None = 1) -> str:
    return f"{100 * share:g}%" if decimals is None else f"{100 * share:.{decimals}f}%"


def alternatives(values: Iterable[float], unit: str = "") -> str:
    """Such as "20 or 40"; for many values, "20 to 80"."""
    words = [f"{number(value)}{unit}" for value in sorted(set(values))]
    return listing(words, "or") if len(words) <= 6 else f"{words[0]} to {words[-1]}"


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}." if words else ""
