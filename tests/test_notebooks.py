"""Tables that show themselves, and designs with NumPy values and data frames."""

from dataclasses import replace

import numpy as np
import pandas
import pytest

import difdb
from difdb.design import load_design
from difdb.model.labels import PrintedNames
from tests.studies import SMALL

TABLE = difdb.Table(
    ("study", "n", "rate"), [("one", 100, 0.123456), ("<b>$2$", None, 0.5)], ("Half is done.",)
)


def test_a_table_prints_with_its_notes():
    assert str(TABLE).splitlines() == [
        "study     n    rate",
        "one     100  0.1235",
        "<b>$2$          0.5",
        "Half is done.",
    ]
    html = TABLE._repr_html_()
    assert ">0.1235</td>" in html and "&lt;b&gt;$2$" in html and "<p>Half is done.</p>" in html
    named = replace(TABLE, printed_names={"one": PrintedNames(factors={"n": "Size"})})
    assert repr(named).startswith("study   Size")
    assert repr(replace(TABLE, rows=[], notes=())).endswith("[0 rows, 3 columns]")


def test_a_long_or_wide_table_is_cut(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    long = difdb.Table(("row", "text"), [(row, "x" * 500) for row in range(100_000)], ("a",) * 99)
    for shown in (repr(long), long._repr_html_()):
        assert len(shown) < 4000 and "99999" in shown and "100,000 rows" in shown
        assert "87 more notes" in shown
    wide = repr(difdb.Table(tuple(f"item_{x}" for x in range(300)), [range(300)]))
    assert max(map(len, wide.splitlines())) <= 80 and "item_59" in wide and "300 columns" in wide


def test_numpy_values_and_data_frames_give_the_same_study():
    items = pandas.DataFrame(SMALL["test"]["items"])
    crossing = {"exclude": [{"n": 40, "dif_size": 0}, {"share": "2"}]}
    given = SMALL | {
        "seed": np.int64(7),
        "alphas": np.array([0.05, 0.2], np.float32),
        "factors": {
            "n": pandas.Series([40, 90]),
            "dif_size": np.array([0, 0.9]),
            "share": {"1": range(1, 2), np.str_("2"): np.arange(1, 3)},
        },
        "crossing": {"exclude": pandas.DataFrame(crossing["exclude"])},
        "test": {"scale": np.array(1.7), "items": items},
        "dif": pandas.DataFrame(SMALL["dif"]),
        "analyses": SMALL["analyses"] | {"mh": {"method": "mh", "correct": np.True_}},
    }
    ours, plain = load_design(given), load_design(SMALL | {"crossing": crossing})
    assert (ours.cells, ours.alphas, ours.analyses) == (plain.cells, plain.alphas, plain.analyses)


def test_a_data_frame_is_read_as_its_file_would_be(tmp_path):
    rng = np.random.default_rng(0)
    responses = pandas.DataFrame(rng.normal(size=(300, 1)) > rng.normal(size=(300, 6))).astype(int)
    responses = responses.add_prefix("q").assign(sex=["f", "m"] * 150)
    responses.to_csv(tmp_path / "real.csv", index=False)
    groups = {"reference": {"size": 50, "from": "f"}, "focal": {"size": 50, "from": "f"}}
    design = {key: SMALL[key] for key in ("name", "seed", "replications", "analyses")}
    cells = [
        load_design(design | {"groups": groups, "population": {"file": x, "group": "sex"}}).cells
        for x in (responses, tmp_path / "real.csv")
    ]
    assert cells[0] == cells[1]

    named = pandas.DataFrame({"a": 1.0, "b": [0, 0.5, "hard"]}, index=["x", "y", "z"])
    design |= {"groups": {"reference": {"size": 50}, "focal": {"size": 50}}}
    fine = load_design(design | {"test": {"scale": 1, "items": named[:2]}})
    assert 'item = "y"' in fine.document
    with pytest.raises(difdb.InputError, match=r"[^/]test\.items\.csv.*'hard'"):
        load_design(design | {"test": {"scale": 1, "items": named}})
