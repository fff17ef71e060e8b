"""The commands pass their options on, and lay their answers out."""

import json

import difdb
from difdb.report.rates_layout import comparison_tables, paper_tables
from tests.commands import difdb_command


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
