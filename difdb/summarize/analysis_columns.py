"""`method` and the options of analyses, as columns for `--by`, `--where` and formulas."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from difdb import methods
from difdb.model.analysis_names import levels_in_name
from difdb.model.levels import Level
from difdb.model.option_text import option_text
from difdb.model.stored import StoredStudy
from difdb.model.study import FACT_COLUMNS, RESERVED_NAMES, Analysis, Rule
from difdb.store.layouts import GROUP_COLUMNS

PREFIX = "option_"
"""Before the name of an option, this tells it from a factor or another column of that name."""


class AnalysisColumns:
    """The columns that the analyses of some studies have."""

    def __init__(self, studies: Sequence[StoredStudy]) -> None:
        self._options: dict[tuple[str, str, str], Mapping[str, Any]] = {}
        self.levels: dict[str, list[Level]] = {}
        """By column, the values that occur."""
        names: set[str] = set()
        for study in studies:
            sources: list[Analysis | Rule] = [*study.analyses, *study.rules]
            names.update(source.name.partition(" ")[0] for source in sources)
            for analysis in study.analyses:
                self._options_of(analysis)
        found: dict[str, dict[Any, None]] = {}
        for options in (*self._options.values(), *map(levels_in_name, sorted(names))):
            for name, value in options.items():
                found.setdefault(name, {})[value] = None
        taken = {*RESERVED_NAMES, *FACT_COLUMNS, *GROUP_COLUMNS}
        taken.update(factor.name for study in studies for factor in study.factors)
        self._names = {name: name for name in found if name not in taken}
        self._names |= {PREFIX + name: name for name in found if PREFIX + name not in taken}
        for column, name in self._names.items():
            self.levels[column] = [
                Level(str(value), None if isinstance(value, str) else float(value), None)
                for value in found[name]
            ]

    def _options_of(self, analysis: Analysis) -> Mapping[str, Any]:
        key = analysis.method, analysis.version, repr(analysis.options)
        if key not in self._options:
            options = {**methods.all_options(analysis), "method": analysis.method}
            options |= {name: f"varies with {x}" for name, x in analysis.following.items()}
            options["method_version"] = analysis.version
            self._options[key] = {name: _as_column(value) for name, value in options.items()}
        return self._options[key]

    def option(self, column: str) -> str:
        return self._names[column]

    def values(self, source: Analysis | Rule, columns: Iterable[str]) -> dict[str, Any]:
        """None where a method has no such option."""
        # A factor that only analyses use stands in their names. An option of that name wins.
        options: dict[str, Any] = levels_in_name(source.name.partition(" ")[0])
        if isinstance(source, Analysis):
            options |= self._options_of(source)
        return {column: options.get(self._names[column]) for column in columns}


def _as_column(value: Any) -> int | float | str:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_number else option_text(value)
