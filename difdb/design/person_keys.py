"""The tables of a design file that describe persons."""

from typing import Annotated, Any, Literal

from pydantic import Field

from difdb.design import limits
from difdb.design.parameters import Distribution, Number, Positive, Spaced
from difdb.design.plain_tables import GroupRows
from difdb.design.validation import Section, either
from difdb.design.value_types import Axis, Code, ItemEntry, Share, Size, Variable
from difdb.model.recipes import CovariateKind, Drawn

Measurement = Annotated[float, Field(ge=-1e9, le=1e9)]
Correlation = Annotated[float, Field(ge=-1, le=1)]
_FOR_LEVELS = Field(min_length=2, max_length=limits.LEVELS)
Shares = Annotated[list[Annotated[float, Field(ge=0, le=1e9)]], _FOR_LEVELS]


class Measured(Distribution):
    """A distribution on any scale, such as years of age."""

    mean: Measurement = 0
    """The mean, before any truncation."""
    sd: Annotated[float, Field(ge=1e-6, le=1e9)] = 1
    """The standard deviation, before any truncation."""
    min: Measurement | None = None
    """Truncate below this. For uniform, the lower end."""
    max: Measurement | None = None
    """Truncate above this. For uniform, the upper end."""
    range: Annotated[list[Measurement], Field(min_length=2, max_length=2)] | None = None
    """beta: the interval that it is stretched over."""
    meanlog: Annotated[float, Field(ge=-10, le=15)] | None = None
    """lognormal: the mean of the logarithm."""
    components: Annotated[list["Measured"], Field(min_length=1, max_length=20)] | None = None  # type: ignore[assignment]
    """mixture: the distributions that are mixed."""


class ForGroups(Measured):
    """A distribution from which each group draws one value."""

    drawn: Drawn | None = None
    """When. Sizes are drawn once for the study."""


def _for_groups(number: Any) -> Any:
    listed = Annotated[list[number], Field(min_length=1)]
    return either(number=number, list=listed, table=ForGroups, **{"from": Spaced, "to": Spaced})


class Ability(Distribution):
    """A group's abilities. A list, or even steps, gives a value to each group of a `count`."""

    mean: Annotated[Any, _for_groups(Number)] = 0
    """The mean, before any truncation and any covariates."""
    sd: Annotated[Any, _for_groups(Positive)] = 1
    """The standard deviation, likewise."""
    drawn: Drawn | None = None
    """When a mean or SD that is a distribution is drawn, unless that says so itself."""


class GroupTrait(Section):
    """A further trait: linear in ability, plus normal noise."""

    mean: Number = 0
    """Its mean."""
    sd: Annotated[float, Field(gt=0, le=100)] = 1
    """Its standard deviation."""
    correlation: Correlation = 0
    """Its correlation with ability."""
    correlations: dict[Variable, Correlation] = Field(default={})
    """Its correlations with other traits, by name. By default 0."""


class Trait(GroupTrait):
    """A further trait, as it is in every group that does not say otherwise."""

    nuisance: bool = False
    """Whether the test is not meant to measure it, so that a difference in it is DIF."""


class GroupCovariate(Measured):
    """What a group changes in a covariate. With `distribution`, it replaces all of that."""

    shares: Shares | None = None
    """The relative sizes of the levels."""


class Covariate(GroupCovariate):
    """A variable of the persons. Without `levels` or `shares` it is continuous."""

    levels: (
        Annotated[
            Any,
            either(
                number=Annotated[int, Field(ge=2, le=limits.LEVELS)],
                list=Annotated[list[Code], _FOR_LEVELS],
            ),
        ]
        | None
    ) = None
    """The labels, or how many there are. Without `shares`, all are as likely."""
    kind: CovariateKind | None = None
    """Levels are nominal by default, and ordinal if they come from a formula."""
    correlations: dict[Variable, Correlation] = Field(default={})
    """With other covariates, by name. They are those of underlying normal variables."""
    ability: Annotated[Any, either(number=Number, list=Axis)] = 0
    """Added to the mean of ability for each SD; or a value for each level."""
    ability_sd_ratio: Annotated[Any, either(number=Positive, list=list[Positive])] = 1
    """Multiplies ability's own SD for each SD; or a value for each level."""
    formula: str | None = None
    """Compute it from traits, earlier covariates and `noise`, which has this distribution."""
    hidden: bool = False
    """Keep it from the methods, as a latent class."""
    per: Literal["person", "cluster"] = "person"
    """With "cluster", all persons of a cluster have one value."""
    cuts_groups: Literal["ascending", "descending"] | None = None
    """Sort the persons by it, and cut them into the groups, the reference group first."""


class Clusters(Section):
    """Persons come in clusters, such as schools. Methods see the covariate `cluster`."""

    size: Annotated[int, Field(ge=1, le=limits.GROUP_SIZE)]
    """Persons in a cluster, or slightly fewer where that does not come out even."""
    icc: Share = 0
    """The share of ability's own variance that lies between clusters."""
    mixed: bool = False
    """Whether each cluster has persons of all groups. Otherwise it lies within one."""


class Rotation(Section):
    """Booklets that rotate through equal parts of the test, in its order."""

    parts: Annotated[int, Field(ge=2, le=limits.BOOKLETS)]
    """How many parts, and so how many booklets."""
    first: Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1)]
    """The parts of the first booklet, such as [1, 2, 4]. Each next one moves them on by one."""


class Missing(Section):
    """Responses that are not given."""

    rate: Annotated[float, Field(ge=0, lt=1)] = 0
    """The chance that a response is missing, completely at random."""
    wrong_rate: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The chance for a response that would score 0, if that differs: not at random."""
    items: list[ItemEntry] | None = None
    """The items that these rates apply to. By default all."""
    unfinished: Share = 0
    """The chance that a person stops before the end."""
    last: Annotated[int, Field(ge=1)] | None = None
    """Whoever stops leaves from 1 to this many of the last items, each number as likely."""
    as_wrong: bool = False
    """Score what is missing as 0."""


class Group(Section):
    """The persons of one group, or of several with `count` or `table`."""

    count: Annotated[int, Field(ge=1, le=limits.GROUPS)] | None = None
    """This many groups, named by number as country_1 is. A table gives its first rows."""
    table: GroupRows | None = None
    """A row for each group: a file, or a list of rows."""
    size: Annotated[Any, either(number=Size, list=list[Size], table=ForGroups)] | None = None
    """Persons in each replication and form, unless the design gives `sizes`."""
    ability: Ability | None = None
    """By default the standard normal."""
    nuisance: GroupTrait | None = None
    """The trait `nuisance`, for items with a `nuisance_a`. By default standard normal."""
    traits: dict[Variable, GroupTrait] = Field(default={})
    """What differs from `[traits]` in this group."""
    covariates: dict[Variable, GroupCovariate] = Field(default={})
    """What differs from `[covariates]` in this group."""
    booklets: Annotated[list[Code], Field(min_length=1)] | None = None
    """The booklets that this group is given. By default all."""
    missing: Missing | None = None
    """By default none."""
    source: Code | None = Field(default=None, alias="from")
    """The value of the population's group column to draw from. Groups may share one."""
