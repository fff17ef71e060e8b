"""How items go with the rest of the test: the evidence that a file's scores are not what they seem.

Everything is computed within groups, so neither impact nor DIF adds to it. A finding must pass a
margin by several standard errors: the margin spares weak items in large samples, and the errors
spare chance in small ones. `tests/benchmarks/screening.py` measures both kinds of mistake.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import MISSING, GroupCodes

Categories = NDArray[np.int8]
"""[person, item], from 0, or MISSING."""

_CLEAR = 3.5
"""Standard errors."""
_MOST_PERSONS = 20_000
_MOST_RESPONSES = 1_200_000
_FEWEST_PERSONS = 5_000


def sample_rows(persons: int, items: int) -> NDArray[np.int64]:
    """Choose as many rows as the evidence needs, the same ones each time."""
    size = min(_MOST_PERSONS, max(_FEWEST_PERSONS, _MOST_RESPONSES // items))
    if persons <= size:
        return np.arange(persons)
    return np.sort(np.random.default_rng(0).choice(persons, size, replace=False))


def _standardize(scores: NDArray[np.generic], answered: Mask, groups: GroupCodes) -> Floats:
    """Give deviations from the group's mean in pooled SDs, with 0 for no answer."""
    deviations = np.where(answered, scores, 0).astype(np.float64)
    for group in np.unique(groups):
        rows = groups == group
        deviations[rows] -= deviations[rows].sum(0) / np.maximum(answered[rows].sum(0), 1)
    deviations *= answered
    sd = np.sqrt((deviations**2).sum(0) / np.maximum(answered.sum(0), 1))
    return np.asarray(deviations / np.where(sd > 1e-9, sd, np.inf))


def _directions(z: Floats) -> Floats:
    """Give each item's sign on the first principal component, with most signs positive."""
    loadings = np.linspace(1.1, 1, z.shape[1])  # unequal, or two opposed items would cancel
    for _ in range(30):
        loadings = z.T @ (z @ loadings)
        loadings /= max(np.abs(loadings).max(), 1e-300)
    signs = np.where(loadings < 0, -1.0, 1.0)
    return signs if signs.sum() >= 0 else -signs


def _rest_scores(z: Floats, answered: Mask, signs: Floats) -> tuple[Floats, Mask]:
    """Give [person, item]: the mean of the other items, each turned to point the common way."""
    others = answered.sum(1, keepdims=True) - answered
    rest = ((z @ signs)[:, None] - z * signs) / np.maximum(others, 1)
    return rest, others > 0


@dataclass(frozen=True, eq=False)
class RestCorrelations:
    """Each item's correlation with its rest score."""

    r: Floats
    persons: Floats

    def upper_limit(self, errors: float) -> Floats:
        """Give r plus so many standard errors, by Fisher's z."""
        se = 1 / np.sqrt(np.maximum(self.persons, 1e-9))
        return np.asarray(np.tanh(np.arctanh(self.r.clip(-0.999, 0.999)) + errors * se))


def rest_correlations(responses: Categories, groups: GroupCodes) -> RestCorrelations:
    answered = responses != MISSING
    z = _standardize(responses, answered, groups)
    rest, has_rest = _rest_scores(z, answered, _directions(z))
    both = answered & has_rest
    products = _standardize(responses, both, groups) * _standardize(rest, both, groups)
    persons = both.sum(0)
    # Each group's mean costs a degree of freedom, and Fisher's z two more.
    return RestCorrelations(
        products.sum(0) / np.maximum(persons, 1), persons - len(np.unique(groups)) - 2.0
    )


def find_reversed(correlations: RestCorrelations) -> Mask:
    """Give the items that go against the others, if at least one does beyond doubt.

    Doubtful ones are then named too, since mending only some would leave the total wrong.
    """
    # The largest of p chance deviations is near sqrt(2 ln p), so a long test needs more evidence.
    errors = max(_CLEAR, 1.3 + np.sqrt(2 * np.log(len(correlations.r))))
    if (correlations.upper_limit(errors) < -0.1).any():
        return (correlations.r < -0.1) & (correlations.upper_limit(1.5) < 0)
    return np.zeros(len(correlations.r), np.bool_)


def evidence_of_options(responses: Categories, groups: GroupCodes, ratio: float) -> float:
    """Give, in standard errors, how plainly these are the options chosen and not ordered scores.

    Most often the commonest option is the right one. Items then agree `ratio` times better when
    scored for that option than in the order of their numbers. Ratings agree worse.
    """
    counts = np.array([(responses == k).sum(0) for k in range(int(responses.max()) + 1)])
    has_options = (counts > 0).sum(0) > 2
    if has_options.sum() < 3:
        return -np.inf
    responses, counts = responses[:, has_options], counts[:, has_options]
    commonest = counts.argmax(0)
    is_inside = (commonest > 0) & (commonest < responses.max(0))
    if is_inside.all() or not is_inside.any():  # a taste for the middle, or for the extremes
        return -np.inf
    if responses.max() == 2 and commonest.max() < 2:  # wrong, right, and a code
        return -np.inf
    answered = responses != MISSING
    keyed = _agreement(_standardize(responses == commonest, answered, groups))
    ordered = _agreement(_standardize(responses, answered, groups))
    excess = keyed - ratio * ordered
    return float(excess.mean() / max(excess.std() / np.sqrt(len(excess)), 1e-9))


def _agreement(z: Floats) -> Floats:
    """Give each person's part in the sum of the correlations between items."""
    return np.asarray((z @ _directions(z)) ** 2 - (z**2).sum(1))


def find_codes(responses: Categories, groups: GroupCodes) -> dict[int, Mask]:
    """Give the categories at an end of the scale that do not belong to it, each with its items.

    Those who choose a true highest category have higher rest scores than those just below. Those
    who "don't know" are ordinary persons, and so have lower ones.
    """
    answered = responses != MISSING
    tops = responses.max(0)
    if tops.max() < 2:
        return {}
    # Where the same persons give the code throughout, it inflates their rest scores. Only the
    # inner categories are free of that, and of a taste for extreme answers.
    inner = (responses > 0) & (responses < tops) & (tops > 2)
    rests = [_rest_along_items(responses, used, groups) for used in (answered, inner) if used.any()]
    found: dict[int, Mask] = {}
    for top in np.unique(tops[tops > 1]).tolist():
        items = tops == top
        own = [rest[:, items] for rest in rests]
        upwards = responses[:, items]
        downwards = np.where(answered[:, items], top - upwards, MISSING)
        high = _codes_at_top(upwards, own, top)
        low = [top - code for code in _codes_at_top(downwards, [-rest for rest in own], top)]
        if high and low and top <= 3:  # one fault can be read from either end: take the rarer
            is_low_rarer = np.isin(upwards, low).sum() < np.isin(upwards, high).sum()
            high, low = ([], low) if is_low_rarer else (high, [])
        for code in low + high:
            found[code] = found.get(code, False) | items
    return found


def _rest_along_items(responses: Categories, used: Mask, groups: GroupCodes) -> Floats:
    """Give standardized rest scores, turned to rise with each item's own score; NaN for none."""
    z = _standardize(responses, used, groups)
    signs = _directions(z)
    rest, has_rest = _rest_scores(z, used, signs)
    return np.where(has_rest, _standardize(rest, has_rest, groups) * signs, np.nan)


def _codes_at_top(responses: Categories, rests: list[Floats], top: int) -> list[int]:
    # One item's odd category is the item's own affair, unless it falls far.
    margin = 0.1 if responses.shape[1] >= 3 else 0.4
    codes: list[int] = []
    for code in range(top, max(1, top - 3), -1):
        if np.count_nonzero(responses >= code) > 0.4 * np.count_nonzero(responses != MISSING):
            break
        inside = range(max(1, top - 3), code)
        limits = [_gain_limit(responses, rest, code, k) for rest in rests for k in inside]
        if min(limits) >= -margin:
            break
        codes.append(code)
    return codes


def _gain_limit(responses: Categories, rest: Floats, higher: int, lower: int) -> float:
    """Give an upper limit for the rest score's gain from one category to a higher, in SDs.

    Items' gains are weighted by n m / (n + m), for n and m persons in the two categories. The
    error allows for the same persons answering many items.
    """
    in_higher = (responses == higher) & ~np.isnan(rest)
    in_lower = (responses == lower) & ~np.isnan(rest)
    n, m = in_higher.sum(0), in_lower.sum(0)
    total_weight = (n * m / np.maximum(n + m, 1)).sum()
    if total_weight == 0 or in_higher.any(1).sum() < 5:  # fewer may all be odd persons
        return np.inf
    contrasts = (in_higher * m - in_lower * n) / np.maximum(n + m, 1) / total_weight
    rest = np.nan_to_num(rest)
    means = (rest * (in_higher | in_lower)).sum(0) / np.maximum(n + m, 1)
    gain = (contrasts * rest).sum()
    residuals = rest - means - gain * contrasts * total_weight
    # With few persons the residuals understate the error, so it is at least that of pure noise.
    variance = max(((contrasts * residuals).sum(1) ** 2).sum(), (contrasts.sum(1) ** 2).sum() / 2)
    return float(gain + _CLEAR * np.sqrt(max(variance, 1 / total_weight)))


def find_sums(responses: Categories) -> dict[int, list[int]]:
    """Give the columns that are sums or means of others, each with its parts."""
    distinct = sum((responses == k).any(0).astype(int) for k in range(int(responses.max()) + 1))
    distinct = np.asarray(distinct)
    sums = {}
    for most in np.unique(distinct)[:-1][:3]:  # a sum has more values than any of its parts
        parts, wholes = np.flatnonzero(distinct <= most), np.flatnonzero(distinct > most)
        if len(parts) < max(2, len(wholes)):
            continue
        # Programs add up what was answered, or give no sum where a part is missing.
        complete = (responses != MISSING).all(1)
        rows = responses[complete] if complete.sum() >= len(parts) + 8 else responses
        rows = rows[: 10 * len(parts) + 1000]
        design = np.column_stack([np.ones(len(rows)), np.maximum(rows[:, parts], 0)])
        if len(rows) < len(parts) + 8:
            continue
        targets = np.maximum(rows[:, wholes], 0).astype(np.float64)
        weights = np.linalg.lstsq(design.T @ design, design.T @ targets)[0]
        is_exact = np.abs(targets - design @ weights).max(0) < 1e-6
        for whole, own in zip(wholes[is_exact], weights[1:, is_exact].T, strict=True):
            if np.count_nonzero(np.abs(own) > 0.01) > 1:
                sums[int(whole)] = parts[np.abs(own) > 0.01].tolist()
    return sums
