"""The multi-group reference sets, and the values that other programs give for them."""

import csv
from collections import defaultdict
from functools import cache

import numpy as np

from tests.methods.references import BUNDLED, data_sets


@cache
def _read(name):
    path = BUNDLED / "irt" / name
    with (path if path.exists() else BUNDLED / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def group_names(name):
    labels = {row["group"] for row in _read(f"{name}.csv")}
    return sorted(labels, key=lambda label: (label != "reference", label))


def load(name, *, weighted=False):
    """Give sim3pl, three, mixed4, gpcm2, booklet or twodim. Only booklet can be `weighted`."""
    rows, labels = _read(f"{name}.csv"), group_names(name)
    items = tuple(column for column in rows[0] if column[1:].isdigit())
    return data_sets(
        [[int(row[item] or -1) for item in items] for row in rows],
        [labels.index(row["group"]) for row in rows],
        item_names=items,
        weights=np.array([float(row["weight"]) for row in rows]) if weighted else None,
    )


@cache
def expected(name):
    """{(method, options): {quantity: values by item with NaN for the absent}}.

    A value of the whole test is a number, under "*quantity".
    """
    items, found = load(name).item_names, defaultdict(dict)
    for row in _read(f"{name}.expected.csv"):
        quantities = found[row["method"], row["options"]]
        if row["item"] == "*":
            quantities["*" + row["quantity"]] = float(row["value"])
            continue
        values = quantities.setdefault(row["quantity"], np.full(len(items), np.nan))
        values[items.index(row["item"])] = float(row["value"])
    return dict(found)


def cases(method, *names):
    """Give (set, options as text) for each of a method's results."""
    return [(name, text) for name in names for kind, text in expected(name) if kind == method]


def settings(text):
    return dict(pair.split("=") for pair in text.split(";") if "=" in pair)
