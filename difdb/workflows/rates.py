"""Rates, paired comparisons of them, and the check of the null distribution."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.query_options import FLAG_RULE, OF_COMPARE, OF_NULL_CHECK, OF_RATES, QueryOptions
from difdb.model.stored import StoredStudy
from difdb.model.table import Table
from difdb.report.rates_layout import with_levels_apart
from difdb.store.labels import with_printed_names
from difdb.store.location import Target
from difdb.store.replications import ALL_REPLICATIONS
from difdb.summarize.comparison import comparison_table
from difdb.summarize.effects import check_true_effects
from difdb.summarize.estimate_comparison import estimate_comparison_table
from difdb.summarize.flag_sums import add_up_at_cutoffs
from difdb.summarize.nulls import NullCheck, ask_of_nulls, check_nulls
from difdb.summarize.pooled_rates import with_each_study
from difdb.summarize.pooling import ask_together
from difdb.summarize.questions import Request, ask, ask_one
from difdb.summarize.rates import Summary, rate_table
from difdb.summarize.truths import Truths, parse_truths
from difdb.workflows.arguments import Studies, as_list, per_analysis, study_name, study_names
from difdb.workflows.queries import (
    one_cutoff_at_a_time,
    read_request,
    reading_studies,
    refuse_options,
    takes_query_options,
)


@takes_query_options(OF_RATES)
def rates(*studies: Studies, db: Target = None, **options: Unpack[QueryOptions]) -> Table:
    """Give detection and false-positive rates, as proportions, with their Monte Carlo errors.

    Args:
        studies: the studies' names, or a list of them; by default all.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.

    Example:
        rates("kennedy-1994", by="n", where="dif_size >= 0.6", alpha=0.05).to_pandas()
    """
    requests = [read_request(x, studies_named=bool(studies)) for x in one_cutoff_at_a_time(options)]
    truths: Truths | None = None
    if options["effects"] or options["true_effect"] is not None:
        truths = parse_truths(per_analysis(options["true_effect"]), "--true-effect")
    pooled = options["pool"] or options["each_study"]
    summary = Summary(options["weight"], pooled, options["bradley"], truths, options["fixed"])
    reading = reading_studies(db, study_names(studies), options["retired"], options["revision"])
    with reading as (connection, chosen):
        tables = _rates(connection, chosen, requests, summary, options["each_study"])
    if len(tables) == 1:
        return tables[0]
    # An analysis with fewer cut-offs, or none, has the same rows in several.
    rows = dict.fromkeys(tuple(row) for table in tables for row in table.rows)
    notes = dict.fromkeys(note for table in tables for note in table.notes)
    return replace(tables[0], rows=list(rows), notes=tuple(notes))


def _rates(
    connection: sa.Connection,
    studies: Sequence[StoredStudy],
    requests: Sequence[Request],
    summary: Summary,
    each_study: bool,
) -> list[Table]:
    """Give a table for each request. They differ only in their cut-offs."""
    notes: Sequence[str] = ()
    if summary.pooled:
        pools = [ask_together(connection, studies, request) for request in requests]
        asked, notes = [pool.questions for pool in pools], pools[0].notes
        if summary.effects:
            summary = replace(summary, effects=pools[0].names.by_common_name(summary.effects))
    else:
        asked = [ask(connection, studies, request) for request in requests]
    if summary.effects:
        check_true_effects(connection, asked[0], summary.effects)
    tables = []
    for questions, sums in zip(asked, add_up_at_cutoffs(connection, asked), strict=True):
        table = rate_table(connection, questions, summary, sums)
        if each_study:
            apart = rate_table(connection, questions, replace(summary, pooled=False), sums)
            table = with_each_study(table, apart)
        table = replace(table, notes=(*notes, *table.notes))
        tables.append(with_levels_apart(with_printed_names(connection, studies, table)))
    return tables


@takes_query_options(OF_COMPARE)
def compare(
    study: str, a: str, b: str, *, db: Target = None, **options: Unpack[QueryOptions]
) -> Table:
    """Give the paired difference of two rates, A's minus B's, and how often the two agree.

    Only the items and data sets that both have tested count. `a` and `b` are analyses or rules.
    With `name`, it compares that estimate of the two in place of their flags.

    Example:
        compare("kennedy-1994", "lr_uniform", "mh", by="n", alpha=0.05).to_pandas()
    """
    options["analysis"] = [a, b]
    request = read_request(options)
    if request.names[0] == request.names[1]:
        raise InputError(f"Both sides are {a!r}. Name two different analyses or rules.")
    names = as_list(options["name"])
    truths = parse_truths(per_analysis(options["truth"]), "--truth")
    if len(names) > 1 or (truths and not names):
        raise InputError("Give one --name: the estimate to compare.")
    if names:
        refuse_options(options, (*FLAG_RULE, "familywise"), "--name compares estimates, not flags")
    reading = reading_studies(db, [study_name(study)], options["retired"], options["revision"])
    with reading as (connection, chosen):
        question = ask_one(connection, chosen[0], request)
        if question.notes:
            raise InputError(" ".join(["These cannot be compared so.", *question.notes]))
        if names:
            table = estimate_comparison_table(
                connection,
                question,
                names[0],
                truths=truths,
                alphas=list(request.alphas),
                weight=options["weight"],
            )
        else:
            table = comparison_table(connection, question, options["weight"])
        return with_printed_names(connection, chosen, table)


@takes_query_options(OF_NULL_CHECK)
def null_check(
    *studies: Studies,
    db: Target = None,
    replications: int | None = None,
    **options: Unpack[QueryOptions],
) -> NullCheck:
    """Test whether the p-values of items without DIF are uniform, and give their QQ plots' points.

    Rules and methods without a p-value have no rows. `replications` keeps to the first so many of
    each condition.

    Example:
        null_check("kennedy-1994", by="n").tests.to_pandas()
    """
    request = read_request(options, studies_named=bool(studies))
    with reading_studies(db, study_names(studies), options["retired"]) as (connection, chosen):
        questions = ask_of_nulls(connection, chosen, request)
        check = check_nulls(connection, questions, replications or ALL_REPLICATIONS)
        tables = check.tests, check.quantiles
        return NullCheck(*(with_printed_names(connection, chosen, each) for each in tables))
