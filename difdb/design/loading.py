"""From a design to a study: every cell, and the conditions that they share."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from difdb.design import language, limits
from difdb.design.analyses import check_analyses, read_analyses, read_rules
from difdb.design.bundled import find_design
from difdb.design.crossing import list_cells, override_replications
from difdb.design.document import write_document
from difdb.design.drafts import Draft, Setting
from difdb.design.factors import Factors, Labels, Varying, in_condition
from difdb.design.groups import (
    GroupPlan,
    group_sizes,
    needs_two_groups,
    plan_groups,
    read_group_tables,
)
from difdb.design.labels import check_labels
from difdb.design.modelled import ModelledConditions
from difdb.design.option_factors import check_following, expand_analyses, factors_followed
from difdb.design.python_values import as_plain_design
from difdb.design.reading import DataFiles, normalize_design, read_design
from difdb.design.upgrades import StoredDocument, settle_distributions, upgrade_document
from difdb.design.validation import located, validate
from difdb.errors import InputError
from difdb.model.stored import Asked, Part, cell_part
from difdb.model.study import Cell, Condition, Population, Study

if TYPE_CHECKING:
    from difdb.design.generated import GeneratedConditions


class _Conditions(Protocol):
    def draft(self, labels: Labels, groups: tuple[GroupPlan, ...], sizes: list[int]) -> Setting: ...

    def finish(self, drafts: Sequence[Draft]) -> Iterator[Condition]: ...


def load_design(
    source: str | Path | Mapping[str, Any],
    *,
    replications: int | None = None,
    populations: Sequence[Population] = (),
    stored_document: StoredDocument = lambda name: None,
) -> Study:
    """Resolve everything in a design: a file, a bundled study's name, or a dict of its keys.

    Files that a dict names are looked for in the current folder. `replications` replaces the count
    of every cell. `populations` stand in for the response files that a stored design names.
    `stored_document` gives that of the study with a name, if there is one, whose distributions
    keep their meaning. Any fault raises InputError.
    """
    if replications is not None:
        validate(language.Replications, replications, "The number of replications")
    if isinstance(source, Mapping):
        with as_plain_design(source) as plain:
            return _expand(plain, DataFiles(Path(), populations), replications, stored_document)
    path = find_design(source)
    with located(f"{source}: "):
        files = DataFiles(path.parent, populations)
        return _expand(read_design(path), files, replications, stored_document)


def load_stored_design(document: str, populations: Sequence[Population]) -> Study:
    return load_design(tomllib.loads(upgrade_document(document)), populations=populations)


def asked_by(document: str, populations: Sequence[Population]) -> Asked:
    """What a stored design asks for. This needs none of its methods, and draws no test."""
    design = normalize_design(tomllib.loads(upgrade_document(document)))
    fixed = _read_fixed(design)
    factors = Factors(fixed.factors)
    cells, counts = _list_cells(design, fixed, factors)
    if "generator" in design:
        keys = list(map(_generated(design, fixed, factors).key, cells))
    else:
        _, drafts = _draft_cells(design, fixed, factors, cells, DataFiles(Path(), populations))
        keys = [draft.key for draft in drafts]
    asked: Asked = {Part("alpha", alpha): None for alpha in fixed.alphas}
    for name, levels in factors.levels.items():
        asked[Part("factor", name)] = None
        for label in levels:
            asked[Part("level", (name, label))] = None
    for labels, key, count in zip(cells, keys, counts, strict=True):
        cell = Cell(labels, key, count)
        asked[cell_part(cell)] = cell
    return asked | {Part("analysis", name): None for name in [*fixed.analyses, *fixed.rules]}


def _expand(
    given: Mapping[str, Any],
    files: DataFiles,
    replications: int | None,
    stored_document: StoredDocument,
) -> Study:
    design = normalize_design(given)
    _refuse_absent(design)
    design = expand_analyses(design)
    fixed = _read_fixed(design)
    analyses = read_analyses(fixed.analyses)
    rules = read_rules(fixed.rules, analyses)
    factors = Factors(fixed.factors)
    _refuse_unused(factors, design)
    check_labels(fixed.labels, factors.levels, [*fixed.analyses, *fixed.rules])
    cells, counts = _list_cells(design, fixed, factors)
    settle_distributions(design, factors, stored_document)
    source: _Conditions | GeneratedConditions
    if "generator" in design:
        source = _generated(design, fixed, factors)
        drafts = source.drafts(cells)
    else:
        source, drafts = _draft_cells(design, fixed, factors, cells, files)
    check_following(analyses, factors, cells, drafts)
    distinct: dict[str, Draft] = {}
    for draft in drafts:
        distinct.setdefault(draft.key, draft)
    check_analyses([each for each in analyses if not each.following], distinct.values())
    conditions = {each.key: each for each in source.finish(list(distinct.values()))}
    return Study(
        name=fixed.name,
        description=fixed.description,
        seed=fixed.seed,
        alphas=tuple(dict.fromkeys(fixed.alphas)),
        factors=factors.as_records(),
        cells=tuple(
            Cell(labels, draft.key, replications or count)
            for labels, draft, count in zip(cells, drafts, counts, strict=True)
        ),
        conditions=tuple(conditions[key] for key in distinct),
        analyses=analyses,
        rules=rules,
        document=write_document(design, factors, analyses, replications),
        seed_name=fixed.seed_name,
        tags=tuple(fixed.tags),
    )


def _refuse_absent(design: dict[str, Any]) -> None:
    for key in "name", "seed", "replications":
        if key not in design:  # written further down, it belongs to the table above it
            raise InputError(f"{key} is missing. Add it above the first table.")
    if "analyses" not in design:
        raise InputError(
            'analyses is missing. Add a table such as [analyses.mh] with method = "mh".'
        )


def _refuse_unused(factors: Factors, design: dict[str, Any]) -> None:
    used = {name for key in language.VARYING for name in factors.used_by(design.get(key), key)}
    used |= factors_followed(design)
    for name in factors.levels:
        if name not in used:
            raise InputError(
                f'factors.{name} is never used. Write "${name}" where it belongs, or remove it.'
            )


def _read_fixed(design: dict[str, Any]) -> language.Fixed:
    """Read the keys that no factor can vary."""
    given = {key: value for key, value in design.items() if key not in language.VARYING}
    fixed: language.Fixed = validate(language.Fixed, given, "")
    return fixed


def _list_cells(
    design: dict[str, Any], fixed: language.Fixed, factors: Factors
) -> tuple[Sequence[Labels], Sequence[int]]:
    """Give each cell's labels, and its number of replications."""
    crossing = fixed.crossing or language.Crossing()
    cells = list_cells(factors, crossing)
    read = partial(validate, language.Replications, key="replications")
    count = Varying(factors, design["replications"], "replications", read)
    counts = [count.at(labels) for labels in cells]
    return cells, override_replications(factors, crossing, cells, counts)


def _seed_of(fixed: language.Fixed) -> str:
    return f"{fixed.seed_name or fixed.name}/{fixed.seed}"


def _generated(
    design: dict[str, Any], fixed: language.Fixed, factors: Factors
) -> "GeneratedConditions":
    from difdb.design.generated import GeneratedConditions  # most designs need no workers

    return GeneratedConditions(design, factors, _seed_of(fixed))


def _draft_cells(
    design: dict[str, Any],
    fixed: language.Fixed,
    factors: Factors,
    cells: Sequence[Labels],
    files: DataFiles,
) -> tuple[_Conditions, list[Draft]]:
    study = _seed_of(fixed)
    source: _Conditions
    if "population" in design:
        from difdb.design.sampled import SampledConditions  # the file readers load slowly

        source = SampledConditions(design, factors, files)
    else:
        source = ModelledConditions(design, factors, files.folder, study)
    groups = _vary_groups(design, factors, files.folder, study)
    count = 0
    for labels in cells:
        count += len(plans := groups.at(labels))
        if len(plans) == 1 and not design.get("covariates"):
            raise InputError(needs_two_groups([plans[0].name]))
        limits.check_limit(
            count, limits.ALL_GROUPS, "The cells have {} groups or more", "Use fewer."
        )
    sizes = Varying(factors, design.get("sizes"), "sizes", _read_sizes)
    drafts = []
    for labels in cells:
        with in_condition(labels):
            plans = groups.at(labels)
            setting = source.draft(labels, plans, group_sizes(plans, sizes.at(labels)))
            drafts.append(Draft.of(setting, plans, labels, study))
    return source, drafts


def _vary_groups(
    design: dict[str, Any], factors: Factors, folder: Path, study: str
) -> Varying[tuple[GroupPlan, ...]]:
    def plan(given: Any) -> tuple[GroupPlan, ...]:
        return plan_groups(read_group_tables({"groups": given}, factors, folder)["groups"], study)

    given = read_group_tables(design, factors, folder).get("groups", {"reference": {}, "focal": {}})
    return Varying(factors, given, "groups", plan)


def _read_sizes(given: Any) -> Any:
    return None if given is None else validate(language.Sizes, given, "sizes")
