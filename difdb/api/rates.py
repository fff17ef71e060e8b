"""Detection and false-positive rates."""

from collections.abc import Sequence

from difdb.api.arguments import as_list
from difdb.errors import InputError
from difdb.records.table import Table
from difdb.store.location import Target
from difdb.store.schema import open_database
from difdb.store.studies import read_studies
from difdb.summarize.estimates import Weight
from difdb.summarize.gathering import Question
from difdb.summarize.rates import choose_measures, rate_table
from difdb.summarize.selection import select


def rates(
    *studies: str,
    db: Target = None,
    by: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    alpha: float | Sequence[float] = (),
    analysis: str | Sequence[str] = (),
    weight: Weight = "conditions",
    effects: bool = False,
    retired: bool = False,
) -> Table:
    """Give detection and false-positive rates, as proportions, with their Monte Carlo errors.

    Args:
        studies: the studies' names; by default all.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        by: factors and item columns to give separate rows.
        where: comparisons that conditions and items must pass, such as "a_difference > 0".
        alpha: significance levels; by default those that the design declares.
        analysis: analyses and rules; by default all.
        weight: "conditions" for the plain mean over conditions, "tests" for flagged / tests.
        effects: add the mean effect estimate, such as Mantel-Haenszel's delta.
        retired: include what has been dropped from the design.

    Example:
        rates("kennedy-1994", by="n", where="dif_size >= 0.6", alpha=0.05).to_pandas()
    """
    if weight not in ("conditions", "tests"):
        raise InputError(f"--weight is {weight!r}; give conditions or tests.")
    with open_database(db) as database, database.reading() as connection:
        chosen = [each if retired else each.current for each in read_studies(connection, studies)]
        if not chosen:
            raise InputError(f"{database.label} has no studies. Add one with `difdb register`.")
        selection = select(chosen, as_list(by), as_list(where))
        measures = choose_measures(chosen, as_list(analysis), as_list(alpha))
        questions = [
            Question(study, selection, each, effects)
            for study, each in zip(chosen, measures, strict=True)
        ]
        return rate_table(connection, questions, weight)
