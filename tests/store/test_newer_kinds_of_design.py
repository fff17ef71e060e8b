"""Covariates, traits and many groups survive the database, and every command serves them."""

import csv

import numpy as np
import pytest

import difdb
from difdb.design import load_design
from difdb.model.study import FACT_COLUMNS
from difdb.simulate import generate
from tests.design.designs import as_dict, write
from tests.design.newer_kinds import NEWER_KINDS
from tests.studies import one, rate_rows, snapshot


def run(db, name, **changes):
    difdb.register(as_dict(**NEWER_KINDS[name] | changes), db=db)
    difdb.run(db=db, workers=1)


QUICK = "covariates", "traits"


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=() if x in QUICK else pytest.mark.slow) for x in NEWER_KINDS]
)
def test_it_is_copied_extended_verified_and_deleted(db, tmp_path, name):
    part = tmp_path / "part.sqlite"
    run(part, name, replications=2)
    difdb.copy("trial", db=part, to=db)
    run(db, name)
    [condition] = load_design(write(tmp_path, **NEWER_KINDS[name])).conditions
    assert {row[3] for row in snapshot(db)} == set(generate(condition, [1, 2, 3]).checksums)
    assert len(difdb.verify("trial", db=db, sample=None)) == 0
    facts = f"SELECT {', '.join(FACT_COLUMNS)} FROM condition_facts"
    assert difdb.sql(facts, db=db).rows == difdb.sql(facts, db=part).rows
    assert rate_rows(db) == rate_rows(db, where="form > 0")  # the tallies, and a scan
    assert len(difdb.show_items("trial", db=db)) >= condition.item_total
    difdb.delete("trial", db=db)
    left = "SELECT (SELECT COUNT(*) FROM covariate_items) + COUNT(*) FROM further_parameters"
    assert one(db, left) == len(difdb.db_check(db=db)) == 0


def test_dif_along_covariates_can_be_listed_queried_and_exported(db, tmp_path):
    run(db, "covariates")
    along = ["group+age", "group+pretest+class:sex", "none", "none"]
    along += ["group+age", "none", "pretest", "none"]
    query = "SELECT DISTINCT position, dif_along FROM results ORDER BY position"
    assert difdb.sql(query, db=db).column("dif_along") == along
    rates = difdb.rates(db=db, by="dif_along", analysis="by_sex")
    assert {row["dif_along"]: row["tests"] for row in rates} == {
        x: 3 * along.count(x) for x in along
    }
    difdb.export("trial", tmp_path / "results.csv", db=db)
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        assert [row["dif_along"] for row in csv.DictReader(file)][:8] == along

    stored = difdb.sql("SELECT * FROM covariate_dif ORDER BY position, contrast", db=db)
    shown = [row for row in difdb.show_items("trial", db=db) if row["contrast"]]
    assert stored.column("contrast")[:2] == ["each SD of age", "class is 2, where sex is m"]
    for key in "p_difference", "b_difference", "dif_type":
        assert {(x["item"], x["contrast"], x[key]) for x in shown} == {
            (x["item"], x["contrast"], x[key]) for x in stored
        }
    query = (
        "SELECT group_name, value FROM item_further_parameters WHERE position = 2 ORDER BY value"
    )
    assert difdb.sql(query, db=db).rows == [(None, 0.8), ("reference", 0.9)]


def test_responses_have_the_covariates_that_methods_see(tmp_path):
    run(db := tmp_path / "lab.sqlite", "covariates")
    table = difdb.responses("trial", db=db, replication=2)
    data = generate(load_design(as_dict(**NEWER_KINDS["covariates"])).conditions[0], [2]).forms[0]
    assert table.columns[:6] == ("group", "age", "sex", "pretest", "cluster", "plain_1")
    assert table.column("age") == data.covariates["age"][0].tolist()
    assert (
        table.column("sex") == np.array(["f", "m"])[data.covariates["sex"][0].astype(int)].tolist()
    )


FACTS = {
    "covariates": {
        "covariate_count": 4,
        "cluster_n": 10,
        "ability_icc": 0.2,
        "covariate_dif_share": 0.5,
    },
    "one group, redrawn": {"focal_n": 0, "ability_gap": None, "dif_item_share": 0.25},
    "traits": {"trait_count": 3, "testlet_count": 2, "dif_cell_share": 0.4, "impact_sd": 0},
    "booklets in many groups": {
        "booklet_count": 4,
        "items_per_person": 6,
        "smallest_n": 12,
        "impact_sd": pytest.approx(((0.25 + 130 * 0.25) / 132) ** 0.5),
        "dif_cell_share": pytest.approx(22 / 132 / 8),
    },
}


@pytest.mark.parametrize("name", FACTS)
def test_a_condition_has_the_facts_of_its_kind(tmp_path, name):
    difdb.register(as_dict(**NEWER_KINDS[name]), db=tmp_path / "lab.sqlite")
    [facts] = difdb.sql("SELECT * FROM condition_facts", db=tmp_path / "lab.sqlite")
    assert {key: facts[key] for key in FACTS[name]} == FACTS[name]


def test_a_factor_named_like_a_later_fact_stands_in_its_place(tmp_path):
    difdb.register(
        as_dict(factors={"cluster_n": [30]}, sizes="$cluster_n"), db=tmp_path / "a.sqlite"
    )
    difdb.run(db=tmp_path / "a.sqlite", workers=1)
    assert difdb.rates(db=tmp_path / "a.sqlite", by="cluster_n").column("cluster_n") == [30]


@pytest.mark.parametrize("analysis", ["by_sex", "on_pretest"])
def test_matching_on_a_covariate_is_as_on_the_column_of_a_file(tmp_path, analysis):
    run(db := tmp_path / "lab.sqlite", "covariates", sizes=200)
    difdb.export(difdb.responses("trial", db=db), file := tmp_path / "responses.csv")
    options = dict(NEWER_KINDS["covariates"]["analyses"][analysis])
    method = options.pop("method")
    found = difdb.analyze(
        file,
        group="group",
        reference="reference",
        items=["plain_1:credit_2"],
        method=method,
        options=options,
        as_scored=True,
    )
    query = f"SELECT * FROM results WHERE replication = 1 AND analysis = '{analysis}'"
    stored = difdb.sql(f"{query} ORDER BY position", db=db)
    assert stored.column("statistic") == pytest.approx(found.column("statistic"))
