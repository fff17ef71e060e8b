import numpy as np
import pandas
import pyreadstat
import pytest

from difdb import InputError
from difdb.files import Layout, read_responses

SCORES = np.random.default_rng(0).integers(0, 2, (40, 4))
SCORES[3, 1] = -1
ITEMS = ["q1", "q2", "q3", "größe"]


def frame(scores=SCORES, **further):
    table = pandas.DataFrame(scores, columns=ITEMS).where(scores >= 0)
    return table.assign(**{"sex": ["Male", "Female"] * 20} | further)


def changed(row, column, value, table=None):
    table = (frame() if table is None else table).astype(object)
    table.loc[row, column] = value
    return table


def read(tmp_path, table, suffix=".csv", save=None, **layout):
    path = tmp_path / f"exam{suffix}"
    if save:
        save(table, path)
    else:
        table.to_csv(path, index=False)
    return read_responses(path, Layout(**{"group": "sex", "reference": "Female"} | layout))


def assert_clean(found):
    np.testing.assert_array_equal(found.responses, SCORES)
    assert found.groups.tolist() == [1, 0] * 20
    assert (found.group_names, found.item_names) == (("Female", "Male"), tuple(ITEMS))
    assert found.has_missing
    assert found.categories.tolist() == [2] * 4


def as_long(table):
    return table.rename_axis("who").reset_index().melt(["who", "sex"], var_name="question")


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        (".csv", lambda t, p: t.to_csv(p, na_rep="NA")),
        (".csv", lambda t, p: t.to_csv(p, sep=";", decimal=",", encoding="cp1252", index=False)),
        (".csv", lambda t, p: t.to_csv(p, sep=" ", na_rep="NA", index_label=False)),
        (".csv", lambda t, p: t.rename(columns={"sex": " SEX "}).to_csv(p, encoding="utf-8-sig")),
        (".csv", lambda t, p: p.write_bytes(b"By sex\n\n" + t.to_csv().encode() + b"\n\n")),
        (".txt", lambda t, p: t.to_csv(p, sep="\t", encoding="utf-16", na_rep=".", index=False)),
        (".xlsx", lambda t, p: t.to_excel(p, startrow=2, startcol=1, index=False)),
        (".sav", pyreadstat.write_sav),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, suffix, save):
    assert_clean(read(tmp_path, frame(), suffix, save))


@pytest.mark.parametrize("reference", ["Female", 2])
def test_spss_labels_and_declared_missing_codes_are_used(tmp_path, reference):
    def save(table, path):
        labels = {"sex": {1: "Male", 2: "Female"}}
        pyreadstat.write_sav(table, path, variable_value_labels=labels, missing_ranges={"q2": [9]})

    assert_clean(
        read(tmp_path, frame(sex=[1, 2] * 20).fillna(9), ".sav", save, reference=reference)
    )


def test_a_workbook_with_two_tables_needs_a_choice(tmp_path):
    def save(table, path):
        with pandas.ExcelWriter(path) as book:
            table[:10].to_excel(book, sheet_name="pilot")
            table.to_excel(book, sheet_name="main")

    with pytest.raises(InputError, match="'pilot', 'main'"):
        read(tmp_path, frame(), ".xlsx", save)
    assert_clean(read(tmp_path, frame(), ".xlsx", save, sheet="main"))


def test_a_long_file_reads_like_the_wide_one(tmp_path):
    assert_clean(read(tmp_path, as_long(frame()).dropna(), long=["who", "question", "value"]))


def test_a_file_of_many_blocks_keeps_its_values_and_row_numbers(tmp_path):
    scores = np.tile(SCORES, (6000, 1))
    table = pandas.DataFrame(scores, columns=ITEMS).assign(sex=["Male", "Female"] * 120_000)
    np.testing.assert_array_equal(read(tmp_path, table, missing=[-1]).responses, scores)
    table.loc[230_000, "q3"] = 9
    with pytest.raises(InputError, match="row 230002, column 'q3'"):
        read(tmp_path, table, missing=[-1])


@pytest.mark.parametrize(
    ("table", "layout"),
    [
        (frame().fillna(9), {"missing": [9]}),
        (frame().fillna(-99), {"missing": ["-99.0"]}),
        (frame(q1=SCORES[:, 0] == 1), {}),
        (changed(3, "sex", " FEMALE"), {}),
        (frame(age=30), {"ignore": ["Age"]}),
        (frame(age=30), {"items": ["q1:größe"]}),
        (frame(age=30), {"items": ["q*", "größe"]}),
    ],
)
def test_codes_spellings_and_chosen_columns_give_the_same_scores(tmp_path, table, layout):
    assert_clean(read(tmp_path, table, **layout))


@pytest.mark.parametrize(
    ("table", "note"),
    [
        (frame(pupil=np.arange(40)), "'pupil', which identifies"),
        (frame(ID=[0, 1] * 20), "'ID', which identifies"),
        (frame(result=SCORES.clip(0).sum(axis=1)), "'result', which is the sum"),
        (frame(q9=None), "'q9', in which nobody has an answer"),
        (frame(Remarks="late"), "'Remarks', which holds remarks"),
        (frame(np.where(SCORES < 0, -1, SCORES + 1)), "from 1 to 2, counted as 0 to 1"),
        (changed(40, "q1", 25), "1 person(s) in none of the groups, the first in row 42"),
    ],
)
def test_what_is_left_out_or_recoded_is_reported(tmp_path, table, note):
    found = read(tmp_path, table)
    assert_clean(found)
    assert note in found.notes[0]


def test_partial_credit_items_stand_among_right_or_wrong_ones(tmp_path):
    assert read(tmp_path, frame(essay=[0, 1, 2, 3] * 10)).categories.tolist() == [2, 2, 2, 2, 4]
    assert read(tmp_path, changed(0, "q1", 3), scores=(0, 3)).categories.tolist() == [4, 2, 2, 2]


def test_focal_groups_are_sorted_or_chosen(tmp_path):
    table = frame(sex=["x10", "Female", "x1", "Male"] * 10)
    assert read(tmp_path, table).group_names == ("Female", "Male", "x1", "x10")
    chosen = read(tmp_path, table, focal=["x10"])
    assert chosen.groups.tolist() == [1, 0] * 10
    assert "'x1' (10), 'Male' (10)" in chosen.notes[0]


def test_with_no_group_column_everyone_is_in_one_group(tmp_path):
    found = read(tmp_path, frame().drop(columns="sex"), group=None, reference=None)
    np.testing.assert_array_equal(found.responses, SCORES)
    assert not found.groups.any()
    with pytest.raises(InputError, match="is empty"):
        read(tmp_path, pandas.DataFrame(), group=None, reference=None)


def test_a_covariate_is_coded_in_the_order_of_its_values(tmp_path):
    found = read(
        tmp_path, frame(grade=[10, 9, None, 9] * 10), covariates=["grade"], nominal=["grade"]
    )
    assert_clean(found)
    np.testing.assert_array_equal(found.covariates["grade"].values, [1, 0, np.nan, 0] * 10)


LONG = {"long": ["who", "question", "value"]}


@pytest.mark.parametrize(
    ("table", "layout", "message"),
    [
        (changed(5, "q3", 9), {}, "row 7, column 'q3': '9' is not among the scores 0 to 1"),
        (frame(np.where(SCORES[::-1], SCORES, 9)), {}, "'9' is not among"),
        (changed(5, "q3", 2), {}, "row 7, column 'q3': '2'"),
        (changed(5, "q3", -1), {}, "row 7, column 'q3': '-1"),
        (changed(5, "q3", 0.5), {}, "row 7, column 'q3': '0.5'"),
        (changed(5, "q3", "B"), {}, "row 7, column 'q3': 'B'"),
        (changed(5, "q3", 0, frame(SCORES + 2 * (SCORES >= 0))), {}, "row 7, column 'q3': '0'"),
        (frame(age=[14, 15] * 20), {}, "row 2, column 'age'"),
        (frame(grade=[1, 2] * 20), {}, "row 3, column 'grade'"),
        (frame(subscore=SCORES[:, 2:].sum(axis=1)), {}, "column 'subscore'"),
        (frame(id=np.arange(40)), {"items": ["id", "q*"]}, "column 'id'"),
        (changed(5, "sex", "Femal"), {}, "row 7, column 'sex': only one person"),
        (changed(slice(0, 5), "sex", "Femael"), {}, "row 2, .* misspelling of 'Female'"),
        (changed(slice(0, 5), "sex", "M"), {}, "misspelling of 'Male'"),
        (frame(), {"reference": "Femal"}, "Did you mean 'Female'"),
        (frame(), {"group": "sx"}, "no column 'sx'. Did you mean 'sex'"),
        (frame(), {"items": ["q1", "q7"]}, "no column 'q7'"),
        (frame(sex="Female"), {}, "has 1 group"),
        (as_long(frame()), {}, "'long'"),
        (changed(41, "who", 0, as_long(frame())), LONG, "rows 42 and 43: person '0' has two"),
        (changed(40, "sex", "Female", as_long(frame())), LONG, "row 42, column 'sex'.* in row 2"),
        (changed(45, "value", 9, as_long(frame())), LONG, "row 47, column 'q2': '9'"),
    ],
)
def test_a_doubtful_cell_is_never_scored(tmp_path, table, layout, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, table, **layout)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".sav"])
def test_an_absent_or_broken_file_gets_a_message(tmp_path, suffix):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path, None, suffix, lambda *_: None)
    with pytest.raises(InputError, match=f"exam{suffix}"):
        read(tmp_path, None, suffix, lambda _, path: path.write_bytes(bytes(range(256))))


def test_an_item_taken_for_partial_credit_is_named(tmp_path):
    found = read(tmp_path, changed(slice(0, 5), "q3", 2))
    assert found.notes[1] == "Scores above most items' count as partial credit in 'q3' (to 2)."
