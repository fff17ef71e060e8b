import csv
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
from statsmodels.stats.multitest import multipletests

from difdb import InputError
from difdb.model.statistics import ItemStatistics
from difdb.workflows.analyze import analyze, list_methods
from difdb.workflows.item_results import item_rows
from tests.cli.in_process import printed
from tests.commands import difdb_command
from tests.methods.references import BUNDLED, assert_close, expected

FILE = BUNDLED / "sim3pl.csv"
GROUPS = {"group": "group", "reference": "reference"}
COMMAND = ["analyze", str(FILE), "--group", "group", "--reference", "reference"]
DOCS = Path(__file__).parents[2] / "docs"


def test_a_file_gives_the_reference_values_with_adjustments_and_flags():
    table = analyze(FILE, **GROUPS, options={"correct": False}, adjust="holm")
    theirs = expected("sim3pl")["mh", "correct=false"]
    assert_close(table.column("statistic"), theirs["chi2"], 1e-9)
    holm, bh = (multipletests(theirs["p"], method=name) for name in ("holm", "fdr_bh"))
    assert_close([table.column("p_holm"), table.column("p_bh")], [holm[1], bh[1]], 1e-9)
    assert table.column("flagged") == holm[0].tolist()
    assert table.column("effect_class")[:2] == ["B", "C"]
    assert table.notes[0].startswith("Scores run from 0 to 1. Responses at each: 0 (")
    assert table.notes[1] == "Reference 'reference' (500), focal 'focal' (400); 20 items."
    assert table.notes[2].startswith("mh: ")


def test_a_p_value_equal_to_alpha_is_flagged():
    p = analyze(FILE, **GROUPS).column("p_value")[5]
    assert analyze(FILE, **GROUPS, alpha=p).column("flagged")[5]
    assert not analyze(FILE, **GROUPS, alpha=np.nextafter(p, 0)).column("flagged")[5]


def test_counts_of_flags_say_what_was_not_tested(tmp_path):
    pandas.read_csv(FILE).assign(i20=1).to_csv(tmp_path / "a.csv", index=False)
    arguments = ["analyze", str(tmp_path / "a.csv"), *COMMAND[2:], "--method", "mh,few=sibtest"]
    text = printed(*arguments, "--set", "few.min_cell=1000")
    assert re.search(r"mh: \d+ of 19 tested items flagged; 1 not tested", text)
    assert "few: none of the 20 items could be tested" in text


def test_the_command_fails_if_it_can_test_nothing(tmp_path):
    rows = ["reference,1,1,1"] * 5 + ["focal,0,0,0"] * 5
    (tmp_path / "a.csv").write_text("\n".join(["group,q1,q2,q3", *rows]))
    done = difdb_command("analyze", "a.csv", *COMMAND[2:], cwd=tmp_path, expect=2)
    assert "No item could be tested" in done.stderr
    assert "3 no_usable_strata" in done.stderr
    assert not done.stdout


def test_frames_dicts_and_arrays_give_the_files_result():
    frame = pandas.read_csv(FILE)
    items, groups = frame.drop(columns="group"), frame["group"]
    for data, group in [
        (frame, "group"),
        (frame, groups),
        (frame.to_dict("list"), "group"),
        (items.to_numpy(), groups.to_numpy()),
        (items.to_numpy(bool).tolist(), groups.tolist()),
    ]:
        found = analyze(data, group=group, reference="reference")
        assert found.column("statistic") == analyze(FILE, **GROUPS).column("statistic")


def test_nan_masks_and_codes_all_mean_no_answer():
    frame = pandas.read_csv(FILE)
    groups, scores = frame.pop("group") == "focal", frame.to_numpy(float)
    gaps = np.random.default_rng(0).random(scores.shape) < 0.01
    exclude = {"missing": "exclude"}
    tables = [
        analyze(data, group=groups.to_numpy(int), reference=0, missing=9, options=exclude)
        for data in (
            np.where(gaps, np.nan, scores),
            np.ma.array(scores, mask=gaps),
            scores + 9 * gaps - scores * gaps,
        )
    ]
    assert tables[0].rows == tables[1].rows == tables[2].rows
    assert f"only {(~gaps.any(axis=1)).sum()} of the 900 persons" in tables[0].notes[-1]


def test_options_go_to_the_methods_that_have_them_or_to_the_one_named():
    options = {"low.sample": "low", "sample": "high", "hypothesis": "uniform"}
    rows = list(analyze(FILE, **GROUPS, method=["low=mh", "mh", "logistic"], options=options))
    low, high = (analyze(FILE, **GROUPS, options={"sample": half}) for half in ("low", "high"))
    assert [row["statistic"] for row in rows[:40]] == low.column("statistic") + high.column(
        "statistic"
    )
    assert {(row["method"], row["df"]) for row in rows[40:]} == {("logistic", 1)}


def test_a_stratifying_column_is_read_and_is_no_item():
    frame = pandas.read_csv(FILE).assign(school=np.arange(900) % 2)
    table = analyze(frame, **GROUPS, options={"stratify_by": "school"})
    assert len(table) == 20
    assert table.column("statistic") != analyze(FILE, **GROUPS).column("statistic")


def test_awkward_data_give_plain_json_values_and_a_reason_for_each_gap():
    names = ["mh", "logistic", "delta_plot", "lord", "raju", "irt_lrt"]
    table = analyze(BUNDLED / "sparse.csv", **GROUPS, method=names)
    json.dumps(table.rows, allow_nan=False)
    assert len(table) == 30 * len(names)
    assert all(row["status"] != "ok" for row in table if row["statistic"] is None)
    assert any(row["flagged"] for row in table if row["method"] == "delta_plot")


def test_methods_are_listed_with_their_options():
    assert {"mh", "logistic", "lord"} <= set(list_methods().column("method"))
    lord = {row["option"]: row["default"] for row in list_methods("lord")}
    assert lord["model"] == "auto"
    assert "correct" not in lord


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "logistc"}, "Did you mean 'logistic'"),
        ({"method": ["mh", "mh"]}, "each method once"),
        ({"options": {"purfy": True}}, "Did you mean 'purify'"),
        ({"options": {"lord.purify": True}}, "for no method here"),
        ({"options": {"true_anchors": True}}, "needs a simulation"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"adjust": "fdr"}, "adjust is 'fdr'"),
        ({"mising": 9}, "Did you mean 'missing'"),
        ({"group": [0, 1]}, "name of one of its columns"),
        ({"data": np.eye(4), "group": [0, 1]}, "4 rows"),
        ({"data": np.zeros((2, 2, 2))}, "no table"),
        ({"data": pandas.DataFrame(np.eye(2)), "group": pandas.Series([0, 1], [1, 0])}, "indexes"),
        ({"scores": (5, 1)}, "lowest score and then the highest"),
        ({"reverse": "group"}, "takes only items"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(arguments, message):
    with pytest.raises(InputError, match=message):
        analyze(**{"data": FILE} | GROUPS | arguments)


def test_the_command_prints_data_apart_from_messages_and_makes_no_database(tmp_path):
    done = difdb_command(
        *COMMAND, "--set", "anchors=i19,i20", "--format", "csv", "--db", "x.sqlite", cwd=tmp_path
    )
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["status"] for row in rows] == ["ok"] * 18 + ["not_tested"] * 2
    assert "20 items" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_setting_without_a_value_is_refused():
    with pytest.raises(InputError, match="--set purify=true"):
        printed(*COMMAND, "--set", "purify")


@pytest.mark.parametrize("columns", [80, 120])
def test_the_terminal_tables_fit_and_lose_no_column(columns):
    text = printed(*COMMAND, "--method", "mh,raju", columns=columns)
    assert (
        max(map(len, (text + printed("methods") + printed("methods", "lord")).splitlines()))
        <= columns
    )
    wanted = "item statistic df p_value p_holm p_bh effect effect_se class status flagged"
    assert set(wanted.split()) <= set(text.split())


@pytest.mark.parametrize("page", ["analyze.md", "irt.md"])
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exam = pandas.read_csv(FILE).rename(columns={"group": "sex"})
    exam["sex"] = exam["sex"].map({"reference": "M", "focal": "F"})
    exam.to_csv("exam.csv", index=False)
    exam.assign(age=15).to_excel("exam.xlsx", index=False)
    long = (
        exam.rename_axis("id")
        .reset_index()
        .melt(["id", "sex"], var_name="item", value_name="score")
    )
    long.to_csv("long.csv", index=False)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        else:
            assert all(printed(*shlex.split(line)[1:]) for line in code.splitlines())


def test_each_focal_groups_row_has_its_own_estimates():
    gaps = np.array([[[1.0, 2.0], [3.0, 4.0]]])  # [data set, focal group, item]
    tests = ItemStatistics(status=np.zeros((1, 2), np.uint8), statistic=np.ones((1, 2)))
    found = replace(tests, estimates={"gap": gaps}, by_group=(tests, tests))
    scored = SimpleNamespace(item_names=("a", "b"), group_names=("r", "f", "g"))
    rows = [(row["focal"], row["item"], row["gap"]) for row in item_rows(found, scored, 0.05)]
    assert rows == [("f", "a", 1), ("f", "b", 2), ("g", "a", 3), ("g", "b", 4)]
