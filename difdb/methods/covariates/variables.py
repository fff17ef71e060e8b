"""The variables along which DIF is tested: cut into slices, or coded as predictors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from difdb.errors import InputError
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import CovariateKind, DataSets
from difdb.model.study import GROUP

MOST_PREDICTORS = 30
SMALLEST_SLICE = 10
_MOST_SLICES = 25


class Variable(NamedTuple):
    values: Floats
    """[person]. NaN where unknown."""
    kind: CovariateKind


def variable(data: DataSets, each: int, name: str) -> Variable:
    """Give a covariate in data set `each`, or the groups as a nominal one."""
    if name == GROUP:
        return Variable(data.groups.astype(float), "nominal")
    return Variable(data.covariates[name][each], data.kind_of(name))


def slice_up(values: Floats, kind: CovariateKind, count: int | None = None) -> Integers:
    """Number the slices of a known covariate in each of which ability has a distribution.

    They are its categories, with rare nominal ones joined; or else `count` parts of equal size, as
    far as ties allow. By default a larger sample gets more of those.
    """
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    is_rare = sizes < SMALLEST_SLICE
    if kind == "nominal":
        joined = is_rare.argmax() if sizes[is_rare].sum() >= SMALLEST_SLICE else sizes.argmax()
        labels = np.where(is_rare, joined, np.arange(len(sizes)))
    elif kind == "ordinal" and count is None and not is_rare.any():
        return level
    else:
        count = count or min(max(round(len(values) ** 0.5 / 5), 1), _MOST_SLICES)
        labels = (2 * sizes.cumsum() - sizes) * count // (2 * len(values))
    return np.unique(labels, return_inverse=True)[1][level]


class Predictors(NamedTuple):
    persons: Mask
    """Those for whom every covariate is known."""
    columns: Floats
    """[such person, column]."""
    covariates: list[str]
    """[column]. The one that it codes."""
    categories: list[int | None]
    """[column]. For a nominal covariate, the category that it marks."""


def predictors(data: DataSets, each: int, names: Sequence[str], *, standardize: bool) -> Predictors:
    """Code numbers as z scores, and each category after the first as 0 or 1.

    With `standardize` those become z scores too. A covariate that does not vary gets no column.
    """
    variables = {name: variable(data, each, name) for name in names}
    persons = np.asarray(~np.isnan([each.values for each in variables.values()]).any(axis=0))
    found = Predictors(persons, np.empty((0, 0)), [], [])
    columns = []
    for name, (values, kind) in variables.items():
        values = values[persons]
        distinct = np.unique(values)
        if kind != "nominal" and len(distinct) > 1:
            columns.append(_z_scores(values))
            found.covariates.append(name)
            found.categories.append(None)
        elif kind == "nominal":
            _check_count(len(columns) + len(distinct) - 1)
            for category in distinct[1:]:
                marks = 1.0 * (values == category)
                columns.append(_z_scores(marks) if standardize else marks)
                found.covariates.append(name)
                found.categories.append(int(category))
    _check_count(len(columns))
    return found._replace(columns=np.reshape(columns, (len(columns), persons.sum())).T)


def _z_scores(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / values.std(ddof=1))


def _check_count(columns: int) -> None:
    if columns > MOST_PREDICTORS:
        raise InputError(
            f"the covariates need {columns:,} predictors, one for each category after the first, "
            f"and the limit is {MOST_PREDICTORS}. Join categories, or use score_test."
        )
