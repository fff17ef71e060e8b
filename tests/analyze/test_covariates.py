"""`analyze` along the covariate columns of a response file."""

import csv
import io

import numpy as np
import pandas
import pytest

from difdb import InputError, analyze
from tests.cli.in_process import printed
from tests.methods.covariates.data import load
from tests.methods.references import BUNDLED, run

FILE = BUNDLED / "modern" / "moderated.csv"
BANDS = ["young", "adult", "mature", "old"]


@pytest.fixture
def exam():
    frame = pandas.read_csv(FILE)
    return frame.assign(band=frame["band"].map(dict(enumerate(BANDS, 1))))


def along(frame, column, method="score_test", **layout):
    option = "along" if method in ("score_test", "logistic") else "covariates"
    return analyze(frame, items="i*", method=method, options={option: column}, **layout)


def test_the_command_needs_no_group_and_gives_the_whole_test():
    arguments = ["analyze", str(FILE), "--items", "i*", "--method", "score_test,logistic"]
    text = printed(*arguments, "--set", "along=age", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["item"] for row in rows if row["flagged"].lower() == "true"] == ["i01", "i02"] * 2
    direct = run(load("moderated"), "score_test", along="age", model="2pl")
    assert float(rows[0]["whole_test"]) == pytest.approx(direct.test_estimates["whole_test"][0])
    assert float(rows[12]["b_covariate_score_se"]) > 0


def test_a_method_for_groups_says_that_it_needs_them(exam):
    with pytest.raises(InputError, match=r"mh compares groups here\. Give the options 'group' and"):
        analyze(exam, items="i*")


def test_words_are_nominal_until_their_order_is_given(exam):
    nominal = along(exam, "band")
    assert set(nominal.column("df")) == {6}
    assert "'band' is read as nominal: 'adult', 'mature', 'old', 'young'." in nominal.notes
    numbers = along(FILE, "band")
    assert along(FILE, "band", nominal="band").column("p_value") == pytest.approx(
        nominal.column("p_value"), rel=1e-2
    )
    assert along(exam, "band", order={"band": BANDS}).column("p_value") == numbers.column("p_value")
    factor = exam.assign(band=pandas.Categorical(exam["band"], BANDS, ordered=True))
    assert along(factor, "band").column("p_value") == numbers.column("p_value")


@pytest.mark.parametrize("method", ["score_test", "logistic", "mnlfa", "lasso"])
def test_persons_without_a_value_are_left_out_and_counted(exam, method):
    exam = exam.iloc[:400, :9].astype({"age": object})
    expected = along(exam.iloc[30:], "age", method)
    exam.loc[:29, "age"] = ["", "NA", "refused", -99, 999] * 6
    found = along(exam, "age", method, missing=[-99, "refused", "age=999"])
    assert found.column("statistic") == pytest.approx(expected.column("statistic"), rel=1e-3)
    assert set(found.column("persons")) == set(expected.column("persons"))
    assert any("30 person(s) have no value" in note for note in found.notes)


def test_each_category_gets_its_own_columns(exam):
    options = {"covariates": "group,band", "anchors": "i04:i12"}
    table = analyze(
        exam, group="group", reference="reference", ignore="age", method="mnlfa", options=options
    )
    assert {"d_group", "d_group_se", "d_band_old", "mean_band_young_se"} <= set(table.columns)
    assert table.column("d_group")[2] == pytest.approx(-0.8, abs=0.3)
    assert any(note.startswith("mnlfa: mean_group -0.") for note in table.notes)


@pytest.mark.parametrize(
    ("cell", "layout", "message"),
    [
        ("45+", {}, r"row 8, column 'age': '45\+' is not a number"),
        ("#REF!", {}, "row 8, column 'age': '#REF!' is no value"),
        (45, {"order": "age=45,46"}, "row 1, column 'age': '69.081' is not among the categories"),
        (45, {"order": "age"}, "has no categories for 'age'"),
        (45, {"nominal": "band"}, "'nominal' has 'band', but takes only covariates"),
    ],
)
def test_a_doubtful_covariate_is_refused(exam, cell, layout, message):
    exam = exam.astype({"age": object})
    exam.loc[7, "age"] = cell
    with pytest.raises(InputError, match=message):
        along(exam, "age", **layout)


def test_marks_for_thousands_an_empty_column_and_a_slip_are_pointed_out(exam):
    with pytest.raises(InputError, match="'2,763' may have a mark for thousands"):
        along(exam.assign(pay=[f"{40 * age:,.0f}" for age in exam["age"]]), "pay")
    with pytest.raises(InputError, match="'2 763' is not a number"):
        along(exam.assign(pay=[f"{40 * age:,.0f}".replace(",", " ") for age in exam["age"]]), "pay")
    with pytest.raises(InputError, match="column 'pay' has 0 value"):
        along(exam.assign(pay=None), "pay")
    exam.loc[3, "band"] = "yuong"
    assert any("Under 5 persons have 'yuong'" in note for note in along(exam, "band").notes)


def test_eighty_groups_are_taken_and_each_can_be_tested(exam):
    exam["school"] = np.arange(1000) % 80
    table = analyze(exam, group="school", reference=0, items="i*", method="score_test")
    assert set(table.column("df")) == {158}
    options = {"per_group": True, "model": "2pl"}
    each = analyze(
        exam,
        group="band",
        reference="old",
        items="i*",
        method=["mh", "irt_wald"],
        options=options,
    )
    assert each.column("focal") == np.repeat(["adult", "mature", "young"] * 2, 12).tolist()
    p_values, adjusted = each.column("p_value")[:36], each.column("p_holm")[:36]
    assert min(adjusted) == pytest.approx(36 * min(p_values))
