"""Any text as LaTeX that prints it, with no package and in any font encoding."""

import re
import unicodedata
from functools import cache

_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",  # babel makes it a command in many languages
    "`": "{}`",
    # At the start of a row these would be read as arguments of the \\ before them.
    "[": "{[}",
    "*": "{*}",
    "\N{EN DASH}": "{--}",
    "\N{EM DASH}": "{---}",
    "\N{LEFT SINGLE QUOTATION MARK}": "{`}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
    "\N{LEFT DOUBLE QUOTATION MARK}": "{``}",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "{''}",
    "\N{NO-BREAK SPACE}": "~",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    **{"±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$", "≈": r"$\approx$"},
    **{"†": r"$\dagger$", "‡": r"$\ddagger$", "²": "$^2$", "°": r"$^\circ$", "…": r"\dots{}"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
# Combining marks, by the command that sets each.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = re.compile("[\u03b1-\u03be\u03c0\u03c1\u03c3-\u03c9ΓΔΘΛΞΠΣΦΨΩ]")


def latex_text(text: str) -> str:
    """Escape one line of text. A hyphen that is the sign of a number becomes a minus."""
    text = re.sub(r"(?<![\w.)-])-(?=\.?\d)", "\N{MINUS SIGN}", unicodedata.normalize("NFC", text))
    return "".join(map(_character, text))


@cache
def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character
    if _GREEK.match(character):
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name.title() if character.isupper() else name}$"
    parts = unicodedata.normalize("NFD", character)
    letter, mark = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{letter}}}"
    # XeTeX and LuaTeX, which have \Uchar, can set any character. pdfTeX would stop at it.
    return rf"\ifdefined\Uchar {character}\else{{[U+{ord(character):04X}]}}\fi{{}}"
