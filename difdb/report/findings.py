"""All that a report says of one study, gathered from one snapshot of the database."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from difdb.model.labels import PrintedNames
from difdb.model.stored import StoredStudy
from difdb.model.study import Cell
from difdb.model.table import RowByName, Table
from difdb.report.formats import display
from difdb.report.wording import listing
from difdb.summarize.binning import BySize
from difdb.summarize.nulls import NullCheck
from difdb.summarize.reproduction import Reproduction


class Procedure(NamedTuple):
    description: str
    """Which form of its method an analysis is; empty if the method is not loaded."""
    sources: Sequence[str]
    options: Mapping[str, Any]
    """With those that the method has gained since the analysis was stored."""


@dataclass(frozen=True)
class Split:
    """Rates by some columns, the last of which goes along a figure's axis."""

    by: tuple[str, ...]
    rates: Table
    repeated: Collection[tuple[Any, ...]] = ()
    """The values of `by` in rows that have conditions in common with another row."""
    is_joined: bool = False
    """Whether neighbouring levels of the last column are joined, at their mean."""


@dataclass(frozen=True)
class Findings:
    """The tables of rates have the columns of `rates`, with Bradley's verdict."""

    study: StoredStudy
    document: str
    """The design as TOML."""
    names: PrintedNames
    procedures: Mapping[str, Procedure]
    dif_items: Mapping[int, Sequence[str]]
    """By condition, the items with DIF. One that draws its test anew has no entry."""
    runs: Table
    is_finished: bool
    notices: Sequence[str]
    """What a reader must know before any rate."""
    where: tuple[str, ...]
    alpha: float
    """The level at which the figures are drawn."""
    overall: Table
    by_condition: Table
    varied: Sequence[str] = ()
    """The factors with several levels among the selected conditions."""
    margins: Sequence[Split] = ()
    """By each of them."""
    crossed: Split | None = None
    by_size: BySize | None = None
    by_group: Split | None = None
    measures: Mapping[str, Split] = field(default_factory=dict)
    estimates: Split | None = None
    """With the columns of `estimates`."""
    nulls: NullCheck | None = None
    null_replications: int | None = None
    """The last replication that the check of the null read, if it did not read them all."""
    published: Reproduction | str | None = None
    """Text says why the paper's values cannot be compared."""

    def printed(self, table: Table) -> Table:
        return replace(table, printed_names={self.study.name: self.names}).as_printed()

    def rows(self, rates: Table, kind: str) -> list[RowByName]:
        """Those of one kind that have a rate, at the level of the figures."""
        at_alpha = (row for row in rates if row["alpha"] in (self.alpha, None))
        return [row for row in at_alpha if row["kind"] == kind and row["rate"] is not None]

    def notes_of(self, table: Table) -> list[str]:
        """A table's notes, without what the notices and the captions say."""
        notes = []
        for note in table.notes:
            is_said = "rows average over" in note or " raised an error in " in note
            if note not in self.notices and not is_said:
                text = note.removeprefix(f"{self.study.name}: ")
                notes.append(text.replace("the average", "The average", 1))
        return notes

    def level(self, factor: str, value: Any) -> str:
        """Such as "n = 200"."""
        printed = "(none)" if value is None else display(self.names.level(factor, value))
        return f"{self.names.factor(factor)} = {printed}"

    def condition(self, condition_id: int) -> str:
        """Name a condition by the levels that all its cells have."""
        cells = [cell.labels for cell in self.cells_of([condition_id])]
        varied = {factor.name for factor in self.study.factors if len(factor.levels) > 1}
        levels = [
            self.level(factor, label)
            for factor, label in cells[0].items()
            if factor in varied and all(cell[factor] == label for cell in cells)
        ]
        return ", ".join(levels) or "the only condition"

    def levels_of(self, some: Sequence[Cell], among: Sequence[Cell]) -> list[str]:
        """For each factor of which some cells have only a few levels, such as "n = 600 or 800"."""
        phrases = []
        for factor in self.study.factors:
            found = {cell.labels[factor.name] for cell in some}
            if found != {cell.labels[factor.name] for cell in among} and len(found) <= 4:
                labels = [level.label for level in factor.levels if level.label in found]
                printed = (self.names.level(factor.name, label) for label in labels)
                phrases.append(f"{self.names.factor(factor.name)} = {listing(printed, 'or')}")
        return phrases

    def cells_of(self, condition_ids: Iterable[int]) -> list[Cell]:
        keys = {self.study.conditions_by_id[each].key for each in condition_ids}
        return [cell for cell in self.study.cells if cell.condition_key in keys]

    @property
    def tests_items(self) -> bool:
        """Otherwise the analyses give only estimates."""
        return bool(self.overall) or not self.estimates

    @property
    def conditions(self) -> str:
        """What averages are taken over, such as "the 12 selected conditions"."""
        count = len(set(self.by_condition.column("condition_id")))
        if not count:
            return "the selected conditions" if self.where else "the conditions"
        words = f"the {count:,} " if count > 1 else "the one "
        words += "selected " if self.where else ""
        words += "conditions" if count > 1 else "condition"
        return words if self.is_finished else f"{words} with results so far"
