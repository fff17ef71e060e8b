"""The score, or Lagrange multiplier, test in a multi-group model: g' I^-1 g.

The gradient g and the observed information I are those of the model in which the item is free, at
the maximum of the one in which it is equal. Under strong DIF that information need not be positive
definite. The cross-product of the persons' scores, which always is, then takes its place.
"""

from difdb.irt.estimation import borrow_information
from difdb.irt.inverses import apply_inverse, invert
from difdb.methods.calibrations.item_values import IMPACT
from difdb.methods.calibrations.model_options import check_model
from difdb.methods.calibrations.nested_models import Nested, NestedOptions, compare_nested
from difdb.methods.interface import Method
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status


class ScoreTestOptions(NestedOptions):
    def describe(self) -> str:
        return self.describe_test("score (Lagrange multiplier) test") + (
            " It uses the observed information or, where that is not positive definite, the "
            "cross-product of the persons' scores."
        )


def score(pair: Nested) -> float | Status:
    if not pair.smaller.converged:
        return pair.smaller.status
    larger = pair.smaller.at(ties=pair.ties if pair.frees else pair.start.ties)
    gradient, inverse = borrow_information(pair.smaller.solution, larger.solution, exact=True)
    inverse = inverse or invert(larger.scores.T @ larger.scores)
    if inverse is None:
        return Status.NOT_IDENTIFIED
    step = gradient[None].copy()
    apply_inverse(inverse, step)
    return max(float(step[0] @ gradient), 0.0)


def _test(data: DataSets, options: ScoreTestOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    return compare_nested(data, options, anchors, tested, score)


METHOD = Method(
    "irt_score",
    "Score (Lagrange multiplier) test of equal item parameters in a multi-group model.",
    ScoreTestOptions,
    _test,
    estimates=IMPACT,
    ordered=True,
    many_groups=True,
    tests_each_group=True,
    check=check_model,
)
