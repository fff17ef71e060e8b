"""Meta-regression of items' rates and mean effects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.choices import RegressionModel, RegressionView, check_choice
from difdb.model.query_options import OF_REGRESS, QueryOptions
from difdb.model.stored import StoredStudy
from difdb.model.study import ITEM_COLUMNS
from difdb.model.table import Table
from difdb.stats.flags import PLAIN
from difdb.stats.regression.formulas import (
    OUTCOMES_OF_ESTIMATES,
    PROPORTIONS,
    ParsedFormula,
    names_in,
    read_formula,
)
from difdb.store.layouts import GROUP_COLUMNS
from difdb.store.location import Target
from difdb.summarize.analysis_columns import AnalysisColumns
from difdb.summarize.estimate_outcomes import EstimateFigure
from difdb.summarize.filters import parse_filters, tidy
from difdb.summarize.notes import fold_notes, left_out_notes
from difdb.summarize.pooling import Pool, ask_together
from difdb.summarize.questions import Request
from difdb.summarize.regression_cases import Cases, gather_cases
from difdb.summarize.regressions import DESCRIPTIVE_VIEWS, Fitting, Regression
from difdb.summarize.selection import CONDITION_COLUMNS
from difdb.summarize.truths import parse_truths
from difdb.workflows.arguments import Studies, as_list, per_analysis, study_names
from difdb.workflows.queries import read_request, reading_studies, takes_query_options


@takes_query_options(OF_REGRESS)
def regress(
    *studies: Studies,
    formula: str,
    db: Target = None,
    model: RegressionModel = "linear",
    show: RegressionView = "coefficients",
    at: str | Sequence[str] = (),
    **options: Unpack[QueryOptions],
) -> Table:
    """Regress rates (as proportions), mean effects or estimates on the conditions and items.

    There is one fit for each analysis and alpha. Unless `where` or the formula names `kind`, it is
    to the items with DIF, if any are selected. Within one study an observation is an item in a
    condition. Across studies the model is multilevel, with effects of studies and conditions.

    Args:
        formula: `rate` or `mean_effect` on factors, item columns, condition facts, `method`,
            options, `study` and `kind`, in Formulaic's notation. Parts of it run as Python, so
            write it yourself. With `name`, left of ~ stands that estimate's `mean`, `bias`, `mse`,
            `coverage` or `rejection_rate`.
        model: "linear", or "binomial" for the logits of rates.
        show: "coefficients", "fitted", or the "studies" with their weights; for the linear model
            also "shares" of the variance, the best "subsets", or "correlations".
        at: give predictions instead, at values such as "p_difference = 0.1 and n in (200, 400)".

    Example:
        regress("kennedy-1994", formula="rate ~ p_difference * n", analysis="mh", alpha=0.05)
    """
    check_choice("model", model, RegressionModel)
    check_choice("show", show, RegressionView)
    request = read_request(options, studies_named=bool(studies))
    fixed, weight = options["fixed"], options["weight"]
    if request.criteria.familywise:
        raise InputError("Regression is of single items, so it cannot be familywise.")
    if fixed and (weight != "auto" or show == "studies"):
        raise InputError("The studies' weights are those of the multilevel model. Drop --fixed.")
    with reading_studies(db, study_names(studies), options["retired"]) as (connection, chosen):
        levels: dict[str, list[float | str]] = defaultdict(list)
        for factor in (factor for study in chosen for factor in study.factors):
            levels[factor.name] += map(tidy, factor.values.values())
        known = [*levels, *ITEM_COLUMNS, *GROUP_COLUMNS, *CONDITION_COLUMNS, "study", "kind"]
        if not set(known).issuperset(names_in(formula)):
            known += AnalysisColumns(chosen).levels
        terms = read_formula(formula, known)
        if model == "binomial" and (terms.outcome not in PROPORTIONS or show in DESCRIPTIVE_VIEWS):
            raise InputError(
                "--model binomial is of rates, and shows coefficients or fitted values. "
                "For the rest, use --model linear."
            )
        estimate = _read_estimate(terms, options, request)
        multilevel = not fixed and (bool(at) or show not in DESCRIPTIVE_VIEWS)
        pool, sets = _observe(connection, chosen, request, terms, estimate, multilevel=multilevel)
        order = [each.label for question in pool.questions for each in question.procedures]
        regression = Regression(sets, order, Fitting(model, weight, fixed, levels))
        table = regression.table(terms.outcome, show, as_list(at))
        return replace(table, notes=(*_scope_notes(connection, pool, sets), *table.notes))


def _read_estimate(
    model: ParsedFormula, options: QueryOptions, request: Request
) -> EstimateFigure | None:
    names = as_list(options["name"])
    truths = parse_truths(per_analysis(options["truth"]), "--truth")
    if model.outcome not in OUTCOMES_OF_ESTIMATES:
        if names or truths:
            raise InputError(
                f"--name and --truth are of an estimate, which has no {model.outcome}. Left of ~, "
                f"write one of {', '.join(OUTCOMES_OF_ESTIMATES)}."
            )
        return None
    if len(names) != 1:
        raise InputError(f"Say of which one estimate the {model.outcome} is, with --name.")
    if replace(request.criteria, omit_undefined=False) != PLAIN:
        raise InputError("Flag rules are for tests of items, and not for estimates. Drop them.")
    return EstimateFigure(model.outcome, names[0], truths, list(dict.fromkeys(request.alphas)))


def _observe(
    connection: sa.Connection,
    studies: Sequence[StoredStudy],
    request: Request,
    model: ParsedFormula,
    estimate: EstimateFigure | None,
    *,
    multilevel: bool,
) -> tuple[Pool, list[Cases]]:
    named = {*model.variables, *(x.column for text in request.where for x in parse_filters(text))}
    by = [name for name in model.variables if name not in ("study", "kind")]
    kinds = [["kind = detection"], ["kind = false_positive"]]
    for kind in [[]] if "kind" in named or estimate else kinds:
        of_kind = replace(request, by=by, where=[*request.where, *kind])
        pool = ask_together(connection, studies, of_kind, join_methods=True)
        questions = pool.questions
        if estimate:
            estimate = replace(estimate, truths=pool.names.by_common_name(estimate.truths))
            questions = estimate.questions(questions, by_kind="kind" in named)
        if sets := gather_cases(connection, questions, model, estimate, multilevel=multilevel):
            break
    return pool, sets


def _scope_notes(connection: sa.Connection, pool: Pool, sets: Sequence[Cases]) -> list[str]:
    answered = {
        study for each in sets for outcome in each.rows for study in each.studies_of(outcome)
    }
    mixing = []
    for question in pool.questions:
        name = question.study.name
        if name in answered and (mixed := question.selection.mixed_factors(question.study)):
            mixing.append((name, f"{name}: the fit pools over {', '.join(mixed)}."))
    return [*pool.notes, *left_out_notes(connection, pool.questions, answered), *fold_notes(mixing)]
