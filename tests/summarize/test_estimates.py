"""Summaries of estimates, against the textbook formulas and SimDesign."""

import numpy as np
import pandas as pd
import pytest

import difdb
from tests.commands import difdb_command
from tests.r import rscript
from tests.summarize.groups_lab import FIXED, complete, frame

Z = 1.959963984540054


def values_of(db, study, analysis, name):
    where = f"study = '{study}' AND analysis = '{analysis}' AND name = '{name}'"
    found = frame(f"SELECT * FROM estimates WHERE {where}", db)
    return found.astype(dict.fromkeys(["value", "se", "p_value", "truth"], float))


def summary(db, study, **options):
    return difdb.estimates(study, db=db, **options).to_pandas()


def mean_with_error(values):
    return [np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))]


def test_figures_follow_the_usual_formulas(groups_lab):
    stored = values_of(groups_lab, "fixed", "means", "gap")
    found = summary(
        groups_lab, "fixed", name="gap", analysis="means", truth="-4 / n", by=["condition_id", "n"]
    )
    assert len(found) == 4 and found.undefined.sum() > 0
    for row in found.itertuples():
        listed = stored[stored.condition_id == row.condition_id]
        own = listed.dropna(subset="value")
        count, error = len(own), own.value + 4 / row.n
        assert (row.count, row.undefined, row.replications) == (count, 16 - count, 16)
        # A replication without a value is part of the chance that the errors describe.
        widened = np.array([1, np.sqrt(16 / 15 * (count - 1) / count)])
        for figure, terms in {
            "mean": own.value,
            "bias": error,
            "coverage": abs(error) <= Z * own.se,
        }.items():
            pair = [getattr(row, figure), getattr(row, f"{figure}_mcse")]
            assert pair == pytest.approx(mean_with_error(terms) * widened)
        for figure, squares in {"rmse": error**2, "model_se": own.se**2}.items():
            mean, mcse = mean_with_error(squares) * widened
            pair = [getattr(row, figure), getattr(row, f"{figure}_mcse")]
            assert pair == pytest.approx([np.sqrt(mean), mcse / (2 * np.sqrt(mean))])
        assert [row.sd, row.error_sd] == pytest.approx([own.value.std()] * 2)
        assert row.sd_mcse >= row.sd / np.sqrt(2 * (count - 1)) - 1e-12
        assert [row.rejection_rate, row.rejection_rate_mcse] == pytest.approx(
            mean_with_error(listed.p_value <= 0.05)
        )


def test_figures_are_those_of_simdesign(sqlite_groups, tmp_path):
    stored = values_of(sqlite_groups, "fixed", "means", "gap").dropna(subset="value")
    condition = stored.condition_id.min()
    stored[stored.condition_id == condition].to_csv(tmp_path / "values.csv")
    printed = rscript(
        "library(SimDesign); x <- read.csv('values.csv'); z <- qnorm(0.975)\n"
        "cat(sprintf('%.12f', c(bias(x$value, -0.02), RMSE(x$value, -0.02),"
        "ECR(cbind(x$value - z * x$se, x$value + z * x$se), -0.02), EDR(x$p_value, alpha = 0.3))))",
        cwd=tmp_path,
    )
    question = {"truth": -0.02, "alpha": 0.3, "undefined": "omit", "analysis": "means"}
    found = summary(
        sqlite_groups, "fixed", name="gap", where=f"condition_id = {condition}", **question
    )
    assert found.loc[0, ["bias", "rmse", "coverage", "rejection_rate"]].tolist() == pytest.approx(
        list(map(float, printed.split()))
    )


@pytest.mark.parametrize("study", ["fixed", "redrawn"])
@pytest.mark.parametrize(
    ("analysis", "name", "by"),
    [
        ("noisy", "gap", ["form"]),
        ("noisy", "level", ["group_name"]),
        ("noisy", "share", ["item"]),
        ("noisy", "shift", []),
        ("mh", "alpha", ["group_name", "item"]),
    ],
)
def test_the_sd_is_within_each_item_and_group(groups_lab, study, analysis, name, by):
    stored = values_of(groups_lab, study, analysis, name).dropna(subset="value")
    place = ["condition_id", "form", "position", "group_name"]
    within = stored.groupby(place, dropna=False).value
    stored["square"] = (stored.value - within.transform("mean")) ** 2
    stored["degrees"] = 1 - 1 / within.transform("size")
    by = [*by, "condition_id"]
    expected = stored.groupby(by)[["value", "square", "degrees"]].mean()
    found = summary(groups_lab, study, name=name, analysis=analysis, by=by)
    found = found.set_index(by).sort_index()
    assert found.index.tolist() == expected.index.tolist()
    assert found["mean"].tolist() == pytest.approx(expected.value.tolist())
    assert found.sd.tolist() == pytest.approx(np.sqrt(expected.square / expected.degrees).tolist())


def test_the_replication_is_the_unit_of_the_error(groups_lab):
    stored = values_of(groups_lab, "redrawn", "noisy", "shift")
    [row] = difdb.estimates("redrawn", name="shift", analysis="noisy", db=groups_lab)
    expected = mean_with_error(stored.groupby("replication").value.mean())
    assert [row["mean"], row["mean_mcse"]] == pytest.approx(expected)


@pytest.mark.parametrize("study", ["fixed", "redrawn"])
def test_the_designs_truth_follows_each_group_and_replication(groups_lab, study, tmp_path):
    stored = values_of(groups_lab, study, "means", "shift").merge(
        frame("SELECT * FROM group_results WHERE analysis = 'mh'", groups_lab),
        on=["condition_id", "replication", "position", "group_name"],
    )
    error = (stored.value + stored.p_difference)[stored.dif_type != "none"]
    question = {"name": "shift", "where": "kind = detection", "weight": "tests"}
    found = summary(groups_lab, study, **question).set_index("analysis")
    assert found.bias["means"] == pytest.approx(error.mean())
    assert np.isnan(found.bias["noisy"])
    found = summary(groups_lab, study, truth={"means": 0}, **question).set_index("analysis")
    assert found.bias["means"] == found["mean"]["means"]

    difdb.export(study, tmp_path / "raw.csv", estimates=True, analysis="means", db=groups_lab)
    exported = pd.read_csv(tmp_path / "raw.csv").query("name == 'shift' and dif_type != 'none'")
    assert (exported.value - exported.truth).mean() == pytest.approx(error.mean())


def test_a_generators_truth_follows_each_replication(tmp_path):
    design = {"name": "drawn", "seed": 1, "replications": 150}
    design |= {"generator": {"function": "drawn_gap"}, "analyses": {"means": {"method": "means"}}}
    found = summary(complete(design, str(tmp_path / "lab.sqlite")), "drawn").set_index("name")
    for name in "gap", "share", "level":  # each is unbiased
        assert abs(found.bias[name]) < 3.5 * found.bias_mcse[name]
    # Two means of 160 answers each, whose chances are 0.6 and 0.3 to 0.6.
    assert found.error_sd["gap"] == pytest.approx(0.0548, abs=3.5 * found.error_sd_mcse["gap"])
    assert found.sd["gap"] > 1.5 * found.error_sd["gap"]


def test_chosen_anchors_are_true_where_there_is_no_dif(sqlite_groups):
    question = {"name": "in_anchor", "by": ["group", "dif_type"], "where": "size > 0 and n = 120"}
    found = summary(sqlite_groups, "fixed", **question).set_index(["group", "dif_type"])
    assert found.truth.tolist() == [1, 0, 1, 0]
    assert (found["mean"].round() == found.truth).all()


def test_a_comparison_is_paired(groups_lab):
    a, b = (values_of(groups_lab, "fixed", each, "gap") for each in ("means", "noisy"))
    pairs = a.merge(b, on=["condition_id", "replication"]).dropna(subset="value_x")
    pairs = pairs[pairs.condition_id == a.condition_id.min()]
    question = {"name": "gap", "truth": 0.01, "where": f"condition_id = {a.condition_id.min()}"}
    found = difdb.compare("fixed", "means", "noisy", db=groups_lab, **question).to_pandas()
    found = found.set_index("figure")
    count = len(pairs)
    widened = np.array([1, np.sqrt(16 / 15 * (count - 1) / count)])
    assert found.loc["bias", ["difference", "mcse"]].tolist() == pytest.approx(
        mean_with_error(pairs.value_x - pairs.value_y) * widened
    )
    squares = (pairs[["value_x", "value_y"]] - 0.01) ** 2
    rmse = np.sqrt(squares.mean())
    linear = squares.value_x / (2 * rmse.value_x) - squares.value_y / (2 * rmse.value_y)
    assert found.loc["rmse", ["difference", "mcse"]].tolist() == pytest.approx(
        [rmse.value_x - rmse.value_y, mean_with_error(linear)[1] * widened[1]]
    )
    assert found.value_b["sd"] == pytest.approx(pairs.value_y.std())
    assert found.loc["bias", ["count", "unpaired"]].tolist() == [count, 16 - count]


@pytest.mark.parametrize("study", ["fixed", "redrawn"])
def test_the_export_has_the_rows_of_the_view(groups_lab, study, tmp_path):
    difdb.export(study, tmp_path / "raw.parquet", estimates=True, db=groups_lab)
    names = "condition_id, replication, analysis, name, item, group_name, form, value, se, p_value"
    expected = frame(f"SELECT {names} FROM estimates WHERE study = '{study}'", groups_lab)
    found = pd.read_parquet(tmp_path / "raw.parquet")[expected.columns]
    assert sorted(found.to_csv(index=False).split()) == sorted(expected.to_csv(index=False).split())


def test_a_row_says_what_it_pools_and_leaves_out(sqlite_groups):
    notes = " ".join(difdb.estimates("fixed", db=sqlite_groups).notes)
    assert "rows of shift pool the items and groups" in notes
    assert "some values of gap by means could not be computed" in notes
    assert "rows average over n, size" in notes


def test_cells_that_share_their_data_need_one_truth(tmp_path):
    design = FIXED | {"replications": 2, "rules": {}, "analyses": {"means": {"method": "means"}}}
    design["factors"] = {"n": [30], "size": [0], "which": {"1": [3], "2": [4]}}
    design["dif"] = [{"items": "$which", "b": "$size"}]
    db = complete(design, str(tmp_path / "lab.sqlite"))
    with pytest.raises(difdb.InputError, match="differs between cells that share"):
        difdb.estimates(name="gap", truth="which", db=db)
    assert difdb.estimates(name="gap", truth="which", where="which = 2", db=db).column("truth") == [
        2
    ]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"name": "gaap"}, "Did you mean 'gap'"),
        ({"name": "mh_z"}, r'keep = \["mh_z"\]'),
        ({"name": "effect"}, "rates --effects"),
        ({"analysis": "gmh"}, "keep no estimates"),
        ({"name": "gap", "by": "item"}, "no estimate of an item"),
        ({"name": "gap", "where": "kind = detection"}, "no estimate of an item"),
        ({"name": "gap", "truth": "b"}, "unknown 'b'"),
        ({"name": "gap", "truth": "sise"}, "Did you mean 'size'"),
        ({"name": "gap", "truth": "n.real"}, "not arithmetic"),
        ({"name": "gap", "truth": {"mh": 0}}, "no analysis 'mh' has this estimate"),
        ({"truth": 0}, "Choose it with --name"),
    ],
)
def test_bad_questions_are_refused(sqlite_groups, question, message):
    with pytest.raises(difdb.InputError, match=message):
        difdb.estimates("fixed", db=sqlite_groups, **question)


def test_the_command_prints_each_figure_with_its_error(sqlite_groups, tmp_path):
    truth = "noisy=ifelse(group == 'north', 0.25, 0)"
    arguments = "fixed", "--name", "shift", "--truth", truth, "--by", "group"
    printed = difdb_command("estimates", *arguments, "--db", sqlite_groups, cwd=tmp_path).stdout
    [row] = difdb.estimates(
        "fixed", name="shift", analysis="noisy", where="group = north", truth=0.25, db=sqlite_groups
    )
    assert f"{row['bias']:.3f} ({row['bias_mcse']:.3f})" in printed


def test_the_true_odds_ratio_is_that_of_each_group_at_equal_ability(sqlite_groups):
    stored = values_of(sqlite_groups, "redrawn", "mh", "alpha").merge(
        frame("SELECT * FROM group_results WHERE analysis = 'mh'", sqlite_groups),
        on=["condition_id", "replication", "position", "group_name"],
    )
    assert stored.truth.max() > 10
    assert stored.truth.tolist() == pytest.approx(np.exp(1.7 * stored.b_difference).tolist())


def test_a_regression_of_an_estimate_counts_the_values_that_it_leaves_out(groups_lab):
    asked = {"db": groups_lab, "name": "gap", "analysis": "means"}
    [summary] = difdb.estimates("fixed", **asked)
    fit = difdb.regress("fixed", formula="mean ~ 1", **asked)
    assert summary["undefined"] > 1
    assert any(f"{summary['undefined']} values left out" in note for note in fit.notes)
