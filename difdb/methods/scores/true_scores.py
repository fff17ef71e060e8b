"""Each group's regression of true on observed matching scores, from rest scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.methods.scores.count_kernels import Counts
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_list import ScoreList
from difdb.methods.scores.score_table import ScoreTable
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import GroupCodes
from difdb.numerics.compiling import kernel


class TrueScoreLines(NamedTuple):
    """true score = mean + reliability (score - mean). Arrays are [data set, group, level, item]."""

    means: Floats
    reliabilities: Floats
    """Coefficient alpha, and NaN unless it is positive."""


def true_score_lines(sample: MatchedSample, guessing: float, is_estimated: bool) -> TrueScoreLines:
    """`is_estimated` says that the scores of persons who skipped anchors are in the sample."""
    shape, items = sample.stretch.shape, len(sample.categories)
    sums = np.zeros((*shape, 6, items))
    if isinstance(sample, ScoreTable):
        _sum_table(sample.counts, sums)
    elif isinstance(sample, ScoreList):
        _sum_list(sample.responses, sample.scores, sample.groups, sample.levels, sums)
    lines = TrueScoreLines(np.empty((*shape, items)), np.full((*shape, items), np.nan))
    _fill_lines(sums, sample.anchors, sample.stretch, guessing, is_estimated, lines)
    return lines


@kernel
def _fill_lines(
    sums: Floats,
    anchors: Mask,
    stretches: Floats,
    guessing: float,
    is_estimated: bool,
    lines: TrueScoreLines,
) -> None:
    items = anchors.shape[1]
    for data_set, group, level in np.ndindex(stretches.shape):
        n, y, yy, x, xx, xy = sums[data_set, group, level]
        pairs = n * (n - 1)
        item_variances = (n * yy - y * y) / pairs
        score_variances = (n * xx - x * x) / pairs
        with_item = item_variances + score_variances + 2 * (n * xy - x * y) / pairs
        if guessing:
            knowing = np.maximum((y / n - guessing) / (1 - guessing), 0)
            item_variances = knowing * (1 - knowing)
        lines.means[data_set, group, level] = x / n

        in_score = anchors[data_set] & (n > 1)  # a booklet lacks some anchors
        if not in_score.any():
            continue
        count, within = in_score.sum(), item_variances[in_score].sum()
        # An estimated score has the error of the items that were answered, stretched to them all.
        stretch = stretches[data_set, group, level]
        for item in range(items):
            if in_score[item]:
                k, errors, total = count - 1, within - item_variances[item], score_variances[item]
            elif is_estimated:
                k, errors, total = count, within, score_variances[item]
            else:  # over all who answered the anchors, as the items' variances are
                k, errors, total = count, within, with_item[in_score.argmax()]
            alpha = k / (k - stretch) * (1 - stretch * errors / total)
            if k > stretch and total > 1e-10 and alpha > 1e-10:
                lines.reliabilities[data_set, group, level, item] = alpha


@kernel
def _sum_table(counts: Counts, sums: Floats) -> None:
    """Sum 1, y, y^2, x, x^2 and x y, for each item's response y and score x."""
    for at in np.ndindex(sums.shape[:3]):
        own, (n, y, yy, x, xx, xy) = counts[at], sums[at]
        for score, category in np.ndindex(own.shape[:2]):
            for item in range(len(n)):
                count = float(own[score, category, item])
                n[item] += count
                y[item] += count * category
                yy[item] += count * (category * category)
                x[item] += count * score
                xx[item] += count * (score * score)
                xy[item] += count * (score * category)


@kernel
def _sum_list(
    responses: NDArray[np.int8], scores: Floats, groups: GroupCodes, levels: Integers, sums: Floats
) -> None:
    for data_set, item in np.ndindex(scores.shape[:2]):
        for person in range(len(groups)):
            x, y = scores[data_set, item, person], float(responses[data_set, item, person])
            if not np.isnan(x):
                group, level = np.uint64(groups[person]), np.uint64(levels[data_set, person])
                for index, term in enumerate((1.0, y, y * y, x, x * x, x * y)):
                    sums[data_set, group, level, index, item] += term
