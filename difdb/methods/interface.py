"""What a method is: a name, options, and a function that tests items against anchors."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar, cast

from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from difdb.model.arrays import Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import EstimateKind, ItemStatistics
from difdb.model.study import GROUP

Value = TypeVar("Value")


@dataclass(frozen=True)
class Estimate:
    """Something that a method estimates beside its test and effect."""

    kind: EstimateKind
    truth: Callable[[DataSets, Any], ArrayLike | None] | None = None
    """(data, options) -> the true values, on the scale that the method identifies and in the
    estimate's shape; NaN or None where they are not known. Called only in simulations."""
    meaning: str = ""
    applies: Callable[[Any], bool] = lambda options: True
    """(options) -> whether the method gives it, if that depends on them."""
    needs: str = ""
    """Advice on what to set so that it applies, naming every option that `applies` reads."""


DeclaredEstimates = Mapping[str, Estimate | EstimateKind]
"""By name. A kind alone declares an estimate whose truth the method does not know."""
SHARED_ESTIMATES = ("persons", "share_dropped", "in_anchor")
"""These come from the matching, and so no method declares them."""

ItemTest = Callable[[DataSets, Any, Mask, Mask], ItemStatistics]
"""(data, options, anchors, tested) -> statistics.

`anchors` [data set, item] marks the items to match or link on. `tested` [item] marks those whose
results are wanted; whatever is returned for the others is discarded. Nobody writes to the
arguments or to the returned arrays afterwards, so both may be kept in `data.shared`.
"""


class Options(BaseModel):
    """A method's settings. Values are JSON data that TOML can also hold, so never None."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)

    CLASSIC: ClassVar[Mapping[str, Any]] = {}
    """What `classic = true` stands for, added to that of the base classes: the textbook form.
    An analysis that was stored before one of these options existed was computed with this value."""
    FOR_REAL_DATA: ClassVar[Mapping[str, Any]] = {}
    """Defaults that differ in `analyze`, where a flag is a verdict on a real item."""

    per_group: bool = Field(
        default=False, description="Test each focal group against the reference group."
    )
    _kept: frozenset[str] = PrivateAttr(frozenset())

    def keeps(self, estimate: str) -> bool:
        """Whether anybody will read an estimate. One that costs time may otherwise be left out."""
        return estimate in self._kept

    @property
    def keeps_any(self) -> bool:
        return bool(self._kept)

    def keeping(self, estimates: Iterable[str]) -> Self:
        copy = self.model_copy()
        copy._kept = frozenset(estimates)
        return copy

    @classmethod
    def classic_values(cls) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            values |= vars(base).get("CLASSIC", {})
        return values

    def describe(self) -> str:
        """Say exactly which form of the procedure these options give, in a sentence or two."""
        return ""

    def moderators(self) -> tuple[str, ...]:
        """What DIF is tested along: GROUP, or covariates by name."""
        return (GROUP,)

    def check_order(self, unordered: Collection[str]) -> None:
        """Raise InputError if the test needs an order that one of these variables lacks."""

    def further_estimates(self) -> DeclaredEstimates:
        """Those whose names depend on these options, such as one for each covariate."""
        return {}

    def sources(self) -> tuple[str, ...]:
        """Full references that these options add to the method's, such as for the linking."""
        return ()


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    options: type[Options]
    test: ItemTest
    version: str = "1"
    """Raise it whenever the same options and data would give other results."""
    has_p_value: bool = True
    has_effect: bool = True
    sources: tuple[str, ...] = ()
    """Full references for the procedure, in APA style."""
    estimates: DeclaredEstimates = field(default_factory=dict)
    keeps_all_estimates: bool = False
    """Whether a study stores those of items too without being asked, as for users' methods."""
    ordered: bool = False
    """Whether it takes items with more than two categories."""
    many_groups: bool = False
    tests_each_group: bool = False
    """Whether it answers `per_group` itself, with `by_group`. Any other method is run on the
    reference group and one focal group at a time."""
    takes_weights: bool = False
    """Whether its estimates and errors allow for sampling weights."""
    check: Callable[[Any, Integers], None] | None = None
    """(options, each item's categories). Raises InputError if the two do not go together."""
    terms: Callable[[int, int, int], int] | None = None
    """(groups, levels of `stratify_by`, categories) -> the size of the system an item needs."""

    def has_option(self, key: str) -> bool:
        return key == "classic" or key in self.options.model_fields


def once(shared: dict[Hashable, Any], key: Hashable, make: Callable[[], Value]) -> Value:
    """Give the value kept under `key`, making it on first use."""
    if key not in shared:
        shared[key] = make()
    return cast(Value, shared[key])
