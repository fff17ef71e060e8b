"""Edits that would change what stored results mean."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from difdb import methods
from difdb.model.items import ItemArrays, ItemSets
from difdb.model.levels import Level
from difdb.model.stored import Part, StoredStudy, cell_part, describe_labels, parts_of
from difdb.model.study import Analysis, Cell, Condition, Rule, Study

_MOST_SHOWN = 6
_LONGEST_VALUE = 60


def find_conflicts(
    stored: StoredStudy,
    design: Study,
    read_condition: Callable[[str], Condition],
    *,
    across_factors: bool,
) -> list[str]:
    """Describe where a design gives a stored name another meaning."""
    if design.seed != stored.seed:
        return [f"seed: {stored.seed} -> {design.seed}"]
    old_parts = parts_of(stored)
    conflicts = []
    for part, new in parts_of(design).items():
        if part in old_parts and (found := _redefinitions(old_parts[part], new)):
            conflicts.append(f"{_name(part)}: {'; '.join(found)}")
    changed = list(_changed_cells(design, old_parts))
    if across_factors:
        changed += _changed_across_factors(stored, design)
    if changed:
        old, new = changed[0]
        conditions = {condition.key: condition for condition in design.conditions}
        found = _condition_differences(
            read_condition(old.condition_key), conditions[new.condition_key]
        )
        others = f" (and {len(changed) - 1} more cells)" if len(changed) > 1 else ""
        conflicts.append(f"the cell with {describe_labels(new.labels)}{others}: {'; '.join(found)}")
    return conflicts


def _name(part: Part) -> str:
    match part:
        case ("level", (factor, label)):
            return f"factors.{factor}, label {label!r}"
    return f"the analysis or rule {part.key!r}"


def _redefinitions(old: Any, new: Any) -> list[str]:
    if not isinstance(old, Level | Analysis | Rule):
        return []
    return list(islice(differences(_meaning(old), _meaning(new)), _MOST_SHOWN))


def _meaning(part: Level | Analysis | Rule) -> Any:
    if isinstance(part, Level):
        return part.definition
    if isinstance(part, Rule):
        return {part.combine: sorted(part.members)}
    return {"method": part.method, **methods.all_options(part)}


def _changed_cells(design: Study, old_parts: Mapping[Part, Any]) -> Iterator[tuple[Cell, Cell]]:
    """Pairs of a stored cell and the cell that takes its place with other generating values."""
    for cell in design.cells:
        old = old_parts.get(cell_part(cell))
        if old and old.condition_key != cell.condition_key:
            yield old, cell


def _changed_across_factors(stored: StoredStudy, design: Study) -> Iterator[tuple[Cell, Cell]]:
    """The same when factors come or go.

    Cells are matched on the factors that stay, and one of the matches has to keep its condition.
    """
    old_names = {factor.name for factor in stored.current.factors}
    new_names = {factor.name for factor in design.factors}
    if old_names != new_names:
        before = _by_labels(stored.current.cells, old_names & new_names)
        for labels, cells in _by_labels(design.cells, old_names & new_names).items():
            keys = {cell.condition_key for cell in cells}
            if before[labels] and keys.isdisjoint(cell.condition_key for cell in before[labels]):
                yield before[labels][0], cells[0]


def _by_labels(cells: Sequence[Cell], factors: set[str]) -> dict[Any, list[Cell]]:
    grouped = defaultdict(list)
    for cell in cells:
        grouped[tuple(map(cell.labels.get, sorted(factors)))].append(cell)
    return grouped


def _condition_differences(old: Condition, new: Condition) -> list[str]:
    """Say how two conditions differ: in what was declared, and in their items."""
    found = list(islice(differences(old.declared, new.declared), _MOST_SHOWN))
    if old.test and new.test:
        groups = [group.name for group in new.groups]
        found += islice(item_differences(old.test, new.test, groups), _MOST_SHOWN)
    return found


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Compare JSON data, giving `path: old -> new` for each place that differs."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in dict.fromkeys([*old, *new]):
            yield from differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True), 1):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")
    elif old != new:
        yield f"{path} {_shown(old)} -> {_shown(new)}".lstrip()


def item_differences(old: ItemSets, new: ItemSets, groups: Sequence[str]) -> Iterator[str]:
    """Compare the first test of each set: its parameters, and then its true DIF."""
    if old.parameters.a.shape != new.parameters.a.shape:
        yield f"groups x items {old.parameters.a.shape[1:]} -> {new.parameters.a.shape[1:]}"
        return
    parts: list[tuple[ItemArrays, ItemArrays, Sequence[str]]] = [
        (old.parameters, new.parameters, groups),
        (old.truth, new.truth, groups[1:]),
    ]
    if old.along and new.along and old.along.contrasts == new.along.contrasts:
        parts.append((old.along.parameters, new.along.parameters, new.along.contrasts))
        parts.append((old.along.truth, new.along.truth, new.along.contrasts))
    for before, after, names in parts:
        for column, values in before.arrays().items():
            others = after.arrays().get(column, np.full(values.shape, np.nan))
            if values.ndim == 4:  # thresholds, which may be padded to different lengths
                steps = min(values.shape[3], others.shape[3])
                values, others = values[..., :steps], others[..., :steps]
            # Effect sizes have nine decimals, and machines may round the last one differently.
            same = np.isclose(values[0], others[0], rtol=0, atol=1.5e-9, equal_nan=True)
            for place in map(tuple, np.argwhere(~same)):
                yield (
                    f"item {new.names[place[1]]}, {names[place[0]]} {column} "
                    f"{values[0][place]:g} -> {others[0][place]:g}"
                )


def _shown(value: Any) -> str:
    text = "(not set)" if value is None else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
