"""The two founding papers, run in full, and what `reproduce` does to a stored study."""

import re
from math import hypot

import pandas
import pytest
from scipy import stats
from statsmodels.formula.api import ols

import difdb
from difdb.workflows.papers import read_paper


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    return tmp_path_factory.mktemp("papers") / "papers.sqlite"


@pytest.fixture(scope="module")
def kennedy(papers):
    return difdb.reproduce("kennedy-1994", db=papers)


@pytest.fixture(scope="module")
def mazor(papers):
    return difdb.reproduce("mazor-1993", db=papers)


def published(reproduction, table, analysis, alpha):
    rows = [row for row in reproduction.table if row["table"].startswith(table)]
    return [
        100 * row["published"]
        for row in rows
        if (row["analysis"], row["alpha"]) == (analysis, alpha)
    ]


def test_kennedy_is_reproduced(kennedy):
    assert kennedy.agrees, kennedy.verdict
    assert len(kennedy.table) == 4 * (5 + 3 + 2 + 4 + 4 + 2 + 11)


def test_rebuilt_tables_are_those_that_the_thesis_prints(kennedy):
    printed = {
        "Table 10": [12.16, 24.25, 43.26, 53.78, 61.5],
        "Table 15": [12.49, 32.72, 48.07, 71.98],
        "Table 17: false positives by group": [3.28, 4.28, 5.49, 6.19, 7.41],
    }
    for table, figures in printed.items():  # the thesis's own sums are off by a few tenths
        assert published(kennedy, table, "mh", 0.05) == pytest.approx(figures, abs=0.5)


def test_kennedys_regressions_and_finding_are_reproduced(kennedy, papers):
    compared = {(x["analysis"], x["alpha"], x["term"]): x for x in list(kennedy.regressions)[:23]}
    assert compared["mh", 0.05, "p_difference:n"]["published"] == 0.767
    assert compared["mh", None, "p_difference"]["published"] == -9.789
    assert len(kennedy.regressions) == 4 * 5 + 3 + 4 + 4 and all(
        kennedy.regressions.column("agrees")
    )
    assert "Confirmed: the p-value difference predicts detection better" in kennedy.verdict

    # The same fit by statsmodels, on our rates and the p-value differences that the thesis prints.
    keys = ["percent_dif", "n", "dif_size", "a", "b"]
    question = {"where": "kind = detection", "analysis": "mh", "alpha": 0.05}
    ours = difdb.rates("kennedy-1994", db=papers, by=[*keys, "item"], **question).to_pandas()
    printed = pandas.DataFrame(read_paper("kennedy-1994").cells["detection"].figures)
    ours = ours.merge(printed[[*keys, "p_difference"]].drop_duplicates(keys))
    fit = ols("I(100 * rate) ~ p_difference * n", ours).fit()
    terms = "intercept", "p_difference", "n", "p_difference:n", "r_squared"
    assert fit.nobs == 360
    assert [compared["mh", 0.05, term]["estimate"] for term in terms] == pytest.approx(
        [*fit.params, fit.rsquared]
    )


def test_r_squared_is_compared_as_at_the_papers_number_of_replications(tmp_path):
    found = difdb.reproduce("kennedy-1994", db=tmp_path / "few.sqlite", replications=20)
    assert found.agrees, found.verdict
    [delta] = [x for x in found.regressions if x["alpha"] is None and x["term"] == "r_squared"]
    asked = {"formula": "mean_effect ~ p_difference", "analysis": "mh"}
    raw = difdb.regress(db=tmp_path / "few.sqlite", **asked).column("r_squared")[0]
    assert raw < delta["published"] - 4 * delta["mcse"] < delta["estimate"]


def test_kennedy_fails_with_the_wrong_scale(tmp_path):
    [file] = difdb.new(tmp_path / "edited.toml", source="kennedy-1994")
    file.write_text(file.read_text().replace("scale = 1.7", "scale = 1"))
    found = difdb.reproduce(
        "kennedy-1994", db=tmp_path / "lab.sqlite", design=file, replications=20
    )
    assert not found.agrees and found.verdict.startswith("DOES NOT AGREE")


def test_rates_give_kennedys_appendix_with_mean_delta(kennedy, papers):
    table_18 = difdb.rates(
        "kennedy-1994",
        db=papers,
        by=["p_difference", "n"],
        where="percent_dif = 9 and kind = detection",
        analysis="mh",
        alpha=0.05,
        effects=True,
    )
    assert len(table_18) == 24 * 5
    for row in table_18:  # the thesis's regression of delta on the p-value difference
        assert row["mean_effect"] == pytest.approx(0.025 - 9.789 * row["p_difference"], abs=0.45)


def test_mazor_is_reproduced_with_core_and_studied_items_apart(mazor):
    assert mazor.agrees, mazor.verdict
    assert published(mazor, "Table 1", "mh_split", 0.01) == pytest.approx([76, 82])
    core = [row for row in mazor.table if "core" in row["table"]]
    assert len(core) == 4 and {row["published"] for row in core} == {None}


def test_the_limit_of_agreement_is_students_and_z_has_the_error_of_both_studies(mazor):
    compared = [row for row in mazor.table if row["z"] is not None]
    level = 0.01 / len(compared)
    limit = float(re.search(r"limit ([\d.]+)", mazor.verdict)[1])
    # Each figure rests on one or two conditions of 20 replications.
    assert stats.t.isf(level / 2, 38) - 0.05 <= limit <= stats.t.isf(level / 2, 19) + 0.05
    for row in compared:
        error = hypot(row["mcse"], row["published_se"])
        assert row["z"] == pytest.approx((row["rate"] - row["published"]) / error)


def test_rates_give_mazors_table_2_and_pool_forms_by_item(mazor, papers):
    question = {"db": papers, "analysis": "mh_split"}
    by = ["a_difference", "b_difference", "b", "a"]
    table_2 = difdb.rates(
        "mazor-1993", by=by, where="focal_mean = 0 and block = studied", **question
    )
    assert len(table_2) == 400 and set(table_2.column("tests")) == {20}
    core = difdb.rates("mazor-1993", by="item", where="focal_mean = 0 and block = core", **question)
    assert len(core) == 59 and set(core.column("tests")) == {25 * 20}


def test_too_few_replications_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(difdb.InputError, match="--replications 20"):
        difdb.reproduce("mazor-1993", db=tmp_path / "lab.sqlite", replications=1)
    assert not list(tmp_path.iterdir())


def small_kennedy(path, *edits):
    [file] = difdb.new(path, source="kennedy-1994")
    text = file.read_text().replace("replications = 100", "replications = 20")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)
    return file


def test_amendments_stay_and_only_the_papers_conditions_are_compared(tmp_path):
    db = tmp_path / "lab.sqlite"
    before = difdb.reproduce("kennedy-1994", db=db, replications=20)
    edit = small_kennedy(
        tmp_path / "edit.toml",
        ("[factors]\n", "[factors]\nimpact = [0, -1]\n"),
        ("[groups.focal]\n", '[groups.focal]\nability = { mean = "$impact" }\n'),
    )
    difdb.register(edit, db=db)
    after = difdb.reproduce("kennedy-1994", db=db, replications=20)
    assert after.table.column("rate") == pytest.approx(before.table.column("rate"))
    assert difdb.register(edit, db=db, dry_run=True).changes == ()
    with pytest.raises(difdb.InputError, match="varies impact, and the paper did not"):
        difdb.reproduce("kennedy-1994", db=db, design=edit)


def test_an_edit_that_conflicts_is_neither_replaced_nor_taken_for_the_paper(tmp_path):
    db = tmp_path / "lab.sqlite"
    edit = small_kennedy(tmp_path / "edit.toml", ("scale = 1.7", "scale = 1"))
    difdb.register(edit, db=db)
    with pytest.raises(difdb.InputError, match="is an edit of the paper's design"):
        difdb.reproduce("kennedy-1994", db=db)
    assert difdb.register(edit, db=db, dry_run=True).changes == ()


def test_replications_are_raised_to_the_bundled_count_and_never_lowered_unasked(tmp_path):
    for stored, expected in (5, 20), (22, 22):
        db = tmp_path / f"{stored}.sqlite"
        difdb.register("mazor-1993", db=db, replications=stored)
        difdb.reproduce("mazor-1993", db=db)
        assert set(difdb.rates(db=db, by="focal_mean").column("replications")) == {expected}
