"""rasch_wald, anchor selection, robust_scaling, residual, rmsd and drf: CPU time for one data set.

First beside R's mirt and the PyPI package mirt at their default settings, then alone at other
sizes. robustDIF and irtQ work on mirt's fits, so only those fits are timed: their ratios are lower
bounds. Name a part to run it alone: r, python or sizes.
"""

import os

for _variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS":
    os.environ[_variable] = "1"

import sys  # noqa: E402
import tempfile  # noqa: E402
import time  # noqa: E402
from pathlib import Path  # noqa: E402

import numpy as np  # noqa: E402

from tests.methods.irt import references as irt  # noqa: E402
from tests.methods.irt.simulated import simulate  # noqa: E402
from tests.methods.references import data_sets, load, run  # noqa: E402
from tests.r import rscript  # noqa: E402

ANCHORS = {"anchors": [13, 14, 15, 16]}
IN_R = [
    ("robust_scaling", {}, "for (k in 0:1) mirt(y[g == k, ], 1, SE = TRUE, verbose = FALSE)"),
    ("residual", {}, "fscores(mirt(y, 1, verbose = FALSE), method = 'ML')"),
    ("rmsd", {}, "RMSD_DIF(joint(names(y)))"),
    ("drf", ANCHORS, "DRF(joint(names(y)[13:16], SE = TRUE), DIF = TRUE, draws = 100)"),
]
R_START = """
suppressMessages(library(mirt))
y <- read.csv("data.csv", header = FALSE); g <- y[[1]]; y <- y[-1]; y[y < 0] <- NA
joint <- function(equal, ...) multipleGroup(y, 1, factor(g), verbose = FALSE,
    invariance = c(equal, "free_means", "free_var"), ...)
"""
SIZES = [(50, 10), (500, 40), (500, 300), (50_000, 40)]  # persons in each group, items
AT_EACH_SIZE = [
    ("rasch_wald", {}),
    ("rasch_wald", {"anchor_selection": "mpt"}),
    ("robust_scaling", {}),
    ("residual", {}),
    ("rmsd", {}),
    ("drf", {"anchors": [2, 3, 4, 5]}),
]


def least_time(function):
    """Give the least CPU milliseconds of up to five runs within half a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def ours(data, method, options):
    options = options if method == "rasch_wald" else options | {"model": "2pl"}

    def analyze():
        data.shared.clear()
        run(data, method, **options)

    run(simulate(items=16), method, **options)  # compile, if need be
    return least_time(analyze)


def show(method, options, milliseconds, theirs):
    label = f"{method} {options.get('anchor_selection', '')}"
    print(f"{label:28}{milliseconds:9.1f} ms{theirs:9.0f} ms{theirs / milliseconds:7.0f}x")


def beside_r():
    data = load("modern/twopl")
    print("1,300 persons x 16 items, beside R's mirt")
    with tempfile.TemporaryDirectory() as folder:
        table = np.column_stack([data.groups, data.responses[0]])
        np.savetxt(Path(folder, "data.csv"), table, "%d", ",")
        lines = (f"cat(sum(system.time({code})[1:2]), '\\n')" for *_, code in IN_R)
        seconds = rscript("\n".join([R_START, *lines]), cwd=folder).split()
    for (method, options, _), theirs in zip(IN_R, seconds, strict=True):
        show(method, options, ours(data, method, options), 1000 * float(theirs))


def beside_python():
    from mirt.diagnostics.dif import compute_grdif
    from mirt.diagnostics.dtf import compute_dtf
    from mirt.multigroup.dif import select_dif_anchors

    data = load("modern/twopl")
    given = data.responses[0].astype(int), data.groups
    print("The same, beside PyPI's mirt")
    for method, options, peer in [
        ("residual", {}, lambda: compute_grdif(*given, scoring_method="ML")),
        ("residual", {}, lambda: compute_grdif(*given, "2PL", "ML", n_quadpts=61, tol=1e-6)),
        ("drf", ANCHORS, lambda: compute_dtf(*given, anchor_items=range(12, 16))),
        ("drf", ANCHORS, lambda: compute_dtf(*given, anchor_items=range(12, 16), n_bootstrap=0)),
        ("irt_lrt", {"anchor_selection": "all_significant"}, lambda: select_dif_anchors(*given)),
    ]:
        show(method, options, ours(data, method, options), least_time(peer))
    print("Its residual DIF is timed again at 61 nodes and a tolerance of 1e-6, and its DTF")
    print("again without the 100 bootstrap samples that give its standard error.")


def at_other_sizes():
    print(f"{'ms for persons x items':28}" + "".join(f"{f'{2 * n} x {j}':>13}" for n, j in SIZES))
    samples = [simulate(size=size, items=items, shift=0.5) for size, items in SIZES]
    for method, options in AT_EACH_SIZE:
        label = f"{method} {options.get('anchor_selection', '')}"
        print(f"{label:28}" + "".join(f"{ours(x, method, options):13.1f}" for x in samples))
    booklets = irt.load("booklet", weighted=True)
    print(f"rmsd, 12 groups of 200 x 24, weighted {ours(booklets, 'rmsd', {}):.1f}")
    many = simulate(size=20_000, items=30)
    many = data_sets(many.responses, np.arange(40_000) // 500)
    print(f"rmsd, 80 groups of 500 x 30 {ours(many, 'rmsd', {}):.1f}")


if __name__ == "__main__":
    parts = {"r": beside_r, "python": beside_python, "sizes": at_other_sizes}
    for name in sys.argv[1:] or parts:
        parts[name]()
