"""Values that are more than a number: distributions, and numbers spread over items."""

import math
from dataclasses import replace
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import Field, model_validator

from difdb.design.validation import Section, canonical, located
from difdb.errors import InputError
from difdb.model.recipes import DistributionRecipe, Drawn, ItemValues
from difdb.simulate.distributions import moments, solve_fleishman
from difdb.simulate.item_draws import DECIMALS

Number = Annotated[float, Field(ge=-100, le=100)]
Positive = Annotated[float, Field(ge=1e-6, le=100)]
Shape = Annotated[float, Field(ge=0.1, le=1000)]

_MOMENTS, _BOUNDS = ("mean", "sd"), ("min", "max")
# For each distribution, the keys that it needs and those that it may have.
_KEYS = {
    "normal": ((), (*_MOMENTS, *_BOUNDS)),
    "lognormal": (("meanlog", "sdlog"), _BOUNDS),
    "uniform": ((), (*_MOMENTS, *_BOUNDS)),
    "beta": (("shape1", "shape2"), (*_MOMENTS, *_BOUNDS, "range")),
    "t": (("df",), (*_MOMENTS, *_BOUNDS)),
    "skewed": (("skewness",), (*_MOMENTS, *_BOUNDS)),
    "fleishman": (("skewness", "kurtosis"), (*_MOMENTS, "root")),
    "mixture": (("components",), ()),
}


class Spaced(Section):
    """Values evenly spaced over the items."""

    start: Number = Field(alias="from")
    """The first item's value."""
    to: Number
    """The last item's value."""


class Distribution(Section):
    """A distribution of abilities or of an item parameter."""

    distribution: Literal[
        "normal", "lognormal", "uniform", "beta", "t", "skewed", "fleishman", "mixture"
    ] = "normal"
    """`skewed` is a shifted gamma distribution, and `fleishman` a cubic of a normal variable."""
    mean: Number = 0
    """The mean, before any truncation."""
    sd: Positive = 1
    """The standard deviation, before any truncation."""
    min: Number | None = None
    """Truncate below this. For uniform, the lower end, in place of `mean` and `sd`."""
    max: Number | None = None
    """Truncate above this. For uniform, the upper end."""
    range: Annotated[list[Number], Field(min_length=2, max_length=2)] | None = None
    """beta: the interval that it is stretched over, in place of `mean` and `sd`; else 0 to 1."""
    meanlog: Annotated[float, Field(ge=-10, le=4)] | None = None
    """lognormal: the mean of the logarithm."""
    sdlog: Annotated[float, Field(ge=1e-6, le=2)] | None = None
    """lognormal: the standard deviation of the logarithm."""
    shape1: Shape | None = None
    """beta: the first shape parameter."""
    shape2: Shape | None = None
    """beta: the second shape parameter."""
    df: Annotated[float, Field(ge=2.5, le=1e6)] | None = None
    """t: the degrees of freedom. The distribution is scaled to `sd`."""
    skewness: Annotated[float, Field(ge=-5, le=5)] | None = None
    """skewed and fleishman: the skewness."""
    kurtosis: Number | None = None
    """fleishman: the excess kurtosis."""
    root: Literal["usual", "first"] = "usual"
    """fleishman: which of the cubics with these moments. `first` is for studies stored with it."""
    components: Annotated[list["Distribution"], Field(min_length=1, max_length=20)] | None = None
    """mixture: the distributions that are mixed."""
    weight: Annotated[float, Field(ge=0, le=1e9)] = 1
    """In a mixture, this component's relative share."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        name = self.distribution
        needed, optional = _KEYS[name]
        if absent := [key for key in needed if key not in self.model_fields_set]:
            raise ValueError(f"is {name}, which needs {' and '.join(absent)}. Add what is missing.")
        own = self.model_fields_set & Distribution.model_fields.keys()
        if idle := sorted(own - {"distribution", "weight", *needed, *optional}):
            raise ValueError(
                f"is {name}, which has no {idle[0]}. Set distribution, or keep to "
                f"{', '.join((*needed, *optional))}."
            )
        bounds = self.given(*_BOUNDS)
        if name == "uniform" and bounds and (len(bounds) == 1 or self.given(*_MOMENTS)):
            raise ValueError("is uniform. Give either both min and max, or mean and sd.")
        if self.range and self.given(*_MOMENTS):
            raise ValueError("is beta. Give either range, or mean and sd.")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("has a range that does not rise. Give the lower end first.")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"has min {self.min:g} and max {self.max:g}. Make max the larger.")
        if self.components and not any(each.weight for each in self.components):
            raise ValueError("has no component with a weight above 0. Give one a weight.")
        return self

    @property
    def bounds_alone(self) -> list[float] | None:
        """A beta's min and max, if it has both and nothing else says where it lies."""
        if self.min is None or self.max is None or self.given("range", *_MOMENTS):
            return None
        return [self.min, self.max] if self.distribution == "beta" else None

    @property
    def is_ambiguous(self) -> bool:
        """Whether min and max could as well stretch a beta as truncate it."""
        low, high = self.bounds_alone or (0, 1)
        return low >= 0 and high <= 1 and (low, high) != (0, 1)

    @property
    def has_two_roots(self) -> bool:
        """Whether `root` makes a difference."""
        if self.distribution != "fleishman":
            return False
        first, usual = solve_fleishman(self.skewness, self.kurtosis)
        return first != usual


def resolve_distribution(given: Distribution, key: str) -> DistributionRecipe:
    """Give a distribution in the one form that the simulator takes and the condition key hashes."""
    if given.given("weight"):
        raise InputError(f"{key} has a weight, but is no component of a mixture. Remove it.")
    with located(f"{key}: "):
        distribution = _resolve(given)
        moments(distribution)
    return distribution


def _resolve(given: Distribution) -> DistributionRecipe:
    name = given.distribution
    if given.components:
        parts = [each for each in given.components if each.weight]
        if len(parts) == 1:
            return _resolve(parts[0])
        total = sum(each.weight for each in parts)
        components = []
        for part in parts:
            weight = canonical(round(part.weight / total, 15))
            components.append(replace(_resolve(part), weight=weight))
        return DistributionRecipe(name, components=tuple(components))
    if given.is_ambiguous:
        raise _stretch_or_truncate(given)
    if name in ("uniform", "beta"):
        return _resolve_bounded(given)
    needed, optional = _KEYS[name]
    values = {key: canonical(getattr(given, key)) for key in (*needed, *optional)}
    if given.root == "first" or not given.has_two_roots:
        values["root"] = None
    if name in ("skewed", "fleishman") and not given.skewness and not given.kurtosis:
        name, values["skewness"], values["kurtosis"] = "normal", None, None
    return DistributionRecipe(name, **values)


def _resolve_bounded(given: Distribution) -> DistributionRecipe:
    """Give a uniform or a beta by the ends of its range, and by any bounds that cut into that."""
    if given.distribution == "uniform" and given.min is not None and given.max is not None:
        low, high = given.min, given.max
    elif given.distribution == "uniform" or given.given(*_MOMENTS):
        first, second = given.shape1 or 1, given.shape2 or 1
        width = given.sd * (first + second) * math.sqrt((first + second + 1) / (first * second))
        low = given.mean - width * first / (first + second)
        low, high = round(low, DECIMALS), round(low + width, DECIMALS)
    else:
        # Bounds that reach outside 0 to 1 cannot be meant to truncate.
        low, high = given.range or given.bounds_alone or (0, 1)
    values = {"shape1": given.shape1, "shape2": given.shape2, "min": low, "max": high}
    if given.min is not None and given.min > low:
        values["above"] = given.min
    if given.max is not None and given.max < high:
        values["below"] = given.max
    return DistributionRecipe(given.distribution, **canonical(values))


def _stretch_or_truncate(given: Distribution) -> InputError:
    low, high = canonical(given.bounds_alone)
    stretched = _resolve_bounded(given)
    return InputError(
        f"min and max could truncate this beta or stretch it. To drop the values outside {low} to "
        f"{high}, add range = [0, 1]. To fit the whole distribution between them, with the mean "
        f"{moments(stretched)[0]:.3g}, write range = [{low}, {high}] in place of min and max."
    )


def per_item(given: Any, count: int, key: str) -> ItemValues:
    """Give one number if it serves all `count` items, else a list or a distribution."""
    if isinstance(given, Distribution):
        return resolve_distribution(given, key)
    if isinstance(given, Spaced):
        given = np.linspace(given.start, given.to, count).round(DECIMALS).tolist()
    if not isinstance(given, list):
        return cast(float, canonical(given))
    if len(given) > count or count % len(given):
        raise InputError(
            f"{key} has {len(given)} values for {count} items. Give one for each, or a shorter "
            "list that repeats a whole number of times."
        )
    return cast(ItemValues, squeeze(canonical(given) * (count // len(given))))


def squeeze(values: list[Any]) -> Any:
    """Give the one value of a constant list, so that both spellings make the same condition."""
    return values[0] if len(set(values)) == 1 else values


def require_drawn(when: Drawn | None, key: str) -> Drawn:
    if when is None:
        raise InputError(
            f'{key} is random, so it must say when it is drawn. Add drawn = "study" (once), '
            '"condition" or "replication".'
        )
    return when
