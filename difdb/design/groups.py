"""The groups of a cell: their names, sizes, abilities and missing responses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from difdb.design import language, limits
from difdb.design.factors import Factors, label_of
from difdb.design.parameters import (
    Distribution,
    Spaced,
    per_item,
    require_drawn,
    resolve_distribution,
)
from difdb.design.person_keys import Ability, ForGroups, Group
from difdb.design.plain_tables import GroupRows
from difdb.design.test_plan import ItemList
from difdb.design.validation import canonical, validate
from difdb.errors import InputError
from difdb.model.recipes import (
    STANDARD_NORMAL,
    BookletRecipe,
    DistributionRecipe,
    Drawn,
    ImpactRecipe,
    MissingRecipe,
)
from difdb.simulate.distributions import draw, moments, quadrature
from difdb.simulate.streams import Draws

REFERENCE = "reference"


@dataclass(frozen=True, eq=False)
class GroupPlan:
    name: str
    given: Group
    """With the group's own size, if its table makes several."""
    ability: DistributionRecipe
    impact: ImpactRecipe | None
    table: str
    """The name of the table in `[groups]` that made it."""

    @property
    def key(self) -> str:
        return f"groups.{self.table}"

    @property
    def source(self) -> str | None:
        """The value of the population's group column that this group is drawn from."""
        return label_of(self.given.source)


def read_group_tables(design: dict[str, Any], factors: Factors, folder: Path) -> dict[str, Any]:
    """Put checked rows in place of each table of groups."""
    read = partial(GroupRows.read, folder=folder, most=limits.GROUPS)
    factors.read_tables(design, ["groups", "*", "table"], read)
    return design


def plan_groups(given: Any, study: str) -> tuple[GroupPlan, ...]:
    """Resolve [groups], with the reference group first and the others in the file's order.

    Without a group of that name, the reference group is the first that a count or a table makes.
    """
    tables = validate(language.Groups, given, "groups")
    plans: list[GroupPlan] = []
    for name, table in tables.items():
        plans += _plan_table(name, table, study)
        limits.check_limit(len(plans), limits.GROUPS, "There are {} groups or more", "Use fewer.")
    names = Counter(plan.name for plan in plans)
    if not plans or not (REFERENCE in names or plans[0].given.given("count", "table")):
        raise InputError(needs_two_groups(list(names)))
    if len(names) < len(plans):
        raise InputError(f"groups has {names.most_common(1)[0][0]!r} twice. Rename one.")
    return tuple(sorted(plans, key=lambda plan: plan.name != REFERENCE))


def needs_two_groups(names: Sequence[str]) -> str:
    return (
        f"groups has {', '.join(names) or 'nothing'}. Give [groups.reference] and at least "
        "one focal group, such as [groups.focal]."
    )


def _plan_table(name: str, given: Group, study: str) -> Iterator[GroupPlan]:
    key, is_several = f"groups.{name}", bool(given.given("count", "table"))
    if is_several and name == REFERENCE:
        raise InputError(
            f"{key} is one group, so it takes no count or table. Under another name, the first "
            "group that they make is the reference group."
        )
    rows = given.table.rows[: given.count] if given.table else [{}] * (given.count or 1)
    if given.count and given.count > len(rows):
        raise InputError(f"{key}.count is {given.count}, but its table has {len(rows)} rows.")
    ability = given.ability or Ability()
    keys = ability.model_dump(exclude_unset=True, exclude={"mean", "sd", "drawn"})
    columns = {"size": _sizes(given, len(rows), key, study)}
    for moment in ability.given("mean", "sd"):
        columns[moment] = _for_each(getattr(ability, moment), len(rows), f"{key}.ability.{moment}")
    for column, values in columns.items():
        if values[0] is not None and any(column in row for row in rows):
            raise InputError(f"{key}.table has {column}, which is also given beside it. Keep one.")
    for index, row in enumerate(rows):
        own = {column: values[index] for column, values in columns.items()} | dict(row)
        label = own.pop("group", f"{name}_{index + 1}" if is_several else name)
        group = given.model_copy(update={"size": own.pop("size")})
        shape, impact = _plan_ability(keys | own, ability.drawn, f"{key}.ability")
        yield GroupPlan(label, group, shape, impact, name)


def _for_each(given: Any, count: int, key: str) -> list[Any]:
    if isinstance(given, list) and len(given) != count:
        raise InputError(f"{key} has {len(given)} values for {count} group(s). Give one for each.")
    if isinstance(given, Spaced):
        given = per_item(given, count, key)
    return given if isinstance(given, list) else [given] * count


def _sizes(given: Group, count: int, key: str, study: str) -> list[Any]:
    if not isinstance(given.size, ForGroups):
        return _for_each(given.size, count, f"{key}.size")
    if given.size.drawn != "study":
        raise InputError(f'{key}.size is drawn once, for all conditions. Write drawn = "study".')
    uniforms = Draws([study]).uniforms(f"sizes/{key}", count)[0]
    sizes = [
        round(size) for size in draw(resolve_distribution(given.size, f"{key}.size"), uniforms)
    ]
    if min(sizes) < 2 or max(sizes) > limits.GROUP_SIZE:
        raise InputError(
            f"{key}.size draws {min(sizes):,} to {max(sizes):,} persons, but a group needs 2 to "
            f"{limits.GROUP_SIZE:,}. Bound it with min and max."
        )
    return sizes


def _plan_ability(
    keys: dict[str, Any], common_drawn: Drawn | None, key: str
) -> tuple[DistributionRecipe, ImpactRecipe | None]:
    if not keys:
        return STANDARD_NORMAL, None
    drawn = {name: x for name, x in keys.items() if isinstance(x, ForGroups)}
    if not drawn:
        return resolve_distribution(validate(Distribution, keys, key), key), None
    if bounds := sorted(keys.keys() & {"min", "max"}):
        raise InputError(f"{key} is drawn anew, so it takes no {bounds[0]}. Remove it.")
    shape = resolve_distribution(validate(Distribution, keys | {"mean": 0, "sd": 1}, key), key)
    fixed = {"mean": 0, "sd": 1} | {name: keys[name] for name in keys.keys() & {"mean", "sd"}}
    impact = ImpactRecipe(**canonical(fixed))
    for name, given in drawn.items():
        when = require_drawn(given.drawn or common_drawn, f"{key}.{name}")
        distribution = resolve_distribution(given, f"{key}.{name}")
        values = quadrature(distribution, stride=1)[0]
        if values.min() < (1e-6 if name == "sd" else -100) or values.max() > 100:
            raise InputError(
                f"{key}.{name} can be drawn from {values.min():.3g} to {values.max():.3g}. Bound "
                f"it with min and max{', above 0' if name == 'sd' else ''}."
            )
        impact = replace(impact, **{name: distribution, f"{name}_drawn": when})  # type: ignore[arg-type]
    if isinstance(impact.mean, DistributionRecipe):
        impact = replace(impact, mean_sd=float(f"{moments(impact.mean)[1]:.6g}"))
    return shape, impact


def group_sizes(groups: Sequence[GroupPlan], sizes: Any) -> list[int]:
    """Give each group's size, from its own `size` or from the design's `sizes`."""
    for group in groups:
        if group.given.size is None and sizes is None:
            raise InputError(
                f"{group.key}.size is missing. Add it, or give sizes above the first table."
            )
        if group.given.size is not None and sizes is not None:
            raise InputError(f"Both sizes and {group.key}.size are given. Keep one.")
    if isinstance(sizes, language.Total):
        return _split(sizes, groups)
    if isinstance(sizes, list):
        return _one_each(sizes, groups, "sizes")
    return [group.given.size or sizes for group in groups]


def _one_each(values: list[Any], groups: Sequence[GroupPlan], key: str) -> list[Any]:
    if len(values) != len(groups):
        names = ", ".join(group.name for group in groups)
        raise InputError(f"{key} has {len(values)} value(s). Give one for each of {names}.")
    return values


def _split(sizes: language.Total, groups: Sequence[GroupPlan]) -> list[int]:
    """Divide the total by largest remainders; a tie favours the earlier group."""
    ratio = (
        sizes.ratio if isinstance(sizes.ratio, list) else [sizes.ratio, *[1] * (len(groups) - 1)]
    )
    weights = [Fraction(str(each)) for each in _one_each(ratio, groups, "sizes.ratio")]
    exact = [sizes.total * weight / sum(weights) for weight in weights]
    whole = [int(each) for each in exact]
    by_remainder = sorted(range(len(groups)), key=lambda index: whole[index] - exact[index])
    for index in by_remainder[: sizes.total - sum(whole)]:
        whole[index] += 1
    for group, size in zip(groups, whole, strict=True):
        if not 2 <= size <= limits.GROUP_SIZE:
            raise InputError(
                f"sizes gives the group {group.name} {size:,} person(s), but it needs 2 to "
                f"{limits.GROUP_SIZE:,}. Change the total or the ratio."
            )
    return whole


def plan_missing(
    group: GroupPlan, items: ItemList, booklets: Sequence[BookletRecipe]
) -> MissingRecipe | None:
    """Give None if no response of the group is blanked."""
    given, key = group.given.missing, f"{group.key}.missing"
    if given is None:
        return None
    if not given.given("rate", "wrong_rate", "unfinished"):
        raise InputError(f"{key} blanks nothing. Give rate or unfinished.")
    missing: dict[str, Any] = {}
    if (given.rate or given.wrong_rate) and given.items != []:
        missing["rate"] = canonical(given.rate)
        if given.wrong_rate not in (None, given.rate):
            missing["wrong_rate"] = canonical(given.wrong_rate)
        if given.items:
            chosen = sorted(items.find(given.items, f"{key}.items"))
            missing["items"] = tuple([items.names[item] for item in chosen])
    if given.unfinished:
        shortest = min(map(len, [each.items for each in booklets] or items.forms))
        if given.last is None or given.last > shortest:
            raise InputError(
                f"{key}.unfinished needs last, the most items that a person leaves. "
                f"Give 1 to {shortest}."
            )
        missing |= {"unfinished": canonical(given.unfinished), "last": given.last}
    return MissingRecipe(**missing, as_wrong=bool(given.as_wrong)) if missing else None
