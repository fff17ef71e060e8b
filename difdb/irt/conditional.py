"""Conditional maximum likelihood for the Rasch model (Andersen, 1973).

Given a person's total r, the chance of the responses y is exp(-sum of y b) / gamma_r, where gamma_r
is the elementary symmetric function of order r in the items' easiness, exp(-b). Ability drops out.
Only the ratios gamma_r / gamma_(r-1) are computed, so that long tests do not overflow.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from difdb.errors import InputError
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import MISSING
from difdb.numerics.compiling import kernel, summing_kernel
from difdb.numerics.symmetric import DEPENDENT, factor, solve

_TOLERANCE = 1e-9
_MOST_STEPS = 100
_LONGEST_STEP = 1.0


@dataclass(frozen=True, eq=False)
class ConditionalFit:
    """The Rasch difficulties of one group. An item without a finite estimate has NaN."""

    b: Floats
    """[item]. In logits; those that are estimated sum to zero."""
    covariance: Floats
    """[item, item]. The inverse information on that scale, whose rows sum to zero."""
    log_likelihood: float
    """Of the responses to the estimated items, given each person's total on them."""
    converged: bool
    responses: NDArray[np.int8]

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def scores(self) -> Floats:
        """Give [person, item]: each person's derivatives of the log likelihood by b.

        They are P(right | total) - y, and 0 for an item that was not answered or not estimated.
        """
        scores = np.zeros(self.responses.shape)
        estimated = ~np.isnan(self.b)
        if estimated.any():
            responses = np.ascontiguousarray(self.responses[:, estimated])
            scores[:, estimated] = _scores(responses, *_booklets(responses), self.b[estimated])
        return scores


def fit_conditional(responses: ArrayLike) -> ConditionalFit:
    """Fit the Rasch model to responses [person, item] of 0 and 1, with -1 or NaN for no answer.

    An estimate is finite only among items that can each be reached from every other by steps of
    "somebody has this one right and that one wrong". The largest such set of items is fitted.
    """
    given = np.asarray(responses)
    if given.dtype.kind == "f":
        given = np.where(np.isnan(given), MISSING, given)
    is_numeric = given.ndim == 2 and given.size > 0 and given.dtype.kind in "biuf"
    if not is_numeric or not ((given == 0) | (given == 1) | (given == MISSING)).all():
        raise InputError(
            "Conditional maximum likelihood needs a table of persons by items that holds 0 and 1, "
            "with -1 or NaN for no answer. For polytomous items, use difdb.irt.fit."
        )
    responses = np.ascontiguousarray(given, np.int8)
    count = responses.shape[1]
    b, covariance = np.full(count, np.nan), np.full((count, count), np.nan)
    items = np.flatnonzero(_largest_connected_set(responses))
    if len(items) < 2:
        return ConditionalFit(b, covariance, np.nan, False, responses)
    used = responses if len(items) == count else np.ascontiguousarray(responses[:, items])
    estimates, inverse, log_likelihood = _maximize(used, *_booklets(used))
    converged = not np.isnan(log_likelihood)
    if converged:
        b[items], covariance[items[:, None], items] = estimates, inverse
    return ConditionalFit(b, covariance, log_likelihood, converged, responses)


def _booklets(responses: NDArray[np.int8]) -> tuple[Mask, Integers]:
    """Give the sets of items that persons answered, [booklet, item], and each person's booklet."""
    if responses.min() > MISSING:
        return np.ones((1, responses.shape[1]), bool), np.zeros(len(responses), np.int64)
    answered = responses != MISSING
    bits = np.packbits(answered, axis=1)
    rows = bits.view(f"V{bits.shape[1]}").ravel()
    _, first, of_person = np.unique(rows, return_index=True, return_inverse=True)
    return answered[first], of_person


@kernel
def _largest_connected_set(responses: NDArray[np.int8]) -> Mask:
    count = responses.shape[1]
    largest, seen = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for item in range(count):
        if not seen[item]:
            connected = _reached(responses, item, 1) & _reached(responses, item, 0)
            seen |= connected
            if connected.sum() > largest.sum():
                largest = connected
    return largest


@kernel
def _reached(responses: NDArray[np.int8], start: int, answer: int) -> Mask:
    """Follow persons from an item that they gave `answer` to those that they gave the other."""
    persons, count = responses.shape
    reached, followed = np.zeros(count, np.bool_), np.zeros(persons, np.bool_)
    reached[start] = True
    queue = [start]
    position = 0
    while position < len(queue):
        for person in range(persons):
            if len(queue) == count:
                return reached
            if responses[person, queue[position]] == answer and not followed[person]:
                followed[person] = True
                for item in range(count):
                    if responses[person, item] == 1 - answer and not reached[item]:
                        reached[item] = True
                        queue.append(item)
        position += 1
    return reached


@kernel
def _gamma_ratios(easiness: Floats) -> Floats:
    """Give gamma_r / gamma_(r-1) at index r, adding one item at a time. They fall with r."""
    ratios = np.zeros(len(easiness) + 1)
    ratios[0] = np.inf
    for item in range(len(easiness)):
        for r in range(item + 1, 0, -1):
            ratios[r] = (ratios[r] + easiness[item]) / (1 + easiness[item] / ratios[r - 1])
    return ratios


@summing_kernel
def _and_right(chances: Floats, events: int, easiness: float, ratios: Floats, both: Floats) -> None:
    """From P(event | total), [total, event], write P(event and one more item right | total).

    both(r) = easiness / ratios(r) x (chances(r - 1) - both(r - 1)). Run upward while that factor is
    under 1, and downward from the perfect score for the rest, it never magnifies rounding errors.
    """
    top = len(ratios) - 1
    for event in range(events):
        both[0, event], both[top, event] = 0.0, 1.0
    r = 1
    while r < top and easiness < ratios[r]:
        share = easiness / ratios[r]
        for event in range(events):
            both[r, event] = share * (chances[r - 1, event] - both[r - 1, event])
        r += 1
    for total in range(top - 1, r - 1, -1):
        share = ratios[total + 1] / easiness
        for event in range(events):
            both[total, event] = chances[total, event] - share * both[total + 1, event]


@kernel
def _chances_right(easiness: Floats, ratios: Floats) -> Floats:
    """Give P(right | total), [total, item]."""
    totals = len(ratios)
    chances = np.empty((totals, len(easiness)))
    certain, right = np.ones((totals, 1)), np.empty((totals, 1))
    for item in range(len(easiness)):
        _and_right(certain, 1, easiness[item], ratios, right)
        for r in range(totals):
            chances[r, item] = right[r, 0]
    return chances


@summing_kernel
def _add_booklet(
    b: Floats, items: Integers, persons: Floats, expected: Floats, information: Floats
) -> float:
    """Add the expected numbers right and their covariances, and give the sum of ln gamma_r.

    `persons` counts those with each total.
    """
    count = len(items)
    easiness = np.exp(-b[items])
    ratios = _gamma_ratios(easiness)
    chances = _chances_right(easiness, ratios)
    both, covariances = np.empty_like(chances), np.empty(count)
    for k in range(count):
        _and_right(chances, k, easiness[k], ratios, both)
        covariances[:] = 0.0
        for r in range(1, count):
            if persons[r] > 0:
                p = both[r, k] = chances[r, k]
                expected[items[k]] += persons[r] * p
                for j in range(k + 1):
                    covariances[j] += persons[r] * (both[r, j] - chances[r, j] * p)
        for j in range(k + 1):
            information[items[k], items[j]] += covariances[j]
    log_gamma = total = 0.0
    for r in range(1, count):
        log_gamma += np.log(ratios[r])
        total += persons[r] * log_gamma
    return total


@summing_kernel
def _count(
    responses: NDArray[np.int8], booklets: Mask, of_person: Integers
) -> tuple[Floats, Floats, Floats]:
    """Give persons by [booklet, total], and each item's numbers right and wrong.

    A person with nothing or everything right tells nothing, and is left out.
    """
    count = responses.shape[1]
    persons = np.zeros((len(booklets), count + 1))
    right, wrong = np.zeros(count), np.zeros(count)
    for person in range(len(responses)):
        total = errors = 0
        for item in range(count):
            total += responses[person, item] == 1
            errors += responses[person, item] == 0
        if total > 0 and errors > 0:
            persons[of_person[person], total] += 1
            for item in range(count):
                right[item] += responses[person, item] == 1
                wrong[item] += responses[person, item] == 0
    return persons, right, wrong


@kernel
def _maximize(
    responses: NDArray[np.int8], booklets: Mask, of_person: Integers
) -> tuple[Floats, Floats, float]:
    """Give b, its covariance and the log likelihood, which is NaN if Newton's steps go on."""
    persons, right, wrong = _count(responses, booklets, of_person)
    count = len(right)
    b = np.log(wrong / right) * (count - 1) / count  # exact for two items
    b -= b.mean()
    covariance = np.zeros((count, count))
    for _ in range(_MOST_STEPS):
        # The information is singular, since a shift of all b changes nothing. A constant added to
        # every entry fixes their sum, and adds 1 / (constant x count²) to each of the inverse.
        constant = right.mean() / count
        information, expected = np.full((count, count), constant), np.zeros(count)
        log_likelihood = -(right * b).sum()
        for booklet in range(len(booklets)):
            items = np.flatnonzero(booklets[booklet])
            log_likelihood -= _add_booklet(b, items, persons[booklet], expected, information)
        factor(information, count, DEPENDENT)
        step = expected - right
        solve(information, count, step)
        longest = np.abs(step).max()
        if longest < _TOLERANCE:
            for item in range(count):
                covariance[item, item] = 1.0
                solve(information, count, covariance[item])
            return b, covariance - 1 / (constant * count**2), log_likelihood
        b += step * min(1.0, _LONGEST_STEP / longest)
    return b, covariance, np.nan


@kernel
def _scores(responses: NDArray[np.int8], booklets: Mask, of_person: Integers, b: Floats) -> Floats:
    scores = np.zeros(responses.shape)
    order = np.argsort(of_person)
    position = 0
    for booklet in range(len(booklets)):
        items = np.flatnonzero(booklets[booklet])
        easiness = np.exp(-b[items])
        chances = _chances_right(easiness, _gamma_ratios(easiness))
        while position < len(order) and of_person[order[position]] == booklet:
            person = order[position]
            total = 0
            for item in items:
                total += responses[person, item]
            for k in range(len(items)):
                scores[person, items[k]] = chances[total, k] - responses[person, items[k]]
            position += 1
    return scores
