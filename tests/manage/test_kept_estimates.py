"""Estimates through amendments, copies, recomputes and audits."""

import pytest

import difdb
from tests.studies import OWN_METHODS, complete, one, register, snapshot, tamper

ONLY_MH = {"analyses": {"mh": {"method": "mh"}}, "rules": {}, "factors.n": [40], "replications": 4}
CONDITIONS, ITEMS = 3, 8


def keeping(*names, **changes):
    return {**ONLY_MH, "analyses": {"mh": {"method": "mh", "keep": list(names)}}, **changes}


def stored_estimates(db):
    query = """
        SELECT c.key, e.replication, e.name, e.position, e.value, e.se, e.truth
        FROM estimates e JOIN conditions c ON c.id = e.condition_id"""
    return sorted(difdb.sql(query, db=db).rows, key=lambda row: row[:4])


def verified(db):
    return difdb.verify("small", db=db, sample=None, workers=1, methods_from=OWN_METHODS)


def fresh(tmp_path, changes):
    db = str(tmp_path / "fresh.sqlite")
    complete(db, tmp_path, changes)
    return stored_estimates(db)


def test_keeping_another_estimate_adds_it_to_the_stored_results(db, tmp_path):
    complete(db, tmp_path, ONLY_MH)
    before, last_id = snapshot(db), one(db, "SELECT max(id) FROM outcomes")
    assert one(db, "SELECT count(*) FROM estimate_values") == 0

    amended = keeping("alpha", "mh_z", replications=6)
    assert register(db, tmp_path, amended, dry_run=True).pending == 6 * CONDITIONS
    done = register(db, tmp_path, amended)
    assert "keeps alpha, mh_z of mh" in done.changes and done.pending == 6 * CONDITIONS
    assert snapshot(db) == before
    assert "`difdb run small` does the rest" in " ".join(difdb.estimates(db=db).notes)
    assert not verified(db).rows

    difdb.run(db=db)
    assert stored_estimates(db) == fresh(tmp_path, amended)
    assert len(stored_estimates(db)) == 2 * 6 * CONDITIONS * ITEMS
    assert one(db, f"SELECT count(*) FROM outcomes WHERE id <= {last_id}") == 4 * CONDITIONS
    assert not verified(db).rows
    assert not register(db, tmp_path, amended).changes
    assert one(db, "SELECT count(*) FROM work") == 0


def test_an_estimate_stays_kept_when_the_design_drops_it(db, tmp_path):
    complete(db, tmp_path, keeping("alpha"))
    complete(db, tmp_path, {**ONLY_MH, "replications": 5})
    assert len(stored_estimates(db)) == 5 * CONDITIONS * ITEMS


def test_a_study_without_the_estimate_is_named(tmp_path):
    db = str(tmp_path / "lab.sqlite")
    complete(db, tmp_path, keeping("alpha"))
    complete(db, tmp_path, {**ONLY_MH, "name": "other"})
    found = difdb.estimates(name="alpha", db=db)
    assert found.column("study") == ["small"]
    assert "other keeps no alpha" in " ".join(found.notes)


def test_a_new_truth_is_an_amendment_that_computes_nothing(db, tmp_path):
    complete(db, tmp_path, keeping("mh_z"))
    truth = {"mh_z": "-a * b_difference", "effect": "-4 * a * dif_size"}
    changes = register(db, tmp_path, keeping("mh_z") | {"analyses.mh.truth": truth}).changes
    assert "changes the truth of mh's mh_z to -a * b_difference" in changes
    assert one(db, "SELECT count(*) FROM work") == 0
    assert difdb.estimates(db=db).rows == difdb.estimates(truth=truth["mh_z"], db=db).rows
    given = difdb.rates(true_effect="-4 * a * b_difference", db=db)
    assert difdb.rates(effects=True, db=db).rows == given.rows


def test_copies_that_keep_different_estimates_end_with_both(db, tmp_path):
    laptop = str(tmp_path / "laptop.sqlite")
    complete(db, tmp_path, keeping("alpha"))
    complete(laptop, tmp_path, keeping("mh_z"))
    assert difdb.copy("small", to=db, db=laptop) == 4 * CONDITIONS
    assert stored_estimates(db) == fresh(tmp_path, keeping("alpha", "mh_z"))
    assert one(db, "SELECT count(*) FROM work") == 0
    assert difdb.copy("small", to=db, db=laptop) == 0
    difdb.copy("small", to=laptop, db=db)
    assert stored_estimates(laptop) == stored_estimates(db)
    assert not verified(db).rows


def test_a_recompute_makes_the_estimates_again_and_a_deletion_leaves_none(db, tmp_path):
    complete(db, tmp_path, keeping("alpha") | {"analyses.mh.per_group": True})
    before = stored_estimates(db)
    difdb.run("small", db=db, recompute="mh")
    assert stored_estimates(db) == before
    assert one(db, "SELECT count(*) FROM estimate_values") == len(before)
    difdb.delete("small", db=db)
    for table in "estimate_values", "group_statistics":
        assert one(db, f"SELECT count(*) FROM {table}") == 0


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("UPDATE estimate_values SET value = value + 0.001 WHERE position = 3", "alpha of group 1"),
        ("UPDATE estimate_values SET truth = 2 WHERE position = 3", "alpha_truth"),
        ("DELETE FROM estimate_values WHERE position = 3", "stored as NULL"),
        ("DELETE FROM estimate_values", "estimate_count"),
        ("UPDATE group_statistics SET effect_se = 9", "effect_se of focal group 1"),
        ("DELETE FROM group_statistics WHERE position = 3", "one row of statistics"),
    ],
)
def test_verify_finds_damage(tmp_path, damage, found):
    db = str(tmp_path / "lab.sqlite")
    complete(db, tmp_path, keeping("alpha") | {"analyses.mh.per_group": True})
    tamper(db, damage)
    assert found in " ".join(verified(db).column("detail"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keep": ["alfa"]}, "Did you mean 'alpha'"),
        ({"keep": 3}, "a list of names"),
        ({"truth": {"alpha": 1}}, "no estimate that it keeps"),
        ({"truth": {"effect": "dif_sise"}}, "Did you mean 'dif_size'"),
        ({"truth": "b"}, "should name estimates"),
        ({"truth": {"effect": "open('x')"}}, "open is no function"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    changes = {**ONLY_MH, "analyses": {"mh": {"method": "mh", **settings}}}
    with pytest.raises(difdb.InputError, match=message):
        register(str(tmp_path / "lab.sqlite"), tmp_path, changes)
