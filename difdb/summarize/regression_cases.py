"""What each fit of `regress` is to: one outcome's observations, with their matrix."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.arrays import Indices
from difdb.model.published import Outcome
from difdb.model.stored import count_of
from difdb.model.study import ITEM_COLUMNS
from difdb.stats.item_groups import combinations, factorize
from difdb.stats.regression.formulas import ModelMatrix, ParsedFormula, build_design
from difdb.stats.regression.linear import Sample
from difdb.stats.regression.multilevel import Evidence
from difdb.summarize.estimate_outcomes import EstimateFigure
from difdb.summarize.observations import Observations, observe
from difdb.summarize.questions import Question
from difdb.summarize.selection import KINDS

_DIRECTED_COLUMNS = {"p_difference", "b_difference", "signed_area"}


def name_of(outcome: Outcome) -> str:
    return outcome.label if outcome.alpha is None else f"{outcome.label} at {outcome.alpha:g}"


@dataclass(frozen=True, eq=False)
class Case:
    outcome: Outcome
    kind: str | None
    model: ParsedFormula
    sample: Sample
    design: ModelMatrix
    columns: Mapping[str, list[Any]]

    @cached_property
    def studies(self) -> list[str]:
        return list(dict.fromkeys(self.columns["study"]))

    @property
    def evidence(self) -> Evidence:
        sample, numbers = self.sample, {name: index for index, name in enumerate(self.studies)}
        variances = sample.series.noise(sample.rows)
        variances[variances < (1e-9 * sample.y) ** 2] = 0  # below that, it is rounding
        studies = np.array([numbers[name] for name in self.columns["study"]])
        _, conditions = np.unique(self.columns["condition_id"], return_inverse=True)
        return Evidence(sample.y, variances, sample.counts, studies, conditions)


class Cases:
    def __init__(self, observations: Observations, model: ParsedFormula) -> None:
        columns = observations.columns
        self._columns = {name: np.array(values, object) for name, values in columns.items()}
        self._model, self._series = model, observations.series
        self._complete = np.ones(len(columns["kind"]), bool)
        self.notes = [*observations.notes, *observations.infinite_notes()]
        if observations.dif_goes_both_ways and _DIRECTED_COLUMNS.isdisjoint(model.variables):
            self.notes.append(
                "DIF goes both against and for the focal group, so signed effects cancel unless a "
                "term tells the direction. Add p_difference, or choose with --where "
                '"p_difference > 0".'
            )
        for name in model.variables:
            if missing := [row for row, value in enumerate(columns[name]) if value is None]:
                self._complete[missing] = False
                self.notes.append(
                    f"{len(missing):,} observations have no {name}, and are left out."
                )
        self.rows = {outcome: self._rows_with_evidence(outcome) for outcome in self._series}
        """The observations of each outcome that is to be fitted."""

    def studies_of(self, outcome: Outcome) -> set[str]:
        return set(self._columns["study"][self.rows[outcome]])

    def sample(self, outcome: Outcome, rows: Indices) -> Sample:
        # Cells that share a condition are observations of their own where the formula parts them.
        names = [x for x in self._columns if x not in ITEM_COLUMNS or x == "item"]
        codes = (factorize(self._columns[name][rows])[0] for name in names)
        return Sample(self._series[outcome], rows, combinations(*codes)[0])

    def _rows_with_evidence(self, outcome: Outcome) -> Indices:
        """Leave out an item that has no statistic in any replication of a condition."""
        series = self._series[outcome]
        rows = np.flatnonzero(self._complete & (series.counts > 0))
        if not len(rows):
            self.notes.append(f"{name_of(outcome)} has no {outcome.name} to fit.")
        if series.has_evidence[rows].all():
            return rows
        items = self.sample(outcome, rows).items
        is_known = np.bincount(items, series.has_evidence[rows])[items] > 0
        if not is_known.all():
            left_out = count_of(int(np.count_nonzero(~is_known)), "observation")
            self.notes.append(
                f"{name_of(outcome)}: the fit leaves out {left_out} with no statistic in any test."
            )
        return rows[is_known]

    def build(
        self, levels: Mapping[str, Sequence[Any]], *, study_effects: bool
    ) -> Iterator[tuple[Outcome, Case | InputError]]:
        """`levels` has the factors' levels in the order of the designs."""
        last = None
        for outcome, rows in self.rows.items():
            if last and np.array_equal(rows, last.sample.rows):  # one matrix serves both
                sample = replace(last.sample, series=self._series[outcome])
                yield outcome, replace(last, outcome=outcome, sample=sample)
            elif len(rows):
                columns = {name: values[rows].tolist() for name, values in self._columns.items()}
                model, kinds = self._model, set(columns["kind"])
                if study_effects and len(set(columns["study"])) > 1:
                    model = model.with_study_effect()
                try:
                    design = build_design(model, columns, levels)
                except InputError as error:
                    yield outcome, error
                    continue
                kind = kinds.pop() if len(kinds) == 1 and kinds <= set(KINDS) else None
                last = Case(outcome, kind, model, self.sample(outcome, rows), design, columns)
                yield outcome, last


def gather_cases(
    connection: sa.Connection,
    questions: Sequence[Question],
    model: ParsedFormula,
    estimate: EstimateFigure | None,
    *,
    multilevel: bool,
) -> list[Cases]:
    """Observe single items for the fits to one study, and whole conditions for `multilevel` fits.

    In the latter, the item columns of the formula still part a condition's items.
    """
    is_rate = model.outcome == "rate"
    studies = defaultdict(set)
    for question in questions:
        for procedure in question.procedures:
            studies[procedure.label].add(question.study.name)
    shared = {label for label, own in studies.items() if multilevel and len(own) > 1}
    effects = None if model.outcome == "mean_effect" else ()
    observe_outcome = partial(
        observe, connection, rates=is_rate, effects=effects, estimate=estimate
    )
    across = Cases(observe_outcome(_only(questions, shared), from_tallies=is_rate), model)
    alone = [outcome for outcome in across.rows if len(across.studies_of(outcome)) == 1]
    for outcome in alone:
        del across.rows[outcome]
    by_item, item = [], ["item"] if not estimate or questions[0].layout.has_items else []
    for question in _only(questions, (studies.keys() - shared) | {x.label for x in alone}):
        by = tuple(dict.fromkeys([*question.selection.by, *item]))
        by_item.append(replace(question, selection=replace(question.selection, by=by)))
    within = Cases(observe_outcome(by_item), model)
    for outcome in across.rows:
        within.rows.pop(outcome, None)
    return [each for each in (across, within) if each.rows]


def _only(questions: Sequence[Question], labels: Collection[str]) -> list[Question]:
    return [
        replace(question, procedures=[x for x in question.procedures if x.label in labels])
        for question in questions
    ]
