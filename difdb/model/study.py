"""A design with everything resolved: what is registered, and all that a worker needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats
from difdb.model.items import ItemSets
from difdb.model.levels import Level
from difdb.model.recipes import Recipe
from difdb.model.statistics import EstimateKind

GROUP = "group"
"""The groups, where an option may name them or a covariate."""
# What `--by` and `--where` take besides factors.
ITEM_COLUMNS = (
    *("item", "block", "form", "a", "b", "c", "a_difference", "b_difference"),
    *("p_difference", "signed_area", "unsigned_area", "dif_type", "dif_along"),
)
# Stored studies may have a factor with one of these names, which then stands in the fact's place.
LATER_FACTS = (
    *("smallest_n", "impact_sd", "trait_count", "covariate_count", "cluster_n", "ability_icc"),
    *("booklet_count", "items_per_person", "testlet_count", "dif_cell_share"),
    "covariate_dif_share",
)
FACT_COLUMNS = (
    *("group_count", "reference_n", "focal_n", "total_n", "ability_gap", "ability_sd_ratio"),
    *("item_count", "form_count", "dif_item_share", "scale_d", "item_model"),
    *LATER_FACTS,
)
RATE_COLUMNS = (
    *("analysis", "alpha", "kind", "rate", "mcse", "ci_low", "ci_high"),
    *("flagged", "tests", "undefined", "failed", "replications"),
)
# A factor named like a built-in column would be ambiguous in a table or a filter.
RESERVED_NAMES = frozenset(
    ("study", "condition_id", "cell_id", "replication", *ITEM_COLUMNS, *FACT_COLUMNS, *RATE_COLUMNS)
).difference(LATER_FACTS)


@dataclass(frozen=True)
class Factor:
    name: str
    levels: tuple[Level, ...]

    @property
    def values(self) -> dict[str, int | float | str]:
        """By label."""
        return {level.label: level.value for level in self.levels}


@dataclass(frozen=True)
class Cell:
    """One combination of levels. Cells with the same generating values share a condition."""

    labels: Mapping[str, str]
    condition_key: str
    replications: int


@dataclass(frozen=True)
class Group:
    name: str
    size: int
    ability_mean: float | None
    ability_sd: float | None
    """The mean and SD are None for persons drawn from a real population."""


@dataclass(frozen=True, eq=False)
class Population:
    """The scored responses of a real file, from which replications are sampled."""

    key: str
    """A hash of the content."""
    item_names: tuple[str, ...]
    group_names: tuple[str, ...]
    responses: NDArray[np.int8]
    groups: NDArray[np.uint8]
    weights: Floats | None = None
    """[person]. Sampling weights: persons are drawn in proportion to them."""
    criteria: Mapping[str, Floats] = field(default_factory=dict)
    """External scores to match on, each [person] with NaN where there is none."""


@dataclass(frozen=True, eq=False)
class Condition:
    """Everything that decides a replication's responses, apart from its number."""

    key: str
    """A hash of the study's name and seed and of `declared`. It seeds every stream."""
    declared: Mapping[str, Any]
    """The canonical generating values as JSON data. A refused edit shows their difference."""
    recipe: Recipe
    generator_version: int
    groups: tuple[Group, ...]
    """The reference group first."""
    test: ItemSets | None
    """The one fixed test, which conditions may share; None if each replication draws its own."""
    form_count: int
    item_total: int
    """Positions over all forms: the result rows of one analysis in one replication."""
    dif_item_share: float
    scale: float | None
    model: str
    """The items' model, or "mixed"."""
    population: Population | None = None
    item_facts: Mapping[str, float | None] = field(default_factory=dict)
    """As `items.item_facts` gives them; empty to take them from the fixed test."""


@dataclass(frozen=True)
class Analysis:
    name: str
    method: str
    options: Mapping[str, Any]
    """JSON data, with every default filled in."""
    version: str
    has_p_value: bool = True
    stated: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The options that a design file gave. The others keep any stored values."""
    estimates: Mapping[str, EstimateKind] = field(default_factory=dict, compare=False)
    """Those that are stored, each with its kind. An amendment may add to them."""
    keep: tuple[str, ...] = field(default=(), compare=False)
    """The estimates that a design asks for by name."""
    truth: Mapping[str, str] = field(default_factory=dict, compare=False)
    """By estimate, or under "effect", the design's expression for the true value."""

    @property
    def per_group(self) -> bool:
        return bool(self.options.get("per_group"))

    @property
    def tested_along(self) -> dict[str, Any]:
        """The option, if any, that has a built-in method test more than the groups."""
        named = {key: self.options.get(key) for key in ("along", "covariates")}
        return {key: x for key, x in named.items() if x and x not in (GROUP, [GROUP])}

    @property
    def following(self) -> dict[str, str]:
        """The options that take each condition's level of a factor, with its name or name.part."""
        return {
            key: value["factor"]
            for key, value in self.options.items()
            if isinstance(value, dict) and list(value) == ["factor"]
        }

    @property
    def settings(self) -> dict[str, Any]:
        """What a design writes beside the method."""
        settings = dict(self.options)
        if self.keep:
            settings["keep"] = list(self.keep)
        if self.truth:
            settings["truth"] = dict(self.truth)
        return settings


@dataclass(frozen=True)
class Rule:
    """A flag derived from the stored results of analyses."""

    name: str
    combine: Literal["any", "all"]
    members: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    description: str
    seed: int
    alphas: tuple[float, ...]
    factors: tuple[Factor, ...]
    cells: tuple[Cell, ...]
    conditions: tuple[Condition, ...]
    analyses: tuple[Analysis, ...]
    rules: tuple[Rule, ...]
    document: str = field(repr=False)
    """The design as TOML with its item tables inline; it registers anywhere to the same results."""
    seed_name: str | None = None
    """What seeds the streams in place of the name, if the design says so."""
    tags: tuple[str, ...] = ()
