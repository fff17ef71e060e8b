"""Each person's matching score for each item, where a score table will not do.

A table cannot hold a continuous covariate or ability, and is nearly empty when items have many
categories.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from difdb.methods.interface import once
from difdb.methods.scores.count_kernels import Counts, Persons
from difdb.methods.scores.estimated_scores import score_incomplete_persons
from difdb.methods.scores.matching import NOT_GIVEN, find_levels
from difdb.methods.scores.matching_options import ScoreOptions
from difdb.methods.scores.samples import (
    MatchedSample,
    group_sizes,
    rasch_items,
    screen,
    without_unseen,
)
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets, GroupCodes
from difdb.model.statistics import Status
from difdb.model.study import GROUP
from difdb.numerics.compiling import kernel


@dataclass(eq=False, kw_only=True)
class ScoreList(MatchedSample):
    responses: NDArray[np.int8]
    """[data set, item, person]."""
    scores: Floats
    """[data set, item, person]. NaN for a person who is not in the item's test."""
    groups: GroupCodes
    """[person]. All 0 where DIF is tested along a covariate."""
    levels: Integers
    """[data set, person]. The booklet, or the value of `stratify_by`."""
    covariate: Floats | None
    """[data set, person]. The one along which DIF is tested."""
    weights: Floats
    """[person], with a mean of 1."""
    abilities: Floats | None = None
    """As `scores`, where persons are matched on these instead."""

    def keeping(self, kept: Mask) -> "ScoreList":
        """Give the persons at kept[data set, item, person]."""
        scores = np.where(kept, self.scores, np.nan)
        by_response = _count(self.responses, scores, self.groups, self.group_count, self.categories)
        persons, status = screen(by_response, len(self.categories))
        for reason in Status.TOO_MANY_MISSING, Status.NOT_CONVERGED:
            status[self.status == reason] = reason
        return replace(self, scores=scores, persons=persons, status=status)


def score_list(data: DataSets, options: ScoreOptions, anchors: Mask) -> ScoreList:
    """List the persons, or take the list that another analysis made."""
    shared_options = options.model_dump(include={*ScoreOptions.model_fields, "model"})
    key = (
        "list",
        anchors.tobytes(),
        str(shared_options),
        options.moderators(),
        options.USES_STRATA,
    )
    return once(data.shared, key, lambda: _make_list(data, options, anchors))


def _make_list(data: DataSets, options: ScoreOptions, anchors: Mask) -> ScoreList:
    sets, person_count, items = data.responses.shape
    groups, sizes, covariate = data.groups, group_sizes(data), None
    [along] = options.moderators()
    if along != GROUP:
        groups, sizes = np.zeros_like(groups), np.array([person_count])
        covariate = data.covariates[along]
    levels = find_levels(data, options)
    notes = levels.notes
    estimates = data.has_missing and options.missing == "estimate" and not options.match_on
    if estimates and along == GROUP:
        anchors, left_out = without_unseen(data, anchors)
        notes += left_out

    responses = np.ascontiguousarray(data.responses.transpose(0, 2, 1))
    scores, stretch = np.empty(responses.shape), np.ones((sets, len(sizes), levels.scales.shape[1]))
    rest = options.leaves_item_out
    if options.match_on:
        scores[:] = np.where(responses < 0, np.nan, data.covariates[options.match_on][:, None])
    else:
        _add_up_scores(responses, anchors, rest, scores)
    if estimates:
        persons = Persons(data.responses, groups, levels.of_person, NOT_GIVEN, np.empty(0), True)
        rasch = rasch_items(data)
        score_incomplete_persons(
            persons, rasch, anchors, levels.scales, rest, stretch, None, scores
        )
    level = levels.of_person if levels.of_person.size else np.zeros((sets, person_count), np.int64)
    unknown = level < 0 if covariate is None else (level < 0) | np.isnan(covariate)
    scores.transpose(0, 2, 1)[unknown] = np.nan

    by_response = _count(responses, scores, groups, len(sizes), data.categories)
    counted, status = screen(by_response, items, None if options.missing == "estimate" else sizes)
    abilities = options.abilities(data, anchors)
    if abilities is not None:
        status[np.isnan(abilities[:, :, 0]) & (status == Status.OK)] = Status.NOT_CONVERGED
    listed = ScoreList(
        responses=responses,
        scores=scores,
        groups=groups,
        levels=np.maximum(level, 0),
        covariate=covariate,
        weights=np.ones(person_count)
        if data.weights is None
        else data.weights / data.weights.mean(),
        abilities=abilities,
        status=status,
        persons=counted,
        persons_in_whole=counted,
        anchors=anchors,
        categories=data.categories,
        stretch=stretch,
        is_weighted=data.weights is not None,
        notes=notes,
    )
    return listed if options.sample == "all" else _halve(listed, options.sample == "low")


def _halve(listed: ScoreList, low: bool) -> ScoreList:
    """Keep the persons below each item's mean matching score, or those at or above it."""
    scores = listed.scores if listed.abilities is None else listed.abilities
    points = np.sum(scores, axis=2, keepdims=True, where=~np.isnan(listed.scores))
    is_low = scores * listed.persons[:, :, None] < points
    return listed.keeping(is_low if low else ~is_low)


@kernel
def _add_up_scores(responses: NDArray[np.int8], anchors: Mask, rest: bool, scores: Floats) -> None:
    """Score the persons who answered every anchor. The studied item joins or leaves the anchors."""
    sets, items, persons = responses.shape
    for data_set in range(sets):
        totals = np.zeros(persons)
        for anchor in np.flatnonzero(anchors[data_set]):
            for person in range(persons):
                answer = responses[data_set, anchor, person]
                totals[person] += answer if answer >= 0 else np.nan
        for item in range(items):
            sign = 1.0 - anchors[data_set, item] - rest
            for person in range(persons):
                answer = responses[data_set, item, person]
                score = totals[person] + sign * answer
                scores[data_set, item, person] = score if answer >= 0 else np.nan


@kernel
def _count(
    responses: NDArray[np.int8],
    scores: Floats,
    groups: GroupCodes,
    group_count: int,
    categories: Integers,
) -> Counts:
    """Give counts[data set, group, category, item]."""
    sets, items, persons = responses.shape
    counts = np.zeros((sets, group_count, max(categories.max(), 2), items), np.int32)
    for data_set, item in np.ndindex(sets, items):
        for person in range(persons):
            if not np.isnan(scores[data_set, item, person]):
                answer = np.uint8(responses[data_set, item, person])
                if answer >= categories[item]:
                    raise ValueError("A response is beyond its item's categories.")
                counts[data_set, np.uint16(groups[person]), answer, item] += 1
    return counts
