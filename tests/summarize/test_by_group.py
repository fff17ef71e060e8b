"""Tests of each focal group, scored against that group's truth."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable

import difdb
from tests.summarize.groups_lab import ESTIMATORS, FIXED, complete, frame

DATA_SET = ["condition_id", "replication", "form"]
STUDIES = pytest.mark.parametrize("study", ["fixed", "redrawn"])


def tests_of(db, study, analysis="mh"):
    query = f"SELECT * FROM group_results WHERE study = '{study}' AND analysis = '{analysis}'"
    found = frame(query, db).astype({"is_dif": bool})
    return found.assign(flagged=found.p_value <= 0.05)


tests_of.__test__ = False


def rates_of(db, study, **options):
    return difdb.rates(study, db=db, weight="tests", **options).to_pandas()


def test_a_groups_test_is_that_of_its_persons_and_the_reference_groups(sqlite_groups):
    stored = tests_of(sqlite_groups, "fixed").query("replication == 2 and group_name == 'south'")
    condition = int(stored.condition_id.max())
    persons = difdb.responses("fixed", condition=condition, replication=2, db=sqlite_groups)
    persons = persons.to_pandas().query("group != 'north'")
    scores = persons.iloc[:, -6:]
    for row in stored.query("condition_id == @condition").itertuples():
        right = pd.Categorical(scores.iloc[:, row.position - 1], [1, 0])
        group = pd.Categorical(persons.group, ["reference", "south"])
        counts = pd.crosstab(scores.sum(axis=1).to_numpy(), [group, right], dropna=False)
        tables = [each for each in counts.to_numpy().reshape(-1, 2, 2) if each.sum() > 1]
        assert row.effect == pytest.approx(-2.35 * StratifiedTable(tables).logodds_pooled)


def test_an_item_has_dif_only_for_the_groups_that_the_design_gives_it(sqlite_groups):
    stored = tests_of(sqlite_groups, "fixed").query("is_dif")
    found = set(zip(stored.group_name, stored.position, stored.b_difference, strict=True))
    assert found == {("north", 1, 0.8), ("south", 1, 1.5), ("south", 2, 1.5)}


@STUDIES
@pytest.mark.parametrize("by", [[], ["group"], ["group", "item"], ["b_difference"]])
def test_rates_count_each_group_against_its_own_truth(groups_lab, study, by):
    stored = tests_of(groups_lab, study).rename(columns={"group_name": "group"})
    stored["kind"] = np.where(stored.is_dif, "detection", "false_positive")
    expected = stored.groupby([*by, "kind"]).flagged.agg(["sum", "size"])
    found = rates_of(groups_lab, study, by=by).query("analysis == 'mh'")
    found = found.set_index([*by, "kind"]).sort_index()
    assert found.index.tolist() == expected.index.tolist()
    assert found[["flagged", "tests"]].to_numpy().tolist() == expected.to_numpy().tolist()


@STUDIES
def test_an_overall_test_beside_them_keeps_its_rates_and_has_no_group(groups_lab, study):
    alone = rates_of(groups_lab, study, analysis="gmh")
    beside = rates_of(groups_lab, study, by="group").query("analysis == 'gmh'")
    assert beside.group.isna().all()
    assert beside[["rate", "mcse", "tests"]].to_numpy() == pytest.approx(
        alone[["rate", "mcse", "tests"]].to_numpy()
    )


def test_a_method_that_leaves_a_group_out_gets_no_credit_for_its_dif(sqlite_groups):
    # Only the south has DIF here, and the method looks only at the north.
    found = rates_of(sqlite_groups, "redrawn", analysis="north_only", by="group")
    assert found[["group", "kind"]].to_numpy().tolist() == [["north", "false_positive"]]


@STUDIES
def test_an_adjustment_takes_all_the_tests_of_a_data_set(groups_lab, study):
    stored = tests_of(groups_lab, study).dropna(subset="p_value")
    stored = stored.sort_values("p_value")
    left = stored.groupby(DATA_SET).cumcount(ascending=False) + 1
    stored["flagged"] = stored.p_value * left <= 0.05
    expected = stored.groupby(DATA_SET).flagged.cummin()[stored.group_name == "south"].sum()
    found = rates_of(groups_lab, study, analysis="mh", adjust="holm", where="group = south")
    assert found.flagged.sum() == expected > 0


@STUDIES
@pytest.mark.parametrize("by", [[], ["group_name"]])
def test_measures_take_a_data_sets_tests_or_each_groups(groups_lab, study, by):
    def measures(tests):
        with_dif, clean = (tests.p_value[tests.is_dif == x].fillna(2).to_numpy() for x in (1, 0))
        wins = (np.sign(clean - with_dif[:, None]) + 1) / 2
        return pd.Series(
            {
                "fdr": (tests.flagged & ~tests.is_dif).sum() / max(tests.flagged.sum(), 1),
                "all_right": (tests.flagged == tests.is_dif).all() * 1.0,
                "auc": wins.mean() if wins.size else np.nan,
            }
        )

    stored = tests_of(groups_lab, study).assign(everything=0)
    each = stored.groupby([*by, "everything", *DATA_SET])[["p_value", "flagged", "is_dif"]]
    expected = each.apply(measures).groupby([*by, "everything"]).mean()
    for measure in expected:
        found = rates_of(groups_lab, study, analysis=["mh", "gmh"], measure=measure, by=by)
        found = found.query("analysis == 'mh'").rate
        assert found.tolist() == pytest.approx(expected[measure].dropna().tolist())


def test_a_rule_takes_an_overall_test_for_each_group(groups_lab):
    stored = tests_of(groups_lab, "fixed")
    overall = frame("SELECT * FROM results WHERE analysis = 'gmh'", groups_lab)
    both = stored.merge(overall, on=["condition_id", "replication", "position"])
    expected = (both.flagged & (both.p_value_y <= 0.05)).groupby(both.is_dif_x).sum().tolist()
    for options in {}, {"where": "b > -9"}:  # from the tallies, and from the statistics
        found = rates_of(groups_lab, "fixed", analysis="protected", **options)
        assert found.flagged.tolist()[::-1] == expected


def test_size_adjusted_power_takes_the_clean_tests_of_all_groups(sqlite_groups):
    question = {"size_adjusted": True, "alpha": 0.25, "by": ["condition_id", "group"]}
    found = rates_of(sqlite_groups, "fixed", analysis=["mh", "gmh"], **question)
    stored = tests_of(sqlite_groups, "fixed").fillna({"p_value": 1})
    for row in found.query("analysis == 'mh'").itertuples():
        own = stored[stored.condition_id == row.condition_id]
        limits = np.quantile(own.p_value[~own.is_dif], [0.24, 0.26])
        with_dif = own.p_value[own.is_dif & (own.group_name == row.group)]
        assert (with_dif < limits[0]).mean() <= row.rate <= (with_dif <= limits[1]).mean()
    assert set(found.query("analysis == 'mh'").group) == {"north", "south"}


def test_effects_and_cut_offs_serve_each_group(groups_lab):
    stored = tests_of(groups_lab, "fixed").query("is_dif")
    question = {"analysis": "mh", "by": "group", "where": "kind = detection"}
    found = rates_of(groups_lab, "fixed", true_effect="-4 * a * b_difference", **question)
    errors = (stored.effect + 4 * stored.b_difference).groupby(stored.group_name).mean()
    assert found.effect_bias.tolist() == pytest.approx(errors.tolist())
    found = rates_of(groups_lab, "fixed", min_effect=[2, 4], **question)
    size = stored.effect.abs().mask(stored.status == "infinite_effect", np.inf)
    expected = [(size >= cut).groupby(stored.group_name).sum().tolist() for cut in (2, 4)]
    assert found.flagged.tolist() == expected[0] + expected[1]


def test_tests_by_group_are_compared_with_each_other_only(sqlite_groups):
    found = difdb.compare("fixed", "mh", "north_only", by="group", db=sqlite_groups).to_pandas()
    own = difdb.rates("fixed", analysis="mh", where="group = north", db=sqlite_groups)
    assert set(found.group) == {"north"}
    assert found.rate_a.tolist() == pytest.approx(own.column("rate"))
    with pytest.raises(difdb.InputError, match="share no tests"):
        difdb.compare("fixed", "mh", "gmh", db=sqlite_groups)


@STUDIES
def test_the_export_has_the_rows_of_both_views(groups_lab, study, tmp_path):
    difdb.export(study, tmp_path / "raw.parquet", db=groups_lab)
    names = "condition_id, replication, analysis, position, p_value, dif_type, b_difference"
    expected = frame(
        f"SELECT {names}, group_name FROM group_results WHERE study = '{study}' UNION ALL "
        f"SELECT {names}, NULL FROM results WHERE study = '{study}'",
        groups_lab,
    )
    found = pd.read_parquet(tmp_path / "raw.parquet")[expected.columns]
    assert sorted(found.to_csv(index=False).split()) == sorted(expected.to_csv(index=False).split())


@STUDIES
def test_a_study_and_its_copy_verify(sqlite_groups, postgres_groups, study):
    for db in sqlite_groups, postgres_groups:
        assert not difdb.verify(study, db=db, sample=4, workers=1, methods_from=ESTIMATORS).rows


def test_a_factor_called_group_stays_a_factor(tmp_path):
    design = FIXED | {"replications": 2, "analyses": {"mh": FIXED["analyses"]["mh"]}, "rules": {}}
    design["factors"] = {"n": [60], "size": [1], "group": [0.5, 0.9]}
    design["dif"] = [{"items": [1], "b": "$group"}, {"items": [2], "b": "$size"}]
    db = complete(design, str(tmp_path / "lab.sqlite"))
    found = rates_of(db, "fixed", by=["group", "group_name"], where="group > 0.6")
    assert set(zip(found.group, found.group_name, strict=True)) == {(0.9, "north"), (0.9, "south")}


def test_a_note_names_the_analyses_that_a_group_leaves_out(sqlite_groups):
    found = difdb.rates("fixed", where="group = north", analysis=["mh", "gmh"], db=sqlite_groups)
    assert set(found.column("analysis")) == {"mh"}
    assert "the tests of gmh are of all groups at once" in " ".join(found.notes)


def test_a_misspelt_group_is_refused(sqlite_groups):
    with pytest.raises(difdb.InputError, match="Did you mean 'north'"):
        difdb.rates("fixed", where="group != nort", db=sqlite_groups)
