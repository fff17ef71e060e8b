"""The score, or Lagrange multiplier, test in a multi-group model: g' I^-1 g.

The gradient g and the information I are those of the model in which the item is free, at the
maximum of the one in which it is equal. In small groups the inverse of I overstates the statistic:
one poorly estimated item leaves the observed information all but singular, and the cross-product of
the persons' scores falls short by about the ratio of parameters to persons. So the default inverts
neither. It finds the directions W in which the item's DIF is free of the other parameters from the
complete information, and refers W g to its variance W I W'.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

from pydantic import Field

from difdb.irt.constraints import contrasts
from difdb.irt.estimation import Information, Solution, borrow_information
from difdb.irt.inverses import Inverse, apply_inverse, invert
from difdb.methods.calibrations.item_values import IMPACT
from difdb.methods.calibrations.model_options import check_model
from difdb.methods.calibrations.nested_models import Nested, NestedOptions, compare_nested
from difdb.methods.interface import Method
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status

# The two variances estimate the same. One that is under half the other is close to singular, as for
# an item whose slope runs away, and would give a tiny p-value by chance.
_LARGEST_RATIO = 2.0


class ScoreTestOptions(NestedOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"information": "observed"}

    information: Literal["projected", "observed", "cross_product"] = Field(
        default="projected",
        description="Which information is used; projected holds its level in small groups.",
    )

    def describe(self) -> str:
        products = "the cross-product of the persons' scores"
        information = {
            "projected": "the score projected off the other parameters by the expected "
            "complete-data information, with its variance from the information at the expected "
            f"responses, and at most twice the statistic that {products} would give",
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
    if information == "projected":
        return _projected_score(smaller, larger)
    kinds: list[Information] = ["cross_product"]
    if information == "observed":
        kinds.insert(0, "observed")
    for kind in kinds:
        gradient, inverse = borrow_information(smaller, larger, kind)
        if inverse:
            return _quadratic_form(gradient, inverse)
    return Status.NOT_IDENTIFIED


def _projected_score(smaller: Solution, larger: Solution) -> float | Status:
    # What unknown abilities take from the information lies mostly along each group's mean and SD,
    # which are free anyway. So these are nearly the best directions, and others only add variance.
    gradient, inverse = borrow_information(smaller, larger, "complete")
    if not inverse:
        return Status.NOT_IDENTIFIED
    directions = contrasts(larger.constraints, smaller.constraints)
    apply_inverse(inverse, directions)
    projected = directions @ gradient
    by_model, by_products = map(
        invert,
        larger.information_along(directions, smaller.expected.marginal, smaller.cross_products),
    )
    statistic = _quadratic_form(projected, by_model) if by_model else None
    check = _quadratic_form(projected, by_products) if by_products else None
    if statistic is None:
        return Status.NOT_IDENTIFIED if check is None else check
    return statistic if check is None else min(statistic, _LARGEST_RATIO * check)


def _quadratic_form(vector: Floats, inverse: Inverse) -> float:
    solved = vector[None].copy()
    apply_inverse(inverse, solved)
    return max(float(solved[0] @ vector), 0.0)


def _test(data: DataSets, options: ScoreTestOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    test = partial(score, information=options.information)
    return compare_nested(data, options, anchors, tested, test)


METHOD = Method(
    "irt_score",
    "Score (Lagrange multiplier) test of equal item parameters in a multi-group model.",
    ScoreTestOptions,
    _test,
    has_effect=False,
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
