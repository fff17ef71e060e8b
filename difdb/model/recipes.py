"""How a condition's responses are made: what `design` hands to `simulate`.

A database keeps a recipe as JSON under these fields' names, and a condition's key hashes parts of
that. So never rename a field, and give a new one a default that changes nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, Literal

Drawn = Literal["study", "condition", "replication"]
Real = int | float
CovariateKind = Literal["continuous", "ordinal", "nominal"]
# The variables of persons that difdb itself names.
ABILITY, NUISANCE, NOISE, CLUSTER, BOOKLET = "ability", "nuisance", "noise", "cluster", "booklet"


@dataclass(frozen=True)
class DistributionRecipe:
    """Of abilities or of an item parameter, in the design's own words."""

    distribution: str
    mean: Real | None = None
    sd: Real | None = None
    min: Real | None = None
    max: Real | None = None
    """These two truncate, but for the uniform and the beta, where they are the range's ends."""
    above: Real | None = None
    below: Real | None = None
    """These two truncate a beta."""
    meanlog: Real | None = None
    sdlog: Real | None = None
    shape1: Real | None = None
    shape2: Real | None = None
    df: Real | None = None
    skewness: Real | None = None
    kurtosis: Real | None = None
    root: str | None = None
    """Which of Fleishman's cubics: "usual", or by default the first that is found."""
    components: tuple["DistributionRecipe", ...] = ()
    weight: Real | None = None
    """Its share, as a component of a mixture."""
    generator_version: int | None = None
    """Set only while drawing for a condition of an earlier version."""


STANDARD_NORMAL = DistributionRecipe("normal", mean=0, sd=1)

ItemValues = Real | list[Real | None] | DistributionRecipe
"""One number for all items, a list with one for each, or a distribution to draw them from."""


@dataclass(frozen=True)
class NuisanceRecipe:
    """A group's second trait, which is normal."""

    mean: Real
    sd: Real
    correlation: Real


STANDARD_NUISANCE = NuisanceRecipe(0, 1, 0)


@dataclass(frozen=True)
class TraitRecipe:
    """A further trait in one group: linear in ability, plus normal noise."""

    name: str
    mean: Real = 0
    sd: Real = 1
    correlations: tuple[Real, ...] = ()
    """With ability and with each earlier trait; empty if all are 0."""
    is_nuisance: bool = False


@dataclass(frozen=True)
class ImpactRecipe:
    """A group's ability mean and SD, where one is drawn. Its `ability` then has 0 and 1."""

    mean: Real | DistributionRecipe
    sd: Real | DistributionRecipe
    mean_drawn: Drawn | None = None
    sd_drawn: Drawn | None = None
    mean_sd: Real = 0
    """The SD of the mean's distribution, while that is still to be drawn."""


@dataclass(frozen=True)
class CovariateRecipe:
    name: str
    kind: CovariateKind = "continuous"
    distribution: DistributionRecipe | None = None
    """Of a continuous covariate, or of a formula's noise."""
    levels: tuple[str, ...] = ()
    shares: tuple[Real, ...] = ()
    correlations: tuple[Real, ...] = ()
    """Of its underlying normal variable with each earlier one's; empty if all are 0."""
    ability: Real | tuple[Real, ...] = 0
    ability_sd_ratio: Real | tuple[Real, ...] = 1
    """These two are for each SD, or have a value for each level."""
    formula: str | None = None
    per_cluster: bool = False
    hidden: bool = False

    @property
    def is_unordered(self) -> bool:
        """Two levels are in order either way round."""
        return self.kind == "nominal" and len(self.levels) > 2

    @property
    def is_tied(self) -> bool:
        """Whether ability depends on it."""
        return self.ability != 0 or self.ability_sd_ratio != 1


@dataclass(frozen=True)
class ClusterRecipe:
    size: int
    icc: Real = 0
    mixed: bool = False
    """Whether a cluster has persons of all groups."""


@dataclass(frozen=True)
class ContrastRecipe:
    """A number for each person, along which items have DIF: the product of these parts."""

    along: str | None = None
    cut: Real | None = None
    quantile: Real | None = None
    """With one of these two, 1 above it and otherwise 0. Without, the SDs from the mean."""
    when: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Covariates, each with the codes of the levels for which the number is not 0."""
    groups: tuple[int, ...] = ()
    """Likewise the groups; empty for all."""

    @property
    def covariates(self) -> list[str]:
        named = [name for name, _ in self.when]
        return list(dict.fromkeys([self.along, *named] if self.along else named))

    @property
    def is_linear(self) -> bool:
        return self.along is not None and self.cut is None and self.quantile is None


@dataclass(frozen=True)
class PersonsRecipe:
    """What the persons of all groups have in common."""

    covariates: tuple[CovariateRecipe, ...] = ()
    """Those of clusters come first, and those with a formula last."""
    clusters: ClusterRecipe | None = None
    cut_from: str | None = None
    """The covariate whose lowest values make the reference group, unless `descending`."""
    descending: bool = False
    contrasts: tuple[ContrastRecipe, ...] = ()
    group_shares: tuple[Real, ...] = ()
    """Of all persons. Given only with covariates, whose distribution can rest on them."""

    def covariate(self, name: str) -> CovariateRecipe:
        return next(each for each in self.covariates if each.name == name)


PLAIN_PERSONS = PersonsRecipe()


@dataclass(frozen=True)
class BookletRecipe:
    name: str
    items: tuple[int, ...]
    """In the order in which they are given."""


@dataclass(frozen=True)
class MissingRecipe:
    """Which of a group's responses are blanked."""

    rate: Real | None = None
    wrong_rate: Real | None = None
    """For responses of 0, where that differs from `rate`."""
    items: tuple[str, ...] = ()
    """The items that the rates are for; by default all."""
    unfinished: Real = 0
    """The share of persons who leave 1 to `last` items at the end."""
    last: int = 0
    as_wrong: bool = False


@dataclass(frozen=True)
class GroupRecipe:
    name: str = ""
    ability: DistributionRecipe | None = None
    nuisance: NuisanceRecipe | None = None
    pool: int | None = None
    """In place of traits: the group of a real population that persons are drawn from."""
    missing: MissingRecipe | None = None
    impact: ImpactRecipe | None = None
    traits: tuple[TraitRecipe, ...] = ()
    """Those that follow ability and any `nuisance`."""
    covariates: tuple[CovariateRecipe, ...] = ()
    """Those whose distribution or shares are the group's own."""
    booklets: tuple[int, ...] = ()
    """Those that the group is given; empty for all."""

    def own(self, covariate: CovariateRecipe) -> CovariateRecipe:
        """Give the recipe that has the covariate's distribution or shares in this group."""
        return next((each for each in self.covariates if each.name == covariate.name), covariate)


@dataclass(frozen=True)
class BlockRecipe:
    """Items that come from one source."""

    name: str
    count: int
    columns: Mapping[str, ItemValues | list[str]]
    """Any of model, a, b, c, d, nuisance_a, a_difference, b_difference and source; b1, b2, ...,
    which are added to b, and d1, d2, ...; and the further parameters of `ItemParameters`."""
    bank: Mapping[str, list[Real | None] | list[str]] = field(default_factory=dict)
    """Such columns, of whose rows the block takes a sample."""
    sort: tuple[str, ...] = ()
    """Drawn columns that are put in rising order within each item."""
    drawn: Drawn | None = None


@dataclass(frozen=True)
class DifRecipe:
    """One [[dif]] entry. Items and groups count from 0."""

    key: str
    """Its place in the design, for messages."""
    groups: list[int]
    changes: Mapping[str, ItemValues]
    items: list[int] | None = None
    among: list[int] | None = None
    count: int | None = None
    """In place of `items`: how many to draw from `among`."""
    block: str | None = None
    table: Mapping[str, list[Real | None]] = field(default_factory=dict)
    """Parameters that replace the reference group's."""
    solve: Literal["a", "b"] | None = None
    """The parameter that is moved to meet an area or a p-value difference."""
    balanced: bool = False
    drawn: Drawn | None = None
    contrast: int | None = None
    """For DIF along covariates, its place among the persons' contrasts."""
    cells: Literal["all", "item", "group"] | None = None
    cell_count: int | None = None
    """How many item-by-group cells are drawn: over all, for each item, or for each group."""
    cell_groups: list[int] | None = None
    """For cells that are listed: the group that goes with each of `items`."""


@dataclass(frozen=True)
class TestRecipe:
    scale: Real
    blocks: Sequence[BlockRecipe]
    names: list[str]
    labels: list[str]
    """Each item's block."""
    forms: list[list[int]]
    steps: int
    """The most that any item has."""
    dif: Sequence[DifRecipe] = ()
    groups: Sequence[GroupRecipe] = ()
    persons: PersonsRecipe = PLAIN_PERSONS

    @property
    def has_fixed_items(self) -> bool:
        """Whether all of its tests have the same parameters, whatever impact is drawn."""
        is_drawn = any(block.drawn for block in self.blocks)
        return not is_drawn and not any(entry.drawn or entry.solve for entry in self.dif)


@dataclass(frozen=True)
class GeneratorRecipe:
    """A user's function with its arguments, and what its first replication showed."""

    function: str
    version: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    item_names: tuple[str, ...] = ()
    dif_items: tuple[int, ...] = ()
    is_polytomous: bool = False
    has_group_truth: bool = True
    """Whether it says for which focal groups an item has DIF."""
    covariates: Mapping[str, int] = field(default_factory=dict)
    """Each with its number of levels; 1 for a continuous one."""


@dataclass(frozen=True)
class Recipe:
    groups: tuple[GroupRecipe, ...]
    has_missing: bool = False
    test: TestRecipe | None = None
    """Only where each replication draws its own."""
    categories: tuple[int, ...] = ()
    """This and the next two are for a real population."""
    replace: bool = False
    criteria: tuple[str, ...] = ()
    generator: GeneratorRecipe | None = None
    persons: PersonsRecipe = PLAIN_PERSONS
    booklets: tuple[BookletRecipe, ...] = ()


def as_json(value: Any) -> Any:
    """Give a recipe, or any part of one, as JSON data without the fields that are at defaults."""
    if is_dataclass(value):
        kind: Any = type(value)
        data = {}
        for name, default in _defaults(kind).items():
            if getattr(value, name) != default:
                data[name] = as_json(getattr(value, name))
        return data
    if isinstance(value, Mapping):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        is_nested = value and (is_dataclass(value[0]) or isinstance(value[-1], tuple))
        return [as_json(each) for each in value] if is_nested else [*value]
    return value


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {
        each.name: {} if each.default_factory is dict else each.default for each in fields(kind)
    }


def recipe_from_json(data: Mapping[str, Any]) -> Recipe:
    recipe: Recipe = _reader().validate_python(data)
    return recipe


@cache
def _reader() -> Any:
    from pydantic import TypeAdapter  # slow to import, and most questions need no recipe

    return TypeAdapter(Recipe)
