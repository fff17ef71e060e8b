"""What each generating model costs beside the 3PL, redrawn items beside fixed, and registering.

The floor is NumPy's PCG64DXSM drawing 32 bits for each response.
"""

import logging
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import difdb
from difdb.design import load_design
from difdb.simulate import generate
from tests.benchmarks.shapes import BASE, MODELS, population
from tests.design.designs import focal, uniform, write
from tests.studies import write_design

# (persons in a group, items, replications in a call)
SHAPES = (15, 10, 500), (420, 66, 36), (50_000, 40, 1)
DIF = [{"share": 0.2, "b": 0.5}]
KENNEDYS_ANALYSES = {
    "mh": {"method": "mh"},
    "lr_uniform": {"method": "logistic", "hypothesis": "uniform"},
    "lr_nonuniform": {"method": "logistic", "hypothesis": "nonuniform"},
}


def least_cpu(function, runs=5):
    def once():
        start = time.process_time()
        function()
        return time.process_time() - start

    return min(once() for _ in range(runs))


def items(count, drawn="study", **keys):
    drawn_parameters = {"a": uniform(0.6, 1.6), "b": uniform(-1.5, 1.5), "drawn": drawn}
    return {"scale": 1.7, "count": count, **drawn_parameters, **(keys or {"c": 0.2})}


def time_models(folder):
    print(f"{'ns of CPU a response (times the 3PL)':<38}", end="")
    print(*(f"{f'{2 * size} x {count}':>14}" for size, count, _ in SHAPES))
    rows = {}
    for persons, count, replications in SHAPES:
        total = 2 * persons * count * replications
        draw_bits = partial(np.random.PCG64DXSM(0).random_raw, total // 2)
        rows.setdefault("floor: NumPy's raw bits", []).append(least_cpu(draw_bits) / total)
        size = {"factors.n": [persons], "test.count": count, "analyses.mh.method": "mantel"}
        for name, changes in (MODELS | {"population": population(folder, size)}).items():
            [condition] = load_design(write_design(folder, size | changes, BASE)).conditions
            work = partial(generate, condition, range(1, replications + 1))
            rows.setdefault(name, []).append(least_cpu(work) / total)
    for name, costs in rows.items():
        cells = (f"{x * 1e9:.2f} ({x / y:.1f})" for x, y in zip(costs, rows["3pl"], strict=True))
        print(f"{name:<38}" + " ".join(f"{cell:>14}" for cell in cells))


def time_redrawing(folder):
    graded = {"model": "grm", "thresholds": [-1, -0.3, 0.3, 1]}
    bank = [{"a": 0.6 + row / 1000, "b": row % 30 / 10 - 1.5, "c": 0.2} for row in range(1000)]
    cases = {
        "3pl, shifted b": lambda drawn: {"test": items(66, drawn)},
        "bank of 1,000, random DIF items": lambda drawn: {
            "test": {"scale": 1.7, "bank": bank, "count": 66, "drawn": drawn},
            "dif": [{"share": 0.2, "at": "random", "drawn": drawn, "b": 0.5}],
        },
        "3pl, solved p-value difference": lambda drawn: {
            "test": items(66, drawn),
            "dif": [{"share": 0.2, "p_difference": 0.05}],
        },
        "3pl, nuisance trait": lambda drawn: {
            "test": items(66, drawn),
            "groups": focal(nuisance={"mean": -0.5}),
            "dif": [{"share": 0.2, "shared_nuisance_a": 0.5}],
        },
        "grm, lower a": lambda drawn: {
            "test": items(66, drawn, **graded),
            "dif": [{"share": 0.2, "a_ratio": 0.7}],
            "analyses": {"mantel": {"method": "mantel"}, "gmh": {"method": "gmh"}},
        },
    }
    base = {"sizes": 420, "replications": 1000, "dif": DIF, "analyses": KENNEDYS_ANALYSES}
    print(f"\n{'us of CPU a replication, stored':<38}{'fixed':>10}{'redrawn':>10}{'ratio':>8}")
    for name, changes in cases.items():
        fixed, redrawn = (
            least_cpu(partial(run_anew, write(folder, **base | changes(drawn))), runs=3) * 1e3
            for drawn in ("study", "replication")
        )
        print(f"{name:<38}{fixed:>10.0f}{redrawn:>10.0f}{redrawn / fixed:>8.2f}")


def run_anew(design, *, run=True):
    with TemporaryDirectory() as folder:
        difdb.register(design, db=Path(folder) / "lab.sqlite")
        if run:
            difdb.run(db=Path(folder) / "lab.sqlite", workers=1)


def time_registering(folder):
    def steps(count):
        return [(step + 1) / count for step in range(count)]

    crossed = {
        "factors": {"n": list(range(100, 200)), "mean": steps(10), "size": steps(10)},
        "sizes": "$n",
        "groups": focal(ability={"mean": "$mean"}),
        "dif": [{"share": 0.2, "b": "$size"}],
    }
    distinct = {"factors": {"mean": steps(100), "size": steps(100)}, "sizes": 100}
    cases = {
        "100 tests": crossed,
        "items drawn for each condition": crossed | {"test": items(40, "condition")},
        "items drawn for each replication": crossed | {"test": items(40, "replication")},
        "10,000 different tests": crossed | distinct,
    }
    print(f"\n{'s of CPU for 10,000 conditions':<38}{'expand':>10}{'register':>10}")
    for name, changes in cases.items():
        design = write(folder, **{"test": items(40)} | changes)
        expand = least_cpu(partial(load_design, design), runs=1)
        register = least_cpu(partial(run_anew, design, run=False), runs=1)
        print(f"{name:<38}{expand:>10.1f}{register:>10.1f}")


def main():
    logging.getLogger("difdb").setLevel(logging.WARNING)
    with TemporaryDirectory() as folder:
        time_models(Path(folder))
        time_redrawing(folder)
        time_registering(folder)


if __name__ == "__main__":
    main()
