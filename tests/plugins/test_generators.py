"""Users' functions as the source of a study's data."""

import os
from pathlib import Path

import numpy as np
import pytest

import difdb
from difdb.plugins import functions
from difdb.simulate.own_data import read_data
from tests.plugins.designs import ITEMS, column, complete, design, rows, write

CODE = """
import os
import numpy as np
import difdb

@difdb.generator(version="1")
def drawn(rng, *, n=100, shift=1.0):
    assert isinstance(shift, float)
    groups, theta = rng.integers(2, size=n), rng.normal(size=n)
    is_dif = np.arange(5) == rng.integers(5)
    logits = theta[:, None] - shift * np.outer(groups, is_dif) - OFFSET
    responses = 1.0 * (rng.logistic(size=logits.shape) < logits)
    responses[rng.random(logits.shape) < 0.02] = np.nan
    if rng.random() < float(os.environ.get("DRAWN_FAILS", 0)):
        os._exit(1)
    covariates = {"age": theta + 40, "school": rng.choice(["b", "a"], n)}
    truth = {"share": groups.mean(), "place": is_dif.argmax()}
    return {"responses": responses, "groups": groups, "is_dif": is_dif, "covariates": covariates,
            "truth": truth, "traits": theta}

@difdb.method(version="1", estimates={"share": "test"})
def informed(responses, groups, truth, traits, covariates):
    assert np.allclose(covariates["age"], traits[:, 0] + 40) and set(covariates["school"]) == {0, 1}
    return {"p_value": np.arange(5) != truth["place"], "share": groups.mean() + 0.25}

OFFSET = 0
"""
GENERATED = {"factors": {"n": [80, 120]}, "generator": {"function": "drawn", "n": "$n", "shift": 1}}


def test_a_generated_study_is_scored_by_each_replications_truth(db):
    given = design("mh", "informed", **GENERATED)
    assert complete(given, db=db, methods_from=write("drawn.py", CODE)).computed == 32
    rates = {row["kind"]: row["rate"] for row in difdb.rates(db=db, analysis="informed")}
    assert rates == {"detection": 1, "false_positive": 0}
    assert len(set(column("SELECT item FROM results WHERE dif_type <> 'none'", db))) > 2
    values, truths = np.array(rows("SELECT value, truth FROM estimates", db)).T
    assert values - truths == pytest.approx(0.25) and len(set(truths)) > 8
    assert len(difdb.verify("own", db=db, sample=None, workers=1)) == 0
    assert difdb.register(given, db=db).changes == ()


def test_stored_statistics_are_those_of_the_regenerated_responses():
    complete(design("mh", **GENERATED), methods_from=write("drawn.py", CODE))
    table = difdb.responses("own", where="n = 120", replication=3)
    assert len(table) == 120 and set(table.column("school")) == {"a", "b"}
    data = {name: table.column(name) for name in ("group", *"12345")}
    found = difdb.analyze(data, group="group", reference="reference", as_scored=True)
    query = "SELECT statistic FROM results WHERE condition_id = 2 AND replication = 3 ORDER BY item"
    assert found.column("statistic") == pytest.approx(column(query))


@pytest.mark.slow
def test_a_database_alone_gives_answers_and_never_loads_the_code():
    code = write("drawn.py", CODE + "open('loaded', 'w').close()")
    complete(design("mh", **GENERATED), methods_from=code)
    difdb.register(design("mh", replications=9, **GENERATED))
    functions._defined.clear()
    Path("loaded").unlink()
    summary = difdb.run()
    assert summary.pending == 2 and "'drawn' is not loaded here" in summary.notes[0]
    assert "Not regenerated" in difdb.verify("own").notes[0]
    assert difdb.copy("own", to="copy.sqlite") == 16 and difdb.copy("own", to="copy.sqlite") == 0
    assert difdb.rates(db="copy.sqlite").rows == difdb.rates().rows
    assert 'function = "drawn"' in difdb.show_design("own")
    with pytest.raises(difdb.InputError, match="--methods-from"):
        difdb.responses("own", condition=1)
    assert not Path("loaded").exists()


@pytest.mark.slow
def test_an_edited_generator_adds_nothing():
    complete(design("mh", **GENERATED), methods_from=write("drawn.py", CODE))
    more = design("mh", replications=9, **GENERATED)
    write("drawn.py", CODE.replace("OFFSET = 0", "OFFSET = 0.5"))
    with pytest.raises(difdb.ConflictError, match=r"now gives other data.*another name"):
        complete(more, methods_from="drawn.py")
    write("drawn.py", CODE.replace('generator(version="1")', 'generator(version="2")'))
    assert "version 2 is loaded" in difdb.run(methods_from="drawn.py").notes[0]
    with pytest.raises(difdb.ConflictError, match=r"generator\.version '1' -> '2'"):
        difdb.register(more)
    assert column("SELECT COUNT(*) FROM outcomes") == [16]


@pytest.mark.slow
def test_a_generator_that_crashes_fails_its_replications_until_they_are_retried(db, monkeypatch):
    given = design("mh", "informed", generator={"function": "drawn"})
    complete(given, db="sound.sqlite", methods_from=write("drawn.py", CODE))
    difdb.register(given, db=db)
    monkeypatch.setenv("DRAWN_FAILS", "0.25")
    failed = difdb.run(db=db, workers=1).failed
    errors = column("SELECT error FROM failures", db)
    assert 0 < failed < 16 and all("generator 'drawn' exited" in each for each in errors)
    assert sum(difdb.rates(db=db).column("failed")) == failed * ITEMS
    assert len(difdb.db_check(db=db)) == 0
    assert difdb.copy("own", db=db, to="sound.sqlite") == 0

    del os.environ["DRAWN_FAILS"]
    assert difdb.run(db=db, retry_failed=True, workers=1).computed == failed
    assert difdb.rates(db=db).rows == difdb.rates(db="sound.sqlite").rows
    assert len(difdb.db_check(db=db)) == 0
    assert column("SELECT COUNT(*) FROM tests", db) == [8]


def test_facts_that_vary_between_replications_are_their_means():
    @difdb.generator(version="1")
    def varying(rng):
        groups = np.arange(100) < rng.integers(5, 36)
        is_dif = np.full(ITEMS, rng.random() < 0.5)
        return {"responses": rng.integers(2, size=(100, ITEMS)), "groups": groups, "is_dif": is_dif}

    @difdb.method(version="1", estimates={"focal": "test"})
    def counts(responses, groups):
        return {"p_value": np.ones(ITEMS), "focal": groups.sum()}

    complete(design("counts", generator={"function": "varying"}, replications=50))
    share = np.mean(column("SELECT dif_type <> 'none' FROM results"))
    focal = np.mean(column("SELECT value FROM estimates"))
    [facts] = rows("SELECT dif_item_share, dif_cell_share, focal_n, total_n FROM condition_facts")
    assert 0 < share < 1 and facts == pytest.approx((share, share, round(focal), 100))


def test_tests_by_group_are_never_scored_by_one_row_for_all_groups(monkeypatch):
    @difdb.generator(version="1")
    def careless(rng, *, rows=1):
        responses, groups = rng.integers(2, size=(90, ITEMS)), np.arange(90) % 3
        is_dif = np.ones(ITEMS) if "LATER" in os.environ else np.zeros((rows, ITEMS))
        return {"responses": responses, "groups": groups, "is_dif": is_dif}

    by_group = {"method": "mh", "per_group": True}
    with pytest.raises(difdb.InputError, match="does not say which have DIF"):
        difdb.register(design(by_group, generator={"function": "careless"}))
    difdb.register(design(by_group, generator={"function": "careless", "rows": 2}))
    monkeypatch.setenv("LATER", "1")
    assert difdb.run(workers=1).failed == 8
    assert all("one row of is_dif" in each for each in column("SELECT error FROM failures"))


def test_faulty_generators_and_designs_are_refused():
    @difdb.generator(version="1")
    def plain(rng, source="rng", focal=1):
        rng = {"rng": rng, "fixed": np.random.default_rng(1), "fresh": np.random.default_rng()}[
            source
        ]
        responses = rng.integers(2, size=(60, ITEMS))
        return {
            "responses": responses,
            "groups": np.arange(60) % (focal + 1),
            "is_dif": [1] * ITEMS,
        }

    def refuses(message, analysis="mh", arguments=(), **keys):
        given = design(analysis, generator={"function": "plain", **dict(arguments)}, **keys)
        with pytest.raises(difdb.InputError, match=message):
            difdb.register(given)

    refuses("same responses in every replication", arguments={"source": "fixed"})
    refuses("other data when a replication is repeated", arguments={"source": "fresh"})
    refuses("(?s)failed with KeyError: 'none'.*in plain", arguments={"source": "none"})
    refuses("Did you mean 'source'", arguments={"sorce": "rng"})
    refuses("Did you mean 'plain'", arguments={"function": "plane"})
    refuses("both generator and sizes", sizes=10)
    refuses("compares two groups", arguments={"focal": 2})
    refuses("does not say which have DIF", {"method": "mh", "per_group": True}, {"focal": 2})
    assert not Path("difdb.sqlite").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"is_dif": None}, "with responses, groups and is_dif"),
        ({"responses": np.ones(4)}, "a row for each person"),
        ({"responses": np.full((4, 3), 0.5)}, "not scores"),
        ({"responses": np.full((4, 3), 256)}, "not scores"),
        ({"groups": np.array([1, 1, 2, 2])}, "the groups 1, 2; number the reference group 0"),
        ({"groups": np.array([0, 1, np.nan, 1])}, "number the reference group 0"),
        ({"groups": np.array([0, 1])}, "responses has 4 rows"),
        ({"is_dif": np.array([1, 2, 3])}, "true or false for each of the 3 items"),
        ({"is_dif": np.ones((2, 3))}, "such a row for each focal group"),
        ({"covariates": {"age": np.ones(3)}}, "the covariate 'age' with 3 values"),
        ({"covariates": {"group": np.ones(4)}}, "name of an item, or is called group"),
        ({"categories": np.array(1)}, "beyond its categories"),
        ({"item_names": np.array(["a", "a", "b"])}, "3 different names"),
        ({"truths": {}}, "Did you mean 'truth'"),
    ],
)
def test_a_malformed_data_set_is_explained(change, message):
    difdb.generator(version="1", name="mine")(lambda rng: None)
    sound = {"responses": np.ones((4, 3)), "groups": np.arange(4) % 2, "is_dif": np.zeros(3)}
    with pytest.raises(difdb.InputError, match=message):
        read_data(functions.own_functions()["generator", "mine"], sound | change)


def test_is_dif_may_begin_with_an_empty_row_for_the_reference_group():
    difdb.generator(version="1", name="mine")(lambda rng: None)
    returned = {"responses": np.ones((3, 2)), "groups": np.arange(3), "is_dif": np.eye(3, 2, -1)}
    own = read_data(functions.own_functions()["generator", "mine"], returned)
    assert own.is_dif.tolist() == [[True, False], [False, True]]


def test_dif_may_lie_along_a_covariate_with_no_groups():
    @difdb.generator(version="1")
    def by_age(rng):
        age, is_dif = rng.normal(size=400), np.arange(ITEMS) == 0
        logits = rng.normal(size=(400, 1)) + np.outer(age, 1.5 * is_dif)
        responses = rng.logistic(size=logits.shape) < logits
        return {"responses": responses, "is_dif": is_dif, "covariates": {"age": age}}

    @difdb.method(version="1", needs_groups=False, has_p_value=False, estimates={"most": "test"})
    def correlates(responses, groups, covariates):
        r = np.corrcoef(covariates["age"], responses.T)[0, 1:]
        return {"decision": r > 0.25, "most": r.max()}

    generator = {"function": "by_age"}
    complete(design("correlates", generator=generator))
    rates = {row["kind"]: row["rate"] for row in difdb.rates()}
    assert rates == {"detection": 1, "false_positive": 0}
    assert len(difdb.verify("own", workers=1)) == 0
    table = difdb.responses("own")
    data = {name: table.column(name) for name in table.columns[1:]}
    found = difdb.analyze(data, method="correlates", options={"covariates": ["age"]})
    assert found.column("flagged") == [True, False, False, False, False]
    with pytest.raises(difdb.InputError, match="needs a reference group"):
        difdb.register(design("mh", generator=generator))
