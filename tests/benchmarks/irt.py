"""The IRT engine and its tests, in CPU time for one data set on one core.

    python -m tests.benchmarks.irt [sizes] [r] [pypi]

`sizes` needs no peer. `r` times R's mirt at its defaults, on the same responses. `pypi` times the
PyPI package mirt on 61 nodes, which it needs to agree with the reference values. "gap" is a peer's
largest distance from our statistics, or from our log likelihood. PyPI's Lord test, which is also
its Wald test, ignores covariances, and its Raju areas have no standard errors: they show no gap.
"""

import os

for _variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS":
    os.environ[_variable] = "1"

import sys  # noqa: E402
import tempfile  # noqa: E402
import time  # noqa: E402
from functools import partial  # noqa: E402
from pathlib import Path  # noqa: E402

import numpy as np  # noqa: E402

from difdb.irt import fit  # noqa: E402
from difdb.methods import compute, resolve_analysis  # noqa: E402
from tests.methods.irt.simulated import simulate  # noqa: E402
from tests.methods.references import data_sets  # noqa: E402
from tests.r import rscript  # noqa: E402

METHODS = "irt_lrt", "irt_wald", "irt_score", "lord"
SIZES = [  # groups, persons in each, items
    (2, 50, 10),
    (2, 500, 20),
    (2, 500, 150),
    (2, 500, 300),
    (2, 50_000, 20),
    (10, 500, 30),
    (80, 1250, 30),
]
PYPI_NAMES = {"lord": "lord", "raju": "raju", "irt_lrt": "likelihood_ratio"}
PYPI_CASES = [  # method, model, group size, items, items tested
    *((method, "2pl", 100, 20, 20) for method in PYPI_NAMES),
    *((method, "2pl", 400, 66, 66) for method in ("lord", "raju")),
    ("irt_lrt", "2pl", 400, 20, 20),
    ("lord", "grm", 400, 20, 20),
    ("irt_lrt", "grm", 400, 12, 12),
    ("lord", "3pl", 1000, 75, 75),
    ("lord", "2pl", 5000, 100, 100),
]
R_FIT = """multipleGroup(y, 1, g, verbose = FALSE, {},
    invariance = c(names(y)[{}], "free_means", "free_var"))"""
R_CASES = [  # name, (model, groups, size, items), our analysis or None for a fit, R's expression
    (
        "fit, all equal",
        ("2pl", 2, 500, 20),
        None,
        "logLik(" + R_FIT.format("SE = FALSE", "1:20") + ")",
    ),
    (
        "irt_lrt, all others",
        ("2pl", 2, 500, 20),
        ("irt_lrt", {}),
        "DIF(" + R_FIT.format("SE = FALSE", "1:20") + ", c('a1', 'd'), 'drop', verbose = FALSE)$X2",
    ),
    (
        "irt_wald, 4 anchors",
        ("2pl", 2, 500, 20),
        ("irt_wald", {"anchors": "i17:i20"}),
        "DIF("
        + R_FIT.format("SE = TRUE", "17:20")
        + ", c('a1', 'd'), items2test = 1:16, Wald = TRUE)$W",
    ),
    (
        "lord: the two fits",
        ("2pl", 2, 500, 20),
        ("lord", {"classic": True}),
        "{lapply(split(y, g), mirt, 1, SE = TRUE, verbose = FALSE); NaN}",
    ),
    (
        "raju: the two fits",
        ("2pl", 2, 500, 20),
        ("raju", {}),
        "{lapply(split(y, g), mirt, 1, SE = TRUE, verbose = FALSE); NaN}",
    ),
    (
        "irt_score: the fit",
        ("2pl", 2, 500, 20),
        ("irt_score", {}),
        "{" + R_FIT.format("SE = TRUE", "1:20") + "; NaN}",
    ),
    (
        "irt_wald, graded",
        ("grm", 4, 400, 14),
        ("irt_wald", {"anchors": "i11:i14"}),
        "DIF("
        + R_FIT.format("SE = TRUE", "11:14")
        + ", c('a1', 'd1', 'd2', 'd3'), items2test = 1:10, Wald = TRUE)$W",
    ),
]


def timed(function):
    """Give the least CPU milliseconds of up to five runs within a second, and the result."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return 1000 * min(times), result


def sample(model, groups, size, items):
    data = simulate(model, size=(size * (groups - 1), size), items=items, shift=0.5)
    return data_sets(data.responses, np.repeat(np.arange(groups), size))


def time_method(data, method, **options):
    analysis = resolve_analysis(method, method, options)

    def ours():
        data.shared.clear()
        return compute(analysis, data).statistic[0]

    return timed(ours)


def sizes():
    print("milliseconds; the 2PL, every item against all others, but irt_wald on 5 anchors")
    print(f"{'groups x persons x items':>26}{'fit':>10}", *(f"{x:>10}" for x in METHODS))
    for groups, size, items in SIZES:
        data = sample("2pl", groups, size, items)
        times = [timed(partial(fit, data.responses[0], data.groups))[0]]
        for method in METHODS:
            anchors = [2, 3, 4, 5, 6] if method == "irt_wald" else []
            times.append(time_method(data, method, model="2pl", anchors=anchors)[0])
        print(f"{f'{groups} x {size} x {items}':>25}", *(f"{x:10.1f}" for x in times), flush=True)


def r():
    print(f"{'task':22}{'data':>18}{'ours ms':>9}{'R ms':>8}{'ratio':>7}{'gap':>8}")
    for name, shape, analysis, expression in R_CASES:
        data = sample(*shape)
        if analysis:
            ours, found = time_method(data, analysis[0], model=shape[0], **analysis[1])
        else:
            ours, found = timed(lambda x=data: [fit(x.responses[0], x.groups).log_likelihood])
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "y.txt"), np.c_[data.groups, data.responses[0]], "%d")
            printed = rscript(
                f"""suppressMessages(library(mirt)); y <- read.table("y.txt")
                g <- factor(y[, 1]); y <- y[, -1]
                seconds <- system.time(found <- {expression})
                cat(1000 * sum(seconds[1:2]), format(found, digits = 10))""",
                cwd=folder,
            )
        theirs, *values = map(float, printed.split())
        gap = np.abs(np.subtract(values, found[: len(values)])).max()
        line = f"{name:22}{' x '.join(map(str, shape[1:])):>18}{ours:9.1f}{theirs:8.0f}"
        print(f"{line}{theirs / ours:6.0f}x{gap:8.1g}", flush=True)


def pypi():
    from mirt.diagnostics.dif import compute_dif

    print("method        group x items tested ours ms  PyPI ms  ratio     gap")
    for method, model, size, items, tested in PYPI_CASES:
        data, anchors = sample(model, 2, size, items), list(range(tested, items))
        ours, found = time_method(data, method, model=model, anchors=[x + 1 for x in anchors])
        peer = partial(compute_dif, data.responses[0].astype(int), data.groups, model.upper())
        theirs, result = timed(
            partial(peer, PYPI_NAMES[method], n_quadpts=61, anchors=anchors or None)
        )
        line = f"{method:10}{model:4}{size:6} x {items:<4}{tested:6}{ours:8.1f}{theirs:9.0f}"
        gap = f"{np.nanmax(np.abs(result['statistic'] - found)):8.1g}" * (method == "irt_lrt")
        print(f"{line}{theirs / ours:6.0f}x{gap}", flush=True)


if __name__ == "__main__":
    for each in *METHODS, "raju":
        time_method(simulate(), each)  # compile, if need be
    for part in sizes, r, pypi:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
