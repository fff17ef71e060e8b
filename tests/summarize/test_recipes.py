"""Every query of docs/recipes.md, on both databases, against difdb's own answers or pandas."""

import re
from pathlib import Path

import pandas
import pytest

import difdb
from tests.r import rscript
from tests.test_docs import EXAMPLE, run_commands

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^## ([^\n]+)\n(?:(?!^## ).)*?```sql\n(.*?)```", PAGE, re.S | re.M))
BOTH = ["kennedy-1994", "kennedy-1994-printed"]
MH = {"analysis": "mh", "alpha": 0.05}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def kennedy(request, tmp_path_factory):
    db = tmp_path_factory.mktemp("recipes") / "lab.sqlite"
    if request.param == "postgres":
        db = request.getfixturevalue("postgres").new_database()
    difdb.register("kennedy-1994", db=db, replications=3)
    difdb.run(db=db)
    difdb.import_rates("kennedy-1994", db=db)
    return db, difdb.sql("SELECT * FROM results", db=db).to_pandas()


def rates(db, kind, by, studies="kennedy-1994", **options):
    return difdb.rates(studies, db=db, where=f"kind = {kind}", by=by, **MH | options).to_pandas()


def with_an_option(*_):
    rows = [(name, "lr_uniform", 40, 100, 800, external) for external, name in enumerate(BOTH)]
    return pandas.DataFrame(rows)


def by_factor(db, _):
    found = rates(db, "detection", "n")
    return found.assign(variance=found["mcse"] ** 2)[["n", "rate", "variance"]]


def factor_columns(db, _):
    columns = ["condition_id", "n", "dif_size"]
    return rates(db, "detection", columns)[columns]


def variance(db, _):
    found = rates(db, "false_positive", "condition_id", alpha=0.1)
    return found.assign(variance=found["mcse"] ** 2)[["condition_id", "rate", "variance"]]


def bonferroni(db, _):
    asked = {"where": "kind = false_positive", "alpha": 0.05 / 66, "familywise": True}
    return (
        difdb.rates(BOTH[0], db=db, **asked)
        .to_pandas()[["analysis", "rate"]]
        .sort_values("analysis")
    )


def classes(_, results):
    rows = results.query("analysis == 'mh'")
    return rows.groupby(["b_difference", "effect_class"]).size().reset_index()


def disagreements(db, _):
    asked = {"alpha": 0.05, "where": "kind = detection"}
    found = difdb.compare("kennedy-1994", "mh", "lr_uniform", db=db, **asked)
    return found.to_pandas()[["only_a", "only_b"]]


def mean_delta(db, _):
    found = rates(db, "detection", "p_difference", effects=True, weight="tests")
    return found[["p_difference", "mean_effect", "infinite_effects"]]


def worst_items(db, _):
    found = rates(db, "false_positive", ["item", "a", "b"], weight="tests")
    found = found.sort_values(["rate", "a", "b", "item"], ascending=[False, True, True, True])
    return found[["item", "a", "b", "rate"]].head(5)


def across_studies(db, _):
    found = rates(db, "false_positive", ["focal_n", "ability_gap"], BOTH)
    keys = ["study", "analysis", "focal_n", "ability_gap"]
    return found.sort_values(keys)[[*keys, "rate"]]


def smallest_size(db, _):
    found = rates(db, "detection", ["b_difference", "focal_n"], weight="tests")
    return found.query("rate >= 0.8").groupby("b_difference")["focal_n"].min().reset_index()


def statuses(_, results):
    counts = results.groupby(["analysis", "status"])["p_value"].agg(["count", "size"])
    return counts.assign(size=counts["size"] - counts["count"]).reset_index()


ANSWERS = [
    *(with_an_option, across_studies, by_factor, factor_columns, variance, bonferroni, classes),
    *(disagreements, mean_delta, worst_items, smallest_size, statuses),
]


def test_the_page_sets_up_its_database_and_reads_it_from_pandas_and_r(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, names = dict(EXAMPLE.findall(PAGE)), {}
    run_commands(blocks["sh"])
    exec(blocks["python"], names)
    names["engine"].dispose()
    assert len(names["items"]) == 40 * 66 * 3 * 2

    shown = 'cat("\\n", coef(fit), fit$se, sqrt(fit$sigma2))'
    theirs = rscript(blocks["r"] + shown, cwd=tmp_path).splitlines()[-1].split()
    ours = difdb.regress(formula="rate ~ focal_n", method="mh", alpha=0.05).to_pandas()
    figures = [*ours["estimate"], *ours["se"], ours["study_sd"][0], ours["condition_sd"][0]]
    assert figures[:4] == pytest.approx(list(map(float, theirs[:4])), rel=1e-4)
    assert figures[4:] == pytest.approx(list(map(float, theirs[4:])), abs=1e-4)


@pytest.mark.parametrize(("title", "answer"), list(zip(RECIPES, ANSWERS, strict=True)))
def test_a_recipe_gives_the_right_answer(kennedy, title, answer):
    found = difdb.sql(RECIPES[title], db=kennedy[0]).rows
    expected = answer(*kennedy).itertuples(index=False, name=None)
    assert found and list(map(tuple, found)) == [pytest.approx(row, abs=1e-10) for row in expected]
