"""A fitted model, and all that can be asked of it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from difdb.errors import InputError
from difdb.irt import arguments
from difdb.irt.abilities import ability_scales, posterior_moments
from difdb.irt.cells import natural_values
from difdb.irt.estimation import Evaluation, Solution, estimate, estimate_from, estimate_with_pilot
from difdb.irt.inverses import apply_inverse
from difdb.irt.layout import Layout, Parameters
from difdb.irt.likelihood import write_scores
from difdb.irt.probabilities import probabilities_at
from difdb.irt.quadrature import quadrature
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.lazy import lazy
from difdb.model.statistics import Status
from difdb.numerics.skyline import invert_root

_MOST_NODES = 20_000


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of `fit`. Each value is computed when it is first asked for.

    Items and persons are numbered as in the data. An item that was left out has NaN, and so has
    everything if `status` is not OK.
    """

    layout: Layout
    solution: Solution
    ties: Integers
    """[group, item, slopes or intercepts]. Groups with the same number share them."""
    moderated: Mask
    tolerance: float
    status: Status = Status.OK

    def __repr__(self) -> str:
        groups, items, _ = self.ties.shape
        return (
            f"<Fit of {items} items in {groups} groups: {self.status.name.lower()}, "
            f"{len(self.estimates)} parameters, log likelihood {self.log_likelihood:.3f}>"
        )

    # Other fits of the same data

    def refit(
        self,
        *,
        anchors: ArrayLike | None = None,
        free: ArrayLike | None = None,
        ties: ArrayLike | None = None,
        moderated: ArrayLike | None = None,
    ) -> "Fit":
        """Fit again with other constraints, as `fit` takes them, starting from these estimates."""
        return self._constrained(anchors, free, ties, moderated).maximized(self)

    def at(
        self,
        estimates: ArrayLike | None = None,
        *,
        nodes: int | None = None,
        anchors: ArrayLike | None = None,
        free: ArrayLike | None = None,
        ties: ArrayLike | None = None,
        moderated: ArrayLike | None = None,
    ) -> "Fit":
        """Give the model at other values, on another number of nodes, or with other constraints.

        Nothing is maximized. Under other constraints the values are the nearest to these.
        """
        other = self._constrained(anchors, free, ties, moderated)
        solution = other.solution
        if estimates is not None:
            solution = solution.at(np.array(estimates, float))
            if solution.point.shape != other.estimates.shape:
                raise InputError(f"estimates must be {len(other.estimates)} numbers.")
        if nodes is not None:
            if not (nodes >= 2 and nodes**self._dimensions <= _MOST_NODES):
                raise InputError(f"nodes must be at least 2, and {_MOST_NODES:,} in all at most.")
            solution = replace(solution.at(solution.point), nodes=nodes)
        return replace(other, solution=solution)

    def maximized(self, similar: "Fit | None" = None) -> "Fit":
        """Move to the maximum, steered by a `similar` model's if there is one."""
        layout, start = self.layout, self.solution
        status = layout.status or (similar or self).status
        if not (status or layout.structure.is_linked(start.constraints)):
            status = Status.NO_ANCHORS
        if not status:
            if start.has_covariates:
                start = estimate_with_pilot(
                    start, layout.pilot, self.tolerance, is_near=bool(similar)
                )
            elif similar:
                start = estimate_from(similar.solution, start.constraints, self.tolerance)
            else:
                start = estimate(start, self.tolerance)
            status = Status.NOT_CONVERGED if math.isnan(start.maximum) else Status.OK
        if status:
            start = start.at(np.full(len(start.point), np.nan))
        return replace(self, solution=start, status=status)

    def _constrained(
        self,
        anchors: ArrayLike | None,
        free: ArrayLike | None,
        ties: ArrayLike | None,
        moderated: ArrayLike | None,
    ) -> "Fit":
        groups, count, _ = self.ties.shape
        shared = arguments.read_ties(anchors, free, ties, groups, count)
        if shared is None and moderated is None:
            return self
        if shared is not None and self.layout.structure.separate:
            raise InputError("the groups were fitted separately, so no item can be held equal.")
        shared, moved = self.ties if shared is None else shared, self.moderated
        if moderated is not None:
            moved = arguments.read_by_item("moderated", moderated, len(moved), count)
        old, new = self.solution, self.layout.constrain(shared, moved)
        point = old.structure.carry_over(old.point, old.constraints, new)[0]
        return replace(self, solution=old.at(point, new), ties=shared, moderated=moved)

    # The fit as a whole

    @property
    def converged(self) -> bool:
        return self.status == Status.OK

    @lazy
    def item_status(self) -> NDArray[np.uint8]:
        """[item]. SEPARATION where an estimate is on its way to infinity."""
        status, fitted = self.layout.screened.status.copy(), self.layout.fitted
        if self.status:
            status[self.layout.screened.varying] = self.status
        else:
            # A refit may free an item in a group that gave only one response.
            is_uniform = np.count_nonzero(self.layout.screened.counts, axis=2) == 1
            has_own = (self.ties[:, None, :, 1] == self.ties[..., 1]).sum(axis=1) == 1
            runs_away = (is_uniform & has_own).any(axis=0)[fitted] | self.solution.is_unbounded
            status[fitted[runs_away]] = Status.SEPARATION
        return status

    @property
    def log_posterior(self) -> float:
        """What was maximized: the log likelihood, plus any priors."""
        if self.status or not math.isnan(self.solution.maximum):
            return self.solution.maximum
        return self._evaluation.log_posterior

    @lazy
    def log_likelihood(self) -> float:
        structure, items = self.solution.structure, self.solution.structure.items
        if self.status or not (any(items.precisions) or items.estimates_guessing.any()):
            return self.log_posterior
        plain = items._replace(prior_weight=0.0, precisions=(0.0, 0.0))
        return replace(self.solution, structure=replace(structure, items=plain)).evaluated()[0]

    @lazy
    def categories(self) -> Integers:
        """[item]. How many it was fitted with; 0 if it was left out."""
        return self.layout.by_item(self.solution.structure.items.categories, 0, 0)

    @lazy
    def responses(self) -> NDArray[np.int8]:
        """[person, item]. With the categories as they were fitted, and -1 for none."""
        given = self.layout.by_person(self.layout.persons.responses)
        given[given >= self.solution.structure.items.categories] = -1
        return self.layout.by_item(given, 1, -1)

    # The free parameters

    @property
    def estimates(self) -> Floats:
        """[free parameter]. `index` tells which is which."""
        return self.solution.point

    @property
    def gradient(self) -> Floats:
        """[free parameter]. Of the log posterior."""
        return self._evaluation.gradient

    @property
    def information(self) -> Floats:
        """[free parameter, free parameter]. The observed information."""
        return self.solution.information

    @lazy
    def rough_information(self) -> Floats:
        """The same with the covariates coarsened: far cheaper, and enough to steer a search."""
        return self.solution.on(self.layout.pilot).curvature.information

    @lazy
    def error_vectors(self) -> Floats | None:
        """[free parameter, :]. Their products are the covariances. A last row, for -1, is 0."""
        if self.status or (inverse := self.solution.inverse) is None:
            return None
        rows = np.eye(len(self.estimates) + 1, len(self.estimates))
        invert_root(inverse.factored, rows)
        return rows

    @lazy
    def covariance(self) -> Floats | None:
        """The inverse of the information, or None if it is singular. Weights count as persons."""
        rows = self.error_vectors
        return None if rows is None else rows[:-1] @ rows[:-1].T

    @lazy
    def sandwich(self) -> Floats | None:
        """The covariance that holds under sampling weights, and under a model that misfits."""
        if self.covariance is None:
            return None
        influences = self.scores @ self.covariance
        influences *= self.layout.by_person(self.layout.persons.weights)[:, None]
        return influences.T @ influences

    def covariance_of(self, contrasts: ArrayLike, *, sandwich: bool = False) -> Floats:
        """Give the covariance of [..., row, free parameter] combinations of the estimates.

        For a few rows this is much quicker than `covariance`. NaN if the information is singular.
        """
        rows = np.asarray(contrasts, float)
        if rows.ndim < 2 or rows.shape[-1] != len(self.estimates):
            raise InputError(f"contrasts must be rows of {len(self.estimates)} numbers.")
        if self.status or (inverse := self.solution.inverse) is None:
            return np.full((*rows.shape[:-1], rows.shape[-2]), np.nan)
        solved = np.array(rows, order="C")
        apply_inverse(inverse, solved.reshape(-1, rows.shape[-1]))
        if sandwich:
            rows = solved = (
                solved @ self.scores.T * self.layout.by_person(self.layout.persons.weights)
            )
        return np.asarray(solved @ rows.swapaxes(-1, -2))

    @lazy
    def index(self) -> Parameters:
        """By group: each parameter's place in `estimates`, or -1 if it is not free."""
        return self.layout.named(self.solution.constraints.slots[:, 0], -1)

    @lazy
    def effect_index(self) -> Parameters:
        """The same by covariate, for its effects."""
        return self.layout.named(self.solution.constraints.slots[0, 1:], -1)

    @lazy
    def se(self) -> Parameters:
        """By group: standard errors from `covariance`, and NaN for what is not free."""
        return self.layout.named(self._errors[self.solution.constraints.slots[:, 0]], np.nan)

    @lazy
    def effect_se(self) -> Parameters:
        return self.layout.named(self._errors[self.solution.constraints.slots[0, 1:]], np.nan)

    # Items and abilities, where the covariates are 0

    @lazy
    def parameters(self) -> Parameters:
        """By group. NaN for an item that a group neither saw nor shares with another."""
        structure, slots = self.solution.structure, self.solution.constraints.slots[:, 0]
        values = self._natural[:, 0].copy()
        values[:, : structure.given.size][
            (slots[:, : structure.given.size] < 0) & np.isnan(structure.given).ravel()
        ] = np.nan
        return self.layout.named(values * (np.nan if self.status else 1), np.nan)

    @lazy
    def effects(self) -> Parameters:
        """By covariate: what one unit of it adds to each parameter."""
        return self.layout.named(self._natural[0, 1:] * (np.nan if self.status else 1), np.nan)

    @property
    def a(self) -> Floats:
        """[group, item], and [dimension] if there are two."""
        return self.parameters.a

    @property
    def d(self) -> Floats:
        """[group, item, step]."""
        return self.parameters.d

    @property
    def b(self) -> Floats:
        """[group, item, step]. -d / a; in two dimensions, over the length of a."""
        slopes = self.a if self._dimensions == 1 else np.linalg.norm(self.a, axis=2)
        return np.asarray(-self.d / slopes[..., None])

    @lazy
    def c(self) -> Floats:
        """[group, item]."""
        estimated = 0.5 + 0.5 * np.tanh(self.parameters.logit_c / 2)
        fixed = self.layout.by_item(self.solution.structure.items.guessing, 0, np.nan)
        return np.asarray(np.where(np.isnan(estimated), fixed + 0 * self.d[..., 0], estimated))

    @property
    def mean(self) -> Floats:
        """[group], and [dimension] if there are two."""
        return self.parameters.mean

    @property
    def sd(self) -> Floats:
        return np.asarray(np.exp(self.parameters.log_sd))

    @property
    def correlation(self) -> Floats:
        """[group]. Of the two dimensions."""
        return np.asarray(np.tanh(self.parameters.fisher_z))

    def probabilities(self, theta: ArrayLike) -> Floats:
        """Give [group, item, category, point] at abilities [point] or [group, point].

        In two dimensions `theta` has a last axis for them. A category not there has 0.
        """
        items, groups = self.solution.structure.items, len(self.ties)
        points = np.asarray(theta, float)
        points = points if self._dimensions == 2 else np.atleast_1d(points)[..., None]
        if points.shape[:-2] not in ((), (groups,)) or points.shape[1:][-1:] != (self._dimensions,):
            raise InputError(f"theta cannot have the shape {np.shape(theta)}.")
        found = probabilities_at(items, self._natural[:, 0], points)
        # The kernel holds logits within bounds, and so would turn NaN into numbers.
        unknown = 0 * self.d[:, :, :1, None] + 0 * points.sum(axis=-1)[..., None, None, :]
        return np.asarray(self.layout.by_item(found, 1, np.nan) + unknown)

    def expected_scores(self, theta: ArrayLike) -> Floats:
        """Give [group, item, point], in the categories as they were fitted."""
        probabilities = self.probabilities(theta)
        return np.asarray(
            np.einsum("gjkq,k->gjq", probabilities, np.arange(probabilities.shape[2]))
        )

    # Persons

    @property
    def node_weights(self) -> Floats:
        """[node]. The normal density, scaled to sum to 1."""
        return np.array(quadrature(self.solution.nodes, self._dimensions)[-1])

    @lazy
    def nodes(self) -> Floats:
        """[group, node]. Abilities, from 6 SDs below the group's mean to 6 above."""
        means, roots = ability_scales(self._natural[:, 0], self._dimensions)
        return self.layout.squeeze(means[:, None] + (roots @ self._standard_nodes).swapaxes(1, 2))

    @lazy
    def posterior(self) -> Floats:
        """[person, node]. Covariates move a person's nodes along with the mean and SD."""
        return self.layout.by_person(self._posteriors[:, : len(self.node_weights)])

    @property
    def eap(self) -> Floats:
        """[person]. The posterior mean of ability."""
        return self._posterior_moments[0]

    @property
    def eap_sd(self) -> Floats:
        """[person]. The posterior SD."""
        return self._posterior_moments[1]

    @lazy
    def scores(self) -> Floats:
        """[person, free parameter]. The derivatives of each person's unweighted log likelihood."""
        scores = np.zeros((len(self.layout.order), len(self.estimates)))
        write_scores(self.solution.likelihood(), self.estimates, self._posteriors, scores)
        return self.layout.by_person(scores)

    @lazy
    def expected_counts(self) -> Floats:
        """[group, item, category, node]. The weighted posteriors of those who gave the response."""
        solution, categories = self.solution, self.solution.structure.items.categories
        if solution.has_covariates:
            raise InputError("with covariates persons differ in their nodes, so use the posterior.")
        counts = solution.evaluated(keep="counts").state.counts
        counts = counts[:, :, : categories.max(), : len(self.node_weights)]
        counts[:, np.arange(counts.shape[2]) >= categories[:, None]] = 0.0
        return self.layout.by_item(counts * (np.nan if self.status else 1), 1, np.nan)

    @property
    def _dimensions(self) -> int:
        return self.solution.structure.items.dimensions

    @property
    def _standard_nodes(self) -> Floats:
        return quadrature(self.solution.nodes, self._dimensions)[:-1]

    @lazy
    def _evaluation(self) -> Evaluation:
        return self.solution.evaluated()

    @lazy
    def _natural(self) -> Floats:
        return natural_values(self.solution.constraints, self.estimates)

    @lazy
    def _errors(self) -> Floats:
        errors = np.full(len(self.estimates) + 1, np.nan)
        if self.error_vectors is not None:
            errors[:-1] = np.linalg.norm(self.error_vectors[:-1], axis=1)
        return errors

    @lazy
    def _posteriors(self) -> Floats:
        log_posterior, _, _, state = self.solution.evaluated(keep="posteriors")
        if self.status or not math.isfinite(log_posterior):
            state.posteriors[:] = np.nan
        return state.posteriors

    @lazy
    def _posterior_moments(self) -> tuple[Floats, Floats]:
        layout, nodes = self.layout, self._standard_nodes
        moments = posterior_moments(layout.persons, self._natural, self._posteriors, nodes)
        means, sds = (layout.squeeze(layout.by_person(each)) for each in moments)
        return means, sds
