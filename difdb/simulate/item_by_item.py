"""Drawing responses to items that rest on several traits, testlets or covariates."""

from collections.abc import Sequence

import numpy as np

from difdb.model.arrays import Floats
from difdb.model.items import ItemParameters, ItemSets
from difdb.numerics.sparse_logistic_draws import (
    ADJACENT,
    CEILING,
    CUMULATIVE,
    FLOOR,
    FURTHER,
    HURDLES,
    LOGIT,
    Segments,
    SparseModels,
    draw_sparse_outcomes,
    new_variables,
)
from difdb.simulate.answering import ResponseArray, count_categories
from difdb.simulate.item_draws import by_trait, own_traits, parameter, step_slopes
from difdb.simulate.streams import Draws


def draw_item_by_item(
    tests: ItemSets,
    form: slice,
    scale: float,
    traits: dict[str, Floats],
    contrasts: Sequence[Floats],
    segments: Segments,
    draws: Draws,
    out: ResponseArray,
) -> None:
    """Fill out[replication, person, item], but for the items that a person is not given."""
    persons = out.shape[1]
    testlets = parameter(tests.parameters, "testlet")[:, 0, form].astype(np.int64)
    known, count = [*traits.values(), *contrasts], testlets.max()
    variables = new_variables(len(draws), 1 + len(known) + count, persons)
    for place, values in enumerate(known, 1):
        variables[:, place, :persons] = values
    if count:
        effects = draws.normals("testlets", count * persons)
        variables[:, -count:, :persons] = effects.reshape(len(draws), count, persons)
    weights = _weights(tests.parameters, form, scale, list(traits))
    if tests.along:
        changes = _weights(tests.along.parameters, form, scale, list(traits)) - weights[:, :1]
        weights = np.concatenate([weights, changes], axis=1)
    kinds = np.where(tests.models[:, form] == "gpcm", ADJACENT, CUMULATIVE)
    kinds[parameter(tests.parameters, "noncompensatory")[:, 0, form] > 0] = HURDLES
    model = SparseModels(
        weights=weights,
        kinds=kinds,
        own_variables=np.ascontiguousarray(np.where(testlets, len(known) + testlets, 0)),
        steps=count_categories(tests)[form] - 1,
        contrasts=1 + len(traits) + np.arange(len(contrasts)),
    )
    draw_sparse_outcomes(draws.states("responses"), variables, segments, model, out)


def _weights(parameters: ItemParameters, form: slice, scale: float, traits: list[str]) -> Floats:
    """Give [test, group, item, sum, term]. The terms are 1, the traits and the testlet effect."""
    items = parameters.map(lambda values: values[:, :, form])
    steps = items.thresholds
    first = np.where(np.isnan(steps[..., 0]), items.b, steps[..., 0]) if steps.size else items.b
    loadings, has_hurdles = by_trait(items, traits, "a"), parameter(items, "noncompensatory") > 0
    further = max(steps.shape[-1] - 1, len(traits) if has_hurdles.any() else 0)
    weights = np.zeros((*items.a.shape, FURTHER + further, len(traits) + 2))
    logit, slopes = weights[..., LOGIT, :], step_slopes(items.a)
    logit[..., 0] = -slopes[..., 0] * first
    logit[..., 1:-1] = items.a[..., None] * own_traits(items, traits)
    logit[..., 1:-1] += loadings * ~has_hurdles[..., None]
    logit[..., -1] = items.a * parameter(items, "testlet_sd")
    later = np.nan_to_num(slopes * (first[..., None] - steps[..., 1:]))
    weights[..., FURTHER : FURTHER + later.shape[-1], 0] = later
    if has_hurdles.any():
        intercepts = np.where(loadings == 0, 0, by_trait(items, traits, "d"))
        for trait in range(len(traits)):
            hurdle = weights[..., FURTHER + trait, :]
            hurdle[..., 0] += has_hurdles * intercepts[..., trait]
            hurdle[..., 1 + trait] = has_hurdles * loadings[..., trait]
    weights *= scale
    weights[..., FLOOR, 0] = np.fmax(items.c, 0)
    weights[..., CEILING, 0] = parameter(items, "u")
    return weights
