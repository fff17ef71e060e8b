"""What binary and ordinal logistic regressions of a score table have in common."""

from typing import NamedTuple

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import Lanes, absolute, any_lane, exp, fill, greater, load, log
from difdb.records.arrays import Floats

# The nested models, each named for the term that it adds.
INTERCEPT, SCORE, GROUP, INTERACTION = range(4)
UNIFORM, NONUNIFORM, BOTH = range(3)
PERSONS, PASSES = range(2)


class Fits(NamedTuple):
    """Arrays end in [data set, item]."""

    log_likelihood: Floats
    """[model]. Under separation, its limit."""
    status: Floats
    """[model]."""
    wald: Floats
    """[hypothesis]."""
    coefficients: Floats
    """[model - GROUP, estimate or standard error, intercept or slope, group]. The reference
    group's values come first, then each focal group's difference from them."""


def empty_fits(groups: int, sets: int, width: int) -> Fits:
    return Fits(
        np.empty((4, sets, width)),
        np.zeros((4, sets, width)),
        np.empty((3, sets, width)),
        np.empty((2, 2, 2, groups, sets, width)),
    )


@kernel
def weigh_line(
    cells: Floats, layer: int, scores: tuple[int, int], line: tuple[Lanes, Lanes], with_loss: bool
) -> tuple[Lanes, ...]:
    """Sum a logistic line (intercept, slope) over cells[layer, score, PERSONS or PASSES, lane].

    Gives the residual and its moment in the score; the binomial weight and its two moments; and,
    if `with_loss`, minus the log-likelihood.
    """
    residual = residual_moment = weight = moment = squares = loss = fill(0)
    x = fill(scores[0])
    # Each score multiplies the odds by one ratio, unless they would leave the range of a float.
    lowest, highest = line[0] + line[1] * scores[0], line[0] + line[1] * scores[1]
    steep = any_lane(greater(absolute(lowest), absolute(highest)) > 300)
    odds, ratio = exp(lowest), exp(line[1])
    for score in range(scores[0], scores[1]):
        n, y = load(cells, (layer, score, PERSONS, 0)), load(cells, (layer, score, PASSES, 0))
        if any_lane(n):  # a long test has many more scores than a small sample has persons
            logit = line[0] + line[1] * x
            if steep:
                odds = exp(logit)
            q = 1 / (1 + odds)
            expected = n * (odds * q)
            residual += y - expected
            residual_moment += (y - expected) * x
            weight += expected * q
            moment += expected * q * x
            squares += expected * q * x * x
            if with_loss:
                loss += n * greater(log(1 + odds), logit) - y * logit
        x += 1
        odds *= ratio
    return residual, residual_moment, weight, moment, squares, loss
