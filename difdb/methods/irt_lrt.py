"""The likelihood-ratio test: twice the gain in log likelihood from letting an item differ."""

import math

from difdb.irt.estimation import likelihood_ratio
from difdb.methods.calibrations.item_values import IMPACT, PARAMETERS
from difdb.methods.calibrations.model_options import AreaOptions, check_model
from difdb.methods.calibrations.nested_models import Nested, NestedOptions, compare_nested
from difdb.methods.interface import Method
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status


class LikelihoodRatioOptions(NestedOptions, AreaOptions):
    def describe(self) -> str:
        return self.describe_test("likelihood-ratio test")


def _compare(pair: Nested) -> float | Status:
    statistic = likelihood_ratio(pair.larger.fit.solution, pair.smaller.fit.solution)
    return Status.NOT_CONVERGED if math.isnan(statistic) else statistic


def _test(
    data: DataSets, options: LikelihoodRatioOptions, anchors: Mask, tested: Mask
) -> ItemStatistics:
    # The errors of item parameters cost more than the tests, so only a study that keeps them pays.
    item_errors = data.truth is not None and any(map(options.keeps, PARAMETERS))
    return compare_nested(data, options, anchors, tested, _compare, item_errors=item_errors)


METHOD = Method(
    "irt_lrt",
    "Likelihood-ratio test of equal item parameters in a multi-group model.",
    LikelihoodRatioOptions,
    _test,
    sources=(
        "Thissen, D., Steinberg, L., & Wainer, H. (1988). Use of item response theory in the "
        "study of group differences in trace lines. In H. Wainer & H. I. Braun (Eds.), Test "
        "validity (pp. 147-169). Lawrence Erlbaum.",
    ),
    estimates={**IMPACT, **PARAMETERS},
    ordered=True,
    many_groups=True,
    tests_each_group=True,
    check=check_model,
)
