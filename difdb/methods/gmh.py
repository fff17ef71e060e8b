"""The generalized Mantel-Haenszel test of association between group and response.

Its chi-square has (groups - 1)(categories - 1) df, less any that the strata cannot inform.
"""

import numpy as np

from difdb.methods.interface import Method
from difdb.methods.scores.each_item import Found, Strata, for_each_item
from difdb.methods.scores.matching_options import StrataOptions
from difdb.methods.scores.score_table import on_score_table
from difdb.model.statistics import Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.symmetric import DEPENDENT, factor, solve


class GeneralizedOptions(StrataOptions):
    def describe(self) -> str:
        return (
            "The generalized Mantel-Haenszel chi-square, without correction. "
            f"{self.describe_matching()}"
        )


@for_each_item("statistic", "df", "p_value")
def _test_item(strata: Strata, found: Found) -> Status:
    """A quadratic form in the cells beyond the first group and category, less their expectation."""
    _, groups, categories = strata.counts.shape
    steps = categories - 1
    size = (groups - 1) * steps
    excess, covariance = np.zeros(size), np.zeros((size, size))
    in_group, in_category = np.empty(groups), np.empty(categories)
    for stratum in range(len(strata.counts)):
        in_group[:] = 0
        in_category[:] = 0
        n = 0.0
        for group in range(groups):
            for category in range(categories):
                count = strata.counts[stratum, group, category]
                in_group[group] += count
                in_category[category] += count
                n += count
        if n < 2:
            continue
        scale = 1 / (n * n * (n - 1))
        for group in range(1, groups):
            for category in range(1, categories):
                product = in_group[group] * in_category[category]
                if product == 0:
                    continue
                row = (group - 1) * steps + category - 1
                excess[row] += (strata.counts[stratum, group, category] * n - product) / n
                for other_group in range(1, group + 1):
                    between = n * (other_group == group) - in_group[other_group]
                    for other in range(1, categories):
                        among = n * (other == category) - in_category[other]
                        column = (other_group - 1) * steps + other - 1
                        covariance[row, column] += product * between * among * scale

    df = factor(covariance, size, DEPENDENT)
    if df == 0:
        return Status.NO_USABLE_STRATA
    found.df = df
    found.statistic = solve(covariance, size, excess)
    found.p_value = chi_square_tail(found.statistic, df)
    return Status.OK


METHOD = Method(
    "gmh",
    "Generalized Mantel-Haenszel chi-square, for any categories and groups.",
    GeneralizedOptions,
    on_score_table(_test_item),
    ordered=True,
    many_groups=True,
    terms=lambda groups, levels, categories: (groups - 1) * (categories - 1),
    has_effect=False,
    sources=(
        "Penfield, R. D. (2001). Assessing differential item functioning among multiple groups: A"
        " comparison of three Mantel-Haenszel procedures. Applied Measurement in Education, 14, "
        "235-259.",
    ),
)
