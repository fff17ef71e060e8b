"""Persons' scores, the derivatives of their log likelihoods, made ready for a functional."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.irt.conditional import ConditionalFit
from difdb.irt.fits import Fit
from difdb.irt.local_scores import ABILITY_TERMS, local_scores
from difdb.model.arrays import Floats, Integers, Mask

_RIDGE = 1e-10
_NEGLIGIBLE_VARIANCE = 1e-9


class StandardScores(NamedTuple):
    """An item's terms are each of its intercepts, and then its slope."""

    values: Floats
    """[person, item, term]. Within an item they are uncorrelated, with variance 1 and sum 0."""
    has_term: Mask
    """[item, term]."""
    counted: Mask
    """[person, item]. Who enters the item's test."""
    all_uncorrelated: bool = False
    """Whether those of different items are uncorrelated too."""


def efficient_scores(fit: Fit, slices: Integers) -> StandardScores:
    """Take out of the scores what the ability distribution of each person's slice explains."""
    scores, products = local_scores(fit, slices)
    tested = _terms_of(fit)
    # A c is not tested, but its estimate takes up some of the others' drift.
    has_term = np.c_[tested, fit.index.logit_c[0] >= 0][:, : scores.shape[2] - ABILITY_TERMS]
    is_used = np.pad(has_term, ((0, 0), (ABILITY_TERMS, 0)), constant_values=True)
    scores *= is_used
    products *= is_used[:, :, None] & is_used[:, None, :]
    found = _standardize(scores, products, slices, has_term, fit.responses >= 0)
    return found._replace(values=found.values[..., : tested.shape[1]], has_term=tested)


def conditional_scores(fit: ConditionalFit, slices: Integers) -> StandardScores:
    """Given the total, ability has no part in a score. Its variance still differs by slice."""
    scores, answered = fit.scores(), fit.responses >= 0
    chances = (scores + fit.responses) * answered
    variances = np.zeros((slices.max() + 1, len(fit.b)))
    np.add.at(variances, slices, chances * (1 - chances))
    has_term = ~np.isnan(fit.b)[:, None]
    found = _standardize(scores[..., None], variances[..., None, None], slices, has_term, answered)
    return found._replace(values=_with_no_slope(found.values), has_term=_with_no_slope(has_term))


def _standardize(
    scores: Floats, products: Floats, slices: Integers, has_term: Mask, answered: Mask
) -> StandardScores:
    """Standardize the last terms within each slice, given any terms before them.

    Standardized so, the scores no longer sum to 0: the estimates instead make them orthogonal to
    the roots R of the slices' covariances. A rotation that takes R to a constant restores the sum,
    and with it the Brownian bridge, whatever the impact. That is Khmaladze's transformation.
    """
    size, identity = has_term.shape[1], np.eye(has_term.shape[1])
    members = [np.flatnonzero(slices == each) for each in range(len(products))]
    persons = np.array([answered[rows].sum(axis=0) for rows in members])[..., None, None]
    shares = persons / np.maximum(persons.sum(axis=0), 1)
    roots = _root(products / np.maximum(persons, 1))
    standard = _times(np.linalg.inv(roots)[..., -size:, :], scores, members)
    sums = np.array([standard[rows].sum(axis=0) for rows in members])[..., None]
    sums /= np.maximum(persons.sum(axis=0), 1)

    own = roots[..., -size:, -size:]
    pooled = _root((shares * own @ own.swapaxes(2, 3)).sum(axis=0))
    r = np.linalg.solve(pooled, own).swapaxes(2, 3)
    mean_r = (shares * r).sum(axis=0)
    # Skipped items and priors leave a little along R, which goes first.
    left = (r.swapaxes(2, 3) @ sums).sum(axis=0)
    turn = np.linalg.solve(identity + mean_r, sums.sum(axis=0) - mean_r @ left)
    standard -= (r @ left + (r + identity) @ turn)[slices, :, :, 0]
    standard *= answered[..., None] & has_term
    return StandardScores(standard, has_term, answered)


def _root(covariances: Floats) -> Floats:
    """Give triangular roots, in which a term that does not vary has the variance 1."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1)
    added = np.where(variances > 0, _RIDGE * variances, 1.0)
    return np.asarray(np.linalg.cholesky(covariances + added[..., None] * np.eye(added.shape[-1])))


def _times(matrices: NDArray[Any], scores: Floats, members: list[Integers]) -> Floats:
    """Multiply each person's scores [item, term] by their slice's matrix for the item."""
    products = np.empty((*scores.shape[:2], matrices.shape[2]))
    for of_slice, rows in zip(matrices, members, strict=True):
        products[rows] = (scores[rows].swapaxes(0, 1) @ of_slice.swapaxes(1, 2)).swapaxes(0, 1)
    return products


def plain_scores(fit: Fit, *, with_ability: bool) -> StandardScores:
    """Decorrelate the scores at once, by the symmetric root of their cross-products.

    R's mirt includes those of the groups' means and variances, and psychotools does not.
    """
    scores = fit.scores.copy()
    is_free = fit.index.log_sd >= 0
    scores[:, fit.index.log_sd[is_free]] /= 2 * fit.sd[is_free] ** 2
    if not with_ability:
        places = np.r_[fit.index.mean, fit.index.log_sd]
        scores[:, places[places >= 0]] = 0
    places, has_term = np.c_[fit.index.d[0], fit.index.a[0]], _terms_of(fit)
    values = decorrelate(scores)[0][:, places] * has_term
    return StandardScores(values, has_term, np.ones(values.shape[:2], bool), all_uncorrelated=True)


def plain_conditional_scores(fit: ConditionalFit) -> StandardScores:
    """Divide each item's scores by their root mean square.

    A joint root would mix the items, in a way that depends on which of them fixes the scale.
    """
    scores = fit.scores()[..., None]
    spread = np.sqrt((scores**2).mean(axis=0))
    values = _with_no_slope(scores / np.where(spread > 0, spread, 1))
    return StandardScores(values, _with_no_slope(spread > 0), np.ones(values.shape[:2], bool))


def decorrelate(scores: Floats, dropped: int = 0) -> tuple[Floats, int]:
    """Multiply [person, column] by the symmetric inverse root of its covariance, and give the rank.

    So many directions of least variance are `dropped`, besides any that have none.
    """
    variances, directions = np.linalg.eigh(scores.T @ scores / len(scores))
    kept = variances > _NEGLIGIBLE_VARIANCE * variances[-1]
    kept[:dropped] = False
    root = directions[:, kept] / np.sqrt(variances[kept]) @ directions[:, kept].T
    return scores @ root, int(kept.sum())


def _terms_of(fit: Fit) -> Mask:
    """A slope that is fixed, or that the items share, is no item's term."""
    slopes = fit.index.a[0]
    is_own = (slopes >= 0) & ((slopes[:, None] == slopes).sum(axis=1) == 1)
    return np.asarray(np.c_[fit.index.d[0] >= 0, is_own])


def _with_no_slope(intercepts: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([intercepts, np.zeros_like(intercepts)], axis=-1)
