"""Results are a function of the design alone."""

import numpy as np
import pytest

import difdb
from difdb import methods
from difdb.design import load_design
from difdb.simulate import generate
from tests.studies import SMALL, complete, one, rate_rows, register, snapshot, write_design


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quiet")
    complete(folder / "quiet.sqlite", folder, workers=1)
    return folder / "quiet.sqlite"


def test_stored_rows_are_what_the_simulator_and_the_method_give(db, tmp_path):
    complete(db, tmp_path)
    design = load_design(write_design(tmp_path))
    condition, analysis = design.conditions[-1], design.analyses[0]
    expected = methods.compute(analysis, generate(condition, [5]).forms[0])
    stored = difdb.sql(
        f"""SELECT statistic, p_value, effect, effect_se FROM results r
        JOIN conditions c ON c.id = r.condition_id
        WHERE c.key = '{condition.key}' AND analysis = 'mh' AND replication = 5
        ORDER BY position""",
        db=db,
    )
    for name in stored.columns:
        np.testing.assert_array_equal(
            np.array(stored.column(name), float), getattr(expected, name)[0]
        )


@pytest.mark.parametrize("options", [{"workers": 3}, {"workers": 2, "batch_size": 5}])
def test_workers_batches_and_database_do_not_matter(db, tmp_path, quiet, options):
    summary = complete(db, tmp_path, **options)
    assert (summary.computed, summary.pending, summary.failed) == (6 * 12 * 3, 0, 0)
    assert len(snapshot(db)) == 6 * 12 * 3 * 8
    assert snapshot(db) == snapshot(quiet)
    assert rate_rows(db, by="n") == rate_rows(quiet, by="n")


def test_the_order_of_factors_and_analyses_does_not_matter(tmp_path, quiet):
    db = tmp_path / "reordered.sqlite"
    reordered = {key: dict(reversed(SMALL[key].items())) for key in ("factors", "analyses")}
    complete(db, tmp_path, {**reordered, "factors.n": [90, 40]})
    assert snapshot(db) == snapshot(quiet)
    assert rate_rows(db) == rate_rows(quiet)


def test_two_studies_never_share_data(tmp_path):
    db = tmp_path / "two.sqlite"
    register(db, tmp_path)
    complete(db, tmp_path, {"name": "other"})
    assert one(db, "SELECT COUNT(DISTINCT checksum) FROM replications") == 2 * 6 * 12


def test_a_run_records_who_where_and_with_what(quiet):
    [run] = difdb.status(db=quiet, by="run")
    assert run["state"] == "finished" and run["user"] and run["host"]
    assert f"numpy {np.__version__}" in run["versions"]
    assert one(quiet, "SELECT COUNT(DISTINCT run_id) FROM results") == 1


def test_a_million_replications_are_not_a_million_rows(db, tmp_path):
    assert register(db, tmp_path, replications=1_000_000).pending == 6 * 3 * 1_000_000
    assert one(db, "SELECT COUNT(*) FROM work") == 6


def test_a_half_finished_study_is_even_across_conditions(db, tmp_path):
    register(db, tmp_path, replications=200)
    spreads = []

    def look(study, done, total):
        counts = difdb.status(db=db, by="condition").column("done")
        spreads.append((sum(counts), max(counts) - min(counts)))

    difdb.run(db=db, workers=1, batch_size=40, on_progress=look)
    halfway = [spread for count, spread in spreads if 400 < count < 800]
    assert halfway and max(halfway) <= 40


def test_purification_is_stored_with_its_stop_reason(db, tmp_path):
    complete(db, tmp_path, {"analyses.pure": {"method": "mh", "purify": True}})
    stops = difdb.sql("SELECT analysis, stop_reason, passes FROM purification_stops", db=db)
    assert len(stops) == 6 * 12 and set(stops.column("analysis")) == {"pure"}
    assert {row["passes"] for row in stops if row["stop_reason"] == "none_flagged"} == {0}
    assert "converged" in stops.column("stop_reason")
