"""Kennedy's study, whole process and storage included, beside its floor and a statsmodels loop."""

import time
import warnings
from pathlib import Path

import numpy as np
import psutil
from scipy.stats import chi2
from statsmodels.api import Logit
from statsmodels.stats.contingency_tables import StratifiedTable

import difdb
from difdb.design import load_design
from tests.benchmarks.floor import floor_seconds
from tests.benchmarks.whole_process import both_databases, line, timed, typical

REPLICATIONS = 1000
DESIGN = load_design("kennedy-1994", replications=REPLICATIONS)
DATA_SETS = REPLICATIONS * len(DESIGN.conditions)


def statsmodels_replication(condition, draw):
    a, b, c = (getattr(condition.test.parameters, name)[0] for name in "abc")
    group = np.repeat([0, 1], [each.size for each in condition.groups])
    theta = draw.normal(size=(len(group), 1))
    chance = c[group] + (1 - c[group]) / (1 + np.exp(-1.7 * a[group] * (theta - b[group])))
    responses = (draw.random(chance.shape) < chance).astype(int)
    score = responses.sum(axis=1)
    predictors = np.column_stack([np.ones(len(score)), score, group, score * group])
    for item in responses.T:
        tables = np.bincount(group * 134 + item * 67 + score, minlength=268).reshape(2, 2, 67)
        strata = StratifiedTable(tables[:, :, tables.sum(axis=(0, 1)) > 1].astype(float))
        fits = [Logit(item, predictors[:, :count]).fit(disp=0).llf for count in (2, 3, 4)]
        yield strata.test_null_odds(True).pvalue, strata.logodds_pooled, strata.logodds_pooled_se
        yield chi2.sf(2 * np.diff(fits), 1)


def statsmodels_seconds():
    """CPU time of the calling thread for one replication, averaged over the conditions."""
    draw = np.random.default_rng(1)
    started = time.thread_time()
    with warnings.catch_warnings(action="ignore"):
        for condition in DESIGN.conditions:
            list(statsmodels_replication(condition, draw))
    return (time.thread_time() - started) / len(DESIGN.conditions)


def server_seconds(db):
    """The CPU time of a local Postgres so far, its ended backends included."""
    if not db.startswith("postgres"):
        return 0
    [(folder,)] = difdb.sql("SELECT current_setting('data_directory')", db=db).rows
    postmaster = psutil.Process(int(Path(folder, "postmaster.pid").read_text().split()[0]))
    time.sleep(0.5)  # for backends to end
    return sum(sum(each.cpu_times()[:4]) for each in (postmaster, *postmaster.children()))


def main():
    with both_databases() as (folder, new):
        cold = timed(
            "reproduce", "kennedy-1994", db=new["SQLite"](), env={"NUMBA_CACHE_DIR": str(folder)}
        )
        timed("reproduce", "kennedy-1994", db=new["SQLite"]())
        paper = sorted(timed("reproduce", "kennedy-1994", db=new["SQLite"]()) for _ in "123")[1]
        line("reproduce kennedy-1994, the first time", f"{cold.wall:.1f} s")
        line(
            "reproduce kennedy-1994, once compiled", f"{paper.wall:.1f} s, {paper.megabytes:.0f} MB"
        )
        line("difdb --help", f"{typical('--help').wall:.2f} s")
        peer, floor = statsmodels_seconds(), floor_seconds(DESIGN, new["SQLite"]())
        line("statsmodels loop, CPU per replication", f"{1e6 * peer:,.0f} us")
        line(f"floor at {REPLICATIONS:,} replications", f"{floor:.1f} s")
        for kind, make in new.items():
            db = make()
            timed("register", "kennedy-1994", "--replications", REPLICATIONS, db=db)
            before = server_seconds(db)
            cost = timed("run", db=db)
            if served := server_seconds(db) - before:
                line(
                    f"{kind}: the server's CPU per row", f"{1e6 * served / DATA_SETS / 198:.2f} us"
                )
            each = cost.cpu / DATA_SETS
            line(
                f"{kind}: run",
                f"{cost.wall:.1f} s, {cost.megabytes:.0f} MB",
                f"{cost.wall / floor:.2f} x the floor",
            )
            line(
                f"{kind}: the runner's CPU per replication",
                f"{1e6 * each:.0f} us",
                f"{peer / each:.0f} x less",
            )


if __name__ == "__main__":
    main()
