"""Checking the null distribution of each statistic."""

from collections.abc import Sequence
from dataclasses import replace

from difdb.api.arguments import as_list
from difdb.api.asking import reading_studies
from difdb.records.study import Analysis
from difdb.store.location import Target
from difdb.store.replications import ALL_REPLICATIONS
from difdb.summarize.nulls import NullCheck, check_nulls
from difdb.summarize.questions import Request, ask


def null_check(
    *studies: str,
    db: Target = None,
    by: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    analysis: str | Sequence[str] = (),
    replications: int | None = None,
    retired: bool = False,
) -> NullCheck:
    """Test whether the p-values of items without DIF are uniform, and give their QQ plots' points.

    The arguments are those of `rates`. Rules and methods without a p-value have no rows.
    `replications` keeps to the first so many of each condition.

    Example:
        null_check("kennedy-1994", by="n").tests.to_pandas()
    """
    filters = [*as_list(where), "kind = false_positive"]
    any_alpha = [0.05]
    with reading_studies(db, studies, retired) as (connection, chosen):
        request = Request(as_list(by), filters, any_alpha, as_list(analysis))
        questions = [
            replace(
                question,
                measures=[x for x in question.measures if x.alpha and type(x.source) is Analysis],
            )
            for question in ask(connection, chosen, request)
        ]
        return check_nulls(connection, questions, replications or ALL_REPLICATIONS)
