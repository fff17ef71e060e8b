import csv
from collections import Counter

import pyarrow.parquet
import pytest

import difdb
from difdb import InputError, export
from difdb.errors import StorageError
from difdb.saving import new_file
from tests.commands import difdb_command
from tests.report.programs import compile_latex
from tests.studies import complete, register

VARIED = {
    "replications": 5,
    "analyses.gap": {"method": "gap"},
    "analyses.coin": {"method": "coin"},
    "analyses.low.anchors": [7, 8],
}
REDRAWN = {
    "replications": 5,
    "factors.length": [4, 7],
    "test": {"scale": 1, "count": "$length", "b": {"sd": 1}, "drawn": "replication"},
    "dif": [{"count": 2, "at": "random", "drawn": "replication", "b": "$dif_size", "a": "$share"}],
    "factors.share": [0, 0.5],
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    complete(folder / "lab.sqlite", folder)
    return folder / "lab.sqlite"


def exported(db, folder, **options):
    count = export("small", folder / "out.parquet", db=db, overwrite=True, **options)
    rows = pyarrow.parquet.read_table(folder / "out.parquet").to_pylist()
    assert len(rows) == count
    return rows


def assert_equals_the_view(rows, db, where="NOT retired"):
    view = difdb.sql(f"SELECT * FROM results WHERE {where}", db=db)
    assert len(view)
    ours = Counter(tuple(row[name] for name in view.columns) for row in rows)
    assert ours == Counter(map(tuple, view.rows))


@pytest.mark.parametrize("changes", [VARIED, REDRAWN], ids=["varied", "redrawn"])
def test_raw_results_equal_the_view_in_blocks_of_any_size(db, tmp_path, monkeypatch, changes):
    monkeypatch.setenv("COIN_FAILS", "0.3")
    complete(db, tmp_path, changes)
    rows = exported(db, tmp_path)
    assert_equals_the_view(rows, db)
    conditions = list(dict.fromkeys(row["condition_id"] for row in rows))
    order = [(conditions.index(row["condition_id"]), row["replication"]) for row in rows]
    assert order == sorted(order)
    monkeypatch.setattr("difdb.store.replications._VALUES_PER_CHUNK", 90)
    assert exported(db, tmp_path) == rows


def test_both_databases_give_the_same_bytes(small, postgres, tmp_path):
    url = postgres.new_database()
    complete(url, tmp_path)
    for ending in ("csv", "parquet"):
        files = [tmp_path / f"{name}.{ending}" for name in "ab"]
        for db, file in zip((small, url), files, strict=True):
            export("small", file, db=db)
        assert files[0].read_bytes() == files[1].read_bytes()


def test_a_shared_condition_is_written_once_unless_asked(small, tmp_path, caplog):
    def cells(rows):
        return Counter((row["dif_size"], row["share"]) for row in rows if row["n"] == 40)

    each = 12 * 3 * 8
    once = exported(small, tmp_path)
    assert cells(once) == {(0, None): each, (0.9, 1): each, (0.9, 2): each}
    assert "share 2 of the conditions" in caplog.text
    repeated = exported(small, tmp_path, each_cell=True)
    assert cells(repeated) == dict.fromkeys([(0, 1), (0, 2), (0.9, 1), (0.9, 2)], each)
    assert_equals_the_view([row for row in repeated if not row["is_repeat"]], small)
    assert cells(exported(small, tmp_path, where="share = 2")) == {(0, 2): each, (0.9, 2): each}


def test_filters_choose_items_and_a_rule_stands_for_its_members(small, tmp_path):
    rows = exported(small, tmp_path, where=["b > -1", "kind = detection"], analysis="either")
    assert_equals_the_view(rows, small, "b > -1 AND is_dif AND analysis <> 'lr'")


def test_what_is_retired_is_left_out_unless_asked(tmp_path):
    db = tmp_path / "lab.sqlite"
    complete(db, tmp_path, {"replications": 2})
    register(db, tmp_path, {"replications": 2, "factors.n": [40], "analyses.lr": None})
    assert_equals_the_view(exported(db, tmp_path), db)
    rows = exported(db, tmp_path, retired=True)
    assert_equals_the_view(rows, db, "TRUE")
    assert {row["n"] for row in rows if row["analysis"] == "mh" and row["retired"]} == {90}


def test_an_unrun_study_gives_its_columns_and_says_so(db, small, tmp_path, caplog):
    register(db, tmp_path)
    assert exported(db, tmp_path) == []
    assert "0% done" in caplog.text
    export("small", tmp_path / "full.parquet", db=small)
    schemas = [pyarrow.parquet.read_schema(tmp_path / f"{x}.parquet") for x in ("out", "full")]
    assert schemas[0] == schemas[1]


def test_labels_stay_text_and_numbers_stay_numbers(tmp_path):
    db = tmp_path / "lab.sqlite"
    changes = {
        "replications": 1,
        "factors": {"n": [40], "effect": [-0.5], "share": {"=1+1": [1], "-2": [1, 2]}},
        "dif": [{"items": "$share", "b": "$effect"}],
    }
    complete(db, tmp_path, changes)
    raw = exported(db, tmp_path)
    assert {(row["share"], row["factor_effect"]) for row in raw} == {("=1+1", -0.5), ("-2", -0.5)}
    assert {row["share"] for row in exported(db, tmp_path, rates=True, by="share")} == {
        "=1+1",
        "-2",
    }
    export("small", tmp_path / "out.csv", db=db)
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["share"], row["factor_effect"]) for row in rows} == {
        ("'=1+1", "-0.5"),
        ("-2", "-0.5"),
    }
    for name in ("p_value", "effect", "p_difference"):
        assert [float(x[name]) if x[name] else None for x in rows] == [x[name] for x in raw]


def test_rates_and_other_tables_are_exported_as_they_are_given(small, tmp_path):
    table = difdb.rates("small", db=small, by="n", adjust="holm")
    assert exported(small, tmp_path, rates=True, by="n", adjust="holm") == list(table)
    export(table, tmp_path / "table.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "table.parquet").to_pylist() == list(table)


def test_rates_for_a_manuscript_compile_and_fit_the_page(small, tmp_path):
    for name in ("rates.tex", "rates.md"):
        export("small", tmp_path / name, db=small, rates=True, by="dif_size", bradley="liberal")
        text = (tmp_path / name).read_text("utf-8")
        for row in difdb.rates("small", db=small, by="dif_size"):
            assert f"{100 * row['rate']:.2f} ({100 * row['mcse']:.2f})" in text
    assert "Overfull" not in compile_latex(r"\input{rates}", tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.xlsx", {}, r"\.parquet, \.csv"),
        ("out.tex", {}, "--rates"),
        ("nowhere/out.csv", {}, "Cannot write"),
        ("out.csv", {"by": "n"}, "--by is for rates"),
        ("out.csv", {"rates": True, "each_cell": True}, "for raw results"),
        ("out.csv", {"analysis": "mhh"}, "Did you mean 'mh'"),
        ("out.csv", {"where": "nn = 1"}, "no column 'nn'"),
        ("out.csv", {"where": "block > 1"}, "needs numbers"),
    ],
)
def test_bad_input_leaves_no_file(small, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        export("small", tmp_path / name, db=small, **options)
    assert not list(tmp_path.iterdir())


def test_a_file_that_appears_meanwhile_or_is_half_replaced_is_kept(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(InputError, match="exists"), new_file(path, overwrite=False):
        path.write_text("theirs")
    for raised, seen in ((KeyboardInterrupt, KeyboardInterrupt), (OSError, StorageError)):
        with pytest.raises(seen), new_file(path, overwrite=True) as stream:
            stream.write(b"half")
            raise raised
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_the_command_replaces_a_file_only_when_told(small, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    command = "export", "small", "--out", "out.csv", "--db", small
    assert "--overwrite" in difdb_command(*command, cwd=tmp_path, expect=2).stderr
    assert (tmp_path / "out.csv").read_text() == "mine"
    assert "Wrote 1,728 rows" in difdb_command(*command, "--overwrite", cwd=tmp_path).stderr
