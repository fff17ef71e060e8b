"""The means of ordered outcomes of cumulative logistic models, over a predictor's distribution."""

import numpy as np

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import kernel
from difdb.numerics.lanes import LANES, exp, fill, load, store


@kernel
def mean_cumulative_scores(
    slopes: Floats,
    intercepts: Floats,
    spreads: Floats,
    noises: Floats,
    shapes: Integers,
    points: Floats,
    weights: Floats,
) -> Floats:
    """Average the chances of passing each step, and add them up. Steps are padded with -inf.

    Step k has the logit slope * x + intercepts[k] + spread * noise. An item's x has the points and
    weights of its row in `shapes`. `noises` has a point and a weight in each row.
    """
    scores, sums = np.zeros(len(slopes)), np.empty(LANES)
    for item, shape in enumerate(shapes):
        has_noise, total = spreads[item] > 0, fill(0.0)
        for step in range(np.isfinite(intercepts[item]).sum() if intercepts.shape[1] > 1 else 1):
            for node in range(len(noises) if has_noise else 1):
                intercept = intercepts[item, step] + spreads[item] * noises[node, 0]
                share = noises[node, 1] if has_noise else 1.0
                for first in range(0, points.shape[1], LANES):
                    odds = exp(slopes[item] * load(points, (shape, first)) + intercept)
                    total += share * load(weights, (shape, first)) * (odds / (1 + odds))
        store(sums, (0,), total)
        scores[item] = sums.sum()
    return scores
