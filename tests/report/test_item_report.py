"""The report of `analyze`."""

from base64 import b64decode

import numpy as np
import pandas
import pytest
from bs4 import BeautifulSoup
from scipy.stats import norm
from statsmodels.stats.proportion import proportion_confint

import difdb
from difdb.model.datasets import DataSets
from difdb.report.canvas import compose
from difdb.report.item_report import _effects, observed_curves
from tests.cli.in_process import printed


def exam(seed=1, persons=3000):
    rng = np.random.default_rng(seed)
    group, theta = np.arange(persons) % 2, rng.normal(size=persons)
    logits = theta[:, None] - np.linspace(-1, 1, 12)
    logits[:, 3] -= 1.2 * group
    responses = (rng.logistic(size=logits.shape) < logits).astype(np.int8)
    frame = pandas.DataFrame(responses, columns=[f"q{number}" for number in range(1, 13)])
    return frame.assign(sex=np.array(["<b>F", "M"])[group]), responses, group


def texts_of(page, name):
    figure = page.find("code", string=name).find_parent("figure")
    images = (b64decode(each["src"].partition(",")[2]) for each in figure.select(".panels img"))
    return [image.decode() for image in images]


def test_the_command_shows_the_flagged_items_curves_and_the_effects(tmp_path):
    exam()[0].to_csv(tmp_path / "exam.csv", index=False)
    options = "--group", "sex", "--reference", "M", "--method", "mh,gmh", "--adjust", "holm"
    shown = printed("analyze", tmp_path / "exam.csv", *options, "--out", tmp_path / "r.html")
    assert "1 of 12 items flagged" in shown
    page = BeautifulSoup((tmp_path / "r.html").read_text("utf-8"), "html.parser")
    assert page.find(class_="finding").text == "mh. Flagged: q4."
    [curves], [effects] = texts_of(page, "curves"), texts_of(page, "effects-1")
    assert ">q4<" in curves and all(f">q{number}<" in effects for number in range(1, 13))
    assert [each.text for each in page.select_one(".legend").find_all("span")] == ["M", "<b>F"]
    assert len(page.find_all("figure")) == 2  # gmh has no effect
    assert "Holm-adjusted p-value is at most 0.05" in page.text and "Holland, P. W." in page.text


def test_the_curves_are_weighted_means_of_those_who_answered():
    _, responses, group = exam(persons=150)
    responses[::7, 3] = responses[::5, 0] = -1
    weights = 1.0 + np.arange(150) % 3
    names, seeds = tuple("abcdefghijkl"), np.zeros(1, np.uint64)
    data = DataSets(responses[None], group, names, np.full(12, 2), seeds, True, weights=weights)
    points = observed_curves(data, ["r", "f"], 3, np.arange(12) != 3)
    known = pandas.DataFrame(responses).mask(responses < 0)
    frame = pandas.DataFrame({"y": known.pop(3), "x": known.mean(axis=1), "g": group, "w": weights})
    frame = frame.dropna()
    runs = frame.groupby(["g", pandas.qcut(frame.x, 3)], observed=True)
    expected = [100 * np.average(run[["x", "y"]], weights=run.w, axis=0) for _, run in runs]
    assert np.array([(point.x, point.y) for point in points]) == pytest.approx(np.array(expected))
    for point, (_, run) in zip(points, runs, strict=True):
        size = run.w.sum() ** 2 / (run.w**2).sum()
        wilson = proportion_confint(size * point.y / 100, size, method="wilson")
        assert (point.low / 100, point.high / 100) == pytest.approx(wilson)


def test_the_effects_are_drawn_with_their_intervals():
    table = difdb.analyze(exam()[0], group="sex", reference="M")
    [axes] = compose(_effects("mh", list(table), 1)).axes
    bars = [line.get_xdata() for line in axes.lines if line.get_linewidth() == 0.8]
    effect, error = (np.array(table.column(name)) for name in ("effect", "effect_se"))
    assert np.array(bars) == pytest.approx(
        np.column_stack(norm.interval(0.95, effect, error)), abs=1e-6
    )


def test_without_groups_the_curves_are_of_thirds_of_the_covariate(tmp_path):
    frame, _, group = exam()
    frame = frame.drop(columns="sex").assign(age=20 + 10 * group + np.arange(3000) % 17 / 2)
    difdb.analyze(frame, method="logistic", options={"along": "age"}, out=tmp_path / "r.html")
    page = BeautifulSoup((tmp_path / "r.html").read_text("utf-8"), "html.parser")
    assert "age between" in page.select_one(".legend").text


def test_a_file_in_the_way_is_refused_before_the_responses_are_read(tmp_path):
    (tmp_path / "r.html").write_text("mine")
    with pytest.raises(difdb.InputError, match="html exists"):
        difdb.analyze(tmp_path / "absent.csv", group="g", reference=0, out=tmp_path / "r.html")


def test_items_that_were_not_tested_do_not_pass_for_sound(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")  # which is no concern of a file
    frame = exam()[0].assign(q4=1)
    difdb.analyze(frame, group="sex", reference="M", alpha=1e-9, out=tmp_path / "r.html")
    page = BeautifulSoup((tmp_path / "r.html").read_text("utf-8"), "html.parser")
    assert (
        page.find(class_="finding").text == "mh. No item is flagged. Not tested: 1 constant_item."
    )
    assert "Table 2" not in page.text
