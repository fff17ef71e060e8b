import copy
import json
import random
import re
import tomllib

import jsonschema
import numpy as np
import pytest

from difdb import InputError
from difdb.design import design_json_schema, load_design
from difdb.design.loading import load_stored_design
from difdb.model.recipes import as_json, recipe_from_json
from difdb.simulate import generate
from tests.design.designs import as_dict, condition, focal, load, uniform
from tests.design.newer_kinds import GMH, NEWER_KINDS
from tests.design.test_refusals import ODD_VALUES, slots

# As in tests/simulate/test_streams.py: stored studies rest on these.
PINNED = {
    "covariates": ("010862eccb8e81040416c0e40802653a", -9131097770826528584),
    "one group, redrawn": ("0e79d1c81a52c2bc80c37c4297d312ce", -9065250639137974353),
    "cut groups": ("e9495975a566eaaab83166813b88b791", 8472142253716561978),
    "traits": ("435ec7c77353964b8c944a118bb48a7e", -2051701445118995593),
    "booklets in many groups": ("ca488bfe3a8d05df762c0c209ac30261", 7787503880888784347),
    "impact for each condition": ("56e0907173b926215ab87e0111a5bfd5", 2344405429818674350),
}
SCHEMA = jsonschema.Draft202012Validator(design_json_schema())


@pytest.mark.parametrize("name", NEWER_KINDS)
def test_a_design_keeps_its_key_and_its_responses_in_any_batch_and_from_its_document(name):
    study = load(**NEWER_KINDS[name])
    [one], [again] = study.conditions, load_stored_design(study.document, ()).conditions
    together, alone = generate(one, [3, 1, 2]), generate(again, [1])
    assert (one.key, together.checksums[1]) == (again.key, alone.checksums[0]) == PINNED[name]
    for column, values in alone.forms[0].truth.effects.arrays().items():
        found = together.forms[0].truth.effects.arrays()[column]
        assert np.array_equal(values[0], found[1], equal_nan=True)
    assert (
        recipe_from_json(json.loads(json.dumps(as_json(one.recipe)))).persons == one.recipe.persons
    )
    SCHEMA.validate(as_dict(**NEWER_KINDS[name]))
    SCHEMA.validate(tomllib.loads(study.document))


def test_the_schema_takes_a_traits_keys_and_no_others():
    assert SCHEMA.is_valid(as_dict(dif=[{"speed_a_ratio": "$x / 2"}]))
    assert not SCHEMA.is_valid(as_dict(dif=[{"speed_c": 1}]))


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        (["$n", "$n / 2"], [120, 60]),
        (["$n * 0.1 * 3", "round($n / 7)"], [36, 17]),
        (["$part.big / 4", "$part.big - $n"], [50, 80]),
        ("$pair * 2", [20, 40]),
        (["$half", "ifelse($form_kind == 'even', $n, 5)"], [60, 120]),
    ],
)
def test_levels_are_computed(given, sizes):
    known = {"n": [120], "part": {"x": {"big": 200}}, "pair": [[10, 20]], "form_kind": ["even"]}
    known["half"] = {"x": "$n / 2"}
    used = {name: levels for name, levels in known.items() if f"${name}" in str(given)}
    assert [group.size for group in condition(factors=used, sizes=given).groups] == sizes


def test_a_computed_value_is_the_condition_of_the_written_one():
    computed = condition(factors={"x": [0.1]}, dif=[{"items": [1], "b": "$x * 3"}])
    assert computed.key == condition(dif=[{"items": [1], "b": 0.3}]).key


def test_a_file_has_the_columns_of_the_traits_and_testlets_that_the_design_uses(tmp_path):
    text = "a,a2,b,u,trait,testlet,se_a\n1,0.5,0,0.9,,p,0.1\n2,0,1,1,speed,p,0.1\n1,0,2,1,,,0.2\n"
    (tmp_path / "items.csv").write_text(text, encoding="utf-8")
    file = {"file": str(tmp_path / "items.csv"), "columns": {"speed_a": "a2"}}
    test = {"scale": 1, "items": file, "testlet_sd": 0.7}
    further = condition(test=test, traits={"speed": {}}).test.parameters.further
    assert {name: values[0, 0].tolist() for name, values in further.items()} == {
        "speed_a": [0.5, 0, 0],
        "speed_own": [0, 1, 0],
        "testlet": [1, 1, 0],
        "testlet_sd": [0.7, 0.7, 0],
        "u": [0.9, 1, 1],
    }
    plain = {"scale": 1, "items": {"file": file["file"], "ignore": ["a2"]}}
    assert list(condition(test=plain).test.parameters.further) == ["u"]


@pytest.mark.parametrize(
    "text", ["a,b,c,d\n1,0,0.2,0.95\n1,1,0,1\n", "a1,d,g,u\n1,0,0.2,0.95\n1,-1,0,1\n"]
)
def test_upper_asymptotes_are_read_as_catr_and_mirt_write_them(tmp_path, text):
    (tmp_path / "items.csv").write_text(text, encoding="utf-8")
    test = condition(test={"scale": 1, "items": str(tmp_path / "items.csv")}).test
    assert test.parameters.further["u"][0, 0].tolist() == [0.95, 1]
    assert test.parameters.b[0, 0].tolist() == [0, 1]


def with_x(*entries, **keys):
    return {"covariates": {"x": keys}, "dif": [{"items": [1], "b": 1} | each for each in entries]}


def with_test(**keys):
    return {"test": {"scale": 1, "count": 4, "b": 0} | keys}


def several(**keys):
    return {"groups": {"g": keys}, "analyses": GMH}


N = {"factors": {"n": [51]}}
SPEED = {"traits": {"speed": {}}}
NO_MATRIX = {
    "x": {"correlations": {"y": 0.9, "z": 0.9}},
    "y": {"correlations": {"z": -0.9}},
    "z": {},
}
FAULTS = [
    (N | {"sizes": "$n / 2"}, "sizes is 25.5, but it should be a whole number"),
    (N | {"sizes": "$n / 0"}, "has no finite value"),
    (N | {"sizes": "$n * $m"}, "there is no factor 'm'"),
    (N | {"sizes": "__import__('os').getpid($n)"}, "neither a factor alone"),
    # covariates
    ({"covariates": {"ability": {}}}, "covariates.ability has a name that means something else"),
    (with_x(levels=3, ability=0.3), "is nominal, so its ability should be a list of 3"),
    (with_x(levels=3, shares=[1, 2]), "shares has 2 values for 3 levels"),
    (with_x(levels=2, mean=1), "has levels, so it takes no mean"),
    (with_x(kind="ordinal"), "is ordinal. Give its levels"),
    (with_x(formula="abilty"), "Did you mean 'ability'"),
    (with_x(formula="log(ability)"), "has no value for some persons"),
    (with_x(formula="ability", sd=2), "describes noise, which its formula lacks"),
    (with_x(correlations={"ability": 0.3}), "Tie it to ability with the key ability"),
    (with_x(per="cluster"), "Add [clusters]"),
    ({"covariates": NO_MATRIX}, "not positive semidefinite"),
    (with_x(cuts_groups="ascending") | {"clusters": {"size": 5}}, "Write mixed = true"),
    (with_x(cuts_groups="ascending") | {"groups": focal(ability={"mean": 1})}, "the same for all"),
    (
        with_x() | {"groups": focal(covariates={"y": {}})},
        "groups.focal.covariates.y is no covariate",
    ),
    (with_x({"along": "y"}), "dif[1].along has 'y', which is no covariate"),
    (with_x({"along": "x"}, levels=2), 'when = { x = "2" }'),
    (with_x({"along": "x", "cut": 50}), "holds for no person"),
    (with_x({"along": "x", "c": 0.1}), "Add a cut or a quantile"),
    (with_x({"cut": 0}), "dif[1].cut needs along"),
    (with_x({"when": {"x": 3}}, levels=2), "has no level '3'"),
    (with_x({"along": "x", "d": 1}), "changes both difficulties and intercepts"),
    (with_x() | {"analyses": {"m": {"method": "mh", "stratify_by": "x"}}}, "which is continuous"),
    (with_x(hidden=True) | {"analyses": {"m": {"method": "mh", "match_on": "x"}}}, "is hidden"),
    (with_x() | {"groups": {"reference": {}}}, "at least one focal group"),
    # traits and items
    (SPEED | with_test(sped_a=1), "no trait 'sped'. Add [traits.sped]. Did you mean 'speed'"),
    (with_test(trait="nuisance"), "which is a nuisance"),
    (SPEED | with_test(speed_a=1, speed_d=1), "only an item with compensatory = false has one"),
    (
        SPEED | {"groups": focal(traits={"pace": {}})},
        "groups.focal.traits.pace is no further trait",
    ),
    (with_test(model="grm", thresholds=[0, 1], compensatory=False), "can be noncompensatory"),
    (
        with_test(compensatory=False) | with_x({"along": "x", "nuisance_a": 1}),
        "must rest on the same traits for all persons",
    ),
    (with_test(c=0.5, u=0.4), "u must be above c"),
    (with_test(d=1), "has both b and d"),
    (with_test(testlet_size=2), "needs testlet_sd"),
    (with_test(testlet_size=2, testlet_sd=[1, 1, 1]), "3 values for 2 testlet(s)"),
    ({"dif": [{"items": [1], "testlet_sd": 1}]}, "it is in no testlet"),
    # groups and booklets
    (several(count=1), "Give [groups.reference]"),
    (several(count=3, ability={"mean": [0, 1]}), "2 values for 3 group(s)"),
    (several(count=3, ability={"mean": uniform(0, 1)}), "must say when it is drawn"),
    (several(count=3, ability={"sd": {"mean": 1, "drawn": "study"}}), "min and max, above 0"),
    (several(table=[{"group": "a"}, {"group": "a"}]), "groups has 'a' twice"),
    (several(table=[{"mean": 0}, {"meen": 1}]), "Did you mean 'mean'"),
    (several(table=[{"mean": 0}] * 2, ability={"mean": 1}), "also given beside it"),
    ({"dif": [{"cell_count": 9, "b": 1, "drawn": "study"}]}, "8 item(s) in 1 group(s) allow 8"),
    ({"dif": [{"cell_share": 0.5, "b": 1}]}, "must say when it is drawn"),
    ({"dif": [{"changes": [{"item": 1, "b": 1}] * 2}]}, "repeats item 1"),
    ({"booklets": {"x": [1, 2, 3]}}, "booklets leave out item 4"),
    ({"booklets": {"parts": 3, "first": [1]}}, "does not divide the 8 items"),
    ({"groups": focal(booklets=["x"])}, "Add [booklets]"),
    # limits
    (several(count=201), "count is 201, but it should be at most 200"),
    ({"groups": {x: {"count": 150} for x in "ab"}}, "300 groups or more, and the limit is 200"),
    ({"covariates": {f"x{i}": {} for i in range(21)}}, "Give at most 20"),
    ({"traits": {f"x{i}": {} for i in range(20)}}, "Give at most 19"),
    (
        with_test(count=40, testlet_size=1, testlet_sd=1) | {"sizes": 5_000_000},
        "410,000,000 values of traits",
    ),
    (
        several(count=200) | {"factors": {"n": list(range(2, 10_004))}, "sizes": "$n"},
        "2,000,200 groups or more",
    ),
]


@pytest.mark.parametrize(("changes", "message"), FAULTS, ids=[each[1][:40] for each in FAULTS])
def test_a_fault_is_refused_with_its_key(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_design(as_dict(**changes))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Total,900,0.1", "row 4: 'Total' looks like a summary"),
        ("East,900,", "row 4 has no mean, though other rows do"),
        ("East,2.000,0", 'row 4: size is "2.000", but it should be a whole number'),
    ],
)
def test_a_doubtful_row_of_groups_is_refused(tmp_path, row, message):
    text = f"group,size,mean\nNorth,600,0.3\nSouth,300,-0.2\n{row}\n"
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load(sizes=None, **several(table=str(tmp_path / "groups.csv")))


@pytest.mark.slow
@pytest.mark.parametrize("name", NEWER_KINDS)
def test_any_slip_is_either_refused_or_runs(name):
    chance, refused = random.Random(0), 0
    for _ in range(100):
        design = copy.deepcopy(as_dict(**NEWER_KINDS[name]))
        node, key = chance.choice(list(slots({x: design[x] for x in NEWER_KINDS[name]})))
        node[key] = copy.deepcopy(chance.choice(ODD_VALUES))
        if chance.random() < 0.2:
            del node[key]
        try:
            study = load_design(design)
        except InputError:
            refused += 1
        else:
            generate(study.conditions[0], [1])
    assert 30 < refused < 100
