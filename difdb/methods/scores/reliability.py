"""Each group's regression of true on observed matching scores, from a table of rest scores."""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import LANES, fill, greater, store
from difdb.methods.scores.counting import Counts, moments
from difdb.records.arrays import Floats, Mask

MEAN, RELIABILITY = range(2)
# The variances of an item, of the score that it is matched on, and of their sum.
_ITEM, _REST, _SUM, _REST_MEAN = range(4)


@kernel
def _describe(
    counts: Counts, at: tuple[int, int, int], scores: int, guessing: float, spread: Floats
) -> None:
    data_set, group, level = at
    for first in range(0, counts.shape[-1], LANES):
        n = y = yy = x = xx = xy = fill(0)
        for score in range(scores):
            persons, points, squares = moments(
                counts, data_set, group, level * scores + score, first
            )
            n, y, yy = n + persons, y + points, yy + squares
            x, xx, xy = x + persons * score, xx + persons * (score * score), xy + points * score
        pairs = n * (n - 1)
        item, rest = (n * yy - y * y) / pairs, (n * xx - x * x) / pairs
        store(spread, (_SUM, first), item + rest + 2 * (n * xy - x * y) / pairs)
        if guessing:
            knowing = greater((y / n - guessing) / (1 - guessing), 0)
            item = knowing * (1 - knowing)
        store(spread, (_ITEM, first), item)
        store(spread, (_REST, first), rest)
        store(spread, (_REST_MEAN, first), x / n)


@kernel
def true_score_lines(counts: Counts, anchors: Mask, guessing: float, lines: Floats) -> None:
    """Fill lines[MEAN or RELIABILITY, data set, group, level, item] for each item's matching score.

    The reliability is coefficient alpha, and stays NaN unless it is positive.
    """
    _, sets, groups, levels, width = lines.shape
    spread = np.empty((4, width))
    for data_set in range(sets):
        for group in range(groups):
            for level in range(levels):
                _describe(
                    counts, (data_set, group, level), counts.shape[2] // levels, guessing, spread
                )
                # Every anchor's column holds the same persons, so any gives the variance of the
                # whole anchor score, whoever skipped the studied item.
                count, variances, score_variance = 0, 0.0, 0.0
                for item in range(anchors.shape[1]):
                    if anchors[data_set, item]:
                        count, variances = count + 1, variances + spread[_ITEM, item]
                        score_variance = spread[_SUM, item]
                for item in range(anchors.shape[1]):
                    items, within, total = count, variances, score_variance
                    if anchors[data_set, item]:
                        items, within = count - 1, variances - spread[_ITEM, item]
                        total = spread[_REST, item]
                    alpha = items / (items - 1) * (1 - within / total)
                    lines[MEAN, data_set, group, level, item] = spread[_REST_MEAN, item]
                    if items > 1 and total > 1e-10 and alpha > 1e-10:
                        lines[RELIABILITY, data_set, group, level, item] = alpha
