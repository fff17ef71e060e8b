"""Our rates beside a paper's, and whether they agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from difdb.errors import InputError
from difdb.records.stored import StoredStudy
from difdb.records.table import Table
from difdb.summarize.estimates import critical_values
from difdb.summarize.published import Margin, Paper
from difdb.summarize.questions import Request, ask
from difdb.summarize.rates import Summary, rate_table

# The paper's own error is estimated from our replications, which takes this many.
LEAST_REPLICATIONS = 20
# How often chance alone may fail a faithful reproduction, over all of its comparisons.
_FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class Reproduction:
    agrees: bool
    verdict: str
    table: Table
    """A row for each comparison, with rates as proportions."""


class _Comparison(NamedTuple):
    table: str
    row: str
    analysis: str
    alpha: float
    rate: float
    mcse: float
    published: float | None
    published_se: float | None
    z: float | None
    df: float


def compare_with_paper(connection: sa.Connection, study: StoredStudy, paper: Paper) -> Reproduction:
    """Agree if no difference is beyond Monte Carlo error, with Bonferroni's correction."""
    rows = [row for margin in paper.margins for row in _compare(connection, study, paper, margin)]
    tested = [row for row in rows if row.z is not None]
    limits = critical_values(np.array([row.df for row in tested]), _FALSE_ALARMS / len(tested))
    within = {
        row: abs(row.z or 0) <= limit for row, limit in zip(tested, limits.tolist(), strict=True)
    }
    beyond = len(tested) - sum(within.values())
    worst = max(tested, key=lambda row: abs(row.z or 0))
    mean = fmean(abs(row.rate - (row.published or 0)) for row in tested)
    verdict = (
        f"{'DOES NOT AGREE' if beyond else 'AGREES'} with {paper.source}: {beyond or 'none'} of "
        f"{len(tested)} rates differ by more than the Monte Carlo error of both studies allows.\n"
        f"The mean difference is {100 * mean:.2f} points; the largest is "
        f"{abs(worst.z or 0):.1f} standard errors (limit {limits[tested.index(worst)]:.1f})."
    )
    table = Table(
        (*_Comparison._fields[:-1], "agrees"), [(*row[:-1], within.get(row)) for row in rows]
    )
    return Reproduction(not beyond, verdict, table)


def _compare(
    connection: sa.Connection, study: StoredStudy, paper: Paper, margin: Margin
) -> Iterator[_Comparison]:
    factors = [key for key in margin.cells.keys if any(key == each.name for each in study.factors)]
    printed: dict[tuple[str, float], dict[tuple[Any, ...], list[Any]]] = defaultdict(dict)
    for figure in margin.figures:
        cells = printed[figure["analysis"], figure["alpha"]]
        cells.setdefault(tuple(figure[key] for key in margin.cells.keys), []).append(figure)
    names, alphas = (list(dict.fromkeys(each)) for each in zip(*printed, strict=True))
    where = [*margin.where, f"kind = {margin.cells.kind}"]
    questions = ask(connection, [study], Request(factors, where, alphas, names))
    ours = {
        (row["analysis"], row["alpha"], *(row[factor] for factor in factors)): row
        for row in rate_table(connection, questions, Summary())
    }
    for (name, alpha), cells in printed.items():
        # Each printed cell weighs the same, so a condition weighs as much as it has cells here.
        places = Counter(tuple(copies[0][key] for key in factors) for copies in cells.values())
        conditions = [ours.get((name, alpha, *place), {}) for place in places]
        if any(each.get("replications", 0) < LEAST_REPLICATIONS for each in conditions):
            raise InputError(
                f"{margin.table} cannot be compared: {study.name!r} does not have "
                f"{LEAST_REPLICATIONS} replications of {name} in each of the paper's conditions "
                f"with {margin.label}."
            )
        percents = [[figure["percent"] for figure in copies] for copies in cells.values()]
        published = None if None in percents[0] else fmean(map(fmean, percents)) / 100
        weights = [count / len(cells) for count in places.values()]
        yield _weigh(paper, margin, conditions, weights, published)


def _weigh(
    paper: Paper,
    margin: Margin,
    conditions: Sequence[dict[str, Any]],
    weights: Sequence[float],
    published: float | None,
) -> _Comparison:
    rates, errors, counts = (
        np.array([each[column] for each in conditions])
        for column in ("rate", "mcse", "replications")
    )
    rate, ours = float(rates @ weights), (errors * weights) ** 2
    theirs = ours * counts / paper.replications
    rounding = (margin.cells.rounded_to / 100) ** 2 / 12
    both = ours + theirs
    with np.errstate(divide="ignore", invalid="ignore"):
        df = float(both.sum() ** 2 / (both**2 / (counts - 1)).sum())
    published_se = z = None
    if published is not None:
        published_se = float(np.sqrt(theirs.sum() + rounding))
        z = (rate - published) / max(float(np.sqrt(both.sum() + rounding)), 1e-12)
    place = margin.table, margin.label, conditions[0]["analysis"], conditions[0]["alpha"]
    return _Comparison(*place, rate, float(np.sqrt(ours.sum())), published, published_se, z, df)
