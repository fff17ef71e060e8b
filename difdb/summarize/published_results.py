"""Our figures for a table that a paper gives by condition: rates, or summaries of an estimate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import hypot, sqrt
from statistics import fmean
from typing import Any, NamedTuple

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.published import Comparison, Printed, PrintedResults
from difdb.model.stored import StoredStudy, describe_labels
from difdb.stats.flags import Criteria
from difdb.summarize.estimates import estimate_table
from difdb.summarize.questions import Request, ask
from difdb.summarize.rates import Summary, rate_table

# The paper's own error is estimated from our replications, which takes this many.
LEAST_REPLICATIONS = 20


class _Figure(NamedTuple):
    value: float
    se: float
    replications: float


def compare_results(
    connection: sa.Connection, study: StoredStudy, results: PrintedResults, replications: int
) -> Iterator[Comparison]:
    """Compare each row of the table, for each analysis. `replications` are the paper's."""
    procedures = defaultdict(list)
    for printed in results.figures:
        procedure = printed["analysis"], printed.get("alpha"), printed.get("min_effect")
        procedures[procedure].append(printed)
    for (analysis, alpha, cutoff), figures in procedures.items():
        ours = _our_figures(connection, study, results, analysis, alpha, cutoff)
        rows = defaultdict(list)
        for printed in figures:
            rows[_describe(printed, results.rows)].append(printed)
        label = analysis if cutoff is None else f"{analysis} >= {cutoff:g}"
        for row, cells in rows.items():
            found = [_find(study, results, ours, cell) for cell in cells]
            theirs = []
            for cell, figure in zip(cells, found, strict=True):
                theirs.append(_published(cell, figure, replications, results))
            place = results.title, row, label, alpha
            yield _compare(place, _mean(found), _mean(theirs), len(cells), results.is_proportion)


def _describe(printed: Printed, keys: Sequence[str]) -> str:
    return describe_labels({key: str(printed[key]).removesuffix(".0") for key in keys})


def _our_figures(
    connection: sa.Connection,
    study: StoredStudy,
    results: PrintedResults,
    analysis: str,
    alpha: float | None,
    cutoff: float | None,
) -> dict[tuple[Any, ...], _Figure]:
    criteria = Criteria(
        min_effects={None: cutoff} if cutoff else {},
        effects_alone=bool(cutoff) and not alpha,
        familywise=results.familywise,
    )
    where = [] if results.estimate else [f"kind = {results.figure}"]
    request = Request(results.keys, where, [alpha] if alpha else [], [analysis], criteria=criteria)
    questions = ask(connection, [study], request)
    if results.estimate:
        table = estimate_table(connection, questions, [results.estimate], alphas=request.alphas)
        columns = results.figure, f"{results.figure}_mcse", "replications"
    else:
        table = rate_table(connection, questions, Summary())
        columns = "rate", "mcse", "replications"
    figures = {}
    for row in table:
        figures[tuple(row[key] for key in results.keys)] = _Figure(*(row[x] for x in columns))
    return figures


def _find(
    study: StoredStudy, results: PrintedResults, ours: dict[tuple[Any, ...], _Figure], cell: Printed
) -> _Figure:
    found = ours.get(tuple(cell[key] for key in results.keys))
    if found is None or found.se is None or found.replications < LEAST_REPLICATIONS:
        place = _describe(cell, results.keys)
        raise InputError(
            f"{study.name!r} does not have {LEAST_REPLICATIONS} results of {cell['analysis']} for "
            f"the paper's cell with {place}. Keep the paper's levels, or give more --replications."
        )
    return found


def _published(cell: Printed, ours: _Figure, replications: int, table: PrintedResults) -> _Figure:
    """Where the paper gives no error, ours is carried to its replications, and to its value."""
    value, se = cell["value"], cell.get("se")
    if se is None:
        variance = ours.se**2 * ours.replications
        if table.is_proportion:
            share = variance / (ours.value * (1 - ours.value)) if variance else 1
            variance = share * value * (1 - value)
        elif table.figure in ("sd", "error_sd", "rmse") and ours.value:
            variance *= (value / ours.value) ** 2
        se = sqrt(variance / replications)
    return _Figure(value, se, replications)


def _mean(figures: Sequence[_Figure]) -> _Figure:
    """Each is of another condition, and so they are independent."""
    values, errors, replications = zip(*figures, strict=True)
    return _Figure(fmean(values), hypot(*errors) / len(figures), sum(replications))


def _compare(
    place: tuple[Any, ...], ours: _Figure, theirs: _Figure, cells: int, is_proportion: bool
) -> Comparison:
    error = _error_of_proportions(ours, theirs) if is_proportion else _pooled_error(ours, theirs)
    z = (ours.value - theirs.value) / max(error, 1e-12)
    df = min(ours.replications, theirs.replications) - cells
    return Comparison(place, ours.value, ours.se, theirs.value, theirs.se, z, df)


def _pooled_error(ours: _Figure, theirs: _Figure) -> float:
    """The error of the difference if a replication varies alike on both sides, as in a t test.

    A few replications of a rare count would make their own side seem exact.
    """
    squares = (ours.replications * ours.se) ** 2 + (theirs.replications * theirs.se) ** 2
    return sqrt(squares / (ours.replications * theirs.replications))


def _error_of_proportions(ours: _Figure, theirs: _Figure) -> float:
    """The error of the difference if both have one true rate, as in the score test.

    Each side's own error would be 0 at a rate of 0. A replication counts for as many independent
    tests as its variance shows, and two flagged and two unflagged tests are added to the pool.
    """
    tests_each = 1.0
    spread = [each for each in (ours, theirs) if 0 < each.value < 1 and each.se > 0]
    if spread:
        binomial = sum(each.replications * each.value * (1 - each.value) for each in spread)
        tests_each = max(binomial / sum((each.replications * each.se) ** 2 for each in spread), 1)
    our_tests, their_tests = tests_each * ours.replications, tests_each * theirs.replications
    flagged = our_tests * ours.value + their_tests * theirs.value
    rate = (flagged + 2) / (our_tests + their_tests + 4)
    return sqrt(rate * (1 - rate) * (1 / our_tests + 1 / their_tests))
