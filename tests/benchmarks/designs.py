"""What each of the newer kinds of design costs for a response, beside the 3PL of its shape.

A response that a booklet leaves out is not counted.
"""

import logging
from functools import partial

from difdb.design import load_design
from difdb.simulate import generate
from tests.benchmarks.generators import items, least_cpu
from tests.design.designs import as_dict, uniform

# (persons, items, replications in a call)
SHAPES = (200, 20, 500), (1000, 40, 100), (100_000, 40, 1), (12_000, 120, 3)
AGE = uniform(18, 70) | {"ability": 0.3}
DIF = {"share": 0.2, "b": 0.5}
STEPS = [-1.2, -0.4, 0.4, 1.2]
TRAITS = {"verbal": {"correlation": 0.5}, "spatial": {"correlation": 0.3}}


def countries(count, drawn="study"):
    ability = {"mean": {"sd": 0.5, "drawn": drawn}}
    return {"groups": {"country": {"count": count, "ability": ability}}}


def kinds(count):
    def test(**keys):
        return {"test": items(count) | keys}

    along = {"covariates": {"age": AGE}}
    every_item = [{"share": 1, "along": "age", "a": 0.1, "d": 0.2}]
    cells = [{"cell_share": 0.2, "b": {"sd": 0.3}, "groups": "all", "drawn": "study"}]
    return {
        "3pl": {},
        "upper asymptote": test(u=0.95),
        "DIF along a covariate": along | {"dif": [DIF | {"along": "age"}]},
        "every item along it": along | {"dif": every_item},
        "graded, along it": along
        | {"test": items(count, model="grm", thresholds=STEPS), "dif": [DIF | {"along": "age"}]},
        "partial credit, along it": along
        | {"test": items(count, model="gpcm", thresholds=STEPS), "dif": [DIF | {"along": "age"}]},
        "groups cut from ability plus noise": {
            "covariates": {"x": {"formula": "ability + noise", "cuts_groups": "ascending"}}
        },
        "latent classes": {
            "covariates": {"class": {"levels": 2, "hidden": True}},
            "dif": [DIF | {"when": {"class": 2}}],
        },
        "three traits": {"traits": TRAITS} | test(verbal_a=0.4, spatial_a=0.3),
        "noncompensatory": test(nuisance_a=0.8, nuisance_d=2, compensatory=False),
        "testlets of 5": test(testlet_size=5, testlet_sd=0.8),
        "clusters": {"clusters": {"size": 25, "icc": 0.2}},
        "booklets, 2 parts of 5": {"booklets": {"parts": 5, "first": [1, 2]}},
        "20 groups, DIF in cells": countries(20) | {"dif": cells},
        "2 groups, impact redrawn": countries(2, "replication"),
        "20 groups, impact redrawn": countries(20, "replication") | {"dif": cells},
        "100 groups, DIF in cells": countries(100) | {"dif": cells},
    }


def main():
    logging.getLogger("difdb").setLevel(logging.WARNING)
    print(f"{'ns of CPU a response (times the 3PL)':<38}", end="")
    print(*(f"{f'{persons} x {count}':>14}" for persons, count, _ in SHAPES))
    rows = {}
    for persons, count, replications in SHAPES:
        base = {"sizes": {"total": persons}, "test": items(count), "dif": [DIF]}
        for name, changes in kinds(count).items():
            analyses = {"gmh": {"method": "gmh"}}
            [condition] = load_design(as_dict(**base | changes, analyses=analyses)).conditions
            work = partial(generate, condition, range(1, replications + 1))
            given = (work().forms[0].responses >= 0).sum()
            rows.setdefault(name, []).append(least_cpu(work) / given)
    for name, costs in rows.items():
        cells = (f"{x * 1e9:.2f} ({x / y:.1f})" for x, y in zip(costs, rows["3pl"], strict=True))
        print(f"{name:<38}" + " ".join(f"{cell:>14}" for cell in cells))


if __name__ == "__main__":
    main()
