"""The multilevel model against metafor's rma.mv, and its intervals by their coverage.

`python -m tests.summarize.test_multilevel` prints the table of docs/meta-analysis.md.
"""

import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
from scipy.special import expit

from difdb.stats.intervals import critical_values
from difdb.stats.regression.multilevel import Evidence, Multilevel, fit_linear, fit_logistic
from tests.r import rscript


def nested(conditions, per_condition=1):
    """Give each observation's study and condition."""
    studies = np.arange(len(conditions)).repeat(conditions)
    return studies.repeat(per_condition), np.arange(len(studies)).repeat(per_condition)


def some_evidence(seed, conditions, per_condition, sds):
    rng = np.random.default_rng(seed)
    studies, owners = nested(conditions, per_condition)
    count = len(studies)
    between, within = rng.normal(size=len(conditions))[studies], rng.normal(500, 200, count)
    variances = rng.uniform(0.002, 0.05, count) ** 2
    y = 0.3 + 0.02 * between + 1e-4 * within + rng.normal(size=count) * np.sqrt(variances)
    for groups, sd in zip((studies, owners, np.arange(count)), sds, strict=True):
        y += sd * rng.normal(size=groups.max() + 1)[groups]
    evidence = Evidence(y, variances, np.full(count, 100.0), studies, owners)
    return evidence, np.column_stack([np.ones(count), between, within])


CASES = {
    "three unequal studies": (some_evidence(1, [30, 4, 6], 1, [0.05, 0.03, 0]), 1, "auto"),
    "predictors": (some_evidence(2, [8, 3, 12, 1, 5, 6], 1, [0.04, 0.02, 0]), 3, "auto"),
    "three levels": (some_evidence(3, [5, 3, 4, 6, 2], 3, [0.05, 0.03, 0.02]), 3, "auto"),
    "no variation": (some_evidence(4, [6, 6, 6, 6], 1, [0, 0, 0]), 3, "auto"),
    "none between studies": (some_evidence(5, [9, 7, 8], 1, [0, 0.1, 0]), 1, "auto"),
    "studies weigh alike": (some_evidence(6, [20, 2, 5, 3], 1, [0.02, 0.05, 0]), 3, "studies"),
}


def test_the_fit_is_that_of_metafor(tmp_path):
    script = "library(metafor); fits <- list()\n"
    for number, ((evidence, matrix), width, weight) in enumerate(CASES.values()):
        columns = {"y": evidence.values, "v": evidence.variances, "x1": matrix[:, 1]}
        columns |= {"x2": matrix[:, 2], "s": evidence.studies, "c": evidence.conditions}
        frame = pandas.DataFrame(columns).assign(w=evidence.fixed_weights(weight))
        frame.to_csv(tmp_path / f"{number}.csv", index_label="i")
        items = "/i" * (len(frame) > frame["c"].nunique())
        script += f"""
            fit <- rma.mv(y, v, {"W = w," * (weight != "auto")} random = ~ 1 | s/c{items},
                mods = ~ {"x1 + x2" if width > 1 else "1"}, data = read.csv("{number}.csv"),
                control = list(rel.tol = 1e-10))
            weights <- tapply(rowSums(weights(fit, type = "matrix")), fit$data$s, sum)
            figures <- c(coef(fit), fit$se, sqrt(fit$sigma2), weights / sum(weights))
            cat("[", paste(format(figures, digits = 12), collapse = ","), "]\\n")
        """
    answers = rscript(script, cwd=tmp_path).splitlines()
    for (name, case), answer in zip(CASES.items(), answers, strict=True):
        (evidence, matrix), width, weight = case
        fit = Multilevel(
            evidence, evidence.variances, matrix[:, :width], evidence.fixed_weights(weight)
        )
        theirs = json.loads(answer)
        errors, _ = fit.errors(np.eye(width))
        assert [*fit.coefficients, *errors] == pytest.approx(theirs[: 2 * width], rel=2e-4), name
        sds = np.sqrt(list(fit.components.values()))[::-1]
        assert [*sds, *fit.study_shares()] == pytest.approx(theirs[2 * width :], abs=2e-5), name


def test_leaving_out_a_study_is_refitting_without_it_at_the_same_variances():
    (evidence, matrix), _, _ = CASES["three levels"]
    fit = Multilevel(evidence, evidence.variances, matrix)
    covariance = np.diag(evidence.variances)
    for name, level in fit.levels.items():
        covariance += fit.components[name] * np.equal.outer(level.groups, level.groups)
    for study, found in enumerate(fit.without_each_study):
        kept = evidence.studies != study
        weighted = np.linalg.solve(covariance[np.ix_(kept, kept)], matrix[kept])
        expected = np.linalg.solve(weighted.T @ matrix[kept], evidence.values[kept] @ weighted)
        assert found == pytest.approx(expected)


def test_a_term_of_studies_has_their_degrees_of_freedom():
    (evidence, matrix), _, _ = CASES["predictors"]
    _, df = Multilevel(evidence, evidence.variances, matrix).errors(np.eye(3))
    assert list(df[:2]) == [6 - 2, 6 - 2] and 20 < df[2] < 35
    hardly_within = matrix[:, :2] + [0, 1e-5] * matrix[:, 2:]
    _, df = Multilevel(evidence, evidence.variances, hardly_within).errors(np.eye(2))
    assert df[1] < 6


def test_each_level_has_the_degrees_of_freedom_that_the_outer_ones_leave():
    (evidence, matrix), _, _ = CASES["three levels"]
    levels = Multilevel(evidence, evidence.variances, matrix).levels
    # 5 studies, 20 conditions and 60 observations; two terms between studies, and one within all.
    assert [level.df for level in levels.values()] == [5 - 2, 20 - 5, 60 - 20 - 1]


def simulate_rates(rng, conditions, mean, sds, replications, items=20):
    """True rates vary on the logit scale, about a mean of their own of `mean`."""
    studies, owners = nested(conditions)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    spread, centres = np.hypot(*sds), np.linspace(-8, 8, 400)
    centre = np.interp(
        mean, expit(centres[:, None] + spread * nodes) @ weights / weights.sum(), centres
    )
    logits = centre + sds[0] * rng.normal(size=len(conditions))[studies]
    rates = expit(logits + sds[1] * rng.normal(size=len(studies)))
    shares = rng.binomial(items, rates, (replications, len(rates))) / items
    variances = (shares.var(axis=0, ddof=1) / replications).round(20)
    counts = np.full(len(rates), float(replications * items))
    return Evidence(shares.mean(axis=0), variances, counts, studies, owners)


SCENARIOS = {
    "power, 3 unequal studies": ([30, 4, 8], 0.5, (0.6, 0.6), 100),
    "power, 2 studies": ([10, 10], 0.5, (0.6, 0.6), 100),
    "power, 5 studies": ([12, 4, 8, 20, 6], 0.5, (0.6, 0.6), 100),
    "power, 3 studies that do not differ": ([30, 4, 8], 0.5, (0, 0.6), 100),
    "5% rate, 3 unequal studies": ([30, 4, 8], 0.05, (0.2, 0.2), 100),
    "5% rate, 10 studies": ([8] * 10, 0.05, (0.2, 0.2), 100),
    "1% rate, 10 replications, 10 studies that do not differ": ([8] * 10, 0.01, (0, 0), 10),
    "5% rate, 20 replications, 6 studies that do not differ": ([5] * 6, 0.05, (0, 0), 20),
    "5% rate, 20 replications, 50 studies that do not differ": ([8] * 50, 0.05, (0, 0), 20),
}


def coverage(scenario, runs, seed=0):
    """Of the pooled rate, and of a term of studies and one of conditions that have no effect."""
    rng, covered = np.random.default_rng(seed), []
    conditions, mean, *_ = scenario
    for _ in range(runs):
        evidence = simulate_rates(rng, *scenario)
        ones = np.ones((len(evidence.values), 1))
        between = rng.normal(size=len(conditions))[evidence.studies]
        covered.append([])
        for term in (None, between, rng.normal(size=len(ones))):
            matrix = ones if term is None else np.column_stack([ones, term])
            fit, _ = fit_linear(evidence, matrix, "auto")
            errors, df = fit.errors(np.eye(matrix.shape[1]))
            miss = abs(fit.coefficients[-1] - (mean if term is None else 0))
            is_told = fit.levels["study"].df > 0
            covered[-1].append(miss <= (critical_values(df) * errors)[-1] if is_told else np.nan)
    return np.mean(covered, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(SCENARIOS)[::2])
def test_intervals_cover_with_few_studies(name):
    runs = 1000
    assert np.nanmin(coverage(SCENARIOS[name], runs)) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)


def test_sparse_rates_are_not_pulled_to_zero_by_their_own_variances():
    evidence = simulate_rates(np.random.default_rng(1), [8] * 40, 0.01, (0, 0), 10)
    ones = np.ones((320, 1))
    error = np.sqrt(0.01 * 0.99 / evidence.counts.sum())
    by_own = Multilevel(evidence, evidence.usable_variances, ones)
    fit, is_smoothed = fit_linear(evidence, ones, "auto")
    assert by_own.coefficients[0] < 0.01 - 3 * error
    assert is_smoothed and fit.coefficients[0] == pytest.approx(0.01, abs=3 * error)


@pytest.mark.parametrize("values", [[0, 0, 0, 0], [1, 1, 1, 1], [0, 0, 1, 1], [0.2, 0.2, 0.2, 0.9]])
@pytest.mark.parametrize("variance", [0, np.nan])
def test_rates_without_a_variance_still_have_an_interval(values, variance):
    studies, owners = nested([2, 2])
    evidence = Evidence(
        np.array(values, float), np.full(4, variance), np.full(4, 50.0), studies, owners
    )
    fit, _ = fit_linear(evidence, np.ones((4, 1)), "auto")
    [error], _ = fit.errors(np.eye(1))
    assert fit.coefficients[0] == pytest.approx(np.mean(values)) and 0 < error < 1


def test_the_logistic_model_finds_the_true_logits_also_among_rates_of_one():
    rng = np.random.default_rng(2)
    studies, owners = nested([12] * 40)
    x = rng.normal(size=len(studies))
    logits = 1.5 + 2 * x + 0.5 * rng.normal(size=40)[studies] + 0.3 * rng.normal(size=len(x))
    counts = np.full(len(x), 100.0)
    evidence = Evidence(rng.binomial(100, expit(logits)) / counts, 0 * x, counts, studies, owners)
    matrix = np.column_stack([np.ones(len(x)), x])
    fit = fit_logistic(evidence, matrix, "auto")
    errors, _ = fit.errors(np.eye(2))
    assert np.count_nonzero(evidence.values == 1) > 20
    assert (np.abs(fit.coefficients - [1.5, 2]) < 3 * errors).all()
    assert np.sqrt([fit.components[x] for x in ("study", "condition")]) == pytest.approx(
        [0.5, 0.3], rel=0.35
    )
    # With many tests it is the linear model of the observed logits.
    rates, many = expit(logits), 1e6 * counts
    exact = fit_logistic(replace(evidence, values=rates, counts=many), matrix, "auto")
    linear = Multilevel(replace(evidence, values=logits), 1 / (many * rates * (1 - rates)), matrix)
    assert exact.coefficients == pytest.approx(linear.coefficients, rel=1e-4)


if __name__ == "__main__":
    for title, each in SCENARIOS.items():
        figures = ("" if np.isnan(x) else f"{100 * x:.1f}" for x in coverage(each, 500, seed=1))
        print("|", " | ".join([title, *figures]), "|", flush=True)
