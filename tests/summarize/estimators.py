"""Methods whose estimates can be worked out by hand, and a generator that names its truth."""

import math

import numpy as np

import difdb

KINDS = {"gap": "test", "level": "group", "share": "item", "shift": "item_group"}


def _two_sided(z):
    return np.vectorize(lambda each: math.erfc(abs(each) / math.sqrt(2)))(z)


@difdb.method(version="1", estimates=KINDS, many_groups=True)
def means(responses, groups, rng, noise=0.0, skips=0.0):
    """Proportions correct and their differences. It tests no items."""
    shares = np.array([responses[groups == each].mean(axis=0) for each in range(groups.max() + 1)])
    gap = shares[1].mean() - shares[0].mean() + noise * rng.normal()
    if rng.random() < skips:
        gap = np.nan
    shift = shares[1:] - shares[0] + noise * rng.normal(size=shares[1:].shape)
    se = 0.03 + 0.02 * rng.random()
    return {
        **{"gap": gap, "gap_se": se, "gap_p": _two_sided(gap / se)},
        **{"level": shares.mean(axis=1), "share": responses.mean(axis=0)},
        **{"shift": shift, "shift_se": np.full(shift.shape, 2 * se)},
    }


@difdb.method(version="1", per_group=True)
def first_focal_only(responses, groups):
    """Compares two of the groups, whatever their number."""
    shares = [responses[groups == each].mean(axis=0) for each in (0, 1)]
    p_value = np.full((groups.max(), responses.shape[1]), np.nan)
    p_value[0] = _two_sided((shares[1] - shares[0]) / 0.07)
    return {"p_value": p_value, "not_tested": np.isnan(p_value)}


@difdb.generator(version="1")
def drawn_gap(rng, *, n=40):
    """The focal group's chance of a right answer is lower by a gap that each replication draws."""
    gap, groups = rng.uniform(0, 0.3), np.repeat([0, 1], n)
    responses = rng.random((2 * n, 4)) < (0.6 - gap * groups)[:, None]
    truth = {"gap": -gap, "share": np.full(4, 0.6 - gap / 2), "level": [0.6, 0.6 - gap]}
    return {"responses": responses, "groups": groups, "is_dif": np.zeros(4, bool), "truth": truth}
