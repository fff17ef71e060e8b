"""Choosing anchors from the data, by running a method's own test against trial anchors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.methods.combining import combine
from difdb.methods.options import AnchorOptions
from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics
from difdb.stats.flags import is_significant

Run = Callable[[DataSets, Mask, Mask], ItemStatistics]
"""(data, anchors [data set, item], tested [item]) -> the method's statistics."""

# The forward method passes over this share of the ranking, and stops at this share of the items
# that seem free of DIF.
_FORWARD_SKIPS, _FORWARD_SHARE = 0.1, 0.8
_LEAST_P = 1e-300

NO_EFFECTS = (
    "anchor selection by gini or clf compares effects, and this method has none. Use mpt or mtt."
)


def mean_p_threshold(p: Floats) -> Floats:
    """Minus the number of an item's p-values above the middle one of the items' mean p-values.

    Here and below, the argument is [anchor, item] with NaN where there is no test, and a low result
    marks a good anchor.
    """
    means = np.sort(np.nanmean(p, axis=0))
    threshold = means[-ceil(len(means) / 2)]
    return np.asarray(-np.sum(p > threshold, axis=0), float)


def mean_test_threshold(z: Floats) -> Floats:
    """The number of an item's absolute z above the middle one of the items' absolute mean z."""
    means = np.sort(np.abs(np.nanmean(z, axis=0)))
    threshold = means[ceil(len(means) / 2) - 1]
    return np.asarray(len(z) - 1 - np.sum(np.abs(z) <= threshold, axis=0), float)


def gini_index(effects: Floats) -> Floats:
    """Minus the inequality of the absolute effects under each anchor, its own zero included."""
    sizes = np.abs(effects)
    np.fill_diagonal(sizes, 0)
    sizes.sort(axis=1)
    count = np.sum(~np.isnan(sizes), axis=1, keepdims=True)
    ranks = np.arange(1, len(sizes) + 1)
    spread = np.nansum((2 * ranks - count - 1) * sizes / count, axis=1)
    return np.asarray(-spread / np.nansum(sizes, axis=1).clip(_LEAST_P))


def component_loss(effects: Floats) -> Floats:
    """The sum of the roots of the absolute effects under each anchor; the mean where one lacks."""
    return np.asarray((len(effects) - 1) * np.nanmean(np.sqrt(np.abs(effects)), axis=1))


def _in_any_set(items: Mask) -> Mask:
    return np.asarray(items.any(axis=0))


def _p_values(found: ItemStatistics) -> Floats:
    return np.full(found.status.shape, np.nan) if found.p_value is None else found.p_value


def _effects(found: ItemStatistics) -> Floats:
    if found.effect is None:  # a user's method does not say so beforehand
        raise InputError(NO_EFFECTS)
    return found.effect


def _z_values(found: ItemStatistics) -> Floats:
    """The normal deviate with the same p-value, so that any df compare, and the effect's sign."""
    from scipy.special import ndtri  # slow to import, and not needed to read the options

    size: Floats = -ndtri(_p_values(found).clip(_LEAST_P) / 2)
    return size if found.effect is None else np.where(found.effect < 0, -size, size)


_BY_SINGLE_ANCHORS = {
    "mpt": (_p_values, mean_p_threshold),
    "mtt": (_z_values, mean_test_threshold),
    "forward_mtt": (_z_values, mean_test_threshold),
    "gini": (_effects, gini_index),
    "clf": (_effects, component_loss),
}


def anchor_criteria(run: Run, data: DataSets, candidates: Mask, selection: str) -> Floats:
    """Give [data set, item]: how bad each is as an anchor, and NaN if it cannot be one."""
    sets, items = candidates.shape
    tested = _in_any_set(candidates)
    against_all = run(data, candidates, tested)
    usable = candidates & ~np.isnan(_p_values(against_all))
    if selection == "ao":
        return np.where(usable, np.abs(_z_values(against_all)), np.nan)

    value_of, criterion_of = _BY_SINGLE_ANCHORS[selection]
    values = np.full((sets, items, items), np.nan)
    for anchor in np.flatnonzero(usable.any(axis=0)).tolist():
        alone = np.zeros((sets, items), bool)
        alone[:, anchor] = True
        # A selection has its own shared work, so each anchor's tables are freed at once.
        values[:, anchor] = value_of(run(data.select(slice(None)), alone, tested))
    known = ~np.isnan(values) & usable[:, None, :] & usable[:, :, None]
    known &= known.transpose(0, 2, 1)  # two items count only if each was tested against the other
    values[~known] = np.nan
    criteria = np.full((sets, items), np.nan)
    for each in range(sets):
        ranked = np.flatnonzero(known[each].any(axis=0))
        if ranked.size:
            criteria[each, ranked] = criterion_of(values[each][ranked[:, None], ranked])
    return criteria


def _rankings(data: DataSets, criteria: Floats) -> list[Indices]:
    """Give each data set's candidates, best first.

    A simulation breaks ties at random, since its DIF items often stand first. Real items keep
    their order, so that the result needs no seed.
    """
    rankings = []
    for criterion, seed in zip(criteria, data.seeds.tolist(), strict=True):
        ties: NDArray[Any] = np.arange(len(criterion))
        if data.is_dif is not None:
            ties = np.random.PCG64(seed).random_raw(len(criterion))
        order = np.lexsort((ties, criterion))
        rankings.append(order[~np.isnan(criterion[order])])
    return rankings


def best_ranked(run: Run, data: DataSets, candidates: Mask, options: AnchorOptions) -> Mask:
    """Give the anchors [data set, item] of a selection that ranks the items."""
    rankings = _rankings(data, anchor_criteria(run, data, candidates, options.anchor_selection))
    anchors = np.zeros_like(candidates)
    if options.anchor_selection != "forward_mtt":
        for each, ranking in enumerate(rankings):
            anchors[each, ranking[: options.anchor_length]] = True
        return anchors

    rankings = [np.roll(each, -ceil(_FORWARD_SKIPS * len(each))) for each in rankings]
    growing = [each for each, ranking in enumerate(rankings) if ranking.size]
    length = 0
    while growing:
        for each in growing:
            anchors[each, rankings[each][length]] = True
        length += 1
        found = run(data.select(np.array(growing)), anchors[growing], _in_any_set(candidates))
        too_short = []
        for each, p_values in zip(growing, _p_values(found), strict=True):
            seem_clean = np.sum(p_values[rankings[each][1:]] > options.purify_alpha)
            if length < _FORWARD_SHARE * seem_clean:
                too_short.append(each)
        growing = too_short
    return anchors


def remove_flagged(
    run: Run, data: DataSets, candidates: Mask, options: AnchorOptions
) -> tuple[ItemStatistics, Mask]:
    """Take flagged items out of the anchor for good, and test again until no anchor is flagged.

    A removed item keeps the statistics that removed it. Give them all, and the anchors left.
    """
    anchors = candidates.copy()
    found = run(data, anchors, np.ones(anchors.shape[1], bool))
    while True:
        flagged = anchors & is_significant(found.p_value, found.decision, options.purify_alpha)
        if options.anchor_selection == "one_at_a_time":
            flagged &= _is_strongest(found, flagged)
        anchors &= ~flagged
        again = np.flatnonzero(flagged.any(axis=1) & anchors.any(axis=1))
        if not again.size:
            return found, anchors
        removed = candidates & ~anchors
        retest = run(data.select(again), anchors[again], _in_any_set(~removed[again]))
        latest = combine([found, retest], partial(overwrite, again))
        of_items = combine([_of_items(found), _of_items(latest)], partial(_first_where, removed))
        found = replace(of_items, test_estimates=latest.test_estimates)


def _is_strongest(found: ItemStatistics, flagged: Mask) -> Mask:
    """Mark the flagged item with the least p-value; where those tie, the largest statistic."""
    order = np.lexsort((-np.abs(found.statistic), _p_values(found), ~flagged))
    return np.asarray(np.arange(flagged.shape[1]) == order[:, :1])


def _of_items(found: ItemStatistics) -> ItemStatistics:
    return replace(found, test_estimates={}, by_group=tuple(map(_of_items, found.by_group)))


def _first_where(items: Mask, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    return np.where(items[:, None] if first.ndim == 3 else items, first, second)


def overwrite(sets: Indices, old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """Give `old` with the rows of some data sets replaced."""
    values = old.astype(np.result_type(old, new))
    values[sets] = new
    return values
