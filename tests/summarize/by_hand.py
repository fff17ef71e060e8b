"""Three studies of different shapes, and their figures worked out in pandas from the views."""

from functools import cache

import numpy as np
import pytest

import difdb
from tests.studies import register

_COMMON = {
    "replications": 30,
    "alphas": [0.05],
    "factors": {"n": [25, 150], "dif_size": [0.5, 1]},
    "analyses": {
        "mh": {"method": "mh"},
        "lr": {"method": "logistic"},
        "coin": {"method": "coin"},
        "gap": {"method": "gap"},
    },
    "rules": {},
}
_DRAWN = {"a": 1, "b": {"distribution": "normal", "mean": 0, "sd": 1}}
STUDIES = {
    "fixed": {
        "analyses.anchored": {"method": "mh", "anchors": [6, 7, 8]},
        "dif": [{"items": [1, 2, 5], "b": "$dif_size"}],
    },
    "redrawn": {
        "test": {"scale": 1.7, "count": 8, **_DRAWN, "drawn": "replication"},
        "dif": [{"count": 2, "at": "random", "drawn": "replication", "b": "$dif_size"}],
    },
    "forms": {
        "test": {
            "scale": 1.7,
            "blocks": {
                "core": {"count": 5, **_DRAWN, "drawn": "study"},
                "studied": {"count": 6, **_DRAWN, "drawn": "study", "forms": 2},
            },
        },
        "dif": [{"block": "studied", "count": 3, "b": "$dif_size"}],
    },
}
ITEM = ["condition_id", "replication", "position"]


def fill(db, folder):
    for name, changes in STUDIES.items():
        register(
            db, folder, {**_COMMON, "analyses": dict(_COMMON["analyses"]), "name": name, **changes}
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COIN_FAILS", "0.1")
        difdb.run(db=db)
    return db


@cache
def _results(db):
    levels = difdb.sql("SELECT * FROM condition_levels", db=db).to_pandas()
    cells = levels.pivot(index="condition_id", columns="factor", values="value").reset_index()
    rows = difdb.sql("SELECT * FROM results WHERE status <> 'not_tested'", db=db).to_pandas()
    rows = rows.merge(cells).sort_values(ITEM)
    return rows.assign(kind=np.where(rows["is_dif"], "detection", "false_positive"))


def results(db, study, analysis):
    rows = _results(db)
    return rows[(rows["study"] == study) & (rows["analysis"] == analysis)].reset_index(drop=True)


def known(met, values):
    """Three-valued: neither true nor false where the value is NULL."""
    return met.astype("boolean").where(values.notna())


def significant(rows, alpha):
    if rows["decision"].notna().any():
        return known(rows["decision"] == 1, rows["decision"])
    return known(rows["p_value"] <= alpha, rows["p_value"])


def mean_over_conditions(rows, column, replications):
    """The plain mean of each condition's ratio, and its error, from R replications of each."""
    means, variances = [], []
    for condition, part in rows.dropna(subset=column).groupby("condition_id"):
        sums = part.groupby("replication")[column].agg(["sum", "size"]).astype(float)
        means.append(sums["sum"].sum() / sums["size"].sum())
        count, squares = replications[condition], (sums["sum"] - means[-1] * sums["size"]) ** 2
        variances.append(squares.sum() * count / (count - 1) / sums["size"].sum() ** 2)
    return pytest.approx((np.mean(means), np.sqrt(sum(variances)) / len(means)), abs=1e-10)


def replications_of(rows):
    return rows.groupby("condition_id")["replication"].nunique()


def parts(found, rows, by):
    """Pair each row of an answer with the results behind it."""
    groups = rows.groupby([*by, "kind"])
    assert len(found) == len(groups)
    for row in found:
        yield row, groups.get_group((*(row[each] for each in by), row["kind"]))


def jackknife(rows, figures):
    """Errors from nudging the `weight` of each replication: the infinitesimal jackknife."""
    variance, nudge, base = 0, 1e-6, np.array(figures(rows.assign(weight=1.0)))
    for _, condition in rows.groupby("condition_id"):
        slopes = [
            (figures(rows.assign(weight=1 + nudge * rows.index.isin(part.index))) - base) / nudge
            for _, part in condition.groupby("replication")
        ]
        variance += np.var(slopes, axis=0, ddof=1) * len(slopes)
    return pytest.approx(np.sqrt(variance), rel=1e-4)
