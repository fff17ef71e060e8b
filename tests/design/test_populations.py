import numpy as np
import pytest

import difdb
from difdb import InputError
from difdb.design import load_design, write_stored_design
from difdb.records.datasets import MISSING
from difdb.simulate import generate
from tests.design.designs import write
from tests.simulate.theory import assert_proportions

# Each person's first six answers spell their row number, so a sample shows who is in it.
PERSONS = np.arange(60)[:, None] >> np.arange(6) & 1
RESAMPLING = load_design("resampling")


@pytest.fixture
def design(tmp_path):
    lines = ["id,school,sex,q1,q2,q3,q4,q5,q6,q7"]
    for row, answers in enumerate(PERSONS):
        sex = "M" if row < 30 else "F" if row < 50 else "X"
        last = 9 if row == 3 else row % 3
        lines.append(",".join(map(str, [f"p{row}", "Elm", sex, *answers, last])))
    (tmp_path / "real.csv").write_text("\n".join(lines), encoding="utf-8")

    def load(sources=("M", "F"), sizes=10, factors=None, groups=None, **keys):
        population = {"file": "real.csv", "group": "sex", "items": ["q1:q7"], "missing": [9]}
        population |= {"scores": [0, 2], "truth": ["q2"]} | keys
        names = ["reference", "focal", "third"]
        drawn = {name: {"from": x} if x else {} for name, x in zip(names, sources, strict=False)}
        path = write(
            tmp_path,
            test=None,
            sizes=sizes,
            factors=factors,
            groups=groups or drawn,
            population={key: value for key, value in population.items() if value is not None},
        )
        return load_design(path)

    return load


def rows_drawn(study, replications=2000):
    data = generate(study.conditions[0], range(1, replications + 1)).forms[0]
    return data.responses[..., :6] @ (1 << np.arange(6))


def test_each_group_is_an_even_sample_of_its_own_persons_without_replacement(design):
    rows = rows_drawn(design(sizes=[10, 20]))
    assert (np.sort(rows[:, 10:]) == np.arange(30, 50)).all()
    assert (np.diff(np.sort(rows[:, :10])) > 0).all()
    assert_proportions(np.bincount(rows[:, 9]), np.full(30, 1 / 30))


def test_with_replacement_a_sample_may_exceed_its_population(design):
    rows = rows_drawn(design(sizes=100, replace=True), 50)
    assert_proportions(np.bincount(rows[:, 100:].ravel() - 30), np.full(20, 1 / 20))


@pytest.mark.parametrize(
    ("keys", "persons"), [({"sources": "MM"}, 30), ({"sources": [None, None], "group": None}, 60)]
)
def test_groups_assigned_at_random_share_nobody_and_have_no_dif(design, keys, persons):
    study = design(sizes=persons // 2, **keys)
    rows = rows_drawn(study)
    assert (np.sort(rows) == np.arange(persons)).all()
    assert_proportions(np.bincount(rows[:, -1]), np.full(persons, 1 / persons))
    assert not study.conditions[0].test.is_dif.any()


def test_only_the_scored_responses_are_kept_and_only_once(design):
    study = design(sources=("M", "$other"), factors={"other": ["F", "X"]}, blocks={"end": ["q7"]})
    first, second = study.conditions
    assert first.population is second.population
    assert first.population.item_names == tuple(f"q{item}" for item in range(1, 8))
    assert first.population.responses[3, 6] == MISSING
    assert "real.csv" not in study.document
    data = generate(first, [1]).forms[0]
    assert (data.has_missing, data.categories[-2:].tolist(), data.item_blocks[-1]) == (
        True,
        [2, 3],
        "end",
    )
    assert first.key == design(blocks={"end": [7]}).conditions[0].key


def test_listed_truth_holds_for_the_groups_that_come_from_other_persons(design):
    truth = design(sources="MMF").conditions[0].test.truth
    assert np.argwhere(truth.dif_type[0]).tolist() == [[1, 1]]


def test_truth_from_effect_sizes_is_what_analyze_finds_in_the_whole_file(tmp_path):
    _, file = difdb.new(tmp_path / "design.toml", source="resampling")
    deltas, p_dif = (
        np.array(difdb.analyze(file, group="group", reference="A", method=name).column("effect"))
        for name in ("mh", "standardization")
    )
    test = RESAMPLING.conditions[0].test
    assert np.array_equal(test.is_dif[0], np.abs(deltas) >= 1)
    assert np.flatnonzero(test.is_dif).tolist() == [5, 10, 15]
    assert test.truth.p_difference[0, 0] == pytest.approx(-p_dif * test.is_dif[0], abs=1e-8)


@pytest.mark.parametrize("keys", [{}, {"sources": [None, None], "group": None}])
def test_a_stored_design_brings_its_responses_and_gives_the_same_data(design, tmp_path, keys):
    study = design(**keys)
    (own,) = study.conditions
    (tmp_path / "elsewhere").mkdir()
    path, _ = write_stored_design(
        tmp_path / "elsewhere" / "d.toml", study.document, [own.population]
    )
    (again,) = load_design(path).conditions
    assert (again.key, again.recipe) == (own.key, own.recipe)
    assert generate(again, [1]).checksums == generate(own, [1]).checksums


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"sizes": "$n", "factors": {"n": [10, 21]}},
            r"need 21 persons of the group 'F', but the population has 20\..*condition n = 21",
        ),
        ({"sources": "MM", "sizes": 16}, "need 32 persons of the group 'M'"),
        ({"sources": ["M", "W"]}, "groups.focal.from is 'W', which is no group"),
        ({"sources": ["M", None]}, "groups.focal.from is missing"),
        ({"group": None}, "groups.reference.from needs population.group"),
        ({"truth": None}, "population.truth is missing"),
        ({"truth": ["q9"]}, "population.truth has no item 'q9'"),
        ({"truth": {"method": "gmh", "effect": 1}}, "population.truth: gmh has no effect size"),
        ({"file": "absent.csv"}, "absent.csv"),
        ({"file": "$f", "factors": {"f": ["real.csv"]}}, "population.file cannot vary by itself"),
        ({"missing": None}, "q7"),
        (
            {"groups": {"reference": {"from": "M"}, "focal": {"from": "F", "ability": {"sd": 2}}}},
            "groups.focal is drawn from real persons",
        ),
    ],
)
def test_an_impossible_population_is_refused(design, keys, message):
    with pytest.raises(InputError, match=message):
        design(**keys)


def test_an_item_whose_effect_the_whole_file_cannot_give_is_not_called_free_of_dif(design):
    with pytest.raises(InputError, match=r"gives item q1 no effect size .* truth is unknown"):
        design(truth={"method": "sibtest", "effect": 0.1, "min_cell": 50})
