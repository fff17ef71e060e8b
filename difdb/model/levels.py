"""A level of a factor, whose label may be a number."""

import math
import re
from dataclasses import dataclass
from typing import Any

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def as_number(label: str) -> float | None:
    """Read a label, or a value that is compared with labels, as a number if it is one."""
    return float(label) if _NUMBER.fullmatch(label) and math.isfinite(float(label)) else None


@dataclass(frozen=True)
class Level:
    label: str
    number: float | None
    """The label as a number, if it is one."""
    definition: Any
    """What the label stands for, as canonical JSON data, with tables by content."""

    @property
    def value(self) -> int | float | str:
        """What tables show. A label that is a number counts as one."""
        if self.number is None:
            return self.label
        return int(self.number) if self.number.is_integer() else self.number
