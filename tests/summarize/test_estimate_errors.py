"""The Monte Carlo errors of estimates, by their coverage.

Each condition of a study stands for one simulation: its stored values are replaced by draws whose
figures are known. `python -m tests.summarize.test_estimate_errors` prints the manual's table.
"""

import sqlite3
from contextlib import closing
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from scipy import stats

import difdb

BIAS, SE, NOISE = 0.3, 0.9, 0.5
SHAPES = {"normal": stats.norm(), "heavy tails": stats.t(8, scale=np.sqrt(6 / 8))}
"""Both have variance 1."""


def simulate(db, simulations, replications):
    """Give each replication two items, with an estimate of each by two analyses."""
    analysis = {"method": "mh", "keep": ["mh_z"]}
    design = {"name": "known", "seed": 1, "replications": replications}
    design["factors"] = {"simulation": [each / 1000 for each in range(simulations)]}
    design["test"] = {"scale": 1, "count": 2, "a": 1, "b": 0}
    focal = {"size": 2, "ability": {"mean": "$simulation"}}
    design["groups"] = {"reference": {"size": 2}, "focal": focal}
    difdb.register(design | {"analyses": {"a": analysis, "b": analysis}}, db=db)
    difdb.run(db=db, workers=1)


def draw(db, shape, rng):
    """The two items of a replication have one value, and so count as one. B's is A's plus noise."""
    with closing(sqlite3.connect(db)) as connection, connection:
        query = "SELECT id FROM outcomes ORDER BY analysis_id, condition_id, replication"
        ids = [each for (each,) in connection.execute(query)]
        first = BIAS + shape.rvs(len(ids) // 2, random_state=rng)
        values = np.concatenate([first, first + NOISE * rng.normal(size=len(first))])
        p_values = 2 * stats.norm.sf(abs(values) / SE)
        connection.executemany(
            f"UPDATE estimate_values SET value = ?, p_value = ?, se = {SE}, truth = 0 "
            "WHERE outcome_id = ?",
            zip(values.tolist(), p_values.tolist(), ids, strict=True),
        )


def true_coverage(shape):
    limit = stats.norm.ppf(0.975) * SE
    return shape.cdf(limit - BIAS) - shape.cdf(-limit - BIAS)


def wald_coverage(chance, count):
    """A proportion takes few values, so even with the right error its interval is not a 95% one."""
    shares = np.arange(count + 1) / count
    holds = abs(shares - chance) <= 1.96 * np.sqrt(shares * (1 - shares) / (count - 1))
    return stats.binom.pmf(np.flatnonzero(holds), count, chance).sum()


def coverages(db, shape):
    """For each figure, how often it lies within 1.96 of its errors of its true value."""
    covered = true_coverage(shape)
    true = {"bias": BIAS, "sd": 1, "rmse": np.hypot(1, BIAS)}
    true |= {"coverage": covered, "rejection_rate": 1 - covered}
    rows = difdb.estimates(analysis="a", by="simulation", db=db).to_pandas()
    found = {x: (abs(rows[x] - true[x]) <= 1.96 * rows[f"{x}_mcse"]).mean() for x in true}
    pairs = difdb.compare("known", "a", "b", name="mh_z", by="simulation", db=db).to_pandas()
    for figure in "bias", "sd", "rmse":
        own = pairs[pairs.figure == figure]
        of_b = BIAS if figure == "bias" else np.hypot(true[figure], NOISE)
        difference = true[figure] - of_b
        found[f"difference in {figure}"] = (
            (own.ci_low <= difference) & (difference <= own.ci_high)
        ).mean()
    return found


@pytest.mark.slow
def test_intervals_cover_each_figure(tmp_path):
    db, simulations, rng = str(tmp_path / "lab.sqlite"), 400, np.random.default_rng(1)
    simulate(db, simulations, replications=200)
    for shape in SHAPES.values():
        draw(db, shape, rng)
        for figure, coverage in coverages(db, shape).items():
            is_proportion = figure in ("coverage", "rejection_rate")
            expected = wald_coverage(true_coverage(shape), 200) if is_proportion else 0.95
            # Three binomial errors, and a point for the skew of a variance from 200 values.
            allowed = 3 * np.sqrt(0.95 * 0.05 / simulations) + 0.01
            assert coverage == pytest.approx(expected, abs=allowed), figure


if __name__ == "__main__":
    for count in 50, 200:
        with TemporaryDirectory() as folder:
            simulate(file := f"{folder}/lab.sqlite", 1000, count)
            for name, distribution in SHAPES.items():
                draw(file, distribution, np.random.default_rng(count))
                figures = coverages(file, distribution)
                print(name, count, {key: f"{100 * x:.1f}" for key, x in figures.items()})
