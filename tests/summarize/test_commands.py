"""The commands pass their options on, and lay their answers out."""

import json

import pytest

import difdb
from difdb.report.rates_layout import comparison_tables, paper_tables
from tests.commands import difdb_command
from tests.studies import complete, register


def test_rates_takes_every_rule_from_the_command_line(sqlite_lab, tmp_path):
    options = "--adjust bh --min-effect mh=1 --effect-class B --familywise --undefined omit --pool"
    more = "--bradley stringent --true-effect 1 --analysis mh --format json"
    done = difdb_command("rates", *options.split(), *more.split(), "--db", sqlite_lab, cwd=tmp_path)
    rule = {"adjust": "bh", "min_effect": 1, "effect_class": "B", "undefined": "omit"}
    asked = {"familywise": True, "pool": True, "bradley": "stringent", "true_effect": 1}
    assert json.loads(done.stdout) == list(
        difdb.rates(db=sqlite_lab, analysis="mh", **rule, **asked)
    )


def test_a_plan_that_falls_short_exits_1(tmp_path):
    options = "--method mh --b-difference 0.05 --sizes 10 150 --replications 50 --format csv"
    done = difdb_command("plan", *options.split(), cwd=tmp_path, expect=1)
    assert "does not reach a power of 80% by n = 150" in done.stderr
    assert ",mh,0.05,0.8,,151,,150,150," in done.stdout


def test_the_terminal_marks_power_where_false_positives_are_inflated(sqlite_lab):
    rates = difdb.rates("fixed", db=sqlite_lab, analysis=["mh", "coin"], by="n", bradley="liberal")
    (_, detection), _ = paper_tables(rates)
    assert all(cell.endswith("*!^") for cell in detection.column("coin .05"))
    # With 3 of 8 items biased, a large sample flags the others too.
    assert [cell.endswith("^") for cell in detection.column("mh .05")] == [False, True]
    assert any(note.startswith("^ false positives are inflated") for note in detection.notes)


def test_the_terminal_shows_a_comparison_in_percent(sqlite_lab):
    found = difdb.compare("fixed", "lr", "mh", db=sqlite_lab, where="kind = detection")
    [(_, [shown])], [row] = comparison_tables(found), found
    assert shown["difference"].startswith(
        f"{100 * row['difference']:.2f} ({100 * row['mcse']:.2f})"
    )


def test_a_factor_may_be_named_like_an_optional_column(tmp_path):
    design = {
        "factors": {"n": [40], "coverage": [0.5, 1]},
        "dif": [{"items": [1], "b": "$coverage"}],
    }
    complete(db := tmp_path / "lab.sqlite", tmp_path, design)
    (_, detection), _ = paper_tables(difdb.rates(db=db, by="coverage", analysis="mh", alpha=0.05))
    assert detection.columns == ("coverage", "mh .05")
    with pytest.raises(difdb.InputError, match="has a column 'coverage' of its own"):
        difdb.rates(db=db, by="coverage", effects=True)


@pytest.mark.parametrize("state", ["not run", "one replication", "nothing selected", "all DIF"])
def test_every_question_has_an_answer_where_there_is_little_to_count(db, tmp_path, state):
    changes = {"replications": 1 if state == "one replication" else 3}
    changes |= {"factors.share": {"all": list(range(1, 9))}} if state == "all DIF" else {}
    (register if state == "not run" else complete)(db, tmp_path, changes)
    asked = {"db": db, "where": "a > 9" if state == "nothing selected" else "dif_size > 0"}
    answers = [
        difdb.rates(bradley="liberal", effects=True, pool=True, **asked),
        difdb.rates(adjust="holm", familywise=True, bradley="liberal", **asked),
        difdb.compare("small", "either", "lr", **asked),
        difdb.regress(formula="rate ~ n", **asked),
    ]
    nulls = difdb.null_check(**asked).tests
    if state in ("not run", "nothing selected"):
        assert all(not len(table) and table.notes for table in (*answers, nulls))
    else:
        errors = {error is None for table in answers for error in table.column("mcse")}
        assert all(map(len, answers)) and errors == {state == "one replication"}
        assert bool(len(nulls)) == any(answers[0].column("bradley")) == (state != "all DIF")
