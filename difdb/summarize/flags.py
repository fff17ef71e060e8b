"""From stored statistics to flags. Tallies, scans and rules all flag here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from difdb.records.results import Results
from difdb.records.statistics import Status
from difdb.records.study import Analysis, Rule
from difdb.store.scans import Wanted

Mask = NDArray[np.bool_]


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


def needed_for_flags(alphas: Iterable[float]) -> Wanted:
    """The least that must be read to flag at these alphas."""
    return Wanted(("p_value", "status", "decision"), p_at_most=max(alphas))


def analyses_behind(measures: Iterable[Analysis | Rule]) -> list[str]:
    """The analyses whose results these analyses and rules are made of."""
    groups = (each.members if isinstance(each, Rule) else (each.name,) for each in measures)
    return list(dict.fromkeys(name for names in groups for name in names))


def flag(measure: Analysis | Rule, results: Mapping[str, Results], alpha: float) -> Flags:
    """Flag by an analysis or a rule, from the results of the analyses behind it."""
    if isinstance(measure, Rule):
        return combine(measure, [_flag_analysis(results[name], alpha) for name in measure.members])
    return _flag_analysis(results[measure.name], alpha)


def _flag_analysis(results: Results, alpha: float) -> Flags:
    status = results.values["status"]
    succeeded = results.succeeded
    tested = (status != Status.NOT_TESTED.value) & succeeded[:, None]
    p_value = results.values.get("p_value", np.nan)
    decision = results.values.get("decision", np.nan)
    flagged = tested & ((p_value <= alpha) | (decision == 1))
    undefined = tested & np.isnan(p_value) & np.isnan(decision)
    return Flags(tested, flagged, undefined, succeeded, results.failed)


def combine(rule: Rule, members: Sequence[Flags]) -> Flags:
    """Apply a rule where all its members are done. It is undefined where one might decide it."""
    done = np.all([each.succeeded | each.failed for each in members], axis=0)
    succeeded = np.all([each.succeeded for each in members], axis=0)
    join = np.any if rule.combine == "any" else np.all
    tested = join([each.tested for each in members], axis=0) & succeeded[:, None]
    flagged = join([each.flagged for each in members], axis=0) & tested
    possible = join([each.flagged | each.undefined for each in members], axis=0) & tested
    return Flags(tested, flagged, possible & ~flagged, succeeded, done & ~succeeded)
