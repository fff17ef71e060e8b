"""DIF procedures on real responses, with no database."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from difdb import methods
from difdb.errors import InputError, suggest
from difdb.files import Responses
from difdb.methods.registry import find_method
from difdb.model.choices import Adjustment, check_choice
from difdb.model.study import GROUP, Analysis
from difdb.model.table import Table
from difdb.plugins.pools import lasting_workers
from difdb.report.analyze_layout import title_of, was_tested
from difdb.saving import format_of
from difdb.workflows.arguments import Modules, as_list, load_methods
from difdb.workflows.item_results import (
    adjust_p_values,
    has_only_estimates,
    item_rows,
    method_notes,
)
from difdb.workflows.real_responses import Label, describe_responses, read_scored

_P_VALUES = {None: "p-value", "holm": "Holm-adjusted p-value", "bh": "Benjamini-Hochberg p-value"}


@lasting_workers()
def analyze(
    data: Any,
    *,
    group: Any = None,
    reference: Label | None = None,
    method: str | Sequence[str] = "mh",
    options: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    adjust: Adjustment | None = None,
    seed: int = 0,
    methods_from: Modules = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    **layout: Any,
) -> Table:
    """Test each item for DIF, and give a row for each method and item.

    With three or more groups, a method for two tests each focal group against the reference, and
    the column `focal` says which. If no item can be tested at all, that is an InputError.

    Args:
        data: The path of a text table, a workbook, or an SPSS, Stata, SAS, R or Parquet file; a
            data frame; a dict of columns; or a [person, item] array, whose items are named "1", ...
        group: The column of groups or, for data in memory, each person's group. Methods that
            test along a covariate need none.
        reference: The reference group's value.
        method: One or several methods. "NAME=METHOD" gives one a name of its own.
        options: The methods' options. "KEY" goes to each method that has it, "NAME.KEY" to one.
        alpha: The level at which an item is flagged.
        adjust: "holm" or "bh", to flag on those p-values in place of the plain ones.
        seed: For methods that draw random numbers.
        methods_from: Modules, .py files or .R files that define methods of your own.
        out: An .html, .docx, .md or .tex file for a report, with the flagged items' curves.
        overwrite: Replace `out` if it exists.
        **layout: `focal`, `items`, `ignore`, `missing`, `scores`, `key`, `reverse`, `as_scored`,
            `counts`, `weights`, `covariates`, `nominal`, `order`, `long`, `sheet`, `fixed`, `split`
            and `encoding`, as in `difdb.files.Layout`. Like `group`, `counts` and `weights` may be
            the values themselves.

    Example:
        >>> table = analyze("exam.csv", group="sex", reference="F", method=["mh", "logistic"])
        >>> [row["item"] for row in table if row["flagged"]]  # doctest: +SKIP
    """
    _check_settings(alpha, adjust, seed)
    load_methods(methods_from)
    analyses = _resolve(as_list(method), options or {})
    if out is None:
        return _test(_read(data, group, reference, analyses, layout), analyses, alpha, adjust, seed)
    from difdb.report.item_report import Analysed, item_document  # Matplotlib loads slowly
    from difdb.report.writing import DOCUMENT_FORMATS, report_files

    ending = format_of(Path(out), DOCUMENT_FORMATS, "a report")
    with report_files(Path(out), overwrite) as files:  # a bad name is refused before any work
        scored = _read(data, group, reference, analyses, layout)
        table = _test(scored, analyses, alpha, adjust, seed)
        analysed = Analysed(
            f"DIF in {Path(data).name}" if isinstance(data, str | PathLike) else "DIF",
            table,
            scored.as_data_sets(seed=0),
            scored.group_names,
            f"its {_P_VALUES[adjust]} is at most {alpha:g}",
            [source for analysis in analyses for source in methods.sources(analysis)],
        )
        files.write(item_document(analysed), ending)
    return table


def _test(
    scored: Responses,
    analyses: Sequence[Analysis],
    alpha: float,
    adjust: Adjustment | None,
    seed: int,
) -> Table:
    for analysis in analyses:  # so that nothing is refused after a long computation
        _fit_to_method(analysis, scored)
    notes = [*scored.notes, describe_responses(scored)]
    rows: list[dict[str, Any]] = []
    findings, has_results = [], False
    data_sets = cache(partial(Responses.as_data_sets, seed=seed))  # methods share their work on one
    pairs = cache(scored.of_two_groups)
    for analysis in analyses:
        notes.append(f"{analysis.name}: {methods.describe(analysis)}")
        comparisons, first_row = [({"method": analysis.name}, scored)], len(rows)
        if _goes_by_pairs(analysis, scored):
            comparisons = [
                ({"method": analysis.name, "focal": name}, pairs(focal))
                for focal, name in enumerate(scored.group_names[1:], 1)
            ]
        for keys, compared in comparisons:
            fitted = _fit_to_method(analysis, compared)
            statistics = methods.compute(analysis, data_sets(fitted))
            found = item_rows(statistics, compared, alpha)
            rows += [keys | row for row in found]
            said = method_notes(statistics, found, compared)
            if fitted is not compared:
                said.insert(0, "every item has only two scores, which count as 0 and 1.")
            findings += [f"{title_of(keys)}: {note}" for note in said]
            has_results |= any(map(was_tested, found)) or has_only_estimates(statistics)
        adjust_p_values(rows[first_row:], alpha, adjust)
    if not has_results:
        raise InputError("\n".join(["No item could be tested.", *findings, *notes]))
    return _table(rows, [*notes, *findings])


def list_methods(name: str | None = None, *, methods_from: Modules = ()) -> Table:
    """List every method, or the named one: a row for the method, then one for each option."""
    load_methods(methods_from)
    table = methods.list_methods()
    if name is None:
        return table
    find_method(name)
    return Table(table.columns, [row for row in table.rows if row[0] == name])


def _check_settings(alpha: float, adjust: Adjustment | None, seed: int) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a level between 0 and 1, such as 0.05.")
    check_choice("adjust", adjust, Adjustment, optional=True)
    if not 0 <= seed < 2**64:
        raise InputError(f"seed is {seed}. Give a whole number from 0 to 2^64 - 1.")


def _resolve(entries: Sequence[str], options: Mapping[str, Any]) -> list[Analysis]:
    named = {entry.split("=")[0]: find_method(entry.split("=", 1)[-1]) for entry in entries}
    if not named or len(named) < len(entries):
        raise InputError(
            "Name each method once. To run one with two sets of options, give each run a name, "
            "as in low=mh."
        )
    given: dict[str, dict[str, Any]] = {name: {} for name in named}
    for key in sorted(options, key=lambda key: "." in key):  # one method's own setting wins
        name, _, option = key.rpartition(".")
        if name and name not in named:
            raise InputError(f"The option {key!r} is for no method here. {suggest(name, named)}")
        takers = [each for each in named if named[each].has_option(option)]
        for each in [name] if name else takers or named:  # with no taker, the first refuses it
            given[each][option] = options[key]
    return [
        methods.resolve_analysis(name, found.name, given[name], from_text=True, real_data=True)
        for name, found in named.items()
    ]


def _read(
    data: Any,
    group: Any,
    reference: Label | None,
    analyses: Sequence[Analysis],
    given: Mapping[str, Any],
) -> Responses:
    along = list(as_list(given.get("covariates") or ()))
    for analysis in analyses:
        moderators = (
            find_method(analysis.method).options.model_validate(analysis.options).moderators()
        )
        if GROUP in moderators and group is None:
            raise InputError(
                f"{analysis.name} compares groups here. Give the options 'group' and 'reference'; "
                "or test along a covariate, with score_test, logistic, mnlfa or lasso."
            )
        along += [name for name in moderators if name != GROUP]
    strata = [name for name in _columns_named(analyses, "stratify_by") if name not in along]
    options = dict(given)
    options["covariates"] = list(dict.fromkeys([*along, *strata]))
    options["nominal"] = [*as_list(given.get("nominal") or ()), *strata]
    return read_scored(data, group, reference, options, _columns_named(analyses, "match_on"))


def _columns_named(analyses: Sequence[Analysis], option: str) -> list[str]:
    return list(
        dict.fromkeys(each.options[option] for each in analyses if each.options.get(option))
    )


def _goes_by_pairs(analysis: Analysis, scored: Responses) -> bool:
    method = find_method(analysis.method)
    in_turn = analysis.options.get("per_group") and not method.tests_each_group
    return len(scored.group_names) > 2 and bool(in_turn or not method.many_groups)


def _fit_to_method(analysis: Analysis, scored: Responses) -> Responses:
    """Give responses that the analysis can take, or its refusal."""
    try:
        _check(analysis, scored)
    except InputError:
        dichotomous = scored.as_dichotomous()
        if dichotomous is None:
            raise
        _check(analysis, dichotomous)
        return dichotomous
    return scored


def _check(analysis: Analysis, scored: Responses) -> None:
    levels = {name: max(each.distinct, 1) for name, each in scored.covariates.items()}
    methods.check_analysis(
        analysis,
        item_names=scored.item_names,
        item_blocks=None,
        categories=scored.categories,
        group_count=2 if _goes_by_pairs(analysis, scored) else len(scored.group_names),
        has_truth=False,
        covariates=dict.fromkeys(scored.criteria, 1) | levels,
        weighted=scored.weights is not None,
    )


def _table(rows: Sequence[Mapping[str, Any]], notes: Sequence[str]) -> Table:
    keys = ["method", "focal"] if any("focal" in row for row in rows) else ["method"]
    names = tuple(dict.fromkeys([*keys, *(name for row in rows for name in row)]))
    return Table(names, [tuple(row.get(name) for name in names) for row in rows], tuple(notes))
