"""Large simulated samples, and whether they follow the chances that theory gives each person."""

import numpy as np

from difdb.model.items import DIF_TYPES
from difdb.simulate import generate
from tests.design.designs import condition
from tests.simulate.theory import Z

ANY_ITEMS = {"lr": {"method": "logistic"}}


def sample(sizes=20_000, **changes):
    """One data set of the base design with these changes."""
    return generate(condition(sizes=sizes, **changes), [1]).forms[0]


def listed(*rows, scale=1.7):
    return {"scale": scale, "items": list(rows)}


def assert_follows(scores, chances, *along):
    """Each category's residuals sum to 0, also when weighted by its chance and by each variable.

    `chances` is [category, person], or [person] for the score 1 of a dichotomous item.
    """
    chances = np.array([1 - chances, chances]) if chances.ndim == 1 else chances
    assert 0 <= scores.min() <= scores.max() < len(chances)
    for category, chance in enumerate(chances):
        for weight in (1, chance - chance.mean(), *along):
            residual = ((scores == category) - chance) * weight
            assert abs(residual.sum()) <= Z * np.sqrt((chance * (1 - chance) * weight**2).sum())


def assert_correlation(first, second, expected):
    """For normal variables, by Fisher's z."""
    found = np.corrcoef(first, second)[0, 1]
    assert abs(np.arctanh(found) - np.arctanh(expected)) < Z / np.sqrt(len(first) - 3)


def assert_sd(values, expected):
    squares = (values - values.mean()) ** 2
    assert abs(squares.mean() - expected**2) < Z * squares.std() / np.sqrt(values.size)


def types(truth, column=0):
    return [DIF_TYPES[code] for code in truth.dif_type[0, column]]
