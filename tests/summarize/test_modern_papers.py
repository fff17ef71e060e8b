"""Papers whose figures are given by condition, and the verdict on them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import difdb
from difdb.design import load_design
from difdb.model.published import Paper, PrintedResults
from difdb.summarize.published_results import (
    _error_of_proportions,
    _Figure,
    _pooled_error,
    _published,
)
from difdb.summarize.reproduction import compare_with_paper
from difdb.workflows.papers import published_studies, read_paper
from difdb.workflows.queries import reading_studies
from tests.commands import difdb_command


@pytest.mark.parametrize(
    "name", ["halpin-2024-dtf", "chen-kaptur-2024-rmsd", "stenhaug-2021-anchors"]
)
def test_a_papers_figures_and_its_design_have_the_same_cells_and_analyses(name):
    assert name in published_studies()
    paper, study = read_paper(name), load_design(name)
    assert {cell.replications for cell in study.cells} == {paper.replications}
    cells = {frozenset(cell.labels.items()) for cell in study.cells}
    printed, analyses = set(), set()
    for results in paper.results:
        for figure in results.figures:
            printed.add(frozenset((x, str(figure[x]).removesuffix(".0")) for x in results.keys))
            analyses.add(figure["analysis"])
    assert printed == cells and analyses == {each.name for each in study.analyses}


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    """One design under two seeds, of which the second stands for a paper."""
    db = tmp_path_factory.mktemp("runs") / "lab.sqlite"
    for seed, name in enumerate(["ours", "theirs"]):
        design = {
            "name": name,
            "seed": seed,
            "replications": 100 - 40 * seed,
            "sizes": "$n",
            "factors": {"n": [100, 300], "shift": [0.3, 0.9]},
            "test": {"scale": 1, "count": 8, "b": {"from": -1, "to": 1}},
            "dif": [{"items": [1], "b": "$shift"}],
            "analyses": {"wald": {"method": "rasch_wald"}},
        }
        difdb.register(design, db=db)
    difdb.run(db=db)
    return db


def paper_from(db):
    keys, asked = ["n", "shift"], {"db": db, "by": ["n", "shift"]}
    power = difdb.rates("theirs", where="kind = detection", **asked)
    large = difdb.rates("theirs", where="kind = false_positive", min_effect=0.9, **asked)
    andersen = list(difdb.estimates("theirs", name="andersen", **asked))
    results = [
        PrintedResults("power", [x | {"value": x["rate"]} for x in power], keys, keys, "detection"),
        PrintedResults(
            "cutoff",
            [x | {"value": x["rate"], "se": x["mcse"], "min_effect": 0.9} for x in large],
            keys,
            ["n"],
            "false_positive",
        ),
    ]
    for figure in "rejection_rate", "mean":
        figures = [x | {"value": x[figure]} for x in andersen]
        results.append(PrintedResults(figure, figures, keys, keys, figure, "andersen"))
    return Paper("Them (2000)", 60, {}, [], [], [], results)


def compare(db, paper):
    with reading_studies(db, ["ours"], False) as (connection, [study]):
        return compare_with_paper(connection, study, paper)


def test_a_second_run_agrees_and_a_row_is_the_mean_of_its_conditions(two_runs):
    found = compare(two_runs, paper_from(two_runs))
    assert found.agrees and (len(found.table), len(found.estimates)) == (4 + 2 + 4, 4)
    rows = [row for row in found.table if row["table"] == "cutoff"]
    asked = {"db": two_runs, "by": "n", "where": "kind = false_positive", "min_effect": 0.9}
    for study, rate, se in ("ours", "rate", "mcse"), ("theirs", "published", "published_se"):
        for row, direct in zip(rows, difdb.rates(study, **asked), strict=True):
            assert (row[rate], row[se]) == pytest.approx((direct["rate"], direct["mcse"]))


@pytest.mark.parametrize(("table", "change"), [(0, 0.5), (1, 0.1), (2, 0.6), (3, 5.0)])
def test_one_wrong_figure_in_any_table_fails_the_verdict(two_runs, table, change):
    paper = paper_from(two_runs)
    results = list(paper.results)
    first, *others = results[table].figures
    wrong = first | {"value": first["value"] + change}
    results[table] = replace(results[table], figures=[wrong, *others])
    found = compare(two_runs, replace(paper, results=results))
    assert found.verdict.startswith("DOES NOT AGREE with Them (2000): 1 of 14 figures")


@pytest.mark.parametrize("rate", [0.0005, 0.005, 0.05, 0.5])
@pytest.mark.parametrize(("ours", "items"), [(20, 1), (20, 25), (100, 25), (1000, 25)])
def test_rare_flags_raise_no_more_false_alarms_than_common_ones(rate, ours, items):
    rng, sides = np.random.default_rng(1), []
    for count in ours, 100:
        shares = rng.binomial(items, rate, (1000, count)) / items
        errors = shares.std(axis=1, ddof=1) / np.sqrt(count)
        sides.append([_Figure(*x, count) for x in zip(shares.mean(axis=1), errors, strict=True)])
    z = np.array(
        [(a.value - b.value) / _error_of_proportions(a, b) for a, b in zip(*sides, strict=True)]
    )
    assert np.sum(np.abs(z) > 3.29) <= 5  # one is expected
    assert rate < 0.5 or z.std() == pytest.approx(1, abs=0.1)


def test_a_printed_rate_gets_our_error_at_its_own_value_and_replications():
    table = SimpleNamespace(is_proportion=True)
    ours = _Figure(0.5, np.sqrt(0.5 * 0.5 / (4 * 400)), 400)  # four independent items
    theirs = _published({"value": 0.9}, ours, 100, table)
    assert theirs.se == pytest.approx(np.sqrt(0.9 * 0.1 / (4 * 100)))


def test_a_rare_count_that_few_replications_never_show_is_no_disagreement():
    ours, theirs = _Figure(0.0, 0.0, 20), _Figure(0.068, 0.013, 500)
    assert theirs.value / _pooled_error(ours, theirs) == pytest.approx(1.05, abs=0.01)


def test_the_verdict_is_the_last_thing_printed_and_stays_out_of_data(tmp_path):
    printed = difdb_command("reproduce", "mazor-1993", cwd=tmp_path).stdout
    *_, rule, verdict, last = printed.splitlines()
    assert verdict.startswith("AGREES with Mazor") and set(rule + last) == {"="}
    piped = difdb_command("reproduce", "mazor-1993", "--format", "csv", cwd=tmp_path)
    assert "AGREES" in piped.stderr and "AGREES" not in piped.stdout


@pytest.mark.slow
def test_stenhaug_is_reproduced(tmp_path):
    found = difdb.reproduce("stenhaug-2021-anchors", db=tmp_path / "lab.sqlite", replications=20)
    assert found.agrees, found.verdict
