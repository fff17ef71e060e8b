"""What an analysis finds for each item."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers

EFFECT_CLASSES = ("A", "B", "C")
CLASS_ALPHA = 0.05
"""An effect that is not significant at this level is in class A."""
# The fields of ItemStatistics that a study stores beside the status.
VALUE_FIELDS = ("statistic", "df", "p_value", "effect", "effect_se", "effect_class", "decision")

EstimateKind = Literal["test", "group", "item", "item_group"]
"""What has one value of an estimate."""
ESTIMATE_PARTS = {"value": "", "se": "_se", "p_value": "_p", "truth": "_truth"}
"""What may be known of an estimate, and the ending that each adds to its name."""


class Status(IntEnum):
    """Why values are missing. Codes are stored, and shown as the lower-case name: only append."""

    OK = 0
    NOT_TESTED = 1  # such as a given anchor; left out of every rate
    CONSTANT_ITEM = 2
    EMPTY_GROUP = 3  # nobody of some group is in the sample
    NO_USABLE_STRATA = 4  # too few strata hold both groups and more than one response
    INFINITE_EFFECT = 5  # an odds ratio of 0 or infinity; a test that does not need it stands
    SEPARATION = 6  # no finite estimates; a likelihood ratio stands at its limit
    NOT_CONVERGED = 7
    NOT_IDENTIFIED = 8  # the data cannot tell the parameters apart: singular information
    NO_ANCHORS = 9  # no other item is left to match or link on
    TOO_MANY_MISSING = 10
    UNRELIABLE_SCORE = 11  # the matching score's reliability is not positive
    UNDEFINED = 12  # a user's method gave no value


@dataclass(frozen=True, eq=False)
class ItemStatistics:
    """Arrays are [data set, item]. NaN marks what cannot be computed; nothing is infinite.

    A test is undefined where it has neither a p-value nor a decision. Its status then says why.
    A field that the method never fills is None.
    """

    status: NDArray[np.uint8]
    statistic: Floats
    df: Floats | None = None
    p_value: Floats | None = None
    effect: Floats | None = None
    effect_se: Floats | None = None
    effect_class: Floats | None = None
    """An index into EFFECT_CLASSES: negligible, moderate or large."""
    decision: Floats | None = None
    """1 for flagged and 0 for not, from a method that has no p-value."""
    purification_passes: Integers | None = None
    """[data set]. How many times the items were tested again."""
    purification_stop: tuple[str, ...] | None = None
    """[data set]. Why purification ended."""
    estimates: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Those of items, [data set, item], and of items in groups, [data set, group, item], with
    their ESTIMATE_PARTS. A group axis has all groups, or the focal ones alone."""
    test_estimates: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Likewise those of the whole test, [data set], and of groups, [data set, group]."""
    by_group: tuple["ItemStatistics", ...] = ()
    """With `per_group`, the tests of each focal group against the reference. A study stores these
    in place of the overall tests. Their own estimates are not read."""
    persons_dropped: Floats | None = None
    """[data set]. The share of those who answered an item whom its test left out for missing
    responses, averaged over the tested items. None if the analysis leaves nobody out for them."""
    notes: tuple[str, ...] = ()
    """Sentences for `analyze` on what the method chose or changed, such as the model."""

    @classmethod
    def of(
        cls, status: NDArray[np.uint8], values: Mapping[str, Floats], notes: tuple[str, ...] = ()
    ) -> "ItemStatistics":
        """Any of the values that is not among VALUE_FIELDS is an estimate."""
        estimates = dict(values)
        fields: dict[str, Any] = {name: estimates.pop(name, None) for name in VALUE_FIELDS}
        return cls(status, **fields, estimates=estimates, notes=notes)

    @classmethod
    def untested(cls, data_sets: int, items: int, **fields: Any) -> "ItemStatistics":
        """For a method that has estimates and no item tests, or a group that it leaves out."""
        status = np.full((data_sets, items), Status.NOT_TESTED, np.uint8)
        return cls(status, np.full(status.shape, np.nan), **fields)
