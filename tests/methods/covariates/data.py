"""Responses with covariates: the reference sets, and simulated ones."""

import csv
from collections import defaultdict
from functools import cache

import numpy as np

from tests.methods.references import BUNDLED, data_sets


def _rows(name):
    with (BUNDLED / "modern" / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def load(name):
    """Give moderated, twopl or rasch. The covariate `focal` is the group as a number."""
    rows = _rows(f"{name}.csv")
    groups = [row["group"] == "focal" for row in rows]
    covariates = {"focal": np.array([groups], float)}
    for column in {"age", "band"} & rows[0].keys():
        covariates[column] = np.array([[row[column] for row in rows]], float)
    responses = [[int(row[key]) for key in row if key.startswith("i")] for row in rows]
    return data_sets(responses, groups, covariates=covariates, covariate_kinds={"band": "ordinal"})


@cache
def expected(name, method):
    """{options: {quantity: values by item, NaN if absent}}. The whole test's are *quantity."""
    items = load(name).item_names
    found = defaultdict(dict)
    for row in _rows(f"{name}.expected.csv"):
        if row["method"] == method:
            values, quantity = found[row["options"]], row["quantity"]
            if row["item"] == "*":
                values[f"*{quantity}"] = float(row["value"])
            else:
                by_item = values.setdefault(quantity, np.full(len(items), np.nan))
                by_item[items.index(row["item"])] = float(row["value"])
    return dict(found)


def simulate(
    seed, sets=1, persons=600, items=8, *, impact=0.5, dif=0.0, categories=2, c=0.0, skipped=0.0
):
    """Ability rises by `impact`, and the first item's intercept by `dif`, for each SD of age.

    `band` is age in four ordered bands, and `region` those bands in no order. The two groups differ
    in nothing.
    """
    rng = np.random.default_rng(seed)
    z = rng.uniform(-(3**0.5), 3**0.5, (sets, persons))
    theta = impact * z + rng.normal(size=z.shape)
    a, b = np.resize([1.2, 0.9, 1.6], items), np.r_[0, np.linspace(-1.3, 1.3, items - 1)]
    logits = a * (theta[..., None] - b)
    logits[..., 0] += dif * z
    logits += rng.logistic(size=logits.shape)
    cuts = np.arange(categories - 1) - (categories - 2) / 2
    responses = sum((logits > cut).astype(np.int8) for cut in cuts)
    responses[rng.random(logits.shape) < c] = 1
    responses[rng.random(logits.shape) < skipped] = -1
    band = np.digitize(z, [-1, 0, 0.8])
    covariates = {"age": 44 + 15 * z, "band": 1.0 * band, "region": np.array([2.0, 0, 3, 1])[band]}
    family = "grm" if categories > 2 else "3pl" if c else "2pl"
    return data_sets(
        responses,
        np.arange(persons) % 2,
        categories=np.full(items, categories),
        covariates=covariates,
        covariate_kinds={"band": "ordinal", "region": "nominal"},
        item_models=np.full((sets, items), family),
    )


def assert_holds_alpha(flagged, alpha=0.05):
    """Within a fifth of alpha, give or take 3 Monte Carlo errors. Rows are replications."""
    rates = flagged.reshape(len(flagged), -1).mean(axis=1)
    mcse = max(rates.std(ddof=1), np.sqrt(alpha * len(rates) / flagged.size)) / np.sqrt(len(rates))
    assert abs(rates.mean() - alpha) < alpha / 5 + 3 * mcse
