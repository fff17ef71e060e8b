import json
import subprocess
import sys
import tomllib
from copy import deepcopy

import numpy as np
import pytest

import difdb
from difdb import InputError
from difdb.design import load_design, write_new_design, write_stored_design
from difdb.design.bundled import STUDIES, bundled_studies
from difdb.model.recipes import as_json
from difdb.simulate import generate
from tests.design.designs import as_dict, focal, write
from tests.simulate.test_streams import EVERYTHING

# Where the order of keys decides the study, plain values stand after tables.
AWKWARD = r"""
name = "awkward"
description = "\"Quotes\", \\, \u007f, \n and Größe"
seed = 1
replications = 1
sizes = [20, 30, 40]
factors.extra = { "0.5" = { count = 2, b = 1e-7 }, "from a file" = "$pool" }
factors.pool = { one = { items = "items.csv" } }
factors.who = { low = { ability = { mean = -1 } }, plain = {} }
groups = { reference = {}, east = {}, west = "$who" }
test = { scale = 1, blocks = { core = { items = "items.csv", count = 1 }, more = "$extra" } }
dif = [{ table = [{ b = 1 }], items = [1], groups = ["west"] }]
crossing.together = [["extra", "who"]]
analyses."gmh.1".method = "gmh"
"""


def assert_same_study(again, study):
    assert (again.cells, again.factors, again.analyses) == (
        study.cells,
        study.factors,
        study.analyses,
    )
    assert (again.description, again.document) == (study.description, study.document)
    first, second = (generate(each.conditions[-1], [1]) for each in (again, study))
    assert first.checksums == second.checksums


@pytest.mark.parametrize("name", bundled_studies())
def test_a_bundled_design_is_the_same_study_written_out_or_stored(tmp_path, name):
    copy, *data = write_new_design(tmp_path / "copy.toml", name)
    for written, file in [(copy, "design.toml"), *((each, each.name) for each in data)]:
        assert written.read_text("utf-8") == (STUDIES / name / file).read_text("utf-8")
    study = load_design(copy)
    assert study.name == name
    (tmp_path / "stored").mkdir()
    populations = {each.population for each in study.conditions} - {None}
    path, *_ = write_stored_design(tmp_path / "stored" / "d.toml", study.document, populations)
    assert_same_study(load_design(path), study)
    for each in study.conditions:
        data = [each.declared, as_json(each.recipe)]
        assert json.loads(json.dumps(data, allow_nan=False)) == data


def test_a_stored_design_needs_no_item_file_and_keeps_the_order_of_its_keys(tmp_path):
    (tmp_path / "items.csv").write_text("a,b\n1.25,0\n0.5,1\n", encoding="utf-8")
    (tmp_path / "design.toml").write_text(AWKWARD, encoding="utf-8-sig")
    study = load_design(tmp_path / "design.toml")
    (tmp_path / "items.csv").unlink()
    (path,) = write_stored_design(tmp_path / "stored.toml", study.document, [])
    assert_same_study(load_design(path), study)


def test_the_starter_is_named_for_its_file_and_runs(tmp_path):
    (path,) = write_new_design(tmp_path / "my first study.toml", None)
    assert tomllib.loads(path.read_text(encoding="utf-8"))["name"] == "my-first-study"
    difdb.register(path, db=tmp_path / "lab.sqlite", replications=1)
    difdb.run(db=tmp_path / "lab.sqlite")
    assert set(difdb.rates(db=tmp_path / "lab.sqlite").column("kind")) == {
        "detection",
        "false_positive",
    }


@pytest.mark.parametrize("existing", ["design.toml", "simulated-responses.csv"])
def test_nothing_is_overwritten_or_left_half_written(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(InputError, match=f"Cannot write .*{existing}"):
        write_new_design(tmp_path / "design.toml", "resampling")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


ONLY_IMPACT = {
    "groups": focal(ability={"mean": {"drawn": "replication"}}),
    "dif": [{"items": [1], "b": 0.5}],
}


@pytest.mark.parametrize("changes", [EVERYTHING, ONLY_IMPACT], ids=["items", "impact"])
def test_redrawn_tests_are_stored_and_verified(db, tmp_path, changes):
    path = write(tmp_path, **changes)
    difdb.register(path, db=db)
    difdb.run(db=db)
    tests = generate(load_design(path).conditions[0], [3]).tests
    shown = difdb.show_items("trial", db=db, replication=3)
    assert np.array_equal(shown.column("b"), tests.parameters.b[0, 0])
    assert np.array_equal(shown.column("p_difference"), tests.truth.p_difference[0, 0])
    assert not len(difdb.verify("trial", db=db))


def test_a_design_without_draws_loads_without_numba_or_scipy():
    script = (
        "import sys, difdb.design; difdb.design.load_design('kennedy-1994'); "
        "assert not {'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_dict_registers_as_its_file_does_and_is_left_as_it_was(tmp_path):
    file = write(tmp_path, **EVERYTHING)
    given = tomllib.loads(file.read_text())
    before = deepcopy(given)
    assert difdb.register(given, db=tmp_path / "lab.sqlite").changes == ("registers the study",)
    assert given == before
    assert difdb.register(file, db=tmp_path / "lab.sqlite").changes == ()
    with pytest.raises(InputError, match=r"^factors\.n has the key 100\. Write it as text"):
        load_design(as_dict(factors={"n": {100: 100}}))
