"""Differential response functioning: means of the gap between two groups' expected scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.irt.fits import Fit
from difdb.irt.item_scores import ItemCurves
from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import summing_kernel
from difdb.numerics.directions import directions

MEASURES = ("signed", "unsigned", "ncdif", "root_ncdif")
"""The mean of the gap D, of |D| and of D², and the root of the last."""

_NODES_PER_SD, _MOST_NODES = 5, 1_000
_FINE_NODES = 121
_DRAWS_AT_ONCE = 100


class Density(NamedTuple):
    """Weights of abilities on the reference scale, which sum to 1 over both parts."""

    theta: Floats
    of_reference: Floats
    of_focal: Floats
    """The part that moves with the focal group's mean and SD."""

    @property
    def weights(self) -> Floats:
        return self.of_reference + self.of_focal


def measures(gaps: Floats, weights: Floats) -> Floats:
    """Give [measure, ...] from gaps [..., point]."""
    squared = (gaps**2 * weights).sum(axis=-1)
    signed, unsigned = (gaps * weights).sum(axis=-1), (np.abs(gaps) * weights).sum(axis=-1)
    return np.array([signed, unsigned, squared, np.sqrt(squared)])


def normal_weights(theta: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    squares = ((theta - mean) / sd) ** 2
    heights = np.exp((squares.min(axis=-1, keepdims=True) - squares) / 2)
    return np.asarray(heights / heights.sum(axis=-1, keepdims=True))


def density_of(fit: Fit, groups: NDArray[np.integer], focal: int, kind: str) -> Density:
    """The focal group's fitted normal or its EAP scores, or both groups' summed posteriors."""
    mean, sd = fit.mean[[0, focal]], fit.sd[[0, focal]]
    low, high = (mean - 6 * sd).min(), (mean + 6 * sd).max()
    step = min(sd[0] / _NODES_PER_SD / (8 if kind == "eap" else 1), sd[1])
    step = max(step, (high - low) / _MOST_NODES)
    theta = np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step
    nothing = np.zeros(len(theta))
    if kind == "focal":
        return Density(theta, nothing, normal_weights(theta, mean[1], sd[1]))
    if kind == "eap":  # each score is shared between the two points beside it
        places = (fit.eap[groups == focal] - theta[0]) / step
        below, share = places.astype(int), places % 1
        counts = np.bincount(np.r_[below, below + 1], np.r_[1 - share, share], len(theta))
        return Density(theta, nothing, counts / counts.sum())
    fine, parts = fit.at(nodes=_FINE_NODES), []
    for group in 0, focal:
        ratios = fine.posterior[groups == group].sum(axis=0) / fine.node_weights
        normal = normal_weights(theta, fit.mean[group], fit.sd[group])
        parts.append(normal * np.interp(theta, fine.nodes[group], ratios))
    return Density(theta, *(parts / np.sum(parts)))


class Gaps:
    """Focal minus reference expected scores of some items, and in a last row of their sum."""

    def __init__(
        self, fit: Fit, focal: int, items: Integers, partial_credit: Mask, density: Density
    ) -> None:
        assert fit.error_vectors is not None
        self._fit, self._focal, self._errors = fit, focal, fit.error_vectors
        self.density = density
        at = np.array([[0], [focal]]), items
        self._curves = ItemCurves(fit.a[at], fit.d[at], fit.c[at], partial_credit[items])
        self._places = np.dstack([fit.index.a[at], fit.index.d[at], fit.index.logit_c[at]])
        self.gaps = _gaps(self._curves, density.theta)
        self.values = measures(self.gaps, density.weights)
        """[measure, item or sum]."""

    def delta_errors(self) -> Floats:
        """Give the standard errors of the values by the delta method."""
        theta, weights = self.density.theta, self.density.weights
        by_parameters = self._curves.derivatives(theta) * np.array([-1, 1])[:, None, None, None]
        by_gap = np.array([np.ones_like(self.gaps), np.sign(self.gaps), 2 * self.gaps]) * weights
        of_parameters = self._errors[self._places]
        own = np.einsum("mjq,gjvq->mgjv", by_gap[:, :-1], by_parameters)
        of_sum = np.einsum("mq,gjvq->mgjv", by_gap[:, -1], by_parameters)
        errors = np.concatenate(
            [
                np.einsum("mgjv,gjvn->mjn", own, of_parameters),
                np.einsum("mgjv,gjvn->mn", of_sum, of_parameters)[:, None],
            ],
            axis=1,
        )
        fit, focal, moving = self._fit, self._focal, self.density.of_focal
        z = (theta - fit.mean[focal]) / fit.sd[focal]
        for place, score in (fit.index.mean, z / fit.sd[focal]), (fit.index.log_sd, z**2):
            tilt = moving * (score - np.average(score, weights=moving))
            by_ability = np.array([self.gaps, np.abs(self.gaps), self.gaps**2]) * tilt
            errors += by_ability.sum(axis=2)[..., None] * self._errors[place[focal]]
        se = np.linalg.norm(errors, axis=2)
        return np.vstack([se, se[2] / (2 * self.values[3]).clip(1e-100)])

    def simulated_errors(self, draws: int, seed: int) -> Floats:
        """Give the values' SDs over draws from the normal distribution of the estimates."""
        from scipy.special import expit, logit, ndtri  # slow to import

        fit, focal, curves = self._fit, self._focal, self._curves
        theta, of_reference, of_focal = self.density
        bits, values = np.random.PCG64(seed), []
        for done in range(0, draws, _DRAWS_AT_ONCE):
            shape = min(_DRAWS_AT_ONCE, draws - done), self._errors.shape[1]
            normals = ndtri(((bits.random_raw(shape) >> np.uint64(12)) + 0.5) / 2.0**52)
            shifts = np.einsum("rn,pn->rp", normals, self._errors)
            of_items = shifts[:, self._places]
            drawn = curves._replace(
                a=curves.a + of_items[..., 0],
                d=curves.d + of_items[..., 1:-1],
                c=expit(logit(curves.c) + of_items[..., -1]),
            )
            mean = fit.mean[focal] + shifts[:, fit.index.mean[focal], None]
            sd = fit.sd[focal] * np.exp(shifts[:, fit.index.log_sd[focal], None])
            fitted = normal_weights(theta, fit.mean[focal], fit.sd[focal]).clip(1e-300)
            moved = of_focal / fitted * normal_weights(theta, mean, sd)
            weights = of_reference + moved * of_focal.sum() / moved.sum(axis=1, keepdims=True)
            values.append(measures(_gaps(drawn, theta), weights[:, None]))
        return np.asarray(np.concatenate(values, axis=1).std(axis=1, ddof=1))

    def null_tails(self, measure: str) -> Floats:
        """Give each item's chance, without DIF, of a mean |D| or D² as large as its own.

        To first order D is then linear in the normal differences of the item's parameters, so that
        the measure's size is their length, a chi variable, times a function of their direction.
        """
        a, d, c, partial_credit = self._curves
        between = ItemCurves(a.mean(axis=0), d.mean(axis=0), c.mean(axis=0), partial_credit)
        rates, weights = between.derivatives(self.density.theta), self.density.weights
        errors = self._errors[self._places[1]] - self._errors[self._places[0]]
        sizes = self.values[MEASURES.index("root_ncdif" if measure == "ncdif" else measure), :-1]
        tails, counts = np.empty(len(sizes)), 1 + np.sum(~np.isnan(between.d), axis=1)
        for count in np.unique(counts).tolist():
            items = counts == count
            own = errors[items, :count]
            variances, axes = np.linalg.eigh(np.einsum("jan,jbn->jab", own, own))
            roots = axes * np.sqrt(np.abs(variances))[:, None]
            units = np.einsum("jvq,jvw->jwq", rates[items, :count], roots, order="C")
            is_unsigned = measure == "unsigned"
            tails[items] = _tails(sizes[items], units, weights, directions(count), is_unsigned)
        return tails


def _gaps(curves: ItemCurves, theta: Floats) -> Floats:
    scores = curves.scores(theta)
    gaps = scores[..., 1, :, :] - scores[..., 0, :, :]
    return np.concatenate([gaps, gaps.sum(axis=-2, keepdims=True)], axis=-2)


@summing_kernel
def _tails(
    sizes: Floats, units: Floats, weights: Floats, directions: Floats, is_unsigned: bool
) -> Floats:
    """`units` is [item, difference, point]: the gap that one SD of each difference makes."""
    items, count, points = units.shape
    tails, gap = np.zeros(items), np.empty(points)
    for item in range(items):
        for direction in directions:
            gap[:] = 0.0
            for k in range(count):
                for q in range(points):
                    gap[q] += direction[k] * units[item, k, q]
            unsigned = squared = 0.0
            for q in range(points):
                unsigned += weights[q] * abs(gap[q])
                squared += weights[q] * gap[q] ** 2
            unit_size = unsigned if is_unsigned else np.sqrt(squared)
            tails[item] += chi_square_tail(min((sizes[item] / unit_size) ** 2, 1e6), float(count))
    return tails / len(directions)
