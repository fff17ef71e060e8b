"""From a real test to a study: the written design simulates what the file held."""

import tomllib

import numpy as np
import pandas
import pytest

import difdb
from difdb import InputError
from difdb.design import load_design
from difdb.simulate import generate
from tests.cli.in_process import printed
from tests.methods.covariates.data import simulate
from tests.methods.references import BUNDLED

ITEMS = [
    {"item": 'say "when"', "model": "2pl", "a": 1.4, "b": -0.8},
    *({"item": f"q{n}", "model": "2pl", "a": 0.8 + n / 8, "b": n / 3 - 1} for n in range(7)),
    {"item": "essay", "model": "gpcm", "a": 0.9, "thresholds": [-1, 0.4, 0.1]},
    {"item": "sketch", "model": "gpcm", "a": 1.3, "thresholds": [-0.5, 1]},
]


def responses_of(design):
    [data] = generate(load_design(design).conditions[0], [1]).forms
    frame = pandas.DataFrame(data.responses[0], columns=data.item_names)
    return frame.mask(frame < 0), data.groups


def written(tmp_path, *arguments, **options):
    path = difdb.calibrate(*arguments, tmp_path / "my test.toml", overwrite=True, **options)
    assert load_design(path).name == "my-test"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def test_it_recovers_the_items_and_the_impact_in_spite_of_dif(tmp_path):
    focal = {"size": 8000, "ability": {"mean": -0.6, "sd": 1.2}, "missing": {"rate": 0.1}}
    design = {
        **{"name": "truth", "seed": 1, "replications": 1, "analyses": {"m": {"method": "mantel"}}},
        "groups": {"reference": {"size": 12_000}, "focal": focal},
        "test": {"scale": 1, "items": ITEMS},
        "dif": [{"items": ["q4", "q5"], "b": 1}],
    }
    frame, groups = responses_of(design)
    found = written(tmp_path, frame, group=np.array(["en", "fr CA"])[groups], reference="en")
    for ours, true in zip(found["test"]["items"], ITEMS, strict=True):
        assert ours == {key: pytest.approx(value, abs=0.12) for key, value in true.items()}
    assert found["groups"]["reference"] == {"size": 12_000, "ability": {"mean": 0, "sd": 1}}
    for key, value in focal.items():
        assert found["groups"]["focal_1"][key] == pytest.approx(value, abs=0.05)
    assert "'q4', 'q5'" in found["assumed"][1]


def test_the_command_leads_to_power_and_type_1_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "calibrate", str(BUNDLED / "sim3pl.csv"), "--group", "group", "--model", "2pl"
    printed(*command, "--reference", "reference", "--design", "exam.toml")
    difdb.register("exam.toml", replications=10)
    difdb.run(workers=1)
    rates = {
        (x["dif_size"], x["analysis"], x["kind"]): x["rate"] for x in difdb.rates(by="dif_size")
    }
    for analysis in "mh", "logistic_theta", "irt_score":
        assert rates[0, analysis, "false_positive"] < 0.12 < rates[0.5, analysis, "detection"]
    with pytest.raises(InputError, match=r"exam\.toml exists"):
        printed(*command, "--reference", "reference", "--design", "exam.toml")


@pytest.mark.parametrize("model", ["rasch", "1pl", "3pl", "grm", "pcm"])
def test_every_model_gives_a_design_with_the_same_proportions(tmp_path, model):
    responses = simulate(1, 1, 4000, categories=3 if model in ("grm", "pcm") else 2).responses[0]
    assert written(tmp_path, responses, model=model)["groups"]["focal"]["size"] == 2000
    again, _ = responses_of(tmp_path / "my test.toml")
    np.testing.assert_allclose(again.mean(), responses.mean(axis=0), atol=0.05)
    assert again.sum(axis=1).std() == pytest.approx(responses.sum(axis=1).std(), rel=0.05)


def test_booklets_weights_and_items_that_cannot_be_simulated(tmp_path):
    responses = simulate(2, 1, 1800, 12).responses[0].astype(float)
    responses[:, 10], responses[:, 11] = 1, 1 - responses[:, 11]
    for booklet in range(3):
        responses[booklet::3, 3 * booklet : 3 * booklet + 3] = np.nan
    groups, weights = np.arange(1800) // 600, np.resize([1, 1, 3, 3], 1800)
    found = written(tmp_path, responses, group=groups, reference=0, weights=weights, as_scored=True)
    assert [len(items) for items in found["booklets"].values()] == [7, 7, 7]
    assert [group["size"] for group in found["groups"].values()] == [480, 480, 480]
    assert not any("missing" in group for group in found["groups"].values())
    assert any("left out" in note and "'11', '12'" in note for note in found["assumed"])
    assert "gmh" in found["analyses"]


def test_nothing_is_written_for_what_cannot_be_fitted(tmp_path):
    responses = simulate(3, categories=3).responses[0]
    with pytest.raises(InputError, match="the 2pl model needs dichotomous items"):
        written(tmp_path, responses, model="2pl")
    with pytest.raises(InputError, match="model cannot be '5pl'"):
        written(tmp_path, responses, model="5pl")
    with pytest.raises(InputError, match=r"End its name in \.toml"):
        difdb.calibrate(responses, tmp_path / "exam.csv", overwrite=True)
    assert not list(tmp_path.iterdir())
