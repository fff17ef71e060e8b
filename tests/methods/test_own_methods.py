"""Users' functions as methods, and the example in docs/own-methods.md."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import difdb
from difdb.errors import InputError
from difdb.methods import installed_version, method, resolve_analysis
from difdb.model.statistics import Status
from difdb.plugins import functions, importing
from difdb.plugins.importing import load_modules
from difdb.plugins.pools import lasting_workers
from tests.commands import difdb_command
from tests.methods.references import BUNDLED, load, run
from tests.methods.samples import assert_same, simulate

PAGE = (Path(__file__).parents[2] / "docs" / "own-methods.md").read_text(encoding="utf-8")
DESIGN = """
name = "own"
seed = 1
replications = 2
test = { scale = 1.7, items = [{a = 1, b = 0}, {a = 1, b = -1}, {a = 1, b = 0}, {a = 1, b = 1}] }
groups = { reference = { size = 500 }, focal = { size = 500 } }
dif = [{ items = [1], b = 1.5 }]
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(functions, "_defined", {})
    monkeypatch.setattr(importing, "_loaded", {})
    with lasting_workers():
        yield


@pytest.fixture
def example(tmp_path):
    path = tmp_path / "my_methods.py"
    path.write_text(blocks("python")[0], encoding="utf-8")
    return str(path)


def test_the_documented_method_agrees_with_mantel_haenszel(example):
    assert installed_version("permutation") is None
    load_modules([example, example])
    assert installed_version("permutation") == "1"
    data, draws = load("sim3pl"), 4000
    found, mh = run(data, "permutation", draws=draws), run(data, "mh", correct=False)
    assert (np.sign(found.statistic) == np.sign(mh.effect)).all()
    assert np.corrcoef(found.p_value[0], mh.p_value[0])[0, 1] > 0.99


def test_a_file_may_be_loaded_by_path_and_as_a_module(example, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    load_modules([example, "my_methods"])
    del sys.modules["my_methods"]
    with pytest.raises(InputError, match=r"permutation in .*my_methods.py has that name"):
        method(version="1", name="permutation")(lambda responses, groups: {})


def test_a_typed_list_takes_the_type_of_its_default():
    method(version="1", name="cut")(lambda responses, groups, at=[0.5]: {})
    assert resolve_analysis("a", "cut", {"at": "1,2.5"}, from_text=True).options["at"] == [1, 2.5]


def test_the_documented_commands_run(example, tmp_path):
    shutil.copy(BUNDLED / "sim3pl.csv", tmp_path / "responses.csv")
    (tmp_path / "design.toml").write_text(DESIGN + blocks("toml")[0])
    for line in blocks("sh")[0].splitlines():
        printed = difdb_command(*line.split()[1:], cwd=tmp_path).stdout
    assert "permutation" in printed
    query = "select item, p_value from results where analysis = 'permuted' order by item"
    rows = list(difdb.sql(query, db=tmp_path / "difdb.sqlite"))
    assert len(rows) == 2 * 4
    assert all(row["p_value"] == 1 / 200 for row in rows[:2])


def test_the_documented_analysis_is_purified(example):
    load_modules([example])
    found = run(load("sim3pl"), **tomllib.loads(blocks("toml")[0])["analyses"]["permuted"])
    assert found.purification_passes[0] >= 1
    assert not found.estimates["in_anchor"][0, :3].all()


def test_the_random_stream_belongs_to_the_data_set_and_the_method():
    def draw(responses, groups, rng):
        return {"p_value": rng.random(responses.shape[1])}

    method(version="1", name="one")(draw)
    method(version="1", name="other")(draw)
    data = simulate(40, 3, (5, 5), 4)
    found = run(data, "one")
    assert_same(found, run(data.select(slice(2, 3)), "one"), 2, 0)
    assert len(np.unique([found.p_value, run(data, "other").p_value])) == 24


def test_an_installed_package_is_imported_only_when_its_method_is_named(example, tmp_path):
    (name, target), *_ = tomllib.loads(blocks("toml")[-1])["project"]["entry-points"][
        "difdb.methods"
    ].items()
    info = tmp_path / "my_methods-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-methods\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[difdb.methods]\n{name} = {target}\n")
    script = """
import sys
from difdb.methods import check_analysis, installed_version, resolve_analysis
mh = resolve_analysis("mh", "mh", {"purify": True})
check_analysis(mh, item_names="ab", item_blocks=None, categories=[2, 2], group_count=2)
assert installed_version("my_methods") is None
assert installed_version("my_methods:permutation") is None
assert not {"my_methods", "numba", "scipy", "pandas"} & set(sys.modules)
assert installed_version("permutation") == "1"
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)


def test_options_take_their_types_from_the_signature():
    @method(version="2", has_p_value=False)
    def gap(responses, groups, limit=0.1, side: Literal["low", "high"] = "low"):
        difference = responses[groups == 1].mean(axis=0) - responses[groups == 0].mean(axis=0)
        responses[:] = 0
        return {"decision": (difference if side == "high" else -difference) > limit}

    analysis = resolve_analysis("a", "gap", {"limit": "0.2"}, from_text=True)
    assert analysis.options == {"limit": 0.2, "side": "low", "per_group": False}
    assert analysis.version == "2"
    assert not analysis.has_p_value
    data = simulate(41, 1, (2000, 2000), 3, shift=2.0)
    found = run(data, "gap")
    assert found.decision.tolist() == [[1, 0, 0]]
    assert found.p_value is None
    assert data.responses.any()
    with pytest.raises(InputError, match="side cannot be 'middle'"):
        run(data, "gap", side="middle")
    with pytest.raises(InputError, match="no option 'purify'"):
        run(data, "gap", purify=True)
    with pytest.raises(InputError, match="needs dichotomous items"):
        run(replace(data, categories=np.full(3, 3)), "gap")


def test_nan_is_undefined_and_nothing_is_infinite():
    returned = {"p_value": [0.0, np.nan], "statistic": [np.inf, 1.0], "df": 1}
    method(version="1", name="fixed")(lambda responses, groups: returned)
    found = run(simulate(42, 1, (5, 5), 2), "fixed")
    assert found.status.tolist() == [[Status.OK, Status.UNDEFINED]]
    np.testing.assert_array_equal(found.statistic, [[np.nan, 1]])


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (np.zeros(2), "must return a dict with 'p_value'"),
        ({"p_value": [0.5]}, "each of the 2 items"),
        ({"p_value": [0.5, 3.84]}, "outside 0 to 1"),
        ({"p_value": [0.5, 0.5], "effects": [1, 2]}, "Did you mean 'effect'"),
        ({"p_value": [0.5, 0.5], "effect_class": [1, 3]}, "effect_class that is not in"),
        ({"p_value": [0.5, 0.5], "effect_class": ["A", "B"]}, "effect_class that is not numbers"),
    ],
)
def test_a_malformed_result_is_explained(returned, message):
    method(version="1", name="fixed")(lambda responses, groups: returned)
    with pytest.raises(InputError, match=message):
        run(simulate(43, 1, (5, 5), 2), "fixed")


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("mh", lambda responses, groups: {}, "difdb has that name"),
        ("mine", lambda responses: {}, "the responses and the groups"),
        ("mine", lambda responses, groups, limit: {}, "'limit' needs a default"),
        ("mine", lambda responses, groups, cuts=(1, 2): {}, "'cuts' needs a default"),
        ("mine", lambda responses, groups, anchors, purify=1: {}, "uses the option 'purify'"),
    ],
)
def test_a_function_that_cannot_be_a_method_is_refused(name, function, message):
    with pytest.raises(InputError, match=message):
        method(version="1", name=name)(function)


def test_a_module_that_fails_to_load_is_explained_and_can_be_mended(tmp_path):
    path = tmp_path / "random.py"
    for name in str(path), "no_such_module":
        with pytest.raises(InputError, match="Cannot load methods from"):
            load_modules([name])
    path.write_text("1 / 0")
    with pytest.raises(InputError, match="ZeroDivisionError"):
        load_modules([str(path)])
    path.write_text(blocks("python")[0])
    load_modules([str(path)])
    assert installed_version("permutation") == "1"
    assert hasattr(sys.modules["random"], "shuffle")
