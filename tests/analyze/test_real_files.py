"""Files as people bring them: each is refused with the option that mends it, or read rightly."""

import csv
import shlex
from pathlib import Path

import numpy as np
import pandas
import pytest
from statsmodels.stats.multitest import multipletests
from typer.testing import CliRunner

from difdb import InputError, analyze
from difdb.cli import build_app
from tests.methods.references import assert_close

CASES = Path(__file__).with_name("cases")
GROUPS = {"group": "grp", "reference": "R"}


@pytest.fixture
def run(monkeypatch):
    def invoke(line):
        folder, _, arguments = line.partition("/")
        monkeypatch.chdir(CASES / folder)
        common = "--group grp --reference R --format csv"
        if folder != "booklets":  # the classic forms drop whoever lacks a response
            common += " --set classic=true"
        done = CliRunner().invoke(
            build_app(), shlex.split(f"analyze {common} {arguments}"), catch_exceptions=False
        )
        return list(csv.DictReader(done.stdout.splitlines())), done.stderr

    return invoke


def assert_right(rows, file):
    right = pandas.read_csv(file)
    tested = [row for row in rows if row["statistic"]]
    assert len(tested) == len(right)
    ours, theirs = np.array([float(row["statistic"]) for row in tested]), right.iloc[:, 1]
    is_overcorrected = (ours == 0) & (theirs < 0.01)  # difR's correction does not stop at zero
    assert_close(ours, theirs.mask(is_overcorrected, 0), 1e-6)
    if "delta" in right:
        assert_close([float(row["effect"]) for row in tested], right["delta"], 1e-6)


@pytest.mark.parametrize(
    ("line", "refusal", "mend", "right"),
    [
        (
            "background-columns/likert.csv --method gmh",
            r"'ignore' \(gender,education\)",
            "--ignore gender,education",
            "right_likert",
        ),
        (
            "background-columns/subscores.csv",
            "'sub1' is made of 'q1', 'q2', 'q3';.* sub1,sub2 in the option 'ignore'",
            "--ignore sub1,sub2",
            "../file-formats/right",
        ),
        ("code-next-to-scale/zero.csv --method gmh", "give 0 in", "--missing 0", "right_zero"),
        ("code-next-to-scale/six.csv --method gmh", "give 6 in", "--missing 6", "right_six"),
        (
            "external-criterion/data.csv --method logistic",
            "'match_on'",
            "--set match_on=criterion",
            "right",
        ),
        ("file-formats/fixed.dat", "'fixed'", "--fixed id=1-4,grp=6,q=8-15 --split q", "right"),
        ("file-formats/strings.csv", "'split'", "--split resp", "right"),
        ("raw-options/numbers.csv --method logistic", "'key'", "--key key.txt", "right"),
        ("raw-options/numbers.csv --method logistic", "'key'", "--key 2,3,3,4,1,3,1,2", "right"),
        ("raw-options/letters.csv --method logistic", "'key'", "--key key.txt", "right"),
        ("raw-options/letters.csv --method logistic", "'key'", "--key bccdacab", "right"),
        ("reverse-keyed/data.csv --method gmh", "give q2,q5,q7 in", "--reverse q2,q5,q7", "right"),
        (
            "reverse-keyed/data.csv --method gmh --reverse q2,q5",
            "give q2,q5,q7 in",
            "--reverse q7",
            "right",
        ),
        ("weights/patterns.csv", "'counts'", "--counts Freq", "right"),
        ("weights/patterns.csv --ignore Freq", "'counts'", "--counts Freq", "right"),
    ],
)
def test_the_advice_of_a_refusal_leads_to_the_right_result(run, line, refusal, mend, right):
    with pytest.raises(InputError, match=refusal):
        run(line)
    assert_right(run(f"{line} {mend}")[0], f"{right}.csv")


@pytest.mark.parametrize(
    ("line", "right", "note"),
    [
        ("file-formats/data.dta", "right", "from 0 to 1. Responses at each: 0 (2,397), 1 (2,403)"),
        ("score-codings/zero_two.csv", "right_zero_two_and_yes_no", "0 to 2, counted as 0 to 1"),
        ("score-codings/zero_two.csv --scores 0-2", "right_zero_two_and_yes_no", "only two scores"),
        ("score-codings/yes_no.csv", "right_zero_two_and_yes_no", "from no to yes"),
        ("score-codings/half.csv --method mantel", "right_half", "0.5 (165)"),
        ("score-codings/bipolar.csv --method gmh", "right_bipolar", "from -2 to 2"),
        ("score-codings/bipolar.csv --method gmh --scores=-2-2", "right_bipolar", "from -2 to 2"),
        (
            "missing-code-drops-group/data.csv --reference 7 --missing 9 --method gmh",
            "right",
            "'9' counts as a group",
        ),
        ("booklets/rotated.csv", "right_rotated", "booklets"),
        ("booklets/rotated.csv --set stratify_by=booklet", "right_rotated", "12 items"),
        ("booklets/not_given.csv", "right_not_given", "not tested: 2"),
    ],
)
def test_these_need_no_mending(run, line, right, note):
    rows, messages = run(line)
    assert_right(rows, f"{right}.csv")
    assert note in messages


def test_a_label_shows_a_code_beside_the_scale(run):
    with pytest.raises(InputError, match=r'6, labelled "Don\'t know".* give 6 in'):
        run("code-next-to-scale/labelled.sav --method gmh")
    rows, _ = run("code-next-to-scale/labelled.sav --method gmh --missing 6")
    assert [row["flagged"].lower() for row in rows] == ["false"] * 8


def test_as_scored_passes_the_checks_and_still_gives_the_range(run):
    rows, messages = run("code-next-to-scale/six.csv --method gmh --as-scored")
    assert len(rows) == 8
    assert "from 1 to 6" in messages


def test_joined_categories_are_named_as_the_file_has_them(run):
    _, messages = run("empty-category/data.csv --method irt_lrt --set model=grm")
    (note,) = [line for line in messages.splitlines() if "q3" in line]
    assert "4" in note and "5" in note


def test_a_method_for_two_groups_takes_each_focal_group_in_turn(run):
    rows, _ = run("three-groups/data.csv --method mh,gmh")
    assert [row["focal"] for row in rows] == ["F"] * 8 + ["G"] * 8 + [""] * 8
    assert_right(rows[:8], "right_R_F.csv")
    assert_right(rows[8:16], "right_R_G.csv")
    # The family is all of a method's tests, as in a study.
    adjusted = multipletests([float(row["p_value"]) for row in rows[:16]], method="holm")[1]
    assert [float(row["p_holm"]) for row in rows[:16]] == pytest.approx(adjusted)


def test_frequencies_give_exactly_the_result_of_a_row_for_each_person():
    patterns = pandas.read_csv(CASES / "weights/patterns.csv")
    patterns.loc[3, "Freq"] = 0
    patterns["pattern"] = np.arange(len(patterns)) + 100
    counts = patterns.pop("Freq")
    expanded = patterns.drop(columns="pattern").loc[patterns.index.repeat(counts)]
    methods = ["mh", "logistic", "sibtest"]
    found = analyze(patterns, **GROUPS, counts=counts, method=methods)
    assert found.rows == analyze(expanded, **GROUPS, method=methods).rows


def test_sampling_weights_move_the_estimate_but_their_scale_adds_no_evidence():
    frame = pandas.read_csv(CASES / "file-formats/same.csv")
    weights = np.random.default_rng(0).integers(0, 4, len(frame))
    small, large = (analyze(frame, **GROUPS, weights=weights * size) for size in (1, 1000.5))
    repeated = analyze(frame, **GROUPS, counts=weights)
    assert_close(small.column("effect"), repeated.column("effect"), 1e-9)
    assert_close(small.column("p_value"), large.column("p_value"), 1e-9)
    assert (np.array(small.column("effect_se")) > repeated.column("effect_se")).all()
    assert f"Left out {(weights == 0).sum()} person(s) with weight 0." in small.notes
    with pytest.raises(InputError, match="no errors that allow for sampling weights"):
        analyze(frame, **GROUPS, weights=weights, method="delta_plot")


def test_each_focal_group_keeps_its_weights_and_external_scores():
    frame = pandas.read_csv(CASES / "three-groups/data.csv")
    frame["w"], frame["sat"] = np.random.default_rng(0).integers(1, 6, (2, len(frame)))
    given = GROUPS | {"weights": "w", "options": {"match_on": "sat"}}
    alone = analyze(frame, **given, focal="G").column("statistic")
    assert analyze(frame, **given).column("statistic")[8:] == alone
