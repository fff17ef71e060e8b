"""Logistic regression DIF (Swaminathan and Rogers, 1990): nested models compared.

Polytomous items have proportional odds. The effect is the gain in Nagelkerke's R^2. Under
separation Wald values are undefined, and the likelihood ratio takes its limit. That limit flags too
often in small groups, so the curved form has Rao's score test there.
"""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from difdb.errors import InputError
from difdb.methods.calibrations.model_options import ModelOptions, check_model
from difdb.methods.covariates import sources
from difdb.methods.interface import DeclaredEstimates, Estimate, Method, once
from difdb.methods.options import refuse_idle
from difdb.methods.scores.abilities import estimate_abilities
from difdb.methods.scores.matching_options import ScoreOptions
from difdb.methods.scores.regressions import INTERACTION, MODERATOR, SCORE, coefficients, regress
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_table import on_score_table
from difdb.methods.scores.shared_formulas import size_class
from difdb.methods.truths import true_logit_shift, zero_without_dif
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.model.study import GROUP
from difdb.numerics import logistic_fits
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import kernel
from difdb.numerics.logistic_fits import Fits
from difdb.numerics.symmetric import DEPENDENT, factor, solve

_COMPARED = {
    "uniform": (SCORE, MODERATOR),
    "nonuniform": (MODERATOR, INTERACTION),
    "both": (SCORE, INTERACTION),
}
_COVARIATE_NAMES = {"b_group": "b_covariate", "b_interaction": "b_covariate_score"}


class LogisticOptions(ScoreOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"curve": "linear"}
    FOR_REAL_DATA: ClassVar[Mapping[str, Any]] = {"curve": "cubic"}
    USES_STRATA: ClassVar[bool] = False

    match: Literal["total", "rest", "block", "theta"] = Field(  # type: ignore[assignment]
        default="total",
        description="The score with the studied item, without it, or within the item's own block; "
        "or ability under an IRT model.",
    )
    model: Literal["auto", "rasch", "1pl", "2pl", "3pl", "grm", "pcm", "gpcm"] = Field(
        default="auto",
        description="The model for theta; auto is the one that generated the data, or that they "
        "favour.",
    )
    hypothesis: Literal["both", "uniform", "nonuniform"] = Field(
        default="both", description="Test the group and its interaction with the score, or one."
    )
    test: Literal["lrt", "wald"] = Field(default="lrt", description="Likelihood ratio or Wald.")
    curve: Literal["linear", "cubic"] = Field(
        default="linear",
        description="The logit as a function of the score. In analyze, and for theta, the default "
        "is cubic, since under impact a line takes an item's curvature for DIF.",
    )
    along: str = Field(
        default=GROUP,
        min_length=1,
        description="The groups, or a continuous covariate to take their place.",
    )

    @model_validator(mode="before")
    @classmethod
    def _curve_for_theta(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A line in theta cannot follow an item that can be guessed."""
        return {"curve": "cubic", **given} if given.get("match") == "theta" else given

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        refuse_idle(self, "model", used=self.match == "theta", needs="match is theta")
        return self

    def moderators(self) -> tuple[str, ...]:
        return (self.along,)

    def check_order(self, unordered: Collection[str]) -> None:
        if self.along != GROUP and self.along in unordered:
            raise InputError(
                f"{self.along!r} has unordered categories, along which no line can run. Make them "
                "the groups, or use score_test or mnlfa."
            )

    def describe(self) -> str:
        form = {
            "linear": "Swaminathan and Rogers's (1990) logistic regression, linear in the score",
            "cubic": "Logistic regression on a cubic in the score (the curved form)",
        }[self.curve]
        if self.drops_extremes:
            form += ", without zero and perfect scores"
        test = "likelihood ratio" if self.test == "lrt" else "Wald"
        dif = "uniform and nonuniform" if self.hypothesis == "both" else self.hypothesis
        along = "" if self.along == GROUP else f" that is linear in {self.along}"
        return f"{form}: the {test} test of {dif} DIF{along}. {self.describe_matching()}"

    @property
    def drops_extremes(self) -> bool:
        """At a zero or perfect total the response is certain, which no curve can follow."""
        return self.curve == "cubic" and not self.leaves_item_out and not self.match_on

    @property
    def needs_list(self) -> bool:
        return self.along != GROUP or self.match == "theta"

    def abilities(self, data: DataSets, anchors: Mask) -> Floats | None:
        if self.match != "theta":
            return None
        return estimate_abilities(data, ModelOptions(model=self.model), anchors)

    def describe_score(self) -> str:
        if self.match != "theta":
            return super().describe_score()
        model = ModelOptions(model=self.model).describe_model()
        return f"their posterior mean of ability, from one fit of all persons to {model}"

    def sources(self) -> tuple[str, ...]:
        return (*super().sources(), *([sources.CHOI] if self.match == "theta" else []))


@on_score_table
def _test(sample: MatchedSample, options: LogisticOptions) -> ItemStatistics:
    curved = options.curve == "cubic"
    # Weighted log-likelihoods have no chi-square distribution.
    wald = options.test == "wald" or sample.is_weighted
    keeps = any(map(options.keeps, ESTIMATES))
    form = {"drop_extremes": options.drops_extremes, "with_estimates": wald or keeps}
    regressions = once(
        sample.shared,
        ("logistic", curved, *form.values()),
        lambda: regress(sample, 3 if curved else 1, **form),
    )
    fits, sizes = regressions.fits, regressions.sizes
    smaller, larger = _COMPARED[options.hypothesis]
    focal_groups = max(sample.group_count - 1, 1)
    tested = 2 + smaller * focal_groups, 2 + larger * focal_groups

    status = regressions.status.copy()
    values = np.full((5, *status.shape), np.nan)
    _compare_models(fits, (smaller, larger), tested, wald, curved, sizes, status, values)
    statistic, df, p_value, effect, effect_class = values
    estimates = coefficients(regressions, larger, status) if keeps else {}
    if options.along != GROUP:
        estimates = _named_for_covariate(estimates)
    notes = ("with sampling weights the test is Wald's.",) if sample.is_weighted else ()
    return ItemStatistics(
        status,
        statistic,
        df,
        p_value,
        effect,
        effect_class=effect_class,
        estimates={**estimates, "persons": regressions.persons},
        notes=notes,
    )


@kernel
def _compare_models(
    fits: Fits,
    models: tuple[int, int],
    tested: tuple[int, int],
    wald: bool,
    curved: bool,
    sizes: Floats,
    status: NDArray[np.uint8],
    values: Floats,
) -> None:
    """`tested` is the range of the reported parameters that the larger model adds."""
    (smaller, larger), (first, last) = models, tested
    df = last - first
    for data_set, item in np.ndindex(status.shape):
        if status[data_set, item] != Status.OK.value:
            continue
        ending = fits.ending[larger, data_set, item]
        base_ending = fits.ending[smaller, data_set, item]
        if logistic_fits.NOT_CONVERGED in (ending, base_ending):
            status[data_set, item] = Status.NOT_CONVERGED.value
            continue
        if ending == logistic_fits.NOT_IDENTIFIED:
            status[data_set, item] = Status.NOT_IDENTIFIED.value
            continue
        if ending == logistic_fits.SEPARATED:
            status[data_set, item] = Status.SEPARATION.value

        n, null = sizes[data_set, item], fits.null_log_likelihood[data_set, item]
        base = fits.log_likelihood[smaller, data_set, item]
        statistic = max(2 * (fits.log_likelihood[larger, data_set, item] - base), 0.0)
        gain = np.exp(2 * (null - base) / n) * np.expm1(-statistic / n) / np.expm1(2 * null / n)
        values[3, data_set, item] = gain
        if wald:
            if ending == logistic_fits.SEPARATED:
                continue
            covariance = fits.covariance[larger, first:last, first:last, data_set, item].copy()
            estimates = fits.estimates[larger, first:last, data_set, item].copy()
            factor(covariance, df, DEPENDENT)
            statistic = solve(covariance, df, estimates)
        elif curved and ending == logistic_fits.SEPARATED and base_ending != ending:
            statistic = fits.score_statistic[smaller, larger, data_set, item]
        p_value = chi_square_tail(statistic, float(df))
        values[0, data_set, item] = statistic
        values[1, data_set, item] = df
        values[2, data_set, item] = p_value
        values[4, data_set, item] = size_class(gain, 0.035, 0.07, p_value)


def _named_for_covariate(estimates: Mapping[str, Floats]) -> dict[str, Floats]:
    renamed = dict(estimates)
    for of_group, of_covariate in _COVARIATE_NAMES.items():
        for ending in "", "_se":
            if of_group + ending in renamed:
                renamed[of_covariate + ending] = renamed.pop(of_group + ending)[:, 0]
    return renamed


def _true_interaction(data: DataSets, options: LogisticOptions) -> Floats | None:
    shift = true_logit_shift(data, options)
    return None if shift is None else 0 * shift


ESTIMATES: DeclaredEstimates = {
    "b_intercept": Estimate("item", meaning="The intercept, of the lowest cut."),
    "b_score": Estimate("item", meaning="The coefficient of the matching score."),
    "b_group": Estimate(
        "item_group",
        true_logit_shift,
        "The coefficient of the focal group.",
        applies=lambda options: options.along == GROUP,
        needs="Set along to group",
    ),
    "b_interaction": Estimate(
        "item_group",
        _true_interaction,
        "The coefficient of the focal group times the score.",
        applies=lambda options: options.along == GROUP and options.hypothesis != "uniform",
        needs="Set along to group and hypothesis to both or nonuniform",
    ),
    "b_covariate": Estimate(
        "item",
        zero_without_dif,
        "The coefficient of the covariate, in its own units.",
        applies=lambda options: options.along != GROUP,
        needs="Set along to a covariate",
    ),
    "b_covariate_score": Estimate(
        "item",
        zero_without_dif,
        "The coefficient of the covariate times the score.",
        applies=lambda options: options.along != GROUP and options.hypothesis != "uniform",
        needs="Set along to a covariate and hypothesis to both or nonuniform",
    ),
}


def _check(options: LogisticOptions, categories: Integers) -> None:
    if options.match == "theta":
        check_model(ModelOptions(model=options.model), categories)


METHOD = Method(
    "logistic",
    "Logistic regression on the matching score; proportional odds for ordered categories.",
    LogisticOptions,
    _test,
    estimates=ESTIMATES,
    ordered=True,
    many_groups=True,
    takes_weights=True,
    check=_check,
    sources=(sources.SWAMINATHAN_ROGERS,),
    terms=lambda groups, levels, categories: categories - 1 + levels + 2 * max(groups - 1, 1),
)
