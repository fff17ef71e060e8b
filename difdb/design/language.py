"""The design file, key by key. The JSON Schema and the reference page come from these models."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from difdb.design import limits
from difdb.design.item_rows import STEPS, ItemRows, Model
from difdb.design.labels import Labels
from difdb.design.person_keys import Clusters, Covariate, Group, Measurement, Rotation, Trait
from difdb.design.plain_tables import ChangeRows
from difdb.design.validation import Section, either, trait_keys
from difdb.design.value_types import (
    Axis,
    Code,
    ItemEntry,
    Listed,
    Scalar,
    Share,
    Size,
    Values,
    Variable,
)
from difdb.design.value_types import Name as Name
from difdb.model.recipes import Drawn

Replications = Annotated[int, Field(ge=1, le=limits.REPLICATIONS)]
RatioPart = Annotated[float, Field(gt=0, le=1e9)]


class Total(Section):
    """A total size, split in a ratio."""

    total: Annotated[int, Field(ge=4, le=limits.GROUPS * limits.GROUP_SIZE)]
    """Persons in all groups together."""
    ratio: Annotated[Any, either(number=RatioPart, list=list[RatioPart])] = 1
    """A number for each group, or one number: the reference group's size to each other's."""


class EffectTruth(Section):
    """Truth from the whole file: an item has DIF where a method's effect is this far from 0."""

    model_config = ConfigDict(extra="allow")

    method: str
    """A method with an effect size. Its options may stand beside it."""
    effect: Annotated[float, Field(gt=0)]
    """The smallest absolute effect that counts as DIF."""


SomeEntries = Annotated[list[ItemEntry], Field(min_length=1)]
Sizes = Annotated[Any, either(number=Size, list=list[Size], table=Total)]
Truth = Annotated[Any, either(list=list[ItemEntry], table=EffectTruth)]


class Grid(Section):
    """An item for every combination of these values. The first key here changes slowest."""

    a: Axis | None = None
    """Slopes."""
    b: Axis | None = None
    """Difficulties."""
    c: Axis | None = None
    """Lower asymptotes."""
    nuisance_a: Axis | None = None
    """Slopes on the nuisance trait."""
    a_difference: Axis | None = None
    """Amounts added to a in the focal groups."""
    b_difference: Axis | None = None
    """Amounts added to b in the focal groups."""


class Block(Section):
    """Items from `items`, `bank`, `grid` or just a `count`. Parameters fill in what that lacks."""

    model_config = trait_keys(
        "a|b|d",
        "The slope on another trait, as in speed_a; and for a noncompensatory item its difficulty "
        "or intercept there.",
    )
    __pydantic_extra__: dict[str, Values] = Field(init=False)

    items: ItemRows | None = None
    """An item table: a file, or a list of rows."""
    bank: ItemRows | None = None
    """An item table from which `count` rows are sampled without replacement."""
    grid: Grid | None = None
    """Lists of values to cross."""
    count: Annotated[int, Field(ge=0, le=limits.POSITIONS)] | None = None
    """How many items. A table or grid gives its first rows."""
    copies: Annotated[int, Field(ge=1, le=limits.POSITIONS)] = 1
    """How many times a table or grid is repeated."""
    model: Model | None = None
    """Needed with thresholds. Otherwise it follows from the parameters given."""
    a: Values | None = None
    """The slope. By default 1."""
    b: Values | None = None
    """The difficulty. With `thresholds`, it is added to each."""
    c: Values | None = None
    """The lower asymptote. By default 0."""
    d: Values | None = None
    """In place of b: the intercept, for the logit D (a theta + d). It is added to any steps."""
    u: Values | None = None
    """The upper asymptote. By default 1."""
    nuisance_a: Values | None = None
    """The slope on the nuisance trait. By default 0."""
    trait: Annotated[Any, either(text=Variable, list=list[Variable])] | None = None
    """The trait that a and b are on. By default `ability`. A list repeats over the items."""
    compensatory: bool = True
    """If false, the chances on each of an item's traits are multiplied."""
    testlet_size: Annotated[int, Field(ge=1, le=limits.FORM_ITEMS)] | None = None
    """Each run of this many items is a testlet. With `testlet_sd` alone, the block is one."""
    testlet_sd: Listed | None = None
    """The SD of a person's testlet effect, which is added to theta. A list has each testlet's."""
    thresholds: Annotated[list[Scalar], STEPS] | None = None
    """A value for each step of a polytomous item. A graded item's are sorted if any is drawn."""
    intercepts: Annotated[list[Scalar], STEPS] | None = None
    """In place of thresholds, as in a row. A graded item's are put in falling order likewise."""
    drawn: Drawn | None = None
    """When the bank is sampled and the distributions are drawn. Needed if there are any."""
    forms: Annotated[int, Field(ge=1, le=limits.FORMS)] = 1
    """Deal the items at random, once for the study, into this many forms."""


class Test(Block):
    """The items: either `blocks`, or the keys of a single block."""

    scale: Annotated[float, Field(gt=0, le=10)]
    """D, which multiplies every slope: usually 1.7 or 1. It has no default."""
    blocks: dict[Name, Block] | None = None
    """Named blocks, joined in order."""


class Dif(Section):
    """Some items, and how they differ in some groups or along a covariate."""

    model_config = trait_keys(
        "a|a_ratio|d", "As for the nuisance trait: speed_a, speed_a_ratio, shared_speed_a, speed_d."
    )
    __pydantic_extra__: dict[str, Values] = Field(init=False)

    items: list[ItemEntry] | None = None
    """Positions from 1, or names."""
    count: Annotated[int, Field(ge=0)] | None = None
    """How many items, of those that no other entry has taken for these groups."""
    share: Share | None = None
    """The count as a share of the test or block, rounded to the nearest item."""
    at: Literal["first", "last", "spread", "random"] = "first"
    """Which items a count or share takes."""
    block: str | None = None
    """Choose within this block. Alone, it chooses the whole block."""
    groups: Annotated[Any, either(text=Literal["all"], list=SomeEntries)] | None = None
    """The groups that change, by name or position. By default the focal ones, or all for `along`
    and `when`."""
    cell_share: Share | None = None
    """Change only this share of the cells of these items by these groups, drawn at random."""
    cell_count: Annotated[int, Field(ge=0)] | None = None
    """The same as a number of cells."""
    groups_per_item: Annotated[int, Field(ge=0)] | None = None
    """Draw this many of the groups for each of the items."""
    items_per_group: Annotated[int, Field(ge=0)] | None = None
    """Draw this many of the items for each of the groups."""
    along: str | None = None
    """A covariate. The changes are for each SD from its mean, unless there is a cut."""
    cut: Measurement | None = None
    """The changes are for persons above this value of the covariate."""
    quantile: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The changes are for persons above this quantile of it, in each data set."""
    when: dict[str, Annotated[Any, either(number=float, text=str, list=list[Code])]] | None = None
    """The changes are for persons who have these levels, of all the covariates named."""
    changes: ChangeRows | None = None
    """A table with a row for each item, or item and group, of amounts to add."""
    table: ItemRows | None = None
    """The focal groups' parameters, by item name or else in order. Blank cells change nothing."""
    a: Values | None = None
    """Added to a."""
    b: Values | None = None
    """Added to b, or to every threshold."""
    c: Values | None = None
    """Added to c."""
    d: Values | None = None
    """Added to the intercept, or to every step's. Beside it, a change of a keeps the intercept."""
    u: Values | None = None
    """Added to the upper asymptote."""
    testlet_sd: Values | None = None
    """Added to the SD of the testlet effect."""
    nuisance_a: Values | None = None
    """Added to the slope on the nuisance trait."""
    thresholds: Annotated[list[Scalar], STEPS] | None = None
    """Added to the thresholds, one by one."""
    intercepts: Annotated[list[Scalar], STEPS] | None = None
    """Added to the intercepts of a polytomous item, one by one."""
    a_ratio: Values | None = None
    """Multiplies a. Ratios apply before shifts."""
    b_ratio: Values | None = None
    """Multiplies b, or every threshold."""
    c_ratio: Values | None = None
    """Multiplies c."""
    nuisance_a_ratio: Values | None = None
    """Multiplies the slope on the nuisance trait."""
    thresholds_ratio: Annotated[list[Scalar], STEPS] | None = None
    """Multiplies the thresholds, one by one."""
    shared_nuisance_a: Values | None = None
    """Added to the slope on the nuisance trait in every group, the reference group too."""
    area: Values | None = None
    """The unsigned area to reach, by raising the parameter `by`, or if negative by lowering it."""
    by: Literal["b", "a"] = "b"
    """The parameter that is solved for an `area`."""
    p_difference: Values | None = None
    """The p-value difference to reach by moving b. A positive one favours the reference group."""
    balanced: bool = False
    """Give every second item the opposite change."""
    drawn: Drawn | None = None
    """When random positions and distributions are drawn. Needed if there are any."""


class Population(Section):
    """A file of real responses to sample persons from, in place of `test` and `dif`."""

    file: str
    """A text table, a workbook, or an SPSS, Stata, SAS, R or Parquet file."""
    group: str | None = None
    """The column of groups. Without it, persons are assigned to groups at random."""
    keep: list[Code] = Field(default=[])
    """The values of that column to keep, at least two. By default all."""
    items: list[str] = Field(default=[])
    """Names, ranges such as "q1:q20" or patterns such as "q*". By default all other columns."""
    ignore: list[str] = Field(default=[])
    """Columns that are not items."""
    missing: list[Code] = Field(default=[])
    """Codes for no answer to an item. "q1:q5=9" holds for those items only."""
    scores: Annotated[list[Code], Field(min_length=2)] | None = None
    """The lowest and the highest valid score; or, for answers in words, all of them in order."""
    long: list[str] = Field(default=[])
    """For a file with a row per response: the columns of the person, the item and the response."""
    sheet: str | None = None
    """The sheet of a workbook, or the object of an .rda file."""
    key: Annotated[Any, either(text=str, list=list[Code], table=dict[str, Code])] | None = None
    """The right answers: a list in the order of the items, a table by item, or a file."""
    reverse: list[str] = Field(default=[])
    """Items whose scores are to be reversed."""
    counts: str | None = None
    """A column that says how many persons each row stands for."""
    weights: str | None = None
    """A column of sampling weights. Persons are drawn in proportion to it, with replacement."""
    criteria: list[str] = Field(default=[])
    """Columns of external scores to store. By default those that the analyses `match_on`."""
    as_scored: bool = False
    """Pass the checks on the order of scores and on columns that seem to be no items."""
    fixed: list[str] = Field(default=[])
    """For a fixed-width file: each column's positions, such as ["sex=6", "q=8-47"]."""
    split: list[str] = Field(default=[])
    """Columns that hold a string of responses, one character for each item."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252, such as "shift_jis"."""
    blocks: dict[Name, list[ItemEntry]] = Field(default={})
    """Named lists of items, such as subtests."""
    replace: bool = False
    """Sample with replacement."""
    truth: Truth | None = None
    """The items with DIF: a list, or a rule. Needed if groups come from different values."""


class Generator(Section):
    """A function of your own that makes the data, with its arguments beside it."""

    model_config = ConfigDict(extra="allow")

    function: str
    """The generator's name."""
    version: Annotated[Any, either(text=str, table=dict[str, str])] | None = None
    """The version that must be loaded, or one for each function. By default the loaded one."""


class Override(Section):
    """Another number of replications for some cells."""

    where: dict[str, Any]
    """A label, or a list of labels, for each of some factors."""
    count: Replications
    """The replications of each such cell. The last match holds."""


class Crossing(Section):
    """Which combinations of levels are cells. By default, all."""

    together: list[list[str]] = Field(default=[])
    """Lists of factors that vary together: first level with first, and so on."""
    scenarios: list[dict[str, Any]] = Field(default=[])
    """Keep only the cells that match one of these: a label, or a list, for each of some factors."""
    exclude: list[dict[str, Any]] = Field(default=[])
    """Drop the cells that match one of these."""
    replications: list[Override] = Field(default=[])
    """Replications that differ by cell."""


class Analysis(Section):
    """A method, with its options beside it. `difdb methods` lists them."""

    model_config = ConfigDict(extra="allow")

    method: str
    """The method's name."""


class Rule(Section):
    """A flag derived from the results of analyses. Give one of the two keys."""

    any: Annotated[list[str], Field(min_length=1)] | None = None
    """Flag an item if any of these analyses does."""
    all: Annotated[list[str], Field(min_length=1)] | None = None
    """Flag an item if all of these analyses do."""


class Fixed(Section):
    """The keys that are the same in every cell."""

    name: Name
    """The study's name in the database. With the seed, it decides every random number."""
    seed_name: Annotated[str, Field(pattern=r"^\w[\w.+#-]{0,119}$")] | None = None
    """Takes the name's place in that. difdb writes it for a study that was renamed."""
    description: str = ""
    """What the study asks."""
    tags: list[Name] = Field(default=[])
    """Words to find the study by. They change no result."""
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    """Any whole number from 0."""
    alphas: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], Field(min_length=1)] = Field(
        default=[0.05]
    )
    """The significance levels that are tallied. Others can be asked for later."""
    factors: dict[str, Any] = Field(default={})
    """For each factor a list of levels, or a table of labelled levels."""
    crossing: Crossing | None = None
    """Which combinations of levels to run."""
    analyses: Annotated[dict[Name, Analysis], Field(min_length=1)]
    """The analyses, by name."""
    rules: dict[Name, Rule] = Field(default={})
    """The rules, by name."""
    labels: Labels = Labels()
    """The names to print for factors, levels and analyses."""
    assumed: list[str] = Field(default=[])
    """Sentences on values that were assumed for want of a source. The report lists them."""


Groups = dict[Name, Group]
Entries = list[Dif]
Traits = Annotated[dict[Variable, Trait], Field(max_length=limits.TRAITS - 1)]
Covariates = Annotated[dict[Variable, Covariate], Field(max_length=limits.COVARIATES)]
_NamedBooklets = Annotated[dict[Name, SomeEntries], Field(min_length=1, max_length=limits.BOOKLETS)]
Booklets = Annotated[Any, either(table=_NamedBooklets, parts=Rotation)]


class Design(Fixed):
    """The top level of the file."""

    replications: Replications
    """How many data sets each condition gets."""
    sizes: Sizes | None = None
    """All group sizes at once: one for each, a list in the order of `groups`, or a total."""
    groups: Groups | None = None
    """The group `reference` and the focal groups. By default, `reference` and `focal`."""
    traits: Traits = Field(default={})
    """Traits besides ability, by name."""
    covariates: Covariates = Field(default={})
    """Variables of the persons, by name."""
    clusters: Clusters | None = None
    """By default persons are independent."""
    booklets: Booklets | None = None
    """Each booklet's blocks or items, in order; or a rotation. By default all get all items."""
    test: Test | None = None
    """The items. Needed unless there is a `population`."""
    dif: Entries = Field(default=[])
    """What differs between the groups. By default nothing."""
    population: Population | None = None
    """Real responses to sample from."""
    generator: Generator | None = None
    """Your own source of data, in place of all that describes persons and items."""


VARYING = tuple(key for key in Design.model_fields if key not in Fixed.model_fields)
"""The keys in which "$factor" stands for a level."""
MODELLED = ("test", "dif", "traits", "covariates", "clusters", "booklets")
"""The keys that only responses from item response models can have."""
