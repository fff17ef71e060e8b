"""What a task needs to know of its condition's factor levels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from difdb.execute.compute import Task
from difdb.model.stored import StoredStudy
from difdb.model.study import Analysis, Cell
from difdb.plugins.functions import is_own


def with_levels(study: StoredStudy, task: Task) -> Task:
    """Give the task with its levels, and with the values of the options that follow a factor."""
    if not any(each.following or is_own(each.method) for each in task.analyses):
        return task
    first, *others = _cells_by_condition(study)[task.condition.key]
    # Cells that share a condition share its results, which cannot depend on where they differ.
    levels = {
        factor.name: factor.values[label]
        for factor in study.factors
        if (label := first.labels.get(factor.name)) is not None
        and all(cell.labels.get(factor.name) == label for cell in others)
    }
    analyses = tuple(as_it_runs(each, study, task.condition.key) for each in task.analyses)
    return replace(task, analyses=analyses, levels=levels)


def as_it_runs(analysis: Analysis, study: StoredStudy, condition_key: str) -> Analysis:
    """Give the options that follow a factor their values in a condition."""
    if not analysis.following:
        return analysis
    from difdb.design.factors import Factors
    from difdb.design.option_factors import options_at

    factors = Factors({x.name: {y.label: y.definition for y in x.levels} for x in study.factors})
    needed = {each.partition(".")[0] for each in analysis.following.values()}
    for cell in _cells_by_condition(study)[condition_key]:
        if needed <= cell.labels.keys():
            return options_at(analysis, factors, cell.labels)
    return analysis  # the condition was retired before those factors came


@lru_cache(maxsize=4)
def _cells_by_condition(study: StoredStudy) -> dict[str, Sequence[Cell]]:
    """The current cells of each condition, or the last one of a retired condition."""
    current = defaultdict(list)
    for cell in study.current.cells:
        current[cell.condition_key].append(cell)
    return {cell.condition_key: [cell] for cell in study.cells} | dict(current)
