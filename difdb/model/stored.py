"""A study as a database holds it: every part that was ever registered, with its id."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from difdb.model.study import Analysis, Cell, Factor, Rule, Study


class Part(NamedTuple):
    """Names an alpha, factor, level, cell or analysis (or rule) alike in every database."""

    kind: str
    key: Hashable


class Named(NamedTuple):
    """A study, where its design is not needed."""

    id: int
    name: str


Asked = dict[Part, Cell | None]
"""The parts of a design in their order, with only the cells spelled out."""


def cell_part(cell: Cell) -> Part:
    return Part("cell", frozenset(cell.labels.items()))


@dataclass(frozen=True, eq=False)
class StoredCondition:
    id: int
    key: str
    test_id: int | None
    """None when each replication draws its own test."""
    item_total: int
    replications: int
    """How many are asked for; 0 once the condition is retired."""
    facts: Mapping[str, Any]
    cut_at: int | None = None
    """The last replication that counts in an earlier revision, if later ones are stored."""


@dataclass(frozen=True, eq=False)
class StoredStudy:
    id: int
    name: str
    description: str
    seed: int
    revision: int
    alphas: tuple[float, ...]
    factors: tuple[Factor, ...]
    cells: tuple[Cell, ...]
    conditions: Mapping[str, StoredCondition]
    """By key."""
    analyses: tuple[Analysis, ...]
    rules: tuple[Rule, ...]
    ids: Mapping[Part, int]
    retired: frozenset[Part]
    seed_name: str | None = None
    """With the seed, it decides every random number. It is the first name, as a rule."""
    owner: str | None = None
    locked: bool = False
    excluded: bool = False
    """From every pool of studies."""
    citation: str | None = None
    """Where the rates of an imported study come from. No other has one."""

    @cached_property
    def current(self) -> "StoredStudy":
        """The study without what has been retired."""
        if not self.retired:
            return self

        def keeps(kind: str, key: Hashable) -> bool:
            return Part(kind, key) not in self.retired

        factors = (
            Factor(name, tuple(level for level in levels if keeps("level", (name, level.label))))
            for name, levels in ((factor.name, factor.levels) for factor in self.factors)
        )
        return replace(
            self,
            alphas=tuple(alpha for alpha in self.alphas if keeps("alpha", alpha)),
            factors=tuple(factor for factor in factors if keeps("factor", factor.name)),
            cells=tuple(cell for cell in self.cells if keeps(*cell_part(cell))),
            conditions={key: each for key, each in self.conditions.items() if each.replications},
            analyses=tuple(each for each in self.analyses if keeps("analysis", each.name)),
            rules=tuple(each for each in self.rules if keeps("analysis", each.name)),
            retired=frozenset(),
        )

    @cached_property
    def conditions_by_id(self) -> dict[int, StoredCondition]:
        return {condition.id: condition for condition in self.conditions.values()}

    @cached_property
    def analyses_by_id(self) -> dict[int, Analysis]:
        return {self.analysis_id(analysis.name): analysis for analysis in self.analyses}

    @cached_property
    def first_cells(self) -> dict[str, Cell]:
        return {cell.condition_key: cell for cell in reversed(self.cells)}

    def analysis_id(self, name: str) -> int:
        """The id of an analysis or a rule."""
        return self.ids[Part("analysis", name)]

    def describe(self, condition: StoredCondition) -> str:
        """Name a condition in a message."""
        labels = describe_labels(self.first_cells[condition.key].labels)
        if self.citation:  # its ids are negative, and tell a reader nothing
            return f"the condition with {labels}"
        return f"condition {condition.id} ({labels})"


def describe_labels(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{factor} = {label}" for factor, label in labels.items()) or "no factors"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def parts_of(study: Study | StoredStudy) -> dict[Part, Any]:
    """Every part of a study under its name, in the design's order."""
    named: list[Analysis | Rule] = [*study.analyses, *study.rules]
    return {
        **{Part("alpha", alpha): alpha for alpha in study.alphas},
        **{Part("factor", factor.name): factor for factor in study.factors},
        **{
            Part("level", (factor.name, level.label)): level
            for factor in study.factors
            for level in factor.levels
        },
        **{cell_part(cell): cell for cell in study.cells},
        **{Part("analysis", each.name): each for each in named},
    }


def asked_of(study: Study | StoredStudy) -> Asked:
    return {
        part: each if isinstance(each, Cell) else None for part, each in parts_of(study).items()
    }


def wanted_replications(current: Mapping[Part, Any]) -> dict[str, int]:
    """By condition key. A condition that cells share runs as often as any of them asks."""
    wanted: dict[str, int] = {}
    for cell in current.values():
        if isinstance(cell, Cell):
            wanted[cell.condition_key] = max(wanted.get(cell.condition_key, 0), cell.replications)
    return wanted


def heirs_of_cells(parts: Mapping[Part, Any]) -> dict[Part, list[Part]]:
    """For each cell that lives on under more factors, the cells with its condition and labels."""
    cells = {part: cell for part, cell in parts.items() if isinstance(cell, Cell)}
    factor_sets = {frozenset(cell.labels) for cell in cells.values()}
    heirs: dict[Part, list[Part]] = {}
    for part, cell in cells.items():
        for factors in factor_sets:
            if factors < cell.labels.keys():
                shorter = Part("cell", frozenset((name, cell.labels[name]) for name in factors))
                if shorter in cells and cells[shorter].condition_key == cell.condition_key:
                    heirs.setdefault(shorter, []).append(part)
    return heirs
