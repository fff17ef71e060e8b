"""The designs that the benchmarks vary. Each is a set of changes to BASE, by dotted path."""

import numpy as np

NORMAL = {"distribution": "normal", "mean": 0, "sd": 1}
BASE = {
    "name": "shape",
    "seed": 1,
    "replications": 10_000,
    "factors": {"n": [500]},
    "sizes": "$n",
    "test": {"scale": 1.7, "count": 40, "b": NORMAL, "c": 0.2, "drawn": "study"},
    "dif": [{"share": 0.2, "b": 0.5}],
    "analyses": {"mh": {"method": "mh"}, "lr": {"method": "logistic"}},
}
SIZES = {
    "40 items, 1,000 persons": {},
    "10 items": {"test.count": 10, "replications": 40_000},
    "300 items": {"test.count": 300, "replications": 1500},
    "30 persons": {"factors.n": [15]},
    "200,000 persons": {"factors.n": [100_000], "replications": 150},
}


def ordered(model, categories):
    thresholds = np.linspace(-1.2, 1.2, categories - 1).tolist()
    return {"test.c": None, "test.model": model, "test.thresholds": thresholds}


SHAPES = SIZES | {
    "5,000 conditions of 10": {
        "factors": {"n": list(range(200, 300)), "size": [each / 50 for each in range(1, 51)]},
        "dif": [{"share": 0.2, "b": "$size"}],
        "replications": 10,
    },
    "1 condition of 200,000": {"factors.n": [100], "test.count": 20, "replications": 200_000},
    "purified": {"analyses.mh.purify": True, "analyses.lr.purify": True},
    "polytomous": ordered("grm", 5) | {"analyses.mh.method": "mantel", "replications": 5000},
    "redrawn": {"test.drawn": "replication"},
}


def _in_both_groups(**keys):
    return {"groups": {"reference": keys, "focal": keys}}


MODELS = {
    "1pl": {"test.c": None},
    "3pl": {},
    **{f"grm, {count} categories": ordered("grm", count) for count in (5, 11)},
    **{f"gpcm, {count} categories": ordered("gpcm", count) for count in (5, 11, 20)},
    "nuisance trait": {"test.nuisance_a": 0.3},
    "t abilities": _in_both_groups(ability={"distribution": "t", "df": 5}),
    "mixture abilities": _in_both_groups(
        ability={"distribution": "mixture", "components": [{"mean": -1}, {"mean": 1}]}
    ),
    "missing and unfinished": _in_both_groups(missing={"rate": 0.1, "unfinished": 0.2, "last": 5}),
}


def write_responses(path, persons, items):
    """Write a file with the columns id, group (R or F) and q0, q1, ..."""
    random = np.random.default_rng(0)
    difficulties = random.normal(size=items)
    with path.open("wb") as file:
        file.write(",".join(["id", "group", *(f"q{j}" for j in range(items))]).encode() + b"\n")
        for start in range(0, persons, 10_000):
            size = min(10_000, persons - start)
            cells = np.full((size, 2 * items), ord(","), np.uint8)
            logits = random.normal(size=(size, 1)) - difficulties
            cells[:, 1::2] = ord("0") + (logits > random.logistic(size=logits.shape))
            file.writelines(
                b"%d,%c%b\n" % (start + i, b"RF"[i % 2], row.tobytes())
                for i, row in enumerate(cells)
            )
    return path


def population(folder, size):
    """The changes that sample a file of responses, with the items and persons of a size."""
    items, [persons] = size.get("test.count", 40), size.get("factors.n", [500])
    file = write_responses(folder / f"{items}-{persons}.csv", max(20_000, 2 * persons), items)
    return {"population": {"file": str(file), "items": ["q*"]}, "test": None, "dif": None}
