"""Designs that between them use every newer key, as changes to the base design."""

from tests.design.designs import uniform

GMH = {"gmh": {"method": "gmh"}}
STEPS = [uniform(0.5, 1), uniform(-1, 0)]
COVARIATES = {
    "age": uniform(18, 70) | {"ability": 0.3, "ability_sd_ratio": 1.1},
    "sex": {"levels": ["f", "m"], "correlations": {"age": 0.2}, "ability": [0, 0.2]},
    "class": {"shares": [2, 1], "hidden": True},
    "pretest": {"formula": "ability + noise", "sd": 0.5},
}


def mixed_items(drawn):
    random = {"a": uniform(0.8, 1.5), "drawn": drawn}
    return {
        "scale": 1.7,
        "blocks": {
            "plain": random | {"count": 4, "d": {"sd": 1}, "c": 0.1, "u": [1, 0.9]},
            "graded": random | {"count": 2, "model": "grm", "intercepts": STEPS},
            "credit": {"count": 2, "model": "gpcm", "thresholds": [0.3, -0.2]},
        },
    }


NEWER_KINDS = {
    "covariates": {
        "test": mixed_items("study"),
        "covariates": COVARIATES,
        "clusters": {"size": 10, "icc": 0.2},
        "groups": {"reference": {}, "focal": {"covariates": {"age": {"min": 30}}}},
        "dif": [
            {"items": [1, 5], "along": "age", "a": 0.1, "d": 0.4},
            {"items": [2, 7], "along": "pretest", "b": 0.3},
            {"items": [2], "when": {"class": 2, "sex": "m"}, "u": -0.1},
            {"items": [1], "b": 0.5},
        ],
        "analyses": {
            "by_sex": {"method": "gmh", "stratify_by": "sex"},
            "on_pretest": {"method": "gmh", "match_on": "pretest"},
        },
    },
    "one group, redrawn": {
        "test": mixed_items("replication"),
        "covariates": COVARIATES,
        "groups": {"reference": {}},
        "dif": [
            {"count": 2, "at": "random", "drawn": "replication", "along": "age", "cut": 50, "b": 1}
        ],
        "analyses": {"lr": {"method": "logistic", "along": "age"}},
    },
    "cut groups": {
        "covariates": {"x": {"formula": "ability^2 + noise", "cuts_groups": "descending"}},
        "groups": {"third": {"count": 3}},
        "dif": [{"items": [1], "along": "x", "quantile": 0.5, "p_difference": 0.1}],
        "analyses": GMH,
    },
    "traits": {
        "traits": {"verbal": {"correlation": 0.5}, "speed": {"nuisance": True}},
        "test": {
            "scale": 1,
            "blocks": {
                "simple": {"count": 4, "b": 0, "trait": ["ability", "verbal"], "a": [1, 1, 0, 1]},
                "passage": {"count": 4, "b": 0.5, "testlet_size": 2, "testlet_sd": [1, 0.5]},
                "hard": {"count": 2, "b": -1, "compensatory": False, "speed_a": 1, "speed_b": -1},
            },
        },
        "groups": {"reference": {}, "focal": {"traits": {"speed": {"mean": -0.5}}}},
        "dif": [{"items": [5], "testlet_sd": -1}, {"items": [1], "verbal_a": 0.4}],
    },
    "booklets in many groups": {
        "sizes": 12,
        "booklets": {"parts": 4, "first": [1, 2, 3]},
        "groups": {
            "listed": {"table": [{"group": "New Zealand", "mean": 0.5}, {"group": "$5", "sd": 2}]},
            "country": {
                "count": 130,
                "ability": {"mean": {"sd": 0.5}, "sd": uniform(0.8, 1.2), "drawn": "replication"},
                "booklets": [1, 3],
                "missing": {"rate": 0.05, "unfinished": 0.1, "last": 2},
            },
        },
        "dif": [
            {"groups": "all", "cell_share": 0.02, "b": {"sd": 0.5}, "drawn": "replication"},
            {"changes": [{"item": 2, "group": "New Zealand", "d": 0.3}]},
        ],
        "analyses": GMH,
    },
    "impact for each condition": {
        "groups": {"reference": {}, "focal": {"ability": {"mean": {"drawn": "condition"}}}},
        "dif": [{"items": [1], "b": 0.5}],
    },
}
