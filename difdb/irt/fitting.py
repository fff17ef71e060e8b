"""Fitting an item response model by marginal maximum likelihood."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from difdb.errors import InputError
from difdb.irt import arguments
from difdb.irt.estimation import start_afresh
from difdb.irt.fits import Fit
from difdb.irt.layout import Layout, lay_out
from difdb.irt.models import USUAL_C, USUAL_PRIOR_WEIGHT, Guessing, IrtModel
from difdb.irt.screening import screen
from difdb.model.arrays import Integers, Mask

TOLERANCE = 1e-7


def fit(
    responses: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    model: str | Sequence[str] | IrtModel = "2pl",
    anchors: ArrayLike | None = None,
    free: ArrayLike | None = None,
    ties: ArrayLike | None = None,
    separate: bool = False,
    fixed: Mapping[str, ArrayLike] | None = None,
    weights: ArrayLike | None = None,
    loadings: ArrayLike | None = None,
    covariates: ArrayLike | None = None,
    impact: ArrayLike = True,
    moderated: ArrayLike = False,
    guessing: Guessing = "prior",
    c: float = USUAL_C,
    prior_weight: float = USUAL_PRIOR_WEIGHT,
    weak_priors: bool = False,
    tolerance: float = TOLERANCE,
) -> Fit:
    """Fit an item response model, with the logit a theta + d, to any number of groups.

    By default all items are equal in all groups, the first group's ability is standard normal, and
    the others' means and SDs are estimated. Data that allow no fit give a `Fit` whose `status`
    says why; arguments that make no sense raise InputError.

    Args:
        responses: [person, item]. Scores from 0, with -1 or NaN for no answer.
        groups: [person]. Numbers from 0, the reference group.
        model: rasch, 1pl, 2pl, 3pl, grm, pcm or gpcm; or one of these for each item.
        anchors: The items that are equal in all groups, as column numbers from 0 or as a mask.
            Every group has its own slopes and intercepts for the others.
        free: In place of `anchors`, where a group has its own parameters: a mask [item],
            [group, item], or [group, item, 2] for slopes and intercepts apart.
        ties: In place of both, numbers [group, item] or [group, item, 2]. Groups with the same
            number share those parameters.
        separate: Put each group on its own standard normal scale, with nothing equal but c.
        fixed: Known values of "a", "d" or "c" by item, with NaN for those to estimate. Fixed
            slopes free the reference group's SD, and fixed intercepts its mean.
        weights: [person]. Each multiplies a person's log likelihood, as it stands.
        loadings: [item, 2]. For two correlated dimensions, 1 where the item has a slope.
        covariates: [person, covariate]. Used as given, so centre them.
        impact: Which covariates move ability: a mask [covariate], or [covariate, 2] for its mean
            and its log SD apart.
        moderated: Which items they move: a mask [item], [covariate, item], or [covariate, item, 2]
            for the slope and the intercepts apart. An item's intercepts move together.
        guessing: Whether the 3PL's c has a beta "prior", is "fixed" at `c`, or is "free".
        c: The fixed c, or the mode of its prior.
        prior_weight: How many responses that prior is worth.
        weak_priors: Give each slope and intercept a wide normal prior.
        tolerance: Stop when a step's squared length, in standard errors, is under this.
    """
    scores = arguments.read_responses(responses)
    persons, count = scores.shape
    numbers = arguments.read_groups(groups, persons)
    group_count = int(numbers.max()) + 1
    if not isinstance(model, IrtModel):
        if guessing not in get_args(Guessing) or not (0 < c < 1 and 0 < prior_weight < np.inf):
            raise InputError(
                "guessing must be 'prior', 'fixed' or 'free', c between 0 and 1, and prior_weight "
                f"positive; they are {guessing!r}, {c!r} and {prior_weight!r}."
            )
        families = arguments.read_families(model, scores)
        model = IrtModel(families, c, guessing, prior_weight, weak_priors)
    if not tolerance > 0:
        raise InputError(f"tolerance must be positive, and is {tolerance!r}.")
    shared = arguments.read_ties(anchors, free, ties, group_count, count)
    if separate and shared is not None:
        raise InputError(
            "separate holds no item equal, so anchors, free or ties cannot go with it."
        )
    differs = separate if shared is None else (shared != shared[0]).any(axis=(0, 2))
    variables, k = None, 0
    if covariates is not None:
        variables = arguments.read_by_person("covariates", covariates, persons, columns=True)
        k = variables.shape[1]
    elif np.any(moderated):
        raise InputError("moderated needs covariates.")
    layout = lay_out(
        screen(scores, numbers, differs, fewest_groups=1),
        model,
        separate=separate,
        weights=arguments.read_weights(weights, persons),
        loadings=arguments.read_loadings(loadings, count),
        fixed=fixed,
        covariates=variables,
        impact=arguments.read_mask("impact", impact, [(k,), (k, 2)]),
    )
    return fit_layout(
        layout, shared, arguments.read_by_item("moderated", moderated, k, count), tolerance
    )


def fit_layout(
    layout: Layout,
    ties: Integers | None = None,
    moderated: Mask | None = None,
    tolerance: float = TOLERANCE,
) -> Fit:
    """Fit from rough starting values. By default groups on one scale share all items."""
    groups, count, _ = layout.screened.counts.shape
    if ties is None:
        ties = np.zeros((groups, count, 2), np.int64)
        ties += layout.structure.separate * np.arange(1, groups + 1)[:, None, None]
    if moderated is None:
        moderated = np.zeros((len(layout.structure.impact), count, 2), bool)
    start = start_afresh(layout.structure, layout.persons, layout.constrain(ties, moderated))
    return Fit(layout, start, ties, moderated, tolerance).maximized()
