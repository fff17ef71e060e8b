"""Which estimates an analysis keeps, and their true values."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError, suggest
from difdb.methods.interface import Estimate, Method, Options
from difdb.methods.options import AnchorOptions
from difdb.methods.per_group import KIND_PER_GROUP
from difdb.methods.scores.matching_options import ScoreOptions
from difdb.model.datasets import DataSets
from difdb.model.expressions import parse_expression
from difdb.model.statistics import ESTIMATE_PARTS, EstimateKind, ItemStatistics


def _has_no_dif(data: DataSets, options: Options) -> NDArray[Any] | None:
    return None if data.is_dif is None else ~data.is_dif


_IN_ANCHOR = Estimate("item", _has_no_dif, "1 if the item was an anchor, and 0 if not.")
_PERSONS = Estimate("item", meaning="How many persons the item's test rests on.")


def estimates_of(method: Method, options: Options | None = None) -> dict[str, Estimate]:
    """Those that a method declares, and those that come from its anchors and its matching."""
    found = {}
    further = options.further_estimates() if options else {}
    for name, declared in {**method.estimates, **further}.items():
        found[name] = declared if isinstance(declared, Estimate) else Estimate(declared)
    if issubclass(method.options, AnchorOptions):
        found.setdefault("in_anchor", _IN_ANCHOR)
    if issubclass(method.options, ScoreOptions):
        found.setdefault("persons", _PERSONS)
    return found


def given_estimates(
    method: Method, options: Options, following: Collection[str] = ()
) -> dict[str, Estimate]:
    """Those that these options give, or may give once the `following` ones have their values."""
    given = {}
    for name, estimate in estimates_of(method, options).items():
        if estimate.applies(options) or set(following) & set(re.findall(r"\w+", estimate.needs)):
            given[name] = estimate
    return given


def only_given(found: ItemStatistics, method: Method, options: Options) -> ItemStatistics:
    """Leave out the estimates that these options do not give."""
    idle: set[str] = set()
    for name, estimate in estimates_of(method, options).items():
        if not estimate.applies(options):
            idle.update(name + ending for ending in ESTIMATE_PARTS.values())
    if not idle:
        return found
    return replace(
        found,
        estimates={name: x for name, x in found.estimates.items() if name not in idle},
        test_estimates={name: x for name, x in found.test_estimates.items() if name not in idle},
    )


def read_keep(
    analysis: str, method: Method, options: Options, given: Any, following: Collection[str]
) -> tuple[str, ...]:
    """The estimates that an analysis asks for by name. A user's method asks for all its own."""
    names = [part.strip() for part in given.split(",")] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        raise InputError(
            f"Analysis {analysis!r}: keep cannot be {given!r}; it should be a list of names."
        )
    known = estimates_of(method, options)
    for name in names:
        if name not in known:
            raise InputError(
                f"Analysis {analysis!r}: keep has {name!r}, which {method.name} does not "
                f"estimate. {suggest(name, known)}"
            )
        if name not in given_estimates(method, options, following):
            raise InputError(
                f"Analysis {analysis!r}: keep has {name!r}, which {method.name} does not estimate "
                f"with these options. {known[name].needs or 'Change them'}, or take it out of keep."
            )
    return tuple(dict.fromkeys([*(method.estimates if method.keeps_all_estimates else ()), *names]))


def kept_estimates(
    method: Method, options: Options, keep: tuple[str, ...], following: Collection[str]
) -> dict[str, EstimateKind]:
    """Those of the test and of groups, and those in `keep`, each with its kind as it is stored."""
    in_pairs = options.per_group and not method.tests_each_group
    kept = {}
    for name, estimate in given_estimates(method, options, following).items():
        if estimate.kind in ("test", "group") or name in keep:
            kept[name] = KIND_PER_GROUP[estimate.kind] if in_pairs else estimate.kind
    return kept


def read_truth(analysis: str, kept: Mapping[str, EstimateKind], given: Any) -> dict[str, str]:
    """A design's expressions for the true values of an analysis's estimates and of its effect."""
    if not isinstance(given, Mapping):
        raise InputError(
            f"Analysis {analysis!r}: truth cannot be {given!r}; it should name estimates, as in "
            'truth = { effect = "-4 * a * b_difference" }.'
        )
    truth = {}
    for name, text in given.items():
        if name != "effect" and name not in kept:
            raise InputError(
                f"Analysis {analysis!r}: truth has {name!r}, which is no estimate that it keeps. "
                f"{suggest(name, ['effect', *kept])}"
            )
        try:
            truth[name] = parse_expression(text).text
        except InputError as error:
            raise InputError(f"Analysis {analysis!r}: truth.{name}: {error}") from error
    return truth


def with_truths(
    found: ItemStatistics, method: Method, data: DataSets, options: Options
) -> ItemStatistics:
    """Add what the method knows of the true values of the estimates that are kept."""
    if data.is_dif is None:
        return found
    of_items, of_test = dict(found.estimates), dict(found.test_estimates)
    for name, estimate in estimates_of(method, options).items():
        if estimate.truth and options.keeps(name):
            truth = estimate.truth(data, options)
            if truth is not None:
                has_items = estimate.kind in ("item", "item_group")
                truth = np.array(truth, float, ndmin=2 if has_items else 1)
                (of_items if has_items else of_test).setdefault(
                    name + ESTIMATE_PARTS["truth"], truth
                )
    return replace(found, estimates=of_items, test_estimates=of_test)
