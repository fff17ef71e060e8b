"""From statistics to flags. Studies, `analyze` and purification all flag here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Mask
from difdb.model.results import Results, Wanted
from difdb.model.statistics import CLASS_ALPHA, EFFECT_CLASSES, Status
from difdb.model.study import Analysis, Rule
from difdb.stats.adjustments import ADJUSTMENTS


@dataclass(frozen=True, eq=False)
class Flags:
    """Masks are [replication, item] unless marked. Flagged and undefined items are tested."""

    tested: Mask
    flagged: Mask
    undefined: Mask
    succeeded: Mask
    """[replication]"""
    failed: Mask
    """[replication]. The analysis raised there."""
    p_value: Floats | None = None
    """As it was read. A rule has none."""
    columns: slice = field(default_factory=lambda: slice(None))
    """Those that the analysis would test. Beside them may stand those of another kind of test."""

    @property
    def lost(self) -> Mask:
        """The tests that were not made because the analysis raised."""
        lost = np.zeros(self.tested.shape, bool)
        lost[self.failed, self.columns] = True
        return lost

    def for_each_group(self, width: int) -> "Flags":
        """Let a test of all groups together count for each of them."""
        copies = width // self.tested.shape[1]
        tested, flagged, undefined = (
            np.tile(x, copies) for x in (self.tested, self.flagged, self.undefined)
        )
        return Flags(tested, flagged, undefined, self.succeeded, self.failed)

    def placed(self, columns: slice, width: int) -> "Flags":
        """Put the tests in some columns of wider arrays."""
        if width == self.tested.shape[1]:
            return self
        masks = (
            widen(x, columns, width, False) for x in (self.tested, self.flagged, self.undefined)
        )
        tested, flagged, undefined = masks
        p_value = None if self.p_value is None else widen(self.p_value, columns, width, np.nan)
        return Flags(tested, flagged, undefined, self.succeeded, self.failed, p_value, columns)


def widen(values: NDArray[Any], columns: slice, width: int, elsewhere: Any) -> NDArray[Any]:
    wide = np.full((len(values), width), elsewhere, values.dtype)
    wide[:, columns] = values
    return wide


@dataclass(frozen=True)
class Criteria:
    """What makes a flag, and what counts as one test. By default, p <= alpha for an item."""

    adjust: str | None = None
    effect_class: str | None = None
    """The least class that is flagged."""
    min_effects: Mapping[str | None, float] = field(default_factory=dict)
    """The least absolute effect that is flagged, by analysis; under None, for all others."""
    effects_alone: bool = False
    """An analysis that is judged by its effect need not be significant as well."""
    familywise: bool = False
    omit_undefined: bool = False
    size_adjusted: bool = False
    """The critical p-value is the one that flags a share alpha of the items without DIF."""

    def min_effect(self, name: str) -> float | None:
        return self.min_effects.get(name, self.min_effects.get(None))

    def least_class(self) -> int | None:
        return EFFECT_CLASSES.index(self.effect_class) if self.effect_class else None

    def uses_test(self, name: str) -> bool:
        return not self.effects_alone or not (self.effect_class or self.min_effect(name))

    def effect_values(self, name: str) -> list[str]:
        """The stored values of an analysis's effect that it is judged by."""
        uses = {"effect": self.min_effect(name), "effect_class": self.effect_class}
        return [value for value, used in uses.items() if used]

    def needed(self, name: str, alphas: Iterable[float]) -> Wanted:
        """The least that must be read to flag by an analysis at these alphas."""
        effects = self.effect_values(name)
        if self.uses_test(name):
            # An adjustment only raises p-values, and those above alpha cannot make others pass.
            wanted = needed_for_flags(alphas)
            return replace(wanted, values=(*wanted.values, *effects), only_flags=not effects)
        if self.effect_class:
            effects.append("p_value")  # for `with_infinite_effects_classed`
        return Wanted(
            ("status", *effects),
            effect_at_least=self.min_effect(name),
            class_at_least=self.least_class(),
        )


PLAIN = Criteria()


def needed_for_flags(alphas: Iterable[float]) -> Wanted:
    """The least that must be read to flag by significance at these alphas."""
    return Wanted(("p_value", "status", "decision"), p_at_most=max(alphas), only_flags=True)


def analyses_behind(sources: Iterable[Analysis | Rule]) -> list[str]:
    """The analyses whose results these analyses and rules are made of."""
    groups = (each.members if isinstance(each, Rule) else (each.name,) for each in sources)
    return list(dict.fromkeys(name for names in groups for name in names))


def tests_each_group(source: Analysis | Rule, analyses: Iterable[Analysis]) -> bool:
    """A rule does if any of its members does."""
    members = analyses_behind([source])
    return any(each.per_group for each in analyses if each.name in members)


def with_infinite_effects_classed(results: Results) -> Results:
    """Class an infinite effect that was stored without a class: C if significant, else A."""
    values = results.values
    if "effect_class" not in values:
        return results
    p_value, stored = values["p_value"], values["effect_class"]
    unclassed = (values["status"] == Status.INFINITE_EFFECT.value) & np.isnan(stored)
    classes = stored.copy()
    classes[unclassed & (p_value <= CLASS_ALPHA)] = EFFECT_CLASSES.index("C")
    classes[unclassed & (p_value > CLASS_ALPHA)] = EFFECT_CLASSES.index("A")
    return replace(results, values={**values, "effect_class": classes})


def adjusted(results: Results, forms: NDArray[Any], adjustment: str) -> Results:
    """Adjust p-values among the defined tests of each data set, those of all groups together.

    `forms` has the form of each column.
    """
    p_value = np.empty(results.values["p_value"].shape)
    for form in np.unique(forms):
        own = forms == form
        p_value[:, own] = ADJUSTMENTS[adjustment](results.values["p_value"][:, own])
    return replace(results, values={**results.values, "p_value": p_value})


def is_significant(p_value: Floats | None, decision: Floats | None, alpha: float) -> Mask:
    """The flag rule: p is at most alpha or, for a method without a p-value, it decided so."""
    by_p_value = p_value is not None and p_value <= alpha
    by_decision = decision is not None and decision == 1
    return np.asarray(by_p_value | by_decision)


def flag(
    source: Analysis | Rule,
    results: Mapping[str, Results],
    alpha: float,
    criteria: Criteria = PLAIN,
) -> Flags:
    """Flag items by an analysis or a rule, from the (adjusted) results of those behind it."""
    if isinstance(source, Rule):
        members = [_flag_analysis(name, results[name], alpha, criteria) for name in source.members]
        return combine(source, members)
    return _flag_analysis(source.name, results[source.name], alpha, criteria)


def _flag_analysis(name: str, results: Results, alpha: float, criteria: Criteria) -> Flags:
    """An item must meet every criterion. It is undefined if none fails and one cannot be told."""
    values, succeeded = results.values, results.succeeded
    tested = (values["status"] != Status.NOT_TESTED.value) & succeeded[:, None]
    checks = []  # where each is met, and where its value is missing
    if criteria.uses_test(name):
        significant = is_significant(values.get("p_value"), values.get("decision"), alpha)
        untold = np.isnan(values.get("p_value", np.nan)) & np.isnan(values.get("decision", np.nan))
        checks.append((significant, untold))
    if least := criteria.min_effect(name):
        infinite = values["status"] == Status.INFINITE_EFFECT.value  # NULL, and past any cut-off
        checks.append(((np.abs(values["effect"]) >= least) | infinite, np.isnan(values["effect"])))
    if least := criteria.least_class():
        checks.append((values["effect_class"] >= least, np.isnan(values["effect_class"])))
    flagged = possible = tested
    for met, missing in checks:
        flagged, possible = flagged & met, possible & (met | missing)
    return Flags(
        tested, flagged, possible & ~flagged, succeeded, results.failed, values.get("p_value")
    )


def combine(rule: Rule, members: Sequence[Flags]) -> Flags:
    """Apply a rule where all its members are done. It is undefined where one might decide it."""
    width = max(each.tested.shape[1] for each in members)
    members = [each.for_each_group(width) for each in members]
    done = np.all([each.succeeded | each.failed for each in members], axis=0)
    succeeded = np.all([each.succeeded for each in members], axis=0)
    join = np.any if rule.combine == "any" else np.all
    tested = join([each.tested for each in members], axis=0) & succeeded[:, None]
    flagged = join([each.flagged for each in members], axis=0) & tested
    possible = join([each.flagged | each.undefined for each in members], axis=0) & tested
    return Flags(tested, flagged, possible & ~flagged, succeeded, done & ~succeeded)


def within(flags: Flags, tested: Mask) -> Flags:
    """Leave out the items that are not in `tested`."""
    return replace(
        flags,
        tested=flags.tested & tested,
        flagged=flags.flagged & tested,
        undefined=flags.undefined & tested,
    )
