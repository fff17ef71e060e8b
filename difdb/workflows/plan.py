"""The smallest group size at which an analysis finds some DIF with a wanted power."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa

from difdb.design import load_design
from difdb.design.analyses import keep_stored_options
from difdb.errors import ConflictError, InputError
from difdb.manage.catalogue import set_excluded
from difdb.manage.changes import only_adds
from difdb.manage.identity import with_own_data
from difdb.manage.registration import conflicts_with, register_design
from difdb.model.query_options import OF_PLAN, QueryOptions
from difdb.model.stored import StoredStudy
from difdb.model.study import ITEM_COLUMNS, Study
from difdb.model.table import Table
from difdb.stats.size_search import Point, SizeFound, search
from difdb.store.location import Target
from difdb.store.opening import NoDatabaseError, open_database
from difdb.store.studies import find_study, hold_study, read_study
from difdb.summarize.filters import parse_filters
from difdb.workflows.arguments import Modules, as_list, load_methods
from difdb.workflows.designs import stored_document
from difdb.workflows.plan_designs import PLAN_DESCRIPTION, OpenDesign, Scenario
from difdb.workflows.queries import read_criteria, takes_query_options
from difdb.workflows.rates import rates
from difdb.workflows.running import run_to_the_end

LEAST_REPLICATIONS = 50

_AT_A_SIZE = (
    *("reference_n", "focal_n", "power", "power_mcse"),
    *("false_positive_rate", "false_positive_mcse", "bradley"),
)


@dataclass(frozen=True)
class Plan:
    size: int | None
    """None if even the largest size that was allowed falls short."""
    table: Table
    """One row: the size with its 95% interval, and the rates there (or at the largest size)."""
    steps: Table
    """A row for each size that was run."""
    summary: str


@takes_query_options(OF_PLAN)
def plan(
    design: str | Path | Scenario,
    *,
    db: Target = None,
    power: float = 0.8,
    alpha: float | None = None,
    analysis: str | None = None,
    where: str | Sequence[str] = (),
    vary: str = "n",
    sizes: tuple[int, int] = (10, 20_000),
    replications: int = 2000,
    name: str | None = None,
    workers: int | None = None,
    methods_from: Modules = (),
    **flag_rule: Any,
) -> Plan:
    """Search by simulation, and store what was run as a study that pools leave out.

    Args:
        design: a Scenario, a design file, or a bundled study's name.
        power: the detection rate to reach, averaged over the chosen items with DIF.
        alpha: by default the design's first.
        analysis: one analysis or rule of the design, if it has several.
        where: one level of each other factor, and if you like the items and the group.
        vary: the factor that sets the group size. Its levels are replaced.
        sizes: the least and the most to try.
        replications: for each size. Four times as many halve the interval.
        name: the study's; by default one that the scenario decides, so a repeat costs nothing.
            A stored study of that name must be the same plan.
        workers, methods_from: as for `run`.

    Example:
        plan(Scenario("mh", b_difference=0.5, test_length=40), power=0.9).size
    """
    _check_numbers(power, alpha, sizes, replications)
    effects_alone = read_criteria(cast(QueryOptions, flag_rule), as_list(alpha)).effects_alone
    filters = [each for text in as_list(where) for each in parse_filters(text)]
    load_methods(methods_from)
    if isinstance(design, Scenario):
        study = load_design(design.as_design(vary))
    else:
        study = load_design(
            design, replications=replications, stored_document=partial(stored_document, db)
        )
    if name:
        study = _with_stored_options(study, db, name)
    opened = OpenDesign(study, vary)
    analysis, alpha = opened.keep_analysis(analysis, filters), alpha or study.alphas[0]
    opened.keep_levels(filters)
    opened.check_groups(analysis, filters)
    question = {"analysis": analysis, "alpha": () if effects_alone else alpha, **flag_rule}
    items = [each.as_text() for each in filters if each.column in ITEM_COLUMNS]
    groups = [each.as_text() for each in filters if each.column in opened.group_columns]
    name = opened.settle(name, alpha, replications)
    options = {"workers": workers, "methods_from": methods_from}
    trials = _Trials(opened, db, name, vary, question, items, groups, options)
    crossing = search(trials.simulate, power, *sizes)
    trials.simulate([crossing.size or sizes[1]])
    return _report(trials, crossing, power, sizes)


def _with_stored_options(study: Study, db: Target, name: str) -> Study:
    """A stored plan stays the same plan when a method's defaults change."""
    with suppress(NoDatabaseError), open_database(db) as database, database.reading() as connection:
        if study_id := find_study(connection, name):
            study, notes = keep_stored_options(study, read_study(connection, study_id).analyses)
            for note in notes:
                logging.getLogger("difdb").warning("%s", note)
    return study


def _check_numbers(
    power: float, alpha: float | None, sizes: tuple[int, int], replications: int
) -> None:
    for option, value in (("power", power), ("alpha", alpha)):
        if value is not None and not 0 < value < 1:
            raise InputError(f"--{option} is {value}; give a proportion between 0 and 1.")
    if not 2 <= sizes[0] < sizes[1]:
        raise InputError(
            f"--sizes is {sizes[0]} {sizes[1]}; give 2 or more, and then a larger one."
        )
    if replications * min(power, 1 - power) < 5 or replications < LEAST_REPLICATIONS:
        needed = max(LEAST_REPLICATIONS, 5 / min(power, 1 - power) + 0.5)
        raise InputError(
            f"{replications} replications cannot tell where power reaches {power}. "
            f"Give --replications {needed:.0f} or more."
        )


@dataclass
class _Trials:
    """Runs sizes as further levels of one study."""

    design: OpenDesign
    db: Target
    study: str
    factor: str
    question: dict[str, Any]
    items: list[str]
    groups: list[str]
    run_options: dict[str, Any]
    found: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By size, the columns of a step, and under "row" its row of detection rates."""

    def simulate(self, sizes: Sequence[int]) -> dict[int, Point]:
        if new := [size for size in sizes if size not in self.found]:
            self._register(new)
            run_to_the_end(self.study, db=self.db, **self.run_options)
            self._read(new)
        points = {}
        for size in sizes:
            row = self.found[size]["row"]
            if row["rate"] is None:  # no test has a statistic, so this size finds nothing
                points[size] = Point(0, 0, 0)
            else:
                points[size] = Point(row["rate"], row["ci_low"], row["ci_high"])
        return points

    def _register(self, sizes: Sequence[int]) -> None:
        # A faulty design is refused before a database is made.
        if not any(each.dif_item_share for each in self.design.at(sizes).conditions):
            raise InputError("This scenario has no item with DIF, so there is nothing to find.")
        with open_database(self.db, create=True) as database, database.writing() as connection:
            if study_id := find_study(connection, self.study):
                design = self._extend(connection, read_study(connection, study_id), sizes)
                register_design(connection, design, force=True)  # more sizes harm no one
            else:
                stored, _ = register_design(connection, self.design.at(sizes))
                set_excluded(connection, stored, True, why="it is a plan's", force=False)

    def _extend(
        self, connection: sa.Connection, stored: StoredStudy, sizes: Sequence[int]
    ) -> Study:
        """Give the stored plan with more sizes. A plan never takes anything from a study."""
        if stored.description == PLAN_DESCRIPTION:
            stored = hold_study(connection, stored, shared=False)
            all_sizes = set(sizes)
            for factor in stored.factors:
                if factor.name == self.factor:
                    all_sizes.update(int(level.number) for level in factor.levels if level.number)
            design, _ = with_own_data(connection, stored, self.design.at(all_sizes))
            if only_adds(stored, design) and not conflicts_with(connection, stored, design):
                return design
        raise ConflictError(
            f"There is a study {self.study!r}, and it is not this plan: it has another design, "
            "analysis or alpha, or more replications. Nothing was changed. Give a new --name."
        )

    def _read(self, sizes: Sequence[int]) -> None:
        def rows(kind: str, *where: str) -> dict[int, dict[str, Any]]:
            by = [self.factor, "reference_n", "focal_n"]
            where += f"kind = {kind}", f"{self.factor} in ({', '.join(map(str, sizes))})"
            asked = {"db": self.db, "by": by, "where": where, "bradley": "liberal", **self.question}
            return {row[self.factor]: row for row in rates(self.study, **asked)}

        detected = rows("detection", *self.items, *self.groups)
        null = rows("false_positive", *self.groups)
        for size in sizes:
            if not (row := detected.get(size)):
                if (self.items or self.groups) and size in rows("detection"):
                    raise InputError("--where leaves no item with DIF that the analysis tests.")
                raise InputError(
                    f"{self.question['analysis']} tests no item that has DIF, so it has no power "
                    "to plan for. Use an analysis that tests items, with none of those as anchors."
                )
            false = null.get(size, {})
            values = [row[each] for each in ("reference_n", "focal_n", "rate", "mcse")]
            values += map(false.get, ("rate", "mcse", "bradley"))
            found = dict(zip(_AT_A_SIZE, values, strict=True))
            self.found[size] = found | {"row": row}
            logging.getLogger("difdb").info("%s", f"{self.factor} = {size:,}: {_power(row)}")


def _report(trials: _Trials, crossing: SizeFound, power: float, sizes: tuple[int, int]) -> Plan:
    size, low, high = crossing
    there, factor = trials.found[size or sizes[1]], trials.factor
    head = trials.study, trials.question["analysis"], there["row"]["alpha"], power, size, low, high
    table = Table(
        ("study", "analysis", "alpha", "wanted_power", "size", "ci_low", "ci_high", *_AT_A_SIZE),
        [(*head, *map(there.get, _AT_A_SIZE))],
    )
    steps = [(x, *map(found.get, _AT_A_SIZE)) for x, found in sorted(trials.found.items())]
    if size is None:
        answer = f"does not reach a power of {100 * power:g}% by {factor} = {sizes[1]:,}"
    else:
        interval = " to ".join(f"{each:,}" if each else "unbounded" for each in (low, high))
        answer = f"reaches a power of {100 * power:g}% at {factor} = {size:,}"
        answer += ", the least allowed" if size == sizes[0] else f" (95% interval {interval})"
    lines = [
        f"{trials.question['analysis']} {answer}.",
        f"With {there['reference_n']:,} reference and {there['focal_n']:,} focal persons, "
        f"{_power(there['row'])}{_false_positives(there)}.",
        *_what_power_is_over(there["row"]),
        f"The runs are stored as {trials.study}.",
    ]
    return Plan(size, table, Table(("size", *_AT_A_SIZE), steps), "\n".join(lines))


def _power(row: dict[str, Any]) -> str:
    if row["rate"] is None:
        return "no test gives a statistic"
    return f"power is {row['rate']:.1%}"


def _what_power_is_over(row: dict[str, Any]) -> list[str]:
    if row["rate"] is None:
        return []
    lines = []
    if row["tests"] > row["replications"]:
        lines.append("Power is the mean over the chosen items with DIF.")
    if row["undefined"]:
        lines.append(f"{row['undefined']:,} of their tests there give no statistic.")
    if row.get("persons_dropped"):
        lines.append(f"{row['persons_dropped']:.1%} of persons are dropped for missing responses.")
    return lines


def _false_positives(there: dict[str, Any]) -> str:
    if there["false_positive_rate"] is None:
        return ""
    text = f" and the false-positive rate {there['false_positive_rate']:.1%}"
    if there["bradley"] == "inflated":
        text += ", which is inflated and flatters the power"
    return text
