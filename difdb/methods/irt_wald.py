"""The Wald test in a multi-group model: e' V^-1 e, for the differences e between groups.

The slope and intercepts come from the model in which the item is free, and V from its full observed
information, so that it allows for the error in the groups' means and SDs.
"""

from functools import partial

import numpy as np

from difdb.irt.constraints import contrasts
from difdb.methods.calibrations.item_values import IMPACT, PARAMETERS
from difdb.methods.calibrations.model_options import AreaOptions, check_model
from difdb.methods.calibrations.nested_models import Nested, NestedOptions, compare_nested
from difdb.methods.interface import Method
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status


class WaldOptions(NestedOptions, AreaOptions):
    def describe(self) -> str:
        return self.describe_test("Wald test") + (
            " The covariances come from the observed information, or under sampling weights from "
            "the sandwich estimator."
        )


def wald(pair: Nested, *, weighted: bool = False) -> float | Status:
    larger = pair.larger.fit
    if not larger.converged:
        return larger.status
    # An estimate's error grows faster than the estimate, so the test would miss the plainest DIF.
    if pair.is_separated or larger.solution.is_unbounded[pair.position]:
        return Status.SEPARATION
    rows = contrasts(pair.larger.constraints, pair.smaller.constraints)
    differences, covariance = rows @ larger.estimates, larger.covariance_of(rows, sandwich=weighted)
    if np.isnan(covariance).any() or np.linalg.slogdet(covariance).sign <= 0:
        return Status.NOT_IDENTIFIED
    return max(float(differences @ np.linalg.solve(covariance, differences)), 0.0)


def _test(data: DataSets, options: WaldOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    test = partial(wald, weighted=data.weights is not None)
    item_errors = any(map(options.keeps, PARAMETERS))
    return compare_nested(data, options, anchors, tested, test, item_errors=item_errors)


METHOD = Method(
    "irt_wald",
    "Wald test of equal item parameters in a multi-group model.",
    WaldOptions,
    _test,
    sources=(
        "Woods, C. M., Cai, L., & Wang, M. (2013). The Langer-improved Wald test for DIF testing "
        "with multiple groups: Evaluation and comparison to two-group IRT. Educational and "
        "Psychological Measurement, 73(3), 532-547.",
    ),
    estimates={**IMPACT, **PARAMETERS},
    ordered=True,
    many_groups=True,
    tests_each_group=True,
    takes_weights=True,
    check=check_model,
)
