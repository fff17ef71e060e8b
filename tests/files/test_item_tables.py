import subprocess
import sys

import openpyxl
import pytest

from difdb import InputError
from difdb.files import read_item_table

CLEAN = "item,a,b\nGröße,1.25,-0.5\n€2,0.8,1.234\n"
ROWS = ({"item": "Größe", "a": 1.25, "b": -0.5}, {"item": "€2", "a": 0.8, "b": 1.234})


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "items.csv").write_bytes(text.encode(encoding))
    return read_item_table(path, numbers=["a", "b", "c"])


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
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "sep=,\nTable 2, with a and b\n\n" + CLEAN.replace("\n", "\n,,\n  \n"),
        " Item ,A,B,\nGröße,1.25,-.5\n€2,8e-1,+1.234\n",
        "item,a,b\nGröße,1.25,-0.5,\n€2,0.8,1.234,\n",
        'item,a,b\n"Größe","1,25","-0,5"\n"€2","0,8","1,234"\n',
        '"","item","a","b","c"\n"1","Größe",1.25,-0.5,NA\n"2","€2",0.8,1.234,NA\n',
        '"a" "b"\n"Größe" 1.25 -0.5\n"€2" 0.8 1.234\n',
        'b,Notes,a,item\n-0.5,"two\nlines",1.25,Größe\n1.234,,0.8,€2\n',
    ],
)
def test_tables_as_people_save_them_read_like_the_clean_one(tmp_path, text):
    assert read(tmp_path, text).rows == ROWS


def test_rows_keep_their_numbers_in_the_file(tmp_path):
    assert read(tmp_path, "Title\n\na,b\n1,2\n\n \n3,4\n").row_numbers == (4, 7)


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [], [None, "item", "a", "b"], *([None, *row.values()] for row in ROWS):
        sheet.append(row)
    book.save(tmp_path / "items.xlsx")
    table = read_item_table(tmp_path / "items.xlsx", numbers=["a", "b"])
    assert (table.rows, table.row_numbers) == (ROWS, (3, 4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n1,high\n", "row 3, column 'b': 'high' is not a number"),
        ("a,b\n1,inf\n", "row 2, column 'b'"),
        ("a;b\n1.234,5;0\n", "row 2, column 'a'"),
        ("a,b\n1,2\n1,5,0,3\n", "row 3: .* has 4 cell"),
        ("a,b\n1,5,2\n0,5,2\n", "row 2: .* has 3 cell"),
        ('a,b,notes\n1,2,"hard\n3,4,\n', "row 2, column 'notes' opens a quote"),
        ("a,b,cc\n1,2,0.2\n", "unknown column 'cc'.*Did you mean 'c'"),
        ("a,b,B\n1,2,3\n", "two columns named 'B'"),
        ("a,,b\n1,2,3\n", "row 2: '2' stands in a column with no name"),
        ("item,b\nx,1\nMean,1\n", "row 3: 'Mean' looks like a summary"),
        ("a,b,g\n1,0,0.2\n", "unknown column 'g'. Name it c"),
        ("a,b,u\n1,0,1\n", "no upper asymptote"),
        ('"","slope","place"\n"x",1,0\n', "Choose from: slope, place"),
        ("a,b", "no rows"),
        ("", "is empty"),
        ("PK\3\4\0\0", "not a text table"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_importing_the_reader_loads_no_file_library():
    heavy = "{'pyarrow', 'pandas', 'bs4', 'python_calamine', 'pyreadstat'}"
    script = f"import sys, difdb.files; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_first_row_is_no_summary(tmp_path):
    assert len(read(tmp_path, "item,b\nsum,1\nproduct,2\n").rows) == 2
