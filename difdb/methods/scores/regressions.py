"""Each item's nested logistic regressions: on the score, with the moderator, with their product.

The moderator is the group, or a covariate. Predictors are standardized for the fit, which keeps the
equations well conditioned, and the coefficients are turned back afterwards.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_list import ScoreList
from difdb.methods.scores.score_table import ScoreTable
from difdb.model.arrays import Floats, Integers
from difdb.model.statistics import Status
from difdb.numerics.compiling import summing_kernel
from difdb.numerics.logistic_fits import Fits, Terms, fit_nested
from difdb.numerics.logistic_layers import Counted, Listed
from difdb.numerics.logistic_likelihood import TIMES_Z

# The nested models, each named for the term that it adds.
SCORE, MODERATOR, INTERACTION = range(3)


@dataclass(frozen=True, eq=False)
class Regressions:
    """The reported parameters of the fits, for the standardized score, are the intercept, the
    slope, each focal group's shift, and each focal group's interaction. A covariate counts as one
    focal group."""

    status: NDArray[np.uint8]
    persons: Floats
    sizes: Floats
    """The persons or, with sampling weights, the sum of these."""
    fits: Fits
    score_mean: Floats
    score_sd: Floats


def regress(
    sample: MatchedSample, degree: int, *, drop_extremes: bool, with_estimates: bool
) -> Regressions:
    """Fit the models with a polynomial of this degree in the score.

    Without estimates, which likelihood ratios do not need, the fits may report no parameters.
    """
    if sample.is_weighted and sample.categories.max() > 2:
        raise InputError(
            "logistic has no errors for ordered categories under sampling weights. Use mantel."
        )
    if isinstance(sample, ScoreTable):
        if drop_extremes:
            scores = sample.scores[:, None]
            sample = sample.keeping((scores > 0) & (scores < _perfect_scores(sample)[:, None, :]))
        return _regress_table(sample, degree, with_estimates)
    assert isinstance(sample, ScoreList)
    if drop_extremes:
        sample = sample.keeping(
            (sample.scores > 0) & (sample.scores < _perfect_scores(sample)[:, :, None])
        )
    return _regress_list(sample, degree, with_estimates or sample.covariate is not None)


def _perfect_scores(sample: MatchedSample) -> Integers:
    """[data set, item]. On the anchors and the studied item."""
    points = sample.categories - 1
    return np.asarray((sample.anchors @ points)[:, None] + points * ~sample.anchors)


def _regress_table(table: ScoreTable, degree: int, with_estimates: bool) -> Regressions:
    sets, groups, levels, score_count, categories, width = table.counts.shape
    persons = np.einsum("dlsi->ds", table.persons_by_score, dtype=np.int64)
    shares = persons / np.maximum(persons.sum(axis=1, keepdims=True), 1)
    mean = (shares * table.scores).sum(axis=1, keepdims=True)
    sd = np.sqrt((shares * (table.scores - mean) ** 2).sum(axis=1, keepdims=True))
    sd[sd == 0] = 1
    counts = table.counts.reshape(sets, groups * levels, score_count, categories, width)
    counted = Counted(counts, (table.scores - mean) / sd)
    design, reported = _terms(groups, levels, categories, degree)
    if not table.is_weighted:
        fits = fit_nested(counted, design, reported if with_estimates else reported[:0])
        return Regressions(table.status, table.persons, table.persons, fits, mean, sd)

    fits = fit_nested(counted, design, np.arange(1 + len(design.powers)))
    classes, points = np.indices(counts.shape[1:3]).reshape(2, -1)
    squares = table.squared_weights.reshape(sets, -1, 2, width)
    for data_set, item in np.ndindex(table.status.shape):
        terms = _term_values(design, classes, counted.x[data_set, points], np.zeros(len(points)))
        _sandwich(fits, (data_set, item), terms, *squares[data_set, :, :, item].T)
    sizes = counts.sum(axis=(1, 2, 3))
    return Regressions(table.status, table.persons, sizes, _select(fits, reported), mean, sd)


def _regress_list(sample: ScoreList, degree: int, with_estimates: bool) -> Regressions:
    scores = sample.scores
    if sample.abilities is not None:
        scores = np.where(np.isnan(scores), np.nan, sample.abilities)
    x, mean, sd = _standardize(scores.reshape(len(scores), -1))
    z, z_mean, z_sd = _standardize(
        np.zeros(sample.levels.shape) if sample.covariate is None else sample.covariate
    )
    categories = max(int(sample.categories.max()), 2)
    classes = sample.groups.astype(np.int64) * sample.level_count + sample.levels
    order = np.argsort(sample.responses.sum(axis=2, dtype=np.int32), axis=1, kind="stable")
    listed = Listed(
        sample.responses, x.reshape(scores.shape), z, classes, sample.weights, order, categories
    )
    design, reported = _terms(sample.group_count, sample.level_count, categories, degree)
    if sample.is_weighted:
        fits, sizes = _fit_weighted(listed, design)
        fits = _select(fits, reported)
    else:
        fits = fit_nested(listed, design, reported if with_estimates else reported[:0])
        sizes = sample.persons
    if sample.covariate is not None:
        fits = _for_raw_covariate(fits, z_mean[:, 0], z_sd[:, 0])
    return Regressions(sample.status, sample.persons, sizes, fits, mean, sd)


@summing_kernel
def _standardize(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Give the z scores of each row, and its mean and SD as columns. NaN is passed over."""
    standard = np.empty(values.shape)
    means, sds = np.empty((len(values), 1)), np.empty((len(values), 1))
    for row in range(len(values)):
        count = total = squares = 0.0
        for index in range(values.shape[1]):
            is_known = not np.isnan(values[row, index])
            count += 1.0 if is_known else 0.0
            total += values[row, index] if is_known else 0.0
        mean = total / max(count, 1)
        for index in range(values.shape[1]):
            deviation = values[row, index] - mean
            squares += 0.0 if np.isnan(deviation) else deviation * deviation
        sd = np.sqrt(squares / count) if squares > 1e-24 * count * mean**2 else 1.0
        for index in range(values.shape[1]):
            standard[row, index] = (values[row, index] - mean) * (1 / sd)
        means[row, 0], sds[row, 0] = mean, sd
    return standard, means, sds


@cache
def _terms(groups: int, levels: int, categories: int, degree: int) -> tuple[Terms, Integers]:
    """Give the design, and the places of the reported parameters.

    The terms are the powers of the score, the levels, the focal groups, and their interactions.
    With one group, the covariate takes the place of a focal group.
    """
    group, level = np.indices((groups, levels)).reshape(2, -1, 1)
    in_focal, shift = (group == np.arange(1, groups), 0) if groups > 1 else (group == 0, TIMES_Z)
    focal = in_focal.shape[1]
    in_class = np.hstack(
        [np.ones((len(group), degree), bool), level == np.arange(1, levels), in_focal, in_focal]
    )
    counts = levels - 1, focal, focal
    powers = np.concatenate([np.arange(1, degree + 1), np.repeat([0, shift, shift + 1], counts)])
    shared, cuts = degree + levels - 1, categories - 1
    needed = np.arange(len(powers)) >= shared
    needed[0] = True
    sizes = np.array([shared, shared + focal, shared + 2 * focal])
    reported = np.array([0, cuts, *range(cuts + shared, cuts + len(powers))])
    return Terms(in_class, powers, needed, sizes), reported


def _fit_weighted(listed: Listed, design: Terms) -> tuple[Fits, Floats]:
    """Give the fits with every parameter, and the sum of the weights in each."""
    fits = fit_nested(listed, design, np.arange(1 + len(design.powers)))
    sizes = np.empty(listed.x.shape[:2])
    for data_set, item in np.ndindex(sizes.shape):
        kept = ~np.isnan(listed.x[data_set, item])
        x, right = listed.x[data_set, item, kept], listed.responses[data_set, item, kept]
        terms = _term_values(design, listed.classes[data_set, kept], x, listed.z[data_set, kept])
        squares = listed.weights[kept] ** 2
        _sandwich(fits, (data_set, item), terms, squares * (1 - right), squares * right)
        sizes[data_set, item] = listed.weights[kept].sum()
    return fits, sizes


def _term_values(design: Terms, classes: Integers, x: Floats, z: Floats) -> Floats:
    """Give [row, parameter] for a dichotomous item, the intercept first."""
    of_z, of_x = np.divmod(design.powers, TIMES_Z)
    values = design.in_class[classes] * x[:, None] ** of_x * z[:, None] ** of_z
    return np.insert(values, 0, 1, axis=1)


def _sandwich(fits: Fits, at: tuple[int, int], terms: Floats, wrong: Floats, right: Floats) -> None:
    """Replace one item's covariances by those of weighted estimates, found by linearization.

    `wrong` and `right` are each row's sums of squared weights.
    """
    data_set, item = at
    for model in range(len(fits.estimates)):
        p = (1 + np.tanh(terms @ fits.estimates[model, :, data_set, item] / 2)) / 2
        meat = terms.T * (right * (1 - p) ** 2 + wrong * p**2) @ terms
        bread = fits.covariance[model, :, :, data_set, item]
        fits.covariance[model, :, :, data_set, item] = bread @ meat @ bread


def _select(fits: Fits, reported: Integers) -> Fits:
    return fits._replace(
        estimates=np.ascontiguousarray(fits.estimates[:, reported]),
        covariance=np.ascontiguousarray(fits.covariance[:, reported][:, :, reported]),
    )


def _for_raw_covariate(fits: Fits, mean: Floats, sd: Floats) -> Fits:
    """Turn the parameters for (covariate - mean) / sd into those for the covariate."""
    change = np.zeros((4, 4, len(mean)))
    for own, with_covariate in (0, 2), (1, 3):
        change[own, own], change[own, with_covariate] = 1, -mean / sd
        change[with_covariate, with_covariate] = 1 / sd
    half = np.einsum("pqd,mqrdi->mprdi", change, fits.covariance)
    return fits._replace(
        estimates=np.einsum("pqd,mqdi->mpdi", change, fits.estimates, order="C"),
        covariance=np.einsum("srd,mprdi->mpsdi", change, half, order="C"),
    )


def coefficients(
    regressions: Regressions, model: int, status: NDArray[np.uint8]
) -> dict[str, Floats]:
    """Give coefficients and errors for the raw score; of a cubic, for its tangent at the mean.

    Those of the group and the interaction are [data set, focal group, item].
    """
    items = status.shape[1]
    b = regressions.fits.estimates[model, ..., :items]
    focal = np.arange(len(b) // 2 - 1)
    covariance = regressions.fits.covariance[model, ..., :items]
    # The heights and slopes of the reference group's line, and then of each focal group's change
    heights, slopes = np.r_[0, 2 + focal], np.r_[1, 2 + len(focal) + focal]
    origin = -regressions.score_mean / regressions.score_sd
    with np.errstate(invalid="ignore", over="ignore"):
        stands = np.where(status == Status.OK, 1.0, np.nan)
        variance = covariance[heights, heights] + 2 * origin * covariance[heights, slopes]
        variance += origin**2 * covariance[slopes, slopes]
        per_point = stands / regressions.score_sd
        lines = {
            "": ((b[heights] + origin * b[slopes]) * stands, b[slopes] * per_point),
            "_se": (np.sqrt(variance) * stands, np.sqrt(covariance[slopes, slopes]) * per_point),
        }
    found = {}
    for ending, (height, slope) in lines.items():
        found[f"b_intercept{ending}"], found[f"b_score{ending}"] = height[0], slope[0]
        found[f"b_group{ending}"] = height[1:].swapaxes(0, 1)
        if model == INTERACTION:
            found[f"b_interaction{ending}"] = slope[1:].swapaxes(0, 1)
    return found
