"""Matching scores for persons who skipped some of the matching items.

Such a person is matched on the points that they earned, plus those that a Rasch model expects of
them on the skipped items. That allows for which items were skipped, as prorating does not: the end
of a test is often its hardest part. An item with m points counts as m Rasch items of one
difficulty. The model serves only to put scores on one scale, so it is fitted roughly.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.methods.scores.count_kernels import Counts, Persons
from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.compiling import formula, kernel, summing_kernel

# Zero and perfect scores have no finite estimate, so they are moved this far inwards.
_EXTREME = 0.3
_ROUNDS = 3
_MOST_STEPS = 20
# One more linear step follows the last, so an ability need be no nearer than this, in logits.
_NEAR = 0.1


class RaschItems(NamedTuple):
    points: Floats
    """[item]. The highest score."""
    easiness: Floats
    """[data set, item]. e to minus the difficulty."""


def fit_items(responses: NDArray[np.int8], categories: Integers) -> RaschItems:
    """Estimate the difficulties by a few rounds of joint maximum likelihood, over all groups."""
    items = RaschItems((categories - 1).astype(float), np.empty((len(responses), len(categories))))
    _fit_items(responses, items.points, items.easiness)
    return items


@kernel
def _fit_items(responses: NDArray[np.int8], points: Floats, easiness: Floats) -> None:
    sets, persons, items = responses.shape
    for data_set in range(sets):
        earned, possible = np.zeros(items), np.zeros(items)
        for person in range(persons):
            for item in range(items):
                answer = responses[data_set, person, item]
                earned[item] += max(answer, 0)
                possible[item] += points[item] * (answer >= 0)
        for item in range(items):
            earned[item] = min(max(earned[item], _EXTREME), possible[item] - _EXTREME)
            odds = earned[item] / (possible[item] - earned[item])
            easiness[data_set, item] = odds if possible[item] else 1.0
        own, ability = easiness[data_set], np.ones(persons)
        for _ in range(_ROUNDS):
            expected, information = np.zeros(items), np.zeros(items)
            for person in range(persons):
                answers = responses[data_set, person]
                ability[person] = _find_ability(answers, points, own, ability[person])
                for item in range(items):
                    p = _chance(ability[person], own[item])
                    most = points[item] * (answers[item] >= 0)
                    expected[item] += most * p
                    information[item] += most * p * (1 - p)
            for item in range(items):
                if possible[item]:
                    own[item] *= math.exp(_newton(earned[item] - expected[item], information[item]))


@kernel
def _chance(ability: float, easiness: float) -> float:
    """Both are odds: e to the ability, and e to minus the difficulty."""
    return ability * easiness / (1 + ability * easiness)


@kernel
def _newton(residual: float, information: float) -> float:
    return min(max(residual / information, -1.5), 1.5)


@summing_kernel
def _find_ability(
    answers: NDArray[np.int8], points: Floats, easiness: Floats, start: float
) -> float:
    """The ability, as odds, at which the answered items' expected score is the observed one."""
    earned = possible = 0.0
    for item in range(len(answers)):
        earned += max(answers[item], 0) * (points[item] > 0)
        possible += points[item] * (answers[item] >= 0)
    if possible == 0:
        return start
    earned = min(max(earned, _EXTREME), possible - _EXTREME)
    ability = start
    for _ in range(_MOST_STEPS):
        expected = information = 0.0
        for item in range(len(answers)):
            p = _chance(ability, easiness[item])
            most = points[item] * (answers[item] >= 0)
            expected += most * p
            information += most * p * (1 - p)
        step = _newton(earned - expected, information)
        ability *= math.exp(step)
        if abs(step) < _NEAR:
            break
    return ability


class _Cumulants(NamedTuple):
    """Of a person's score on some items, under the model."""

    most: float
    mean: float
    variance: float
    third: float


@summing_kernel
def _add_up(points: Floats, chances: Floats) -> _Cumulants:
    most = mean = variance = third = 0.0
    for item in range(len(points)):
        p = chances[item]
        most += points[item]
        mean += points[item] * p
        variance += points[item] * p * (1 - p)
        third += points[item] * p * (1 - p) * (1 - 2 * p)
    return _Cumulants(most, mean, variance, third)


@formula
def _with_item(items: _Cumulants, points: float, p: float) -> _Cumulants:
    """Negative points take the item out."""
    variance = points * p * (1 - p)
    return _Cumulants(
        items.most + points,
        items.mean + points * p,
        max(items.variance + variance, 1e-9),
        items.third + variance * (1 - 2 * p),
    )


@formula
def _conditional_shift(items: _Cumulants, p: float) -> float:
    """How far the logit of an item, given a score that includes it, lies from that at the score's
    ability estimate. This is the saddlepoint term; it shrinks as the items grow in number."""
    return (p - 0.5) / items.variance + items.third / (2 * items.variance**2)


@formula
def _estimate_score(
    earned: float, seen: _Cumulants, skipped: _Cumulants, p: float, includes_item: bool
) -> float:
    """The score on all items that says as much about the studied one as `earned` on those seen."""
    whole = _Cumulants(
        seen.most + skipped.most,
        seen.mean + skipped.mean,
        seen.variance + skipped.variance,
        seen.third + skipped.third,
    )
    ability_step = (earned - seen.mean) / seen.variance
    score = earned + skipped.mean + skipped.variance * ability_step
    if includes_item:
        # An item weighs more in a shorter score. Unallowed for, that passes for DIF in a group
        # that skips more.
        score += whole.variance * (_conditional_shift(seen, p) - _conditional_shift(whole, p))
    if earned == 0 or earned == seen.most:
        return whole.most if earned else 0.0
    return min(max(score, earned), earned + skipped.most)


@kernel
def score_incomplete_persons(
    persons: Persons,
    rasch: RaschItems,
    anchors: Mask,
    scales: Mask,
    rest: bool,
    stretch: Floats,
    counts: Counts | None,
    listed: Floats | None,
) -> None:
    """Give the persons who skipped an anchor their matching score for each item.

    They are added to the table of `counts`, or entered in `listed` [data set, item, person].
    `scales` [data set, level, item] marks the items that a level's score runs over.
    `stretch` [data set, group, level] becomes the mean, over persons, of the points on that scale
    over the points of the anchors that they answered.
    """
    responses, groups, levels, _, weights, _ = persons
    sets, person_count, items = responses.shape
    chances, seen_points, skipped_points = np.empty(items), np.empty(items), np.empty(items)
    scores = np.empty(items, np.uint64)
    counted, lengthening = np.zeros(stretch.shape), np.zeros(stretch.shape)
    for data_set in range(sets):
        easiness, points = rasch.easiness[data_set], rasch.points * anchors[data_set]
        # The studied item joins or leaves the anchors.
        signs = -1.0 * anchors[data_set] if rest else 1.0 - anchors[data_set]
        for person in range(person_count):
            answers, group = responses[data_set, person], int(groups[person])
            level = levels[data_set, person] if levels.size else 0
            earned = answered = unanswered = 0
            for item in range(items):
                earned += anchors[data_set, item] * max(answers[item], 0)
                answered += anchors[data_set, item] & (answers[item] >= 0)
                unanswered += anchors[data_set, item] & (answers[item] < 0)
            if level < 0 or answered == 0:
                continue
            counted[data_set, group, level] += 1
            if unanswered == 0:
                continue

            ability = _find_ability(answers, points, easiness, 1.0)
            for item in range(items):
                chances[item] = _chance(ability, easiness[item])
                seen_points[item] = points[item] * (answers[item] >= 0)
                on_scale = scales[data_set, level, item]
                skipped_points[item] = points[item] * (on_scale & (answers[item] < 0))
            seen, skipped = _add_up(seen_points, chances), _add_up(skipped_points, chances)
            lengthening[data_set, group, level] += skipped.most / seen.most
            for item in range(items):
                own = _with_item(seen, signs[item] * rasch.points[item], chances[item])
                own_earned = earned + signs[item] * answers[item]
                score = _estimate_score(own_earned, own, skipped, chances[item], not rest)
                scores[item] = np.uint64(max(score, 0.0) + 0.5)
            weight = weights[person] if weights.size else 1
            for item in range(items):
                if answers[item] >= 0 and answered > anchors[data_set, item]:
                    if counts is not None:
                        counts[data_set, group, level, scores[item], answers[item], item] += weight
                    if listed is not None:
                        listed[data_set, item, person] = scores[item]
    for data_set, group, level in np.ndindex(stretch.shape):
        everyone = max(counted[data_set, group, level], 1)
        stretch[data_set, group, level] = 1 + lengthening[data_set, group, level] / everyone
