"""The methods along covariates, in CPU time for one data set on one core.

    python -m tests.benchmarks.covariates [sizes] [r]

`r` times R's mirt with strucchange or glm on the same responses. regDIF is not on conda-forge, so
its times are those that it took beside mirt's fit, scaled by the time of that fit here.
"""

import os

for _variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ[_variable] = "1"

import sys  # noqa: E402
import time  # noqa: E402
from dataclasses import replace  # noqa: E402

from difdb.methods import compute, resolve_analysis  # noqa: E402
from tests.methods.covariates.data import load, simulate  # noqa: E402
from tests.methods.references import BUNDLED, run  # noqa: E402
from tests.r import rscript  # noqa: E402

AGE = {"along": "age"}
BOTH = {"covariates": ["group", "age"]}
ANCHORED = BOTH | {"anchors": ["i08:i10"]}
METHODS = {
    "score_test": ("score_test", AGE),
    "logistic": ("logistic", AGE),
    "on theta": ("logistic", AGE | {"match": "theta"}),
    "mnlfa, Wald": ("mnlfa", ANCHORED | {"test": "wald"}),
    "mnlfa, LRT": ("mnlfa", ANCHORED),
    "lasso": ("lasso", BOTH),
}
SIZES = [  # persons, items, groups, and the methods that would take minutes
    (100, 10, 2, ()),
    (1000, 20, 2, ()),
    (1000, 300, 2, ("mnlfa, Wald", "mnlfa, LRT", "lasso")),
    (100_000, 10, 2, ("mnlfa, LRT", "lasso")),
    (8000, 20, 80, ("logistic", "mnlfa, Wald", "mnlfa, LRT", "lasso")),
]

R_START = f"""suppressMessages({{library(mirt); library(strucchange)}})
d <- read.csv("{(BUNDLED / "modern" / "moderated.csv").as_posix()}")
y <- d[grep("^i", names(d))]
cpu <- function(code) cat(sum(system.time(code)[1:2]), "")
invisible(mirt(y[1:3], 1, verbose = FALSE))
"""
R_JOBS = """
equal <- c(names(y), "free_means", "free_var")
cpu({m <- multipleGroup(y, 1, d$group, invariance = equal, verbose = FALSE)
     u <- estfun.AllModelClass(m)})
cpu({for (j in c(as.list(1:12), list(1:12))) sctest(gefp(m, fit = NULL, scores = function(x) u,
         order.by = d$age, sandwich = FALSE, parm = c(2 * j - 1, 2 * j)))})
cpu({theta <- fscores(mirt(y, 1, verbose = FALSE))[, 1]
     for (item in y) for (f in c(item ~ theta, item ~ theta + d$age, item ~ theta * d$age))
         glm(f, binomial)})
"""
# Seconds on one machine: mirt's fit of `moderated`, and regDIF without and with 8 penalties
LISTED_MIRT, LISTED_MNLFA, LISTED_LASSO = 0.7, 7, 26


def seconds(data, method, options):
    """The least of up to five runs within a second."""
    analysis, times = resolve_analysis(method, method, options), []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        compute(analysis, replace(data))
        times.append(time.process_time() - start)
    return min(times)


def sizes():
    print(f"{'milliseconds':28}" + "".join(f"{name:>13}" for name in METHODS))
    for persons, items, groups, left_out in SIZES:
        data = simulate(1, 1, persons, items, dif=0.4)
        data = replace(data, groups=data.covariates["age"][0].argsort() % groups)
        line = f"{f'{persons:,} x {items}, {groups} groups':28}"
        for name, (method, options) in METHODS.items():
            options = options | {"along": "group"} if groups > 2 else options
            line += (
                " " * 13 if name in left_out else f"{1e3 * seconds(data, method, options):13.1f}"
            )
        print(line, flush=True)


def beside_r():
    fit, tests, lordif = map(float, rscript(R_START + R_JOBS).split())
    scale, anchors = fit / LISTED_MIRT, {"anchors": ["i10:i12"]}
    penalties = [60, 45, 35, 28, 22, 17, 13, 10]
    cases = [
        ("score_test as R has it", "score_test", AGE | {"classic": True}, fit + tests),
        ("score_test", "score_test", AGE, fit + tests),
        ("logistic on theta", "logistic", AGE | {"match": "theta", "classic": True}, lordif),
        ("mnlfa, one fit", "mnlfa", BOTH | anchors | {"test": "wald"}, scale * LISTED_MNLFA),
        ("mnlfa, ten fits", "mnlfa", BOTH | anchors, 10 * scale * LISTED_MNLFA),
        ("lasso, 8 penalties", "lasso", BOTH | {"penalties": penalties}, scale * LISTED_LASSO),
    ]
    print(f"\n{'1,000 x 12':28}{'ours ms':>9}{'R ms':>9}{'ratio':>8}")
    for name, method, options, theirs in cases:
        ours = seconds(load("moderated"), method, options | {"model": "2pl"})
        print(f"{name:28}{1e3 * ours:9.1f}{1e3 * theirs:9.0f}{theirs / ours:7.0f}x", flush=True)


def main():
    for method, options in METHODS.values():
        run(simulate(1, 1, 200, 10), method, **options)  # compile, if need be
    for name, part in {"sizes": sizes, "r": beside_r}.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
