"""The names under which a study's factors, levels and analyses are printed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from difdb.model.levels import as_number


@dataclass(frozen=True)
class PrintedNames:
    """A design's `[labels]`. What has no label is printed as the design names it."""

    factors: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    analyses: Mapping[str, str] = field(default_factory=dict)

    def factor(self, name: str) -> str:
        return self.factors.get(name, name)

    def analysis(self, name: str) -> str:
        return self.analyses.get(name, name)

    def level(self, factor: str, value: Any) -> Any:
        """`value` is a level's own label, or the number that tables show for it."""
        for label, printed in self.levels.get(factor, {}).items():
            if value is not None and value in (label, as_number(label)):
                return printed
        return value

    def cell(self, column: str, value: Any) -> Any:
        """The value that an answer has in one of its columns, as it is printed."""
        if column in ("analysis", "analysis_a", "analysis_b"):
            return self.analysis(value)
        return self.level(column, value)
