"""The score, or Lagrange multiplier, test in a multi-group model: g' I^-1 g.

The gradient g and the information I are those of the model in which the item is free, at the
maximum of the one in which it is equal. There the observed information can be all but singular, and
the cross-product of the persons' scores too small for an item that nearly all answer alike. Each
overstates the statistic in small groups, but seldom in the same data, so the default takes the
smaller of the two.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

from pydantic import Field

from difdb.irt.estimation import Information, borrow_information
from difdb.irt.inverses import apply_inverse
from difdb.methods.calibrations.item_values import IMPACT
from difdb.methods.calibrations.model_options import check_model
from difdb.methods.calibrations.nested_models import Nested, NestedOptions, compare_nested
from difdb.methods.interface import Method
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status


class ScoreTestOptions(NestedOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"information": "observed"}

    information: Literal["both", "observed", "cross_product"] = Field(
        default="both", description="Which information is used; both takes the smaller statistic."
    )

    def describe(self) -> str:
        products = "the cross-product of the persons' scores"
        information = {
            "both": f"the observed information or {products}, whichever gives the smaller value",
            "observed": f"the observed information or, if not positive definite, {products}",
            "cross_product": products,
        }[self.information]
        return f"{self.describe_test('score (Lagrange multiplier) test')} It uses {information}."


def score(pair: Nested, information: str) -> float | Status:
    if not pair.smaller.fit.converged:
        return pair.smaller.fit.status
    smaller, constraints = pair.smaller.fit.solution, pair.larger.constraints
    point = smaller.structure.carry_over(smaller.point, smaller.constraints, constraints)[0]
    larger = smaller.at(point, constraints)
    kinds: list[Information] = ["cross_product"]
    if information != "cross_product":
        kinds.insert(0, "observed")
    statistics = []
    for kind in kinds:
        gradient, inverse = borrow_information(smaller, larger, kind)
        if inverse:
            step = gradient[None].copy()
            apply_inverse(inverse, step)
            statistics.append(max(float(step[0] @ gradient), 0.0))
            if information != "both":
                break
    return min(statistics, default=Status.NOT_IDENTIFIED)


def _test(data: DataSets, options: ScoreTestOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    test = partial(score, information=options.information)
    return compare_nested(data, options, anchors, tested, test)


METHOD = Method(
    "irt_score",
    "Score (Lagrange multiplier) test of equal item parameters in a multi-group model.",
    ScoreTestOptions,
    _test,
    sources=(
        "Glas, C. A. W. (1998). Detection of differential item functioning using Lagrange "
        "multiplier tests. Statistica Sinica, 8(3), 647-667.",
    ),
    estimates=IMPACT,
    ordered=True,
    many_groups=True,
    tests_each_group=True,
    check=check_model,
)
