"""The options of questions about stored results, declared once for commands and functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict, get_args

from difdb.model.choices import Adjustment, EffectClass, Strictness, Undefined, Weight


@dataclass(frozen=True)
class QueryOption:
    help: str
    default: Any = None
    metavar: str | None = None
    """One that has this may be repeated in a command, and be a list or a dict in Python."""
    each: type = str
    """The type of each of its values, if it is repeated."""

    @property
    def is_per_analysis(self) -> bool:
        return (self.metavar or "").startswith(("[NAME=]", "[ANALYSIS=]"))


class QueryOptions(TypedDict, total=False):
    by: Annotated[
        str | Sequence[str], QueryOption("A factor, fact, option or item column.", (), "COLUMN")
    ]
    where: Annotated[
        str | Sequence[str], QueryOption('Such as "n >= 400" or "block = core".', (), "EXPR")
    ]
    alpha: Annotated[
        float | Sequence[float], QueryOption("Default: the design's.", (), "A", each=float)
    ]
    analysis: Annotated[
        str | Sequence[str], QueryOption('An analysis, a rule, or "any(A, B)".', (), "NAME")
    ]
    method: Annotated[
        str | Sequence[str],
        QueryOption("Its analyses, whatever their names.", (), "NAME"),
    ]
    adjust: Annotated[
        Adjustment | None, QueryOption("Adjust p-values within each test: Holm's or BH.")
    ]
    effect_class: Annotated[
        EffectClass | None,
        QueryOption("Flag from this (ETS) class up; with an alpha, only if significant too."),
    ]
    min_effect: Annotated[
        float | Sequence[float] | Mapping[str | None, float | Sequence[float]] | None,
        QueryOption(
            "Flag from this absolute effect up; with an alpha, only if significant too.",
            metavar="[NAME=]SIZE",
            each=float,
        ),
    ]
    familywise: Annotated[
        bool, QueryOption("Count data sets with any flag, in place of items.", False)
    ]
    undefined: Annotated[
        Undefined,
        QueryOption("Count tests with no statistic as unflagged, or omit them.", "unflagged"),
    ]
    weight: Annotated[
        Weight,
        QueryOption("What weighs the same. auto: conditions; in a pool, by precision.", "auto"),
    ]
    measure: Annotated[
        str | None, QueryOption("An outcome of whole data sets, such as fdr, auc or all_right.")
    ]
    size_adjusted: Annotated[
        bool, QueryOption("Give power where items without DIF are flagged at just alpha.", False)
    ]
    pool: Annotated[
        bool, QueryOption("Pool the studies' analyses of one method, options and version.", False)
    ]
    each_study: Annotated[
        bool, QueryOption("Pool, and add each study's own row with its share of the weight.", False)
    ]
    fixed: Annotated[
        bool, QueryOption("Across studies, allow for nothing but the Monte Carlo error.", False)
    ]
    bradley: Annotated[
        Strictness | None, QueryOption("Judge false positives, and mark power where inflated.")
    ]
    effects: Annotated[
        bool, QueryOption("Add the mean, SD, bias and coverage of effect estimates.", False)
    ]
    true_effect: Annotated[
        str | float | Mapping[str | None, str | float] | None,
        QueryOption(
            'The effect of a DIF item, such as "-4 * a * b_difference".', metavar="[NAME=]EXPR"
        ),
    ]
    name: Annotated[
        str | Sequence[str], QueryOption("An estimate, such as focal_mean.", (), "NAME")
    ]
    truth: Annotated[
        str | float | Mapping[str | None, str | float] | None,
        QueryOption('Its true value, such as "b + b_difference".', metavar="[ANALYSIS=]EXPR"),
    ]
    retired: Annotated[bool, QueryOption("Include what was dropped from the design.", False)]
    revision: Annotated[
        int | None, QueryOption("As they stood at this revision; `show --history` lists them.")
    ]


QUERY_OPTIONS: dict[str, tuple[Any, QueryOption]] = {
    name: get_args(declared) for name, declared in QueryOptions.__annotations__.items()
}
"""By name, the type that Python takes, and the rest."""

# Which of them each question takes
FLAG_RULE = ("adjust", "effect_class", "min_effect")
OF_ESTIMATE = ("name", "truth")
OF_RATES = tuple(name for name in QUERY_OPTIONS if name not in OF_ESTIMATE)
OF_COMPARE = (
    *("by", "where", "alpha", *FLAG_RULE, "familywise", "undefined"),
    *("weight", *OF_ESTIMATE, "retired", "revision"),
)
OF_ESTIMATES = (
    *(*OF_ESTIMATE, "by", "where", "analysis", "method"),
    *("alpha", "undefined", "weight", "retired", "revision"),
)
OF_NULL_CHECK = ("by", "where", "analysis", "method", "retired")
_OF_POOLS = (
    *("where", "alpha", "analysis", "method", *FLAG_RULE, "familywise", "undefined"),
    *("weight", "fixed", "retired"),
)
OF_REGRESS = (*_OF_POOLS, *OF_ESTIMATE)
OF_FOREST = ("by", *_OF_POOLS, "measure", "size_adjusted")
OF_PLAN = (*FLAG_RULE, "familywise", "undefined")
