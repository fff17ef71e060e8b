"""Whom a [[dif]] entry is for: which groups, which of their cells, and along which covariates."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from difdb.design.factors import label_of
from difdb.design.language import Dif
from difdb.design.validation import canonical
from difdb.errors import InputError, suggest
from difdb.model.recipes import ContrastRecipe, CovariateRecipe, PersonsRecipe

GroupNames = Sequence[tuple[str, str]]
"""Each group's name, and that of the table in `[groups]` that made it."""
CELL_KEYS = {
    "cell_share": "all",
    "cell_count": "all",
    "groups_per_item": "item",
    "items_per_group": "group",
}


def find_groups(entry: Dif, groups: GroupNames, key: str) -> list[int]:
    is_along = bool(entry.along or entry.when)
    if entry.groups == "all" or (entry.groups is None and is_along):
        return list(range(len(groups)))
    if entry.groups is None:
        if len(groups) == 1:
            raise InputError(f"{key} has no focal group to change. Add one, or give along or when.")
        return list(range(1, len(groups)))
    return sorted({x for name in entry.groups for x in named_groups(name, groups, f"{key}.groups")})


def named_groups(name: str | int, groups: GroupNames, key: str) -> list[int]:
    """Give the group with this name or position, or else all that this table made."""
    names = [own for own, _ in groups]
    if name in names:
        return [names.index(str(name))]
    if of_table := [index for index, (_, table) in enumerate(groups) if table == name]:
        return of_table
    if isinstance(name, int) or name.isdecimal():
        if not 1 <= int(name) <= len(groups):
            raise InputError(f"{key} has position {name}. Use 1 to {len(groups)}.")
        return [int(name) - 1]
    raise InputError(f"{key} has {name!r}, which is no group. {suggest(name, names)}")


def count_of_share(share: float, total: int, key: str, things: str) -> int:
    count = int((Decimal(str(share)) * total).quantize(0, ROUND_HALF_UP))
    if share and not count:
        raise InputError(
            f"{key} is {share:g} of {total} {things}, which rounds to none. Raise it, or write 0."
        )
    return count


def plan_cells(entry: Dif, groups: int, items: int, key: str) -> dict[str, Any]:
    """Give the recipe's `cells` and `cell_count`, if the entry draws cells."""
    ways = entry.given(*CELL_KEYS)
    if not ways:
        return {}
    if other := [*ways[1:], *entry.given("table", "changes", "along", "when")]:
        raise InputError(f"{key} has both {ways[0]} and {other[0]}. Keep one.")
    way, count = ways[0], getattr(entry, ways[0])
    most = {"all": groups * items, "item": groups, "group": items}[CELL_KEYS[way]]
    if way == "cell_share":
        count = count_of_share(count, most, f"{key}.{way}", "cells")
    if count > most and items:
        raise InputError(
            f"{key}.{way} is {count}, but its {items} item(s) in {groups} group(s) allow {most}."
        )
    return {"cells": CELL_KEYS[way], "cell_count": count}


def plan_contrast(
    entry: Dif, persons: PersonsRecipe, groups: Sequence[int], key: str
) -> ContrastRecipe | None:
    """`groups` are the entry's, or empty if it has them all."""
    cuts = entry.given("cut", "quantile")
    if len(cuts) > 1:
        raise InputError(f"{key} has both cut and quantile. Keep one.")
    if cuts and not entry.along:
        raise InputError(f"{key}.{cuts[0]} needs along, the covariate to cut. Add it.")
    if not entry.along and not entry.when:
        return None
    if entry.along:
        along = _find_covariate(entry.along, persons, f"{key}.along")
        if along.kind == "nominal" or (cuts and along.levels):
            raise InputError(
                f"{key}.along is {along.name}, which is {along.kind}. Name the levels that have "
                f'the DIF instead, as in when = {{ {along.name} = "{along.levels[-1]}" }}.'
            )
    when = []
    for name, levels in sorted((entry.when or {}).items()):
        covariate = _find_covariate(name, persons, f"{key}.when")
        when.append((name, _find_levels(covariate, levels, f"{key}.when.{name}")))
    cut, quantile = canonical([entry.cut, entry.quantile])
    return ContrastRecipe(entry.along, cut, quantile, tuple(when), tuple(groups))


def _find_covariate(name: str, persons: PersonsRecipe, key: str) -> CovariateRecipe:
    known = [covariate.name for covariate in persons.covariates]
    if name not in known:
        advice = suggest(name, known) if known else f"Add [covariates.{name}]."
        raise InputError(f"{key} has {name!r}, which is no covariate. {advice}")
    return persons.covariate(name)


def _find_levels(covariate: CovariateRecipe, given: Any, key: str) -> tuple[int, ...]:
    if not covariate.levels:
        raise InputError(f'{key} is continuous. Write along = "{covariate.name}", with any cut.')
    codes = set()
    for level in given if isinstance(given, list) else [given]:
        if (label := str(label_of(level))) not in covariate.levels:
            raise InputError(f"{key} has no level {label!r}. {suggest(label, covariate.levels)}")
        codes.add(covariate.levels.index(label))
    if not codes:
        raise InputError(f"{key} names no level. Give at least one.")
    return tuple(sorted(codes))
