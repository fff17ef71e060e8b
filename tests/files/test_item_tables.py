"""Item tables as files: their text, their columns and their faults."""

import subprocess
import sys

import openpyxl
import pytest

from difdb import InputError
from difdb.design import load_design
from difdb.files.item_tables import Reading, read_item_table
from tests.design.designs import write

CLEAN = "item,a,b\nGröße,1.25,-0.5\n€2,0.8,1.234\n"
ROWS = [{"item": "Größe", "a": 1.25, "b": -0.5}, {"item": "€2", "a": 0.8, "b": 1.234}]


def read(tmp_path, text, encoding="utf-8", **keys):
    (path := tmp_path / "items.csv").write_bytes(text.encode(encoding))
    table = read_item_table(path, Reading(**keys))
    assert not table.problems
    return table


def load(tmp_path, text, test=(), **keys):
    (tmp_path / "items.csv").write_text(text, encoding="utf-8")
    items = {"file": "items.csv", **keys} if keys else "items.csv"
    return load_design(write(tmp_path, test={"scale": 1, "items": items} | dict(test)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_small_files_decode_to_the_right_text(tmp_path, encoding):
    assert read(tmp_path, CLEAN, encoding).rows == ROWS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "sep=,\nTable 2, with a and b\n\n" + CLEAN.replace("\n", "\n,,\n  \n"),
        " Item ,A,B,\nGröße,1.25,-.5\n€2,8e-1,+1.234\n",
        "item,a,b\nGröße,1.25,-0.5,\n€2,0.8,1.234,\n",
        'item,a,b\n"Größe","1,25","-0,5"\n"€2","0,8","1,234"\n',
        '"","item","a","b","c"\n"1","Größe",1.25,-0.5,NA\n"2","€2",0.8,1.234,NA\n',
        '"a" "b"\n"Größe" 1.25 -0.5\n"€2" 0.8 1.234\n',
        'b,Notes,a,item\n-0.5,"two\nlines",1.25,Größe\n1.234,,0.8,€2\n',
        "item,a,b,c\nGröße,1.25 (0.11),-0.5 (.2),-\n€2,0.8(0.1),1.234,\N{EM DASH}\n",
        "item_order,item_id,slope,difficulty\n1,Größe,1.25,-0.5\n2,€2,0.8,1.234\n",
        '"X","Dffclt","Dscrmn"\nGröße,-0.5,1.25\n€2,1.234,0.8\n',
        "item,a,b,difficulty,rpb,key\nGröße,1.25,-0.5,0.61,0.4,A\n€2,0.8,1.234,0.3,0.3,B\n",
        "item,a,SE,b,SE\nGröße,1.25,0.11,-0.5,0.2\n€2,0.8,0.1,1.234,0.3\n",
        "item,a,b,d\nGröße,1.25,-0.5,1\n€2,0.8,1.234,1\n",
        "item,a,c,b\nGröße,1.25,0.63,-0.5\n€2,0.8,-0.99,1.234\n",
        "item,intercept,slope,threshold\nGröße,0.625,1.25,-0.5\n€2,-0.987,0.8,1.234\n",
    ],
)
def test_tables_as_people_save_them_read_like_the_clean_one(tmp_path, text):
    assert read(tmp_path, text).rows == ROWS


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CLEAN.replace("item,a,b", "Frage,X1,X2"), {"item": "frage", "a": "X1", "b": "X2"}),
        (CLEAN.replace("a,b", "b,a"), {"a": "b", "b": "a"}),
        ("Größe,x,1.25,-0.5\n€2,y,0.8,1.234\n", ["item", "", "a", "b"]),
        ("Title\nu;v;w\nGröße;1,25;-0,5\n€2;0,8;1,234\n", ["item", "a", "b"]),
    ],
)
def test_a_design_names_the_columns(tmp_path, text, keys):
    assert read(tmp_path, text, columns=keys).rows == ROWS


def test_rows_keep_their_numbers_in_the_file(tmp_path):
    places = read(tmp_path, "Title\n\na,b\n1,2\n\n \n3,4\n").places
    assert [place.rpartition(", ")[2] for place in places] == ["row 4", "row 7"]


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [], [None, "item", "a", "b"], *([None, *row.values()] for row in ROWS):
        sheet.append(row)
    book.save(tmp_path / "items.xlsx")
    table = read_item_table(tmp_path / "items.xlsx")
    assert table.rows == ROWS
    assert table.places[0].endswith("row 3")


def test_other_columns_are_passed_over_with_one_note(tmp_path, caplog):
    caplog.set_level("INFO", "difdb")
    load(
        tmp_path, "ID,content,a,b,c,se(a),se(b)\ni1,x,1.2,-0.5,0.2,0.1,0.1\ni2,y,1,0,0.1,0.1,0.1\n"
    )
    (note,) = caplog.messages
    assert note.endswith("items.csv: took ID as item; passed over content, se(a), se(b).")
    load(tmp_path, CLEAN)
    assert len(caplog.messages) == 1


GPCM = {"model": "gpcm"}
FAULTS = [
    ("a,b\n1,2\n1,high\n", "row 3, column 'b': 'high' is not a number"),
    ("a,b\n1,inf\n", "row 2, column 'b'"),
    ("a;b\n1.234,5;0\n", "row 2, column 'a'"),
    ("a,b\n1,2\n1,5,0,3\n", "row 3: .* has 4 cell"),
    ("a,b\n1,5,2\n0,5,2\n", "row 2: .* has 3 cell"),
    ('a,b,notes\n1,2,"hard\n3,4,\n', "row 2, column 'notes' opens a quote"),
    ("a,,b\n1,2,3\n", "row 2: '2' stands in a column with no name"),
    ("item,b\nx,1\nMean,1\n", "row 3: 'Mean' looks like a summary"),
    ("topic,b\nx,1\nMean,1\n", "row 3: 'Mean' looks like a summary"),
    ("block,NAEP ID,b\nR1,x,1\nTotal,,1\n", "row 3: 'Total' looks like a summary"),
    ("a1,ak0,ak1,ak2,d0,d1\n1,0,1,2,0,1\n", "3 categories but 1 step"),
    ("aj,bj,dj1,dj2\n1,0,1.2,-0.7\n", "row 2 has steps that do not sum to 0"),
    ("a,b\n" + "1,0\n" * 30_000, "30,001 rows, and the limit is 20,000 items"),
    ("a,b,B\n1,2,3\n", "both 'b' and 'B'"),
    ("a,b", "no rows"),
    ("", "is empty"),
    ("PK\3\4\0\0", "not a text table"),
    ("1.2,0.5\n0.8,1\n", "has no header. Name its columns in order"),
    ('"","Steigung","Lage"\n"x",1,0\n', "no column of a parameter among Steigung, Lage"),
    # A parameter under an unknown name must not take its default.
    ("a,b,cc\n1,2,0.2\n", 'columns = { c = "cc" }; if not, ignore = '),
    ("Steigung,b\n1.3,2\n", 'columns = { a = "Steigung" }'),
    ("a,b,c,gamma\n1,2,0.2,0.95\n", 'columns = { u = "gamma" }'),
    ("a,b,b_diference\n1,2,1\n", 'columns = { b_difference = "b_diference" }'),
    ("a,b,t1,t2\n1,0,-1.5,1.5\n", "'t1', which could be a parameter"),
    ("loading,threshold\n0.7,0.2\n", "factor loadings"),
    ("a,difficulty\n" + "0.4,0.7\n" * 5, "could hold proportions correct"),
    ("a,b,c,g\n1,0,0.2,0.1\n", "both 'c' and 'g'"),
    ("a,b,d\n1,0.3,2\n", "neither -a b nor an upper asymptote"),
    ("a1,a2,d\n1,0.5,0\n", 'columns = { nuisance_a = "a2" }'),
    # What cannot be simulated.
    ("a1,ak0,ak1,ak2,d0,d1,d2\n1,0,1.5,2,0,1,0\n", "row 2 is a nominal item"),
    ("alpha1,c1,alpha2,c2\n1.1,0.5,0.9,0.2\n", "^(?!.*convention).*nominal items"),
    ("a1,b1,b2,c\n1,-1,1,0\n1,-1,1,0.4\n", "row 3 has both steps and a c"),
    # Steps.
    ("a,d1,d2,d3\n1.2,-1,0,1\n0.9,-0.5,0.2,1.4\n", '"thresholds" if .*"intercepts" if'),
    ("a,d1,d2\n1,2,1\n1,0,-1\n", '"thresholds" if .*"intercepts" if'),
    ("a,d1,d2\n0.8,0.6,-0.6\n0.6,0.3,-0.3\n", "but no location. Add it"),
    ("a,b,tau1,tau2\n1,0.5,-1,1\n", '"offsets" if .*"deviations" if'),
    ("a,b,b1,b2\n1,0.5,-1,1\n", '"offsets" if .*"deviations" if'),
    ("a,b,d1,d2\n1,0.5,-1,2\n", '"offsets" if .*"deviations" if'),
    ("a,b,d1,d2\n1,0.5,1,-1\n1,,1,-1\n", "row 3 has no location"),
    ("a,b,d1,d2\n1,0.5,1,-1\n1,0.2,0,0\n", "row 3 .* end their steps with 0"),
    ("a,b,d1,d2,d3\n1,0.5,0,1,-1\n1,0,0,2,-2\n", r'ignore = \["d1"\]'),
    ("a,b0,b1\n1,-1,1\n", "If that is the first step"),
    ("a,b1,b2,b3\n1,-1,,1\n", "row 2 has b3 but no b2"),
    ("a,b1,b2,d1,d2\n1,-1,1,1,-1\n", "two sets of steps"),
    ("a,b1,b2,ncat\n1,-1,1,4\n", "4 categories but 2 step"),
    ("alphaj,betaj1,betaj2\n1,-1,1\n", "columns of grm items, but the design says gpcm"),
    ("ID,MODEL,PAR1,PAR2\nx,PCM,1,2\n", "PCM does not tell if PAR1 is a slope"),
    ("ID,MODEL,PAR1,PAR2\nx,NRM,1,2\n", "the model 'NRM' is none of"),
    # The scale D.
    ("NAEP ID,a,b\nx,1,0\ny,1,1\n", "for D = 1.7, but test.scale is 1. Set scale = 1.7"),
    ("a,b,c,D\n1,0,0,1.702\n1,0,0,1.702\n", "for D = 1.702"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[each[0][:25] for each in FAULTS])
def test_a_doubtful_table_is_refused_with_the_place_and_the_choices(tmp_path, text, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        load(tmp_path, text, GPCM if "1" in text.partition("\n")[0] else {})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"slop": "a"}}, "columns has the unknown key 'slop'"),
        ({"columns": {"a": "Slope"}}, "has no column 'Slope' for columns.a"),
        ({"columns": ["item", "a"]}, "row 2 has 3 cells for 2 columns"),
        ({"ignore": ["c"]}, "has no column 'c' for ignore"),
        ({"convention": "intercepts"}, "no steps for its convention"),
        ({"group": 2}, "the parameters of 1 group"),
    ],
)
def test_keys_that_do_not_fit_the_file_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, CLEAN, **keys)


def test_naeps_location_cannot_be_lost_by_calling_its_steps_something_else(tmp_path):
    text = "a,b,d1,d2\n0.8,0.5,0.6,-0.6\n0.6,-1,0.3,-0.3\n"
    for convention in "intercepts", "thresholds":
        with pytest.raises(InputError, match="has a location b beside d1, d2"):
            load(tmp_path, text, GPCM, convention=convention)


def test_all_of_a_tables_problems_are_reported_at_once(tmp_path):
    text = (
        "model,a,b,c,u,b1,b2\n"
        "3pl,x,0,0.2,1,,\n"
        "3pl,-1,0,1.2,1,,\n"
        "3pl,1,0,0.2,1.1,,\n"
        "3pl,1,0,0.2,1.1,,\n"
        "grm,1,,,,1,0\n"
        "2pl,1,,,,,\n"
    )
    with pytest.raises(InputError, match="The table has 6 problems") as refusal:
        load(tmp_path, text)
    for problem in (
        "row 2, column 'a': 'x' is not a number",
        "row 3: a is -1",
        "row 3: c is 1.2",
        "row 4: u is 1.1",
        "(Also row 5.)",
        "row 6 has the thresholds [1, 0]",
        "row 7 has no difficulty",
    ):
        assert problem in str(refusal.value)


def test_a_file_cannot_vary_apart_from_its_keys_but_whole_tables_can(tmp_path):
    (tmp_path / "items.csv").write_text("a,d1,d2\n2,-1,3\n1,0,1\n", encoding="utf-8")
    kinds = ["thresholds", "intercepts"]
    test = {"scale": 1, "model": "gpcm", "items": {"file": "items.csv", "convention": "$steps"}}
    with pytest.raises(InputError, match="Make each level a whole table"):
        load_design(write(tmp_path, factors={"steps": kinds}, test=test))
    levels = {kind: {"file": "items.csv", "convention": kind} for kind in kinds}
    study = load_design(write(tmp_path, factors={"steps": levels}, test=test | {"items": "$steps"}))
    found = [each.test.parameters.thresholds[0, 0, 0].tolist() for each in study.conditions]
    assert found == [[-1, 3], [0.5, -2]]
    assert "items.csv" not in study.document


def test_importing_the_reader_loads_no_file_library():
    heavy = "{'pyarrow', 'pandas', 'bs4', 'python_calamine', 'pyreadstat'}"
    script = f"import sys, difdb.files; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_first_row_is_no_summary(tmp_path):
    assert len(read(tmp_path, "item,b\nsum,1\nproduct,2\n").rows) == 2
