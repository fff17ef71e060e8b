"""What a row averages over, what it leaves out, and that no verdict comes from no evidence."""

import numpy as np
import pytest

import difdb
from difdb.report.rates_layout import comparison_tables, paper_tables
from tests.studies import complete, one, register, tamper

LOOSE = {"rules": None, "factors.share": None, "dif": [{"items": [1], "b": "$dif_size"}]}


@difdb.method(version="1")
def blind_when_small(responses, groups, rng):
    """Uniform p-values, but none for fewer than 100 persons."""
    p_value = rng.random(responses.shape[1]) if len(groups) >= 100 else np.full(8, np.nan)
    return {"statistic": p_value, "p_value": p_value}


@difdb.method(version="1")
def mostly_blind(responses, groups, rng):
    """A p-value of the right size for one test in fifty."""
    p_value = np.where(rng.random(8) < 0.02, rng.random(8), np.nan)
    return {"statistic": p_value, "p_value": p_value}


@difdb.method(version="1")
def wild_when_large(responses, groups):
    """Flags one item in four with 100 persons or more, and none otherwise."""
    p_value = np.where((np.arange(8) % 4 == 3) & (len(groups) >= 100), 0.001, 0.5)
    return {"statistic": p_value, "p_value": p_value}


@difdb.method(version="1")
def on_the_line(responses, groups):
    """The first items are exactly at a limit, and the others just short of it."""
    at_limit = np.arange(8) < 4
    p_value = np.where(at_limit, 0.05, np.nextafter(0.05, 1))
    effect = np.where(at_limit, -1.5, np.nextafter(1.5, 0))
    return {
        "statistic": p_value,
        "p_value": p_value,
        "effect": effect,
        "effect_class": at_limit * 1,
    }


@difdb.method(version="1")
def at_the_bands_edge(responses, groups, rng):
    """Flags 7.5% at .05, and has effects with an SD of 2."""
    p_value = rng.random(8) / 1.5
    return {"statistic": p_value, "p_value": p_value, "effect": rng.normal(0, 2, 8)}


def analyses(*names):
    return {"analyses": {name: {"method": name} for name in names}}


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    methods = analyses("mh", "blind_when_small", "mostly_blind", "wild_when_large")
    design = {"factors.n": [20, 30, 40, 90], "factors.dif_size": [0.9], "alphas": [0.05]}
    complete(folder / "lab.sqlite", folder, {**LOOSE, **methods, **design, "replications": 100})
    return folder / "lab.sqlite"


@pytest.mark.parametrize("options", [{}, {"undefined": "omit"}, {"familywise": True}])
def test_a_condition_without_a_statistic_has_no_rate_verdict_or_part_in_a_margin(blind, options):
    asked = {"db": blind, "analysis": "blind_when_small", "bradley": "liberal", **options}
    for row in (small := difdb.rates(where="n = 20", **asked)):
        assert row["undefined"] > 0
        assert [row[x] for x in ("rate", "mcse", "ci_low", "ci_high", "bradley")] == [None] * 5
    (_, shown), _ = paper_tables(small)
    assert shown.rows == [["-"]] and "no test gave a statistic" in shown.notes[0]
    margin, large = difdb.rates(**asked), difdb.rates(where="n = 90", **asked)
    for name in ("rate", "mcse", "ci_high", "bradley", "false_positive_rate", "replications"):
        assert margin.column(name) == large.column(name)
    assert any("no statistic for any test" in x and "3 conditions" in x for x in margin.notes)


def test_an_item_without_a_statistic_has_no_rate_in_the_view(blind):
    query = """SELECT f.total_n >= 100 AS is_large, COUNT(r.rate) AS rates, COUNT(*) AS items
        FROM item_rates r JOIN condition_facts f ON f.condition_id = r.condition_id
        WHERE r.analysis = 'blind_when_small' GROUP BY 1 ORDER BY 1"""
    small, large = difdb.sql(query, db=blind)
    assert small["items"] and small["rates"] == 0 and large["rates"] == large["items"]


def test_comparisons_regressions_and_null_checks_leave_such_conditions_out_too(blind):
    name = "blind_when_small"
    for pair in (("mh", name), (name, "mh")):
        whole, large, small = (
            difdb.compare("small", *pair, db=blind, where=x) for x in ((), "n = 90", "n = 20")
        )
        assert whole.column("difference") == large.column("difference")
        assert small.column("difference") == [None, None] and comparison_tables(small)
        assert any("no statistic for any test" in note for note in whole.notes)
    fit = difdb.regress(db=blind, formula="rate ~ 1", analysis=name)
    assert fit.column("estimate") == pytest.approx(large.column("rate_a")[:1])
    assert any("leaves out 3 observations" in note for note in fit.notes)
    [row] = difdb.null_check(db=blind, analysis=name, where="n = 20").tests
    assert (row["values"], row["undefined"], row["verdict"]) == (0, 700, None)


def test_undefined_tests_are_no_evidence_that_a_method_is_conservative(blind):
    asked = {"db": blind, "analysis": "mostly_blind", "where": "kind = false_positive"}
    [row] = difdb.rates(bradley="liberal", **asked)
    assert row["ci_high"] < 0.025 and row["bradley"] == "undecided"


def test_rows_name_the_factors_that_they_average_over(sqlite_lab):
    def notes(**options):
        return difdb.rates("fixed", db=sqlite_lab, analysis="lr", alpha=0.9, **options).notes

    told = "fixed: rows average over {}, with the same weight for each {}."
    assert notes() == (told.format("n, dif_size", "condition"),)
    assert notes(by="focal_n", weight="tests") == (told.format("dif_size", "test"),)
    assert notes(by="n", where="dif_size = 1") == notes(by="condition_id") == ()
    assert told.format("n", "condition") in (
        difdb.compare("fixed", "mh", "lr", db=sqlite_lab, by="dif_size").notes
    )
    nulls = difdb.null_check("fixed", db=sqlite_lab, by="n", analysis=["coin", "gap"]).tests
    assert "fixed: rows pool the data sets over dif_size." in nulls.notes
    assert "fixed: gap has no p-value to check." in nulls.notes
    failures = "SELECT COUNT(*) FROM failures WHERE study = 'fixed'"
    failed = f"coin raised an error in {one(sqlite_lab, failures)} of 120 replications"
    assert any(failed in note for note in nulls.notes)


def test_an_average_does_not_hide_an_inflated_condition(blind):
    found = difdb.rates(db=blind, where="kind = false_positive")
    [note] = [each for each in found.notes if "hides" in each]
    assert "of wild_when_large at 0.05, up to 28.6% in condition 4 (n = 90" in note
    assert not any("hides" in note for note in difdb.rates(db=blind, by="n").notes)


@pytest.fixture(scope="module")
def borderline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("borderline")
    design = {"factors.n": list(range(5, 155)), "factors.dif_size": [0], "alphas": [0.05]}
    complete(folder / "lab.sqlite", folder, {**LOOSE, **analyses("at_the_bands_edge"), **design})
    return folder / "lab.sqlite"


def test_chance_among_many_conditions_is_not_called_hidden_inflation(borderline):
    assert "inflated" in difdb.rates(db=borderline, by="n", bradley="liberal").column("bradley")
    [row] = found = difdb.rates(db=borderline, bradley="liberal")
    assert row["bradley"] == "undecided" and not any("hides" in note for note in found.notes)


def test_the_error_of_an_sd_is_that_of_normal_theory(borderline):
    [row] = difdb.rates(db=borderline, effects=True)
    assert row["effect_sd_mcse"] == pytest.approx(2 / np.sqrt(2 * 150 * 8 * 11), rel=0.1)
    assert row["effect_sd"] == pytest.approx(2, abs=4 * row["effect_sd_mcse"])


@pytest.mark.parametrize(
    ("replications", "verdict"), [(1, "undecided"), (9, "undecided"), (10, "inflated")]
)
def test_a_verdict_needs_ten_data_sets(tmp_path, replications, verdict):
    design = {**LOOSE, **analyses("on_the_line"), "factors.n": [20], "factors.dif_size": [0]}
    complete(db := tmp_path / "lab.sqlite", tmp_path, {**design, "replications": replications})
    [row] = difdb.rates(db=db, alpha=0.05, bradley="liberal")
    assert row["ci_high"] > 0.5 and row["bradley"] == verdict


def test_a_value_exactly_at_its_limit_is_flagged(db, tmp_path):
    design = {**LOOSE, **analyses("on_the_line"), "factors.n": [20], "factors.dif_size": [0]}
    complete(db, tmp_path, {**design, "alphas": [0.05], "replications": 16})
    for options in (
        {},  # from the tallies
        {"where": "b > -9"},  # from a scan, which skips larger p-values
        {"analysis": "all(on_the_line)"},
        {"min_effect": 1.5},
        {"min_effect": 1.5, "alpha": 0.9},
        {"effect_class": "B"},
        {"effect_class": "B", "alpha": 0.9},
    ):
        assert difdb.rates(db=db, **options).column("rate") == [0.5], options
    assert difdb.regress(db=db, formula="rate ~ 1").column("estimate") == pytest.approx([0.5])
    assert difdb.null_check(db=db).tests.column("rate") == [0.5]


def test_infinite_effects_are_counted_and_classed_also_where_no_class_was_stored(db, tmp_path):
    design = {"factors.n": [15], "factors.dif_size": [3], "replications": 60, "alphas": [0.05]}
    complete(db, tmp_path, {**LOOSE, **analyses("mh"), **design})
    tamper(db, "UPDATE statistics SET effect_class = NULL WHERE status = 5")
    last = "(SELECT MAX(outcome_id) FROM statistics WHERE status = 5 AND position = 1)"
    tamper(db, f"UPDATE statistics SET p_value = 0.05 WHERE position = 1 AND outcome_id = {last}")
    rows = difdb.sql("SELECT * FROM results WHERE is_dif", db=db).to_pandas()
    infinite = rows["status"] == "infinite_effect"
    large = (rows["effect_class"] == "C") | (infinite & (rows["p_value"] <= 0.05))
    assert 0 < (large & infinite).sum() < infinite.sum()
    asked = {"db": db, "where": "kind = detection"}
    [row] = difdb.rates(effect_class="C", **asked)
    assert (row["flagged"], row["undefined"]) == (large.sum(), rows["p_value"].isna().sum())
    [row] = difdb.rates(effect_class="C", adjust="holm", alpha=0.99, **asked)
    assert row["flagged"] == large.sum()  # the class goes by the p-value as it was
    [row] = difdb.rates(min_effect=100, **asked)
    assert row["flagged"] == infinite.sum()
    [row] = found = difdb.rates(effects=True, **asked)
    assert (row["infinite_effects"], row["finite_effects"]) == (
        infinite.sum(),
        rows["effect"].count(),
    )
    [(_, shown)] = paper_tables(found, fit=False)
    assert shown.column("mh infinite")[0].startswith(f"{infinite.sum()} / ")
    fit = difdb.regress(db=db, formula="mean_effect ~ 1")
    assert f"mh: mean effects leave out {infinite.sum()} infinite estimates." in fit.notes


def test_balanced_dif_does_not_cancel(tmp_path):
    design = {
        **analyses("mh", "logistic"),
        **{"factors.n": [300], "factors.dif_size": None, "alphas": [0.05]},
        "dif": [{"items": [4], "b": 0.8}, {"items": [6], "b": -0.8}],
    }
    complete(db := tmp_path / "lab.sqlite", tmp_path, {**LOOSE, **design})
    asked = {"db": db, "true_effect": {"mh": "-4 * a * b_difference"}}
    delta, unsigned = found = difdb.rates(where="kind = detection", **asked)
    against, favouring = difdb.rates(where="kind = detection", by="item", analysis="mh", **asked)
    assert delta["mean_effect"] is delta["effect_bias"] is None
    assert delta["effect_against_focal"] == pytest.approx(against["mean_effect"])
    assert delta["effect_for_focal_mcse"] == pytest.approx(favouring["effect_mcse"])
    assert delta["effect_against_focal"] < -2 < 2 < delta["effect_for_focal"]
    assert unsigned["mean_effect"] > 0
    [(_, shown)] = paper_tables(found, fit=False)
    assert {"mh effect against focal", "mh effect for focal", "logistic effect"} < {*shown.columns}
    for term, cancels in (("1", True), ("p_difference", False)):
        notes = difdb.regress(db=db, formula=f"mean_effect ~ {term}").notes
        assert any("cancel" in note for note in notes) == cancels


def test_a_computed_level_is_the_number_that_it_shows(tmp_path):
    design = {**LOOSE, **analyses("mh"), "factors.n": [40], "replications": 1, "alphas": [0.05]}
    complete(
        db := tmp_path / "lab.sqlite",
        tmp_path,
        {**design, "factors.dif_size": [0.2 * 3, 1 - 0.3 * 3]},
    )
    for column in ("dif_size", "b_difference"):
        for test, levels in (
            ("<= 0.6", {0.1, 0.6}),
            ("> 0.6", set()),
            ("= 0.6", {0.6}),
            (f"= {0.2 * 3}", {0.6}),
            ("!= 0.6", {0.1}),
        ):
            where = f"{column} {test} and kind = detection"
            assert set(difdb.rates(db=db, by="dif_size", where=where).column("dif_size")) == levels
    assert len(difdb.regress(db=db, formula="rate ~ C(dif_size)", at="dif_size = 0.6")) == 1


def test_rates_give_the_share_of_persons_dropped_or_say_that_it_is_unknown(db, tmp_path):
    design = {
        **LOOSE,
        **{
            "factors.n": [200],
            "factors.dif_size": [0],
            "factors.gaps": [0, 0.05],
            "alphas": [0.05],
        },
        **{f"groups.{group}.missing": {"rate": "$gaps"} for group in ("reference", "focal")},
        "analyses": {x: {"method": "mh", "missing": x} for x in ("exclude", "zero")},
    }
    complete(db, tmp_path, design)
    found = difdb.rates(db=db, by="gaps")
    share = 1 - 0.95**7  # of those who answered an item, with a gap in the other seven
    error = np.sqrt(share * (1 - share) / (380 * 12))
    assert found.column("persons_dropped") == [0, 0, pytest.approx(share, abs=4 * error), 0]
    assert "exclude persons dropped %" in paper_tables(found, fit=False)[0][1].columns
    margin = difdb.rates(db=db).column("persons_dropped")
    assert margin == pytest.approx([found.rows[2][-1] / 2, 0])
    assert "persons_dropped" not in difdb.rates(db=db, where="gaps = 0").columns

    tamper(db, "UPDATE progress SET dropped_count = 0, dropped_sum = 0")  # as after an upgrade
    assert difdb.rates(db=db, where="gaps = 0").notes == ()
    [note] = difdb.rates(db=db, by="gaps").notes
    assert "exclude dropped for missing responses is not known for 12 replications" in note
    complete(db, tmp_path, {**design, "factors.gaps": [0, 0.05, 0.01]})
    [none, unknown, new] = difdb.rates(db=db, by="gaps", analysis="exclude").column(
        "persons_dropped"
    )
    assert (none, unknown) == (0, None) and new > 0


def test_studies_may_be_given_as_a_list(tmp_path):
    db = tmp_path / "lab.sqlite"
    for name in "abc":
        register(db, tmp_path, {"name": name, "replications": 1})
    difdb.run(["a", "b"], db=db)
    difdb.db_rebuild(["a", "b"], db=db)
    assert difdb.status(["a", "c"], db=db).column("percent") == [100, 0]
    assert difdb.rates(["a", "b"], db=db) == difdb.rates("a", "b", db=db)
    assert set(difdb.null_check(("a",), "b", db=db).tests.column("study")) == {"a", "b"}
    with pytest.raises(difdb.InputError, match="list of studies is empty"):
        difdb.rates([], db=db)
    for of_one_study in (
        lambda: difdb.compare(["a", "b"], "mh", "lr", db=db),
        lambda: difdb.write_report(["a", "b"], tmp_path / "report.html", db=db),
        lambda: difdb.export(["a", "b"], tmp_path / "results.csv", db=db),
        lambda: difdb.show(["a", "b"], db=db),
        lambda: difdb.verify(["a", "b"], db=db),
        lambda: difdb.delete(["a", "b"], db=db),
    ):
        with pytest.raises(difdb.InputError, match="not the name of one study"):
            of_one_study()
