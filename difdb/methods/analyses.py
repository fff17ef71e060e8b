"""An analysis is a method with its options: resolve it, check it against data, compute it."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from difdb.errors import InputError, suggest
from difdb.methods.anchors import check_anchors, check_selection, run_on_anchors
from difdb.methods.estimates import (
    given_estimates,
    kept_estimates,
    only_given,
    read_keep,
    read_truth,
    with_truths,
)
from difdb.methods.interface import SHARED_ESTIMATES, Method, Options
from difdb.methods.options import AnchorOptions, read_options, spell_out_classic
from difdb.methods.per_group import run_in_pairs
from difdb.methods.registry import find_method, installed_version, is_built_in
from difdb.methods.scores.matching_options import ScoreOptions
from difdb.methods.scores.shape import check_terms, table_shape
from difdb.methods.unadministered import without_unadministered
from difdb.model.arrays import Integers
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics
from difdb.model.study import GROUP, Analysis

_READ: dict[Hashable, Options] = {}


def resolve_analysis(
    name: str,
    method: str,
    options: Mapping[str, Any],
    *,
    from_text: bool = False,
    real_data: bool = False,
) -> Analysis:
    """Validate a method's options and fill in every default.

    With `from_text` the values may be strings as typed on a command line, lists with commas.
    With `real_data` the defaults are those of `analyze`.
    """
    found = find_method(method)
    stated = spell_out_classic(name, found, options)
    # These say what to store and how to judge it, and change no result.
    asked = [] if found.has_option("keep") else stated.pop("keep", [])
    truth = {} if found.has_option("truth") else stated.pop("truth", {})
    given = {**found.options.FOR_REAL_DATA, **stated} if real_data else stated
    fixed, following = (given, {}) if real_data else _split_following(found, given)
    if "per_group" in following:
        raise InputError(
            f"Analysis {name!r}: per_group cannot follow a factor. Write two analyses."
        )
    read = read_options(name, found, fixed, from_text=from_text)
    keep = read_keep(name, found, read, asked, following)
    shown = [x for x in given_estimates(found, read) if x not in SHARED_ESTIMATES]
    kept = kept_estimates(found, read, (*keep, *shown) if real_data else keep, following)
    return Analysis(
        name,
        method,
        read.model_dump(mode="json") | following,
        found.version,
        found.has_p_value,
        stated=frozenset(stated),
        estimates=kept,
        keep=keep,
        truth=read_truth(name, kept, truth),
    )


def _split_following(
    method: Method, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """An option that follows a factor has a value, and is checked, only in a condition."""
    keys = Analysis("", "", options, "").following.keys() & method.options.model_fields.keys()
    fixed = {key: value for key, value in options.items() if key not in keys}
    return fixed, {key: options[key] for key in keys}


def as_installed(analysis: Analysis) -> Analysis:
    """A stored analysis under its method's present version, keeping what that still estimates."""
    known = given_estimates(*_read(analysis), analysis.following)
    keep = [name for name in analysis.estimates if name in known]
    options = {**analysis.options, "keep": keep} if keep else analysis.options
    return resolve_analysis(analysis.name, analysis.method, options)


def _read(analysis: Analysis) -> tuple[Method, Options]:
    """An option that is newer than a stored analysis has its classic value there."""
    method = find_method(analysis.method)
    # Reading options costs as much as testing a small data set, and a run asks again and again.
    key = method.options, repr(analysis.options), *analysis.estimates
    if (options := _READ.get(key)) is None:
        values = method.options.classic_values() | _split_following(method, analysis.options)[0]
        options = read_options(analysis.name, method, values).keeping(analysis.estimates)
        if len(_READ) >= 1000:
            _READ.clear()
        _READ[key] = options
    return method, options


def _is_installed(analysis: Analysis) -> bool:
    return installed_version(analysis.method) == analysis.version


def all_options(analysis: Analysis) -> dict[str, Any]:
    """Give a stored analysis's options, with those that its method has gained since."""
    if not _is_installed(analysis):
        return dict(analysis.options)
    method, options = _read(analysis)
    return options.model_dump(mode="json") | _split_following(method, analysis.options)[1]


def describe(analysis: Analysis) -> str:
    """Say which form of its procedure an analysis is. Empty if its method is not installed."""
    if not _is_installed(analysis):
        return ""
    method, options = _read(analysis)
    sentences = [options.describe() or method.summary]
    if following := analysis.following:  # the options as read have defaults in their place
        sentences = [method.summary]
        for key, reference in following.items():
            sentences.append(f"Its option {key} follows the factor {reference.partition('.')[0]}.")
    if isinstance(options, AnchorOptions):
        sentences += (
            options.describe_all_anchors(following) if following else options.describe_anchors()
        )
    if not is_built_in(method.name):
        sentences.insert(0, f"The authors' own method {method.name}, version {method.version}.")
    description = " ".join(each.strip() for each in sentences if each)
    if options.per_group and not method.tests_each_group:
        description += " Each focal group is compared with the reference group separately."
    return description.strip()


def sources(analysis: Analysis) -> tuple[str, ...]:
    """Give the full references for an analysis; none if its method is not installed."""
    if not _is_installed(analysis):
        return ()
    method, options = _read(analysis)
    further = options.sources()
    if analysis.following.keys() - AnchorOptions.model_fields.keys():  # these may be a default's
        further = AnchorOptions.sources(options) if isinstance(options, AnchorOptions) else ()
    return tuple(dict.fromkeys((*method.sources, *further)))


def check_analysis(
    analysis: Analysis,
    *,
    item_names: Sequence[str],
    item_blocks: Sequence[str] | None,
    categories: ArrayLike,
    group_count: int,
    has_truth: bool = True,
    covariates: Mapping[str, int] | None = None,
    unordered: Collection[str] = (),
    weighted: bool = False,
    study_names: Collection[str] = (),
) -> None:
    """Raise InputError if the analysis cannot run on data of this shape.

    `covariates` names the persons' variables, each with its number of levels if it is to stratify.
    `unordered` are the nominal ones that have more than two categories.
    `weighted` says whether they have sampling weights.
    `study_names` are the items and blocks of a study's other forms: an anchor may name one, and
    is then passed over in this form. Every method takes missing responses.
    """
    method, options = _read(analysis)
    if options.per_group and not method.tests_each_group:
        group_count = min(group_count, 2)
    try:
        _check_moderators(method, options, group_count, covariates or {})
        options.check_order([*unordered, GROUP] if group_count > 2 else unordered)
        _check_categories(method, item_names, np.asarray(categories))
        if weighted and not method.takes_weights:
            raise InputError(
                f"{method.name} has no errors that allow for sampling weights. "
                "Use mh, standardization, mantel or logistic."
            )
        if isinstance(options, AnchorOptions):
            check_anchors(options, item_names, item_blocks, study_names, has_truth=has_truth)
            check_selection(options, method, item_names, item_blocks)
        if isinstance(options, ScoreOptions):
            levels = _check_matching(options, item_blocks, covariates or {})
            *_, most_categories, _ = table_shape(np.asarray(categories), group_count, levels)
            if method.terms:
                check_terms(method.terms(group_count, levels, most_categories))
        if method.check:
            method.check(options, np.asarray(categories))
    except InputError as error:
        raise InputError(f"Analysis {analysis.name!r}: {error}") from error


def _check_moderators(
    method: Method, options: Options, group_count: int, covariates: Collection[str]
) -> None:
    moderators = options.moderators()
    for name in moderators:
        if name != GROUP and name not in covariates:
            raise InputError(
                f"{name!r} is no variable of these data. {suggest(name, [GROUP, *covariates])}"
            )
    if options.per_group and moderators != (GROUP,):
        raise InputError("per_group compares groups, so it cannot go with a covariate. Remove it.")
    if GROUP not in moderators:
        return
    if group_count < 2:
        raise InputError("DIF needs a reference group and at least one focal group.")
    if group_count > 2 and not method.many_groups:
        raise InputError(
            f"{method.name} compares two groups, and there are {group_count}. Use gmh or logistic, "
            "or set per_group to true, which tests each focal group against the reference."
        )


def _check_categories(method: Method, item_names: Sequence[str], categories: Integers) -> None:
    if categories.max() > 2 and not method.ordered:
        item = int(categories.argmax())
        raise InputError(
            f"{method.name} needs dichotomous items, and item {item_names[item]!r} has "
            f"{categories[item]} categories. If these are the options that persons chose, give "
            "the right ones in the option 'key'; if one marks no answer, give it in 'missing'; if "
            "they are ordered scores, use mantel, gmh, liu_agresti, sibtest or logistic."
        )


def _check_matching(
    options: ScoreOptions, item_blocks: Sequence[str] | None, covariates: Mapping[str, int]
) -> int:
    """Give the number of levels of the second variable."""
    if options.match == "block" and item_blocks is None:
        raise InputError(
            "match = 'block' needs items that come in blocks. List the items as subtest instead."
        )
    for key, name in ("stratify_by", options.stratify_by), ("match_on", options.match_on):
        if name and name not in covariates:
            raise InputError(
                f"{key} names {name!r}, which is no variable of these data. "
                f"{suggest(name, covariates)}"
            )
    return covariates.get(options.stratify_by, 1)


def compute(analysis: Analysis, data: DataSets) -> ItemStatistics:
    """Run an analysis that `check_analysis` has passed.

    A data set's result depends on no other data set and no other analysis. The arrays may be
    shared with other results, so do not write to them.
    """
    method, options = _read(analysis)
    run = partial(_run, method, options)
    try:
        if options.per_group and not method.tests_each_group:
            found = run_in_pairs(run, data)
        else:
            found = run(data)
    except InputError as error:
        raise InputError(f"Analysis {analysis.name!r}: {error}") from error
    if data.administered is not None and options.moderators() == (GROUP,):
        found = without_unadministered(found, data.administered)
    return _with_persons_dropped(found)


def _run(method: Method, options: Options, data: DataSets) -> ItemStatistics:
    sets, _, items = data.responses.shape
    # Only now are the kinds of a file's or an own generator's covariates sure.
    options.check_order([name for name in options.moderators() if _is_unordered(data, name)])
    if isinstance(options, AnchorOptions):
        found = run_on_anchors(method.test, data, options)
    else:
        found = method.test(data, options, np.ones((sets, items), bool), np.ones(items, bool))
    found = only_given(found, method, options)
    return with_truths(found, method, data, options) if options.keeps_any else found


def _is_unordered(data: DataSets, name: str) -> bool:
    if name == GROUP:
        return bool(data.groups.max() > 1)
    return data.kind_of(name) == "nominal" and bool(np.nanmax(data.covariates[name], initial=0) > 1)


def _with_persons_dropped(statistics: ItemStatistics) -> ItemStatistics:
    if "share_dropped" not in statistics.estimates:
        return statistics
    shares = statistics.estimates["share_dropped"].reshape(len(statistics.status), -1)
    tested = np.count_nonzero(~np.isnan(shares), axis=1)
    return replace(statistics, persons_dropped=np.nansum(shares, axis=1) / np.maximum(tested, 1))
