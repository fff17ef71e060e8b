import copy
import random
import re

import pytest

from difdb import InputError
from difdb.design import load_design
from difdb.simulate import generate
from tests.design.designs import BASE, ITEMS, focal, load, uniform, write
from tests.simulate.test_streams import EVERYTHING


def with_test(**keys):
    return {"test": {"scale": 1.7} | keys}


def with_dif(**keys):
    return {"dif": [keys]}


GRADED = with_test(count=4, model="grm", thresholds=[-1, 0, 1])
N = {"factors": {"n": [50, 60]}, "sizes": "$n"}
REDRAWN = {"count": 4, "drawn": "replication"}
HARD_BANK = [{"b": 0}] * 499 + [{"b": 4}]

FAULTS = [
    # keys and values
    ({"replicatons": 3}, "unknown key 'replicatons'. Did you mean 'replications'?"),
    (
        {"groups": focal(abilty={})},
        "groups.focal has the unknown key 'abilty'. Did you mean 'ability'",
    ),
    ({"groups": focal(ability={"men": 1})}, "groups.focal.ability has the unknown key 'men'"),
    ({"seed": None}, "seed is missing. Add it above the first table"),
    ({"analyses": None}, "Add a table such as [analyses.mh]"),
    ({"seed": 2**63}, "seed is 9223372036854775808"),
    ({"name": "my study"}, "name cannot be 'my study'"),
    ({"description": "a\0b"}, "description holds a NUL"),
    ({"replications": 2.5}, "replications is 2.5, but it should be a whole number"),
    ({"alphas": [0.05, 5]}, "alphas[2] is 5, but it should be less than 1"),
    ({"analyses": {}}, "analyses has too few values"),
    ({"test": {"items": ITEMS}}, "test.scale is missing. Add scale = 1.7 if"),
    (with_dif(items=[1], b=float("nan")), "dif[1].b is nan"),
    (
        with_dif(items=[1], b="0.5"),
        'dif[1].b is "0.5", but it should be a number or a list or a table',
    ),
    (with_dif(items=[1], b=True), "dif[1].b is true, but it should be a number"),
    ({"dif": {"items": [1], "b": 1}}, "Write [[dif]]"),
    # factors and crossing
    ({"sizes": "$m", "factors": {"m_": [5]}}, "sizes is \"$m\", but there is no factor 'm'"),
    ({"factors": {"n": [50]}}, "factors.n is never used"),
    ({"factors": {"b": [50]}, "sizes": "$b"}, "factors.b has the name of a built-in column"),
    (N | {"factors": {"n": 50}}, "factors.n is 50, but it should be a list of levels"),
    (N | {"factors": {"n": [50, 50.0]}}, "factors.n has the level 50 twice"),
    (N | {"factors": {"n": [{"total": 9}]}}, "factors.n[1] needs a short label"),
    (N | {"factors": {"n": {"0": {"5": 50}}}}, 'the label 0.5 without quotes. Write "0.5"'),
    (N | {"factors": {"n": ["$m"], "m": ["$n"]}}, "n depends on itself"),
    (N | {"sizes": "$n.focal"}, "Make the level a table with the key 'focal'"),
    (N | {"crossing": {"exclude": [{"n": 55}]}}, "crossing.exclude[1].n is 55, which is no level"),
    (N | {"crossing": {"exclude": [{"n": [50, 60]}]}}, "crossing.exclude leaves no cells"),
    (N | {"crossing": {"together": [["n", "nn"]]}}, "names 'nn', which is no factor"),
    (
        {
            "factors": {"n": [5, 6], "m": [5]},
            "sizes": ["$n", "$m"],
            "crossing": {"together": [["n", "m"]]},
        },
        "n has 2 and m has 1",
    ),
    (N | {"sizes": ["$n", "$n persons"]}, 'sizes[2] is "$n persons", which is neither a factor'),
    # people
    (
        N | {"factors": {"n": [50, 1]}},
        "sizes is 1, but it should be at least 2. (In the condition n = 1.)",
    ),
    ({"sizes": None}, "groups.reference.size is missing"),
    ({"groups": focal(size=9)}, "Both sizes and groups.focal.size"),
    ({"sizes": [5, 5, 5]}, "sizes has 3 value(s). Give one for each of reference, focal"),
    ({"sizes": {"total": 10, "ratio": 20}}, "gives the group focal 0 person(s)"),
    ({"groups": {"men": {}, "women": {}}}, "Give [groups.reference]"),
    ({"groups": focal(ability={"df": 5})}, "ability is normal, which has no df"),
    ({"groups": focal(ability={"distribution": "t"})}, "ability is t, which needs df"),
    ({"groups": focal(ability={"min": 6})}, "groups.focal.ability: min and max leave less"),
    ({"groups": focal(ability=uniform(1, 0))}, "Make max the larger"),
    (
        {"groups": focal(ability={"distribution": "fleishman", "skewness": 2, "kurtosis": 0})},
        "No Fleishman distribution",
    ),
    ({"groups": focal(missing={"unfinished": 0.1})}, "unfinished needs last"),
    # items
    (
        with_test(items=[{"b": 0}, {"b": 0, "c": 1}]),
        "test.items[2]: c is 1, but it should be less than 1",
    ),
    (with_test(items=ITEMS, c=-0.1), "Item 1 gets c = -0.1 in the group reference"),
    (with_test(items=[{"a": 1}, {"a": 1}]), "test.items[1] has no difficulty"),
    (with_test(items=[{"a": 2, "b": 0}, {"b": 0}]), "test.items[2] has no a, though other rows do"),
    (with_test(items=ITEMS, a=1), "test.a is also given by the rows"),
    (with_test(items=ITEMS, count=9), "test.count is 9, but its items has only 8 rows"),
    (with_test(items=20), "For a number of items, use count"),
    (with_test(items="absent.csv"), "absent.csv"),
    (with_test(items=[{"item": "x", "b": 0}] * 2), "two items named 'x'"),
    (with_test(bank=ITEMS, count=9, drawn="study"), "its bank has only 8 rows"),
    (with_test(count=4, b={"sd": 1}), "test is random, so it must say when it is drawn"),
    (with_test(count=4, b=[1, 2, 3]), "test.b has 3 values for 4 items"),
    (with_test(count=4, thresholds=[0, 1]), 'needs model = "grm" or "gpcm"'),
    (
        with_test(count=4, model="grm", thresholds=[1, 0]),
        "thresholds [1, 0], but a graded item's must rise",
    ),
    (with_test(count=4, model="gpcm", a=100, thresholds=[-9, 9]), "too far apart for its slope"),
    (with_test(items=ITEMS, model="2pl", c=0.2), "is 2pl, which has no c"),
    (with_test(items=ITEMS, model="3pl"), "is 3pl but has no c"),
    (with_test(items=ITEMS, model="1pl"), "1pl items with different slopes"),
    (with_test(items=ITEMS, model="grm"), "is grm, which needs thresholds"),
    (with_test(items=ITEMS, forms=9), "8 items for 9 forms"),
    (with_test(c=0.2, blocks={"x": {"items": ITEMS}}), "Move c into a block"),
    (
        with_test(**REDRAWN, a={"mean": 1, "sd": 0.2}, b=0),
        "min and max keep a distribution within bounds",
    ),
    # DIF
    (with_dif(items=[9], b=1), "dif[1].items has position 9. Use 1 to 8"),
    (with_dif(items=[0], b=1), "dif[1].items has position 0"),
    (with_dif(items=[1, "1"], b=1), "has item 1 twice"),
    (with_dif(b=1), "dif[1] chooses no items"),
    (with_dif(items=[1]), "dif[1] changes nothing"),
    (with_dif(share=0.01, b=1), "rounds to none"),
    (with_dif(items=[1], groups=["focl"], b=1), "'focl', which is no group"),
    (with_dif(count=2, at="random", b=1), "dif[1] is random, so it must say when"),
    (with_dif(items=[1], a=-0.9), "Item 1 gets a = -0.1 in the group focal, but a cannot be"),
    (with_dif(table=[{"b": 0}]), "a table of 1 rows for 8 items"),
    (
        {"factors": {"k": [2, 9]}} | with_dif(count="$k", b=1),
        "asks for 9 DIF items, but only 8 are left to choose from. Ask for fewer, or "
        "lengthen the test. (In the condition k = 9.)",
    ),
    (
        {"dif": [{"count": 5, "b": 1, "at": "random", "drawn": "replication"}] * 2},
        "dif[2] asks for 5 DIF items, but only 3",
    ),
    (
        {"factors": {"size": [0.2, 0.9]}} | with_dif(items=[5], area="$size", by="a"),
        "dif[1].area = 0.9 cannot be reached on item 5 by changing a. Ask for less, or for a "
        "negative area, which lowers a. (In the condition size = 0.9.)",
    ),
    (with_dif(items=[4], p_difference=0.5), "p_difference = 0.5 cannot be reached on item 4"),
    (with_dif(items=[1], area=0.1, a=1), "area = 0.1 cannot be reached"),
    (with_dif(items=[1], area=0.5, c=0.1), "area = 0.5 cannot be reached"),
    (
        with_test(**REDRAWN, bank=HARD_BANK) | with_dif(count=1, p_difference=0.1),
        "when a replication draws",
    ),
    (
        GRADED | with_dif(items=[2], thresholds=[1.5, 0, 0]),
        "Item 2 gets thresholds = 0.5, 0, 1 in the group focal, but they must rise",
    ),
    (GRADED | with_dif(items=[2], thresholds=[1, 0]), "has 2 value(s), but item 2 has 3 step(s)"),
    (GRADED | with_dif(items=[2], c=0.1), "only a dichotomous item has a c"),
    # analyses
    ({"analyses": {"x": {"method": "mhh"}}}, "There is no method 'mhh'"),
    (GRADED | {"analyses": {"x": {"method": "mh"}}}, "mh needs dichotomous items"),
    ({"rules": {"r": {"any": ["lr", "lrr"]}}}, "rules.r has 'lrr', which is no analysis"),
    ({"rules": {"lr": {"any": ["lr"]}}}, "rules.lr has the name of an analysis"),
    ({"analyses": {"x": {"method": "mh", "stratify_by": "age"}}}, "'age', which is no variable"),
    # limits
    (
        with_test(count=4, model="gpcm", thresholds=[0] * 19)
        | {"groups": {name: {} for name in ["reference", *"abcdefghijklmn"]}}
        | {"analyses": {"x": {"method": "gmh"}}},
        "266 terms, past the limit of 250",
    ),
    (
        {
            "factors": {x: list(range(2, 1002)) for x in "xyz"},
            "sizes": ["$x", "$y"],
            "replications": "$z",
        },
        "The factors make 1,000,000,000 cells, and the limit is 100,000",
    ),
    (with_test(grid={key: [0.1] * 1000 for key in "abc"}), "test.grid has 1,000,000,000 items"),
    (with_test(count=1001, b=0), "test has 1,001 items in a form"),
    (with_test(count=100, b=0) | {"sizes": 5_000_000}, "A replication has 1,000,000,000 responses"),
    (
        {"factors": {"n": list(range(2, 6000))}, "sizes": "$n"}
        | with_test(count=1000, b={}, drawn="condition"),
        "The study's tests hold 5,001,000 items or more",
    ),
    ({"replications": 10**8}, "replications is 100000000, but it should be at most 10,000,000"),
]


@pytest.mark.parametrize(("changes", "message"), FAULTS, ids=[each[1][:40] for each in FAULTS])
def test_a_fault_is_refused_with_its_file_and_key(tmp_path, changes, message):
    path = write(tmp_path, **changes)
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        load_design(path)


def test_a_fault_names_only_the_levels_that_bear_on_it(tmp_path):
    varied = {"factors": {"n": [50], "sd": [1, 0]}, "sizes": "$n"}
    with pytest.raises(InputError, match=r"\(In the condition sd = 0\.\)$"):
        load_design(write(tmp_path, **varied, groups=focal(ability={"sd": "$sd"})))
    with pytest.raises(InputError, match=r"Did you mean 'ability'\?$"):
        load_design(write(tmp_path, **N, groups=focal(abilty={})))


def test_a_whole_number_may_be_written_with_an_exponent_or_decimals(tmp_path):
    plain, written = (load_design(write(tmp_path, sizes=size)) for size in (1000, 1e3))
    assert written.conditions[0].key == plain.conditions[0].key


@pytest.mark.parametrize(
    ("row", "fault"), [("1,0,1.2", ": c is 1.2"), ("1,,0", " has no difficulty")]
)
def test_a_fault_in_an_item_file_names_its_row(tmp_path, row, fault):
    (tmp_path / "items.csv").write_text(f"a,b,c\n1,0,0.2\n\n{row}\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"items.csv, row 4{fault}"):
        load_design(write(tmp_path, **with_test(items="items.csv")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'name = "x"\nseed = \n', "not valid TOML.*line 2"),
        ('name = "x"'.encode("utf-16"), "not UTF-8"),
        (b"n = c(250, 1000)", "list out in brackets"),
        (b"n = 1:4", "list out in brackets"),
        (b"seed <- 1", "in place of <-"),
        (b"seed = 1\r\npurify = TRUE  # c(1)\r\n", "line 2.*lower case"),
        (b"b = $size", "factor in quotes"),
        (b"b = [0, -.5]", "0 before the decimal point"),
        (b"b = 0,5", "Write a decimal point"),
        (b"method = mh", "text in quotes"),
        ("method = \u201cmh\u201d".encode(), "straight quotes"),
        (rb'items = "C:\Users\items.csv"', "path with /"),
        (b"x = { a = 1,\nb = 2 }", "on one line"),
        (b"[test]\n[test]\n", "once"),
        (b"seed = 2020-01-01", "seed is 2020-01-01"),
        (b"x = " + b"[" * 5000, "not valid TOML"),
    ],
)
def test_a_file_that_is_no_design_is_refused(tmp_path, content, message):
    (tmp_path / "design.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_design(tmp_path / "design.toml")


def test_an_unknown_study_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'kennedy-1994'"):
        load_design("kenedy-1994")


def slots(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from slots(value)


ODD_VALUES = [0, 1, -1, 0.5, 3, 1e9, True, "", "x", "$n", "$", [], [1], [[]], [{}], {}, {"x": 1}]


@pytest.mark.slow
def test_any_slip_in_a_design_is_either_refused_or_runs():
    chance = random.Random(0)
    whole = BASE | EVERYTHING | N | {"crossing": {"exclude": [{"n": 50}]}}
    refused = 0
    for _ in range(400):
        design = copy.deepcopy(whole)
        node, key = chance.choice(list(slots(design)))
        node[key] = chance.choice(ODD_VALUES)
        if chance.random() < 0.2:
            del node[key]
        try:
            study = load(**design)
        except InputError:
            refused += 1
        else:
            generate(study.conditions[0], [1])
    assert 200 < refused < 400
