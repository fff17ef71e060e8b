"""Citing a source from its full reference, as APA style does."""

import re
from collections.abc import Sequence

BRADLEY = (
    "Bradley, J. V. (1978). Robustness? British Journal of Mathematical and Statistical "
    "Psychology, 31(2), 144-152."
)
MORRIS = (
    "Morris, T. P., White, I. R., & Crowther, M. J. (2019). Using simulation studies to evaluate "
    "statistical methods. Statistics in Medicine, 38(11), 2074-2102."
)
_AUTHORS_AND_YEAR = re.compile(r"(.+?) \((\d{4}[a-z]?)\)")
_INITIALS = re.compile(r"(\w\.[ -]?)+")


def with_citations(description: str, sources: Sequence[str]) -> str:
    """Cite, at the end of the first sentence, the sources that the description does not."""
    citations = []
    for source in sources:
        if found := _AUTHORS_AND_YEAR.match(source):
            parts = (each.removeprefix("& ") for each in found[1].split(", "))
            first, *others = [each for each in parts if not _INITIALS.fullmatch(each)] or [found[1]]
            if first not in description or found[2] not in description:
                authors = f"{first} et al." if len(others) > 1 else " & ".join([first, *others])
                citations.append(f"{authors}, {found[2]}")
    if not citations:
        return description
    first_sentence, *rest = re.split(r"\. (?=[A-Z])", description, maxsplit=1)
    cited = f"{first_sentence.removesuffix('.')} ({'; '.join(sorted(citations))})."
    return " ".join([cited, *rest])
