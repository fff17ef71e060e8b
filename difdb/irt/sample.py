"""One data set, laid out for the likelihood.

Persons of one group who have the same covariate values form a cell. Within a cell, ability is
standard normal and the items have one set of values: each slope, each intercept, then logit c if it
is estimated. All that tells models apart is how these values follow from the free parameters.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.irt.models import INTERCEPT_SD, PARTIAL_CREDIT, SLOPE_SD, IrtModel
from difdb.irt.screening import Screened
from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.compiling import lean_kernel

_MOST_PATTERNS = 81  # a larger table of a bundle's patterns falls out of the cache
_PERSONS_PER_PATTERN = 1.6  # times the root of the number of items
_LONG_TEST = 40


class Items(NamedTuple):
    categories: Integers
    partial_credit: Mask
    guessing: Floats
    """[item]. Its c, or the mode of the prior on it."""
    estimates_guessing: Mask
    dimensions: int
    levels: int
    """The most categories, and one more if any response is missing."""
    width: int
    """The most values of any item."""
    prior_weight: float
    """Each group's share of it."""
    precisions: tuple[float, float]
    """One over the variance of the prior on a slope, and of that on an intercept; 0 for none."""


class Persons(NamedTuple):
    """In the order of their cells."""

    responses: NDArray[np.int8]
    """[person, item]. No answer is the last level."""
    patterns: NDArray[np.int32]
    """[person, bundle]. The responses to `bundle` items in a row as digits to base `levels`,
    numbered on from one bundle to the next."""
    bundle: int
    weights: Floats
    starts: Integers
    """Where each cell's persons start, and where the last cell's end."""
    groups: Integers
    """[cell]."""
    terms: Floats
    """[cell, term]. 1, then each covariate."""
    shares: Floats
    """[cell]. Its share of its group's persons, and so of the priors."""


def lay_out_items(screened: Screened, fitted: Integers, model: IrtModel, dimensions: int) -> Items:
    families = [model.families[item] for item in fitted.tolist()]
    categories = screened.codes[fitted, -1].astype(np.int64) + 1
    has_c = np.array([family == "3pl" for family in families])
    estimates_c = has_c & (model.guessing != "fixed")
    return Items(
        categories=categories,
        partial_credit=np.array([family in PARTIAL_CREDIT for family in families]),
        guessing=has_c * float(model.c),
        estimates_guessing=estimates_c,
        dimensions=dimensions,
        levels=int(categories.max()) + int(screened.responses.min() < 0),
        width=int((categories + estimates_c).max()) + dimensions - 1,
        prior_weight=model.prior_weight / len(screened.counts) * (model.guessing == "prior"),
        precisions=(SLOPE_SD**-2, INTERCEPT_SD**-2) if model.weak_priors else (0.0, 0.0),
    )


def lay_out_persons(
    screened: Screened,
    fitted: Integers,
    levels: int,
    weights: Floats | None,
    covariates: Floats | None,
) -> tuple[Persons, Integers]:
    """Give the persons, and the row of the data that each came from."""
    responses, groups, group_count = screened.responses, screened.groups, len(screened.counts)
    keys = [groups] if covariates is None else [*covariates.T, groups]
    if len(fitted) > _LONG_TEST:  # neighbours then have their posteriors on the same nodes
        keys.insert(0, responses.sum(axis=1, dtype=np.int32))
    order, sizes = np.lexsort(keys), np.bincount(groups, minlength=group_count)
    starts = np.concatenate([[0], sizes.cumsum()])
    cell_groups, terms, shares = np.arange(group_count), np.ones((group_count, 1)), np.ones(0)
    if covariates is None:
        shares = np.ones(group_count)
    else:
        rows = np.column_stack([groups, covariates])[order]
        starts = np.flatnonzero(np.concatenate([[True], np.diff(rows, axis=0).any(axis=1), [True]]))
        cell_groups, terms = groups[order[starts[:-1]]], rows[starts[:-1]]
        terms[:, 0], shares = 1.0, np.diff(starts) / sizes[cell_groups]
    # A pattern is worked out at every node, and a person only where the posterior is: in a long
    # test, at a small share of them.
    per_pattern = _PERSONS_PER_PATTERN * math.sqrt(len(fitted))
    bundle, room = 1, min(_MOST_PATTERNS, len(groups) / len(terms) / per_pattern)
    while bundle < len(fitted) and levels ** (bundle + 1) <= room:
        bundle += 1
    recoded = np.empty((len(groups), len(fitted)), np.int8)
    patterns = np.empty((len(groups), -(-len(fitted) // bundle)), np.int32)
    codes = np.column_stack([screened.codes, np.full(len(screened.codes), levels - 1, np.int8)])
    _fill(responses, order, fitted, codes, levels, bundle, recoded, patterns)
    weights = np.ones(len(groups)) if weights is None else weights[order]
    return Persons(recoded, patterns, bundle, weights, starts, cell_groups, terms, shares), order


@lean_kernel
def _fill(
    responses: NDArray[np.int8],
    order: Integers,
    fitted: Integers,
    codes: NDArray[np.int8],
    levels: int,
    size: int,
    recoded: NDArray[np.int8],
    patterns: NDArray[np.int32],
) -> None:
    """No answer, -1, finds the last of an item's `codes`."""
    per_bundle = levels**size
    for row in range(len(order)):
        given = responses[order[row]]
        for bundle in range(patterns.shape[1]):
            pattern, place = bundle * per_bundle, 1
            for j in range(
                np.uint64(bundle * size), np.uint64(min((bundle + 1) * size, len(fitted)))
            ):
                item = np.uint64(fitted[j])
                level = recoded[row, j] = codes[item, given[item]]
                pattern, place = pattern + level * place, place * levels
            patterns[row, bundle] = pattern
