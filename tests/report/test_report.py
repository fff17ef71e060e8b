import re
from base64 import b64decode
from functools import partial
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import numpy
import numpy as np
import pytest
from bs4 import BeautifulSoup

import difdb
from difdb import InputError, write_report
from difdb.design.bundled import bundled_studies
from difdb.model.labels import PrintedNames
from difdb.report.conclusions import judge_levels
from difdb.report.findings import Findings
from tests.cli.in_process import printed
from tests.studies import complete, register, write_design

ODD_LABELS = (r"$\frac{$ <b>", "a $word")
MEAN_SCORE = """
import difdb

@difdb.method(version="1", estimates={"score": "test"})
def mean_score(responses, groups):
    return {"score": responses.mean()}
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    complete(folder / "lab.sqlite", folder)
    return folder / "lab.sqlite"


def page_of(db, folder, study="small", **options):
    [path] = write_report(study, folder / "report.html", db=db, overwrite=True, **options)
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def figure_names(page):
    return [each.code.text.split()[-1] for each in page.find_all("figcaption")]


def table_with(page, heading):
    table = page.find("th", string=heading).find_parent("table")
    names, *rows = ([x.text for x in row.find_all(["th", "td"])] for row in table.find_all("tr"))
    return [dict(zip(names, row, strict=True)) for row in rows]


def text_of(page):
    """The prose, without the stored design."""
    return " ".join(each.text for each in page.select("p:not(.reference), figcaption"))


def curve(axes, index):
    """The rates on an analysis's line."""
    lines = [each for each in axes.lines if each.get_marker() == ""]
    return list(lines[index].get_ydata() / 100)


def test_both_databases_give_the_same_page_with_the_rates_in_it(small, postgres, tmp_path):
    url = postgres.new_database()
    complete(url, tmp_path)
    page = page_of(small, tmp_path)
    assert figure_names(page) == [
        *("false-positives", "false-positives-crossed", "conditions"),
        *("detection", "detection-crossed", "effect-size", "null"),
    ]
    assert f"NumPy {numpy.__version__}" in page.text
    other = page_of(url, tmp_path)
    for each in (page, other):
        run = each.find(string=re.compile("was run"))
        run.replace_with(run.partition("The seed")[2])  # midnight may fall between the runs
    assert str(page) == str(other)
    shown = {(row["analysis"], float(row["alpha"])): row for row in table_with(page, "Bradley")}
    for row in difdb.rates(db=small):
        column = "power" if row["kind"] == "detection" else "Type I error"
        expected = f"{100 * row['rate']:.2f} ({100 * row['mcse']:.2f})"
        assert shown[row["analysis"], row["alpha"]][f"{column}, % (error)"] == expected
    for fact in ("8 cells", "6 conditions", "12 replications", " was 7. Every", "D = 1.7"):
        assert fact in page.text
    assert f"at most {100 * numpy.std([0, 1] * 6, ddof=1) / 12**0.5:.1f} percentage" in page.text


def test_a_figure_plots_the_rates_their_intervals_and_the_band(small, tmp_path):
    options = {"alpha": 0.2, "analysis": ["lr", "mh"], "by": ["n", "dif_size"]}
    figure = difdb.figure("small", "false-positives-crossed", db=small, **options)
    for axes, size in zip(figure.axes, (0, 0.9), strict=True):
        assert axes.get_title() == f"dif_size = {size}"
        where = f"dif_size = {size} and kind = false_positive"
        rates = difdb.rates(db=small, by="n", alpha=0.2, analysis="mh", where=where)
        assert curve(axes, 1) == pytest.approx(rates.column("rate"))
        bars = [[y / 100 for _, y in bar] for bar in axes.collections[1].get_segments()]
        assert bars == [pytest.approx([row["ci_low"], row["ci_high"]]) for row in rates]
        [band] = axes.patches
        assert (band.get_y(), band.get_height()) == pytest.approx((10, 20))


def test_detection_by_effect_size_joins_items_before_averaging(tmp_path):
    db = tmp_path / "lab.sqlite"
    test = {"scale": 1, "count": 6, "b": {"sd": 1.5}, "drawn": "replication"}
    complete(db, tmp_path, {"test": test, "factors.dif_size": [-0.9, 0.9], "factors.n": [90]})
    [axes] = difdb.figure("small", "effect-size", db=db, analysis="mh").axes
    sizes = list(axes.lines[0].get_xdata())
    step = numpy.diff(sizes).min()
    query = f"""
        SELECT AVG(rate) FROM (
            SELECT ROUND(ABS(p_difference) / {step}) AS size, AVG(COALESCE(p_value <= 0.05, 0)) rate
            FROM results WHERE is_dif AND analysis = 'mh' GROUP BY size, condition_id
        ) GROUP BY size ORDER BY size"""
    assert len(sizes) > 3
    assert curve(axes, 0) == pytest.approx([rate for (rate,) in difdb.sql(query, db=db).rows])


def test_a_factor_with_many_levels_is_drawn_in_runs(tmp_path):
    db = tmp_path / "lab.sqlite"
    factors = {"n": list(range(40, 90)), "dif_size": [0.9], "share": {"1": [1]}}
    complete(db, tmp_path, {"factors": factors, "replications": 2})
    options = {"analysis": "mh", "where": "n >= 45"}
    [axes] = difdb.figure("small", "detection", db=db, **options).axes
    assert list(axes.lines[0].get_xdata()) == list(range(46, 90, 3))
    last = difdb.rates(db=db, analysis="mh", alpha=0.05, where="n >= 87 and kind = detection")
    assert curve(axes, 0)[-1] == pytest.approx(last.column("rate")[0])


@pytest.mark.parametrize("count", [9, 50])
def test_levels_and_their_runs_may_have_rounding_error(tmp_path, count):
    db = tmp_path / "lab.sqlite"
    sizes = [0.02 * each for each in range(31, 31 + count)]
    factors = {"n": [40, 60], "dif_size": sizes, "share": {"1": [1]}}
    complete(db, tmp_path, {"factors": factors, "replications": 2})
    difdb.write_report("small", tmp_path / "report.html", db=db)
    _, by_size = difdb.figure("small", "detection", db=db, analysis="mh").axes
    runs = np.array_split(sizes, min(count, 15))
    assert list(by_size.lines[0].get_xdata()) == pytest.approx([run.mean() for run in runs])


def test_six_factors_and_ten_analyses_stay_legible(tmp_path):
    db = tmp_path / "lab.sqlite"
    changes = {
        "replications": 1,
        "factors.share": dict(zip(ODD_LABELS, ([1], [1, 2]), strict=True)),
        "factors.dif_size": [0.4, 0.9],
        **{"factors.impact": [0, -1], "factors.spread": [1, 1.5], "factors.scale": [1, 1.7]},
        "test.scale": "$scale",
        "groups.focal.ability": {"mean": "$impact", "sd": "$spread"},
        **{f"analyses._a_long_name_for_number_{x}": {"method": "mh"} for x in range(6)},
    }
    complete(db, tmp_path, changes)
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings do not reach it
        figure = difdb.figure("small", "detection", db=db)
        assert figure._repr_png_().startswith(b"\x89PNG")
    assert len(figure.axes) == 12 and figure.get_figheight() <= 9
    legends = [legend for part in figure.subfigs for legend in part.legends]
    assert sum(len(legend.texts) for legend in legends) == 10
    for legend in legends:
        assert len({each.get_marker() for each in legend.legend_handles}) == len(legend.texts)
    texts = [text for legend in legends for text in legend.texts]
    for axes in figure.axes:
        texts += [*axes.get_xticklabels(), axes.xaxis.label, axes.yaxis.label]
    assert set(ODD_LABELS) <= {" ".join(each.get_text().split()) for each in texts}
    figure.draw_without_rendering()  # at the resolution at which it is measured
    boxes = [each.get_window_extent() for each in texts if each.get_text()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_one_replication_no_factor_and_no_p_value(tmp_path):
    db = tmp_path / "lab.sqlite"
    changes = {"factors": None, "groups": None, "sizes": 50, "dif": [{"items": [1], "b": 1}]}
    only_gap = {"analyses": {"gap": {"method": "gap"}}, "rules": None}
    complete(db, tmp_path, {**changes, **only_gap, "replications": 1})
    page = page_of(db, tmp_path)
    assert figure_names(page) == ["false-positives", "detection"]
    assert not any("band" in each.text or "=" in each.text for each in page.find_all("figcaption"))
    [row] = table_with(page, "Bradley")
    assert row["alpha"] == row["Bradley"] == "" and "(" not in row["power, % (error)"]
    assert "no level to hold for gap" in page.text


def test_failures_undefined_tests_and_pending_work_are_shown(tmp_path, monkeypatch):
    db = tmp_path / "lab.sqlite"
    monkeypatch.setenv("COIN_FAILS", "0.3")
    changes = {"factors.n": [40], "factors.dif_size": [0], "analyses.coin": {"method": "coin"}}
    complete(db, tmp_path, changes)
    register(db, tmp_path, {**changes, "factors.n": [40, 90]})
    page = page_of(db, tmp_path)
    notice = " ".join(each.text for each in page.find_all(class_="notice"))
    assert "done for 12 of its 24 replications, 0 or 12 in a condition" in notice
    assert "the one condition with results so far" in page.text
    assert "50% done" in notice and "the coin fell off the table" in notice
    assert "detection" not in figure_names(page)
    [counts] = difdb.rates(db=db, analysis="coin", alpha=0.05)
    [shown] = [row for row in table_with(page, "undefined") if row["analysis"] == "coin"]
    for name in ("tests", "failed", "undefined"):
        assert int(shown[name]) == counts[name] > 0


def test_the_page_says_which_form_each_analysis_is_and_what_rates_average_over(tmp_path):
    forms = {"default": {"method": "sibtest"}, "classic": {"method": "sibtest", "classic": True}}
    complete(db := tmp_path / "lab.sqlite", tmp_path, {"analyses": forms, "rules": None})
    page = page_of(db, tmp_path)
    default, classic = (page.find("b", string=f"{name}.").parent.text for name in forms)
    assert "pooled" in default and "pooled" not in classic
    assert 'variance = "separate"' in table_with(page, "options")[1]["options"]
    assert "by n, averaged over dif_size and share" in page.text
    sources = [each.text.split(",")[0] for each in page.find_all(class_="reference")]
    assert sources == ["Bradley", "Morris", "Shealy"]
    assert not page.find(class_="notice")


def test_published_values_stand_beside_ours_once_there_are_enough(db, tmp_path):
    difdb.register("kennedy-1994", db=db, replications=1)
    difdb.run(db=db)
    options = {"study": "kennedy-1994", "analysis": "mh"}
    with pytest.raises(InputError, match="has no figure 'published'"):
        write_report(out=tmp_path / "a.svg", db=db, figure="published", **options)
    reproduction = difdb.reproduce("kennedy-1994", db=db, replications=20)
    page = page_of(db, tmp_path, **options)
    assert page.find(class_="verdict").text.split() == reproduction.verdict.split()
    assert page.find("h2").text == "Findings" and "published" in figure_names(page)
    assert "Results cover only mh. The study also has lr_uniform and lr_nonuniform." in page.text
    assert all(title in page.text for title in reproduction.regressions.column("table"))
    assert page.find("th", string="share of DIF items = 18%") and page.find("th", string="MH .05")
    assert "LR uniform" in repr(reproduction.table)
    first = next(iter(reproduction.table))
    assert f"{100 * first['rate']:.1f} / {100 * first['published']:4.1f}" in page.text


def test_the_methods_section_tells_what_each_bundled_design_says(tmp_path):
    expected = {
        "kennedy-1994": [
            *("66 items", "three-parameter", "9.1% or 18.2%", "we took D = 1.7"),
            "difficulty was shifted by 0.2, 0.4, 0.6 or 0.8 (by b difference)",
            "items 9, 15, 31, 37, 53 and 59 (with share of DIF items = 9%)",
        ],
        "mazor-1993": [
            "25 forms",
            "mean 0 or \N{MINUS SIGN}1 (by focal mean",
            "once for the study",
        ],
        "polytomous": ["graded response", "anew in each replication"],
        "resampling": ["sampled from a file", "the effect of mh"],
        "swaminathan-rogers-1990": ["slope was lowered until the unsigned area", "0.6 and 0.8 in"],
        "three-groups": ["3 groups", "skewness 0.75"],
    }
    for name in bundled_studies():
        difdb.register(name, db=tmp_path / "lab.sqlite")
        page = page_of(tmp_path / "lab.sqlite", tmp_path, name)
        text = text_of(page)
        assert [fact for fact in expected.pop(name, []) if fact not in text] == []
        assert not re.search(r"[$\[\]{}]|None|True", text), name  # no design syntax
        assert not page.find("img")  # nothing has run
    assert not expected


def test_whole_parts_of_a_design_may_be_factors(tmp_path):
    factors = {
        "exam": {"short": {"scale": 1, "count": 4, "b": 0}},
        "people": {"few": {"reference": {"size": 20}, "focal": {"size": 30}}},
        "bias": {"some": [{"items": [1], "b": 0.5}], "no": []},
    }
    parts = {"test": "$exam", "groups": "$people", "dif": "$bias"}
    register(tmp_path / "lab.sqlite", tmp_path, {"factors": factors, **parts})
    page = page_of(tmp_path / "lab.sqlite", tmp_path)
    assert "With bias = some, for item 1, in each focal group, the difficulty was" in page.text
    assert "D = 1. The difficulty was 0." in page.text


def test_the_command_saves_every_figure_beside_the_page(small, tmp_path):
    command = "report", "small", "--db", small, "--where", "n = 40 and kind = false_positive"
    printed(*command, "--out", tmp_path / "r.html", "--figures", "pdf")
    page = BeautifulSoup((tmp_path / "r.html").read_text("utf-8"), "html.parser")
    assert "Results cover only n = 40" in page.text
    assert len(list(tmp_path.iterdir())) == 1 + len(figure_names(page))
    for name in figure_names(page):
        pdf = (tmp_path / f"r-{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    svg = ElementTree.fromstring(b64decode(page.select_one(".panels img")["src"].partition(",")[2]))
    assert "Type I error (%)" in svg.itertext()
    assert "averaged over the 3 selected conditions" in page.text


@pytest.mark.parametrize(
    ("study", "name", "options", "message"),
    [
        ("smal", "r.html", {}, "Did you mean 'small'"),
        ("small", "r.pdf", {}, "--figure NAME"),
        ("small", "r.html", {"figure": "null"}, r"\.pdf, \.svg, \.png"),
        ("small", "r.png", {"figure": "detecton"}, "Did you mean 'detection'"),
        ("small", "r.html", {"figures": "gif"}, "pdf or svg or png"),
        ("small", "r.html", {"by": ["n", "a", "b", "c"]}, "at most two"),
        ("small", "r.html", {"by": ["n", "condition_id", "item"]}, "48 panels"),
        ("small", "r.html", {"measure": "fdrr"}, "Did you mean 'fdr'"),
        (None, "r.html", {"by": "n"}, "for one study"),
    ],
)
def test_bad_input_leaves_no_file(small, tmp_path, study, name, options, message):
    with pytest.raises(InputError, match=message):
        write_report(study, tmp_path / name, db=small, **options)
    assert not list(tmp_path.iterdir())


def test_one_figure_in_the_way_stops_them_all(small, tmp_path):
    (tmp_path / "r-conditions.svg").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        write_report(
            "small",
            tmp_path / "r.html",
            db=small,
            figures="svg",
            analysis="mh",
            where="n = 40 and kind = false_positive",
        )
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_an_analysis_keeps_its_look_and_every_level_its_tick(tmp_path):
    db = tmp_path / "lab.sqlite"
    shares = {f"a rather long level {x}": [1 + x % 8] for x in range(14)}
    factors = {"n": [20, 25, 40, 300, 310], "dif_size": [0.9], "share": shares}
    complete(db, tmp_path, {"factors": factors, "replications": 1})
    by_n, *by_share = difdb.figure("small", db=db).axes
    assert [each.get_text() for each in by_n.get_xticklabels()] == list(map(str, factors["n"]))
    ticks = [x.get_text().split()[-1] for axes in by_share for x in axes.get_xticklabels()]
    assert ticks == list(map(str, range(14)))
    places = [line.get_xdata()[0] for line in by_n.lines if line.get_marker() == ""]
    pixels = by_n.transData.transform([(x, 0) for x in places])[:, 0]
    assert numpy.diff(pixels).min() / by_n.figure.dpi * 72 >= 3  # points: a marker's width
    alone = difdb.figure("small", db=db, analysis="lr").axes[0]
    curves = [line for line in by_n.lines if line.get_marker() == ""]
    assert alone.lines[0].get_color() == curves[2].get_color() != curves[0].get_color()


def test_the_findings_name_who_holds_the_level_where_not_and_who_has_most_power(tmp_path):
    db = tmp_path / "lab.sqlite"
    changes = {
        "replications": 150,
        "alphas": [0.05],
        "factors": {"n": [300], "dif_size": [0.1, 1.5], "share": {"1": [1, 2, 3]}},
        "analyses": {
            "plain": {"method": "mh", "correct": False},
            "clean": {"method": "mh", "true_anchors": True, "correct": False},
            "half": {"method": "mh", "true_anchors": True, "sample": "low"},
        },
        "rules": None,
    }
    complete(db, tmp_path, changes)
    page = page_of(db, tmp_path)
    level, failure, power = (each.text for each in page.find_all(class_="finding"))
    assert "held by clean (" in level and "half (" in level and "plain" not in level
    [worst] = difdb.rates(db=db, analysis="plain", where="dif_size = 1.5 and kind = false_positive")
    assert failure.startswith("plain did not hold its level.") and "in 1 of 2 conditions" in failure
    assert f"highest rate was {worst['rate']:.1%}, with dif_size = 1.5." in failure
    [best] = difdb.rates(db=db, analysis="clean", where="kind = detection")
    assert f"clean had the highest mean power, {best['rate']:.1%}" in power
    [second] = difdb.rates(db=db, analysis="half", where="kind = detection")
    assert ("intervals overlap" in power) == (second["ci_high"] >= best["ci_low"])
    assert "Type I error is inflated here" in page.text  # the hollow marker's legend


def test_rows_that_share_conditions_are_marked(small, tmp_path):
    page = page_of(small, tmp_path, by=["share", "dif_size"], analysis="mh", where="n = 40")
    table = page.find("h3", string="By dif_size and share").find_next("table")
    keys = [[x.text for x in row.find_all("th")] for row in table.tbody.find_all("tr")]
    assert keys == [["0", "1 †"], ["0", "2 †"], ["0.9", "1"], ["0.9", "2"]]
    assert "† shares conditions" in page.text


def test_further_measures_have_figures_with_their_values(small, tmp_path):
    page = page_of(small, tmp_path, measure=["auc", "size-adjusted"], analysis="mh", by="n")
    assert "auc" in figure_names(page)
    assert "200" in page.find("h3", string="Size-adjusted power").find_next("p").text  # too few
    [axes] = difdb.figure("small", "fdr", db=small, analysis="mh", by="n").axes
    rates = difdb.rates(db=small, measure="fdr", analysis="mh", by="n", alpha=0.05)
    assert curve(axes, 0) == pytest.approx(rates.column("rate"))


def test_estimates_and_groups_have_figures_with_their_values(tmp_path):
    db = tmp_path / "lab.sqlite"
    changes = {
        "factors": {"n": [150, 300], "dif_size": [0.9], "share": {"1": [1]}},
        "groups.other": {"size": "$n", "ability": {"mean": -0.5}},
        "dif": [{"items": "$share", "b": "$dif_size", "groups": ["other"]}],
        "analyses": {
            "mh": {"method": "mh", "per_group": True},
            "lr": {"method": "logistic", "per_group": True, "keep": ["in_anchor"], "purify": True},
            "wald": {"method": "irt_wald", "anchors": [5, 6, 7, 8], "model": "2pl"},
        },
        "rules": None,
    }
    complete(db, tmp_path, changes)
    page = page_of(db, tmp_path)
    assert {"false-positives-by-group", "estimate-in_anchor"} < set(figure_names(page))
    [axes] = difdb.figure("small", "false-positives-by-group", db=db).axes
    rates = difdb.rates(db=db, analysis="mh", by="group", alpha=0.05, where="kind = false_positive")
    assert [x.get_text() for x in axes.get_xticklabels()] == rates.column("group")
    assert curve(axes, 0) == pytest.approx(rates.column("rate"))
    bias, rmse, coverage = difdb.figure("small", "estimate-focal_mean", db=db).axes
    found = difdb.estimates(db=db, name="focal_mean", by="n", alpha=0.05)
    for axes, column in ((bias, "bias"), (rmse, "rmse")):
        assert [100 * each for each in curve(axes, 0)] == pytest.approx(found.column(column))
    bars = [high - low for (_, low), (_, high) in coverage.collections[0].get_segments()]
    errors = found.column("coverage_mcse")
    assert any(errors) and bars == pytest.approx([2 * 196 * each for each in errors])
    assert f"{found.column('rmse')[0]:.3f}" in page.text


def test_the_labs_report_pools_its_studies_and_is_brief_when_they_are_many(tmp_path):
    db = tmp_path / "lab.sqlite"
    small = {"factors.n": [40], "alphas": [0.05], "replications": 3, "rules": None}
    for number in range(13):
        register(db, tmp_path, {**small, "name": f"s{number}", "analyses": {"a": {"method": "mh"}}})
    difdb.import_rates("kennedy-1994", db=db)
    difdb.run(db=db)
    page = page_of(db, tmp_path, study=None)
    assert figure_names(page) == ["forest"] and len(page.find_all("h2", string="Findings")) == 13
    [pooled] = difdb.rates(db=db, pool=True, analysis="a", where="kind = detection")
    assert (
        f"{100 * pooled['rate']:.2f} ("
        in page.find("h2", string="Across studies").find_next("table").text
    )


def test_the_methods_section_words_traits_covariates_booklets_and_many_groups(tmp_path):
    design = {
        "factors": {"n": [50, 100]},
        "groups": {
            "land": {"count": 4, "size": "$n / 2", "ability": {"mean": {"from": 0, "to": 1}}}
        },
        "traits": {"speed": {"correlation": 0.3}},
        "covariates": {"age": {"distribution": "uniform", "min": 18, "max": 70, "ability": 0.3}},
        "clusters": {"size": 5, "icc": 0.2},
        "booklets": {"parts": 3, "first": [1, 2]},
        "test": {
            "scale": 1,
            "count": 6,
            "b": 0,
            "speed_a": 0.5,
            "testlet_size": 2,
            "testlet_sd": 1,
        },
        "dif": [
            {"items": [1], "along": "age", "cut": 50, "d": 0.4},
            {"items": [4, 5], "b": 0.3, "balanced": True},
            {"items": [2, 3], "groups": "all", "cell_share": 0.25, "drawn": "study", "a_ratio": 2},
        ],
        "analyses": {"gmh": {"method": "gmh"}},
        "rules": None,
    }
    register(tmp_path / "lab.sqlite", tmp_path, design)
    text = text_of(page_of(tmp_path / "lab.sqlite", tmp_path))
    expected = [
        *("cut into 3 parts", "slope on the trait speed was 0.5", "each run of 2 items"),
        *("correlation of 0.3 with ability", "uniform distribution from 18 to 70"),
        *("shifted mean ability by 0.3 per SD", "its mean 0 to 1 in even steps", "clusters of 5"),
        *("of 5 within each group", "Every second item had the opposite change."),
        "For item 1, for persons with age above 50, the intercept was shifted by 0.4.",
        "in every group, the slope was multiplied by 2. Only 25% of the combinations",
    ]
    assert [fact for fact in expected if fact not in text] == []


def standing_of(mean, conditions):
    common = {"analysis": "mh", "alpha": 0.05, "kind": "false_positive"}
    overall, by_condition = [common | mean], [common | each for each in conditions]
    findings = SimpleNamespace(
        overall=overall, by_condition=by_condition, alpha=0.05, names=PrintedNames()
    )
    findings.rows = partial(Findings.rows, findings)
    [level] = judge_levels(findings)
    return level.standing


@pytest.mark.parametrize(("worst", "standing"), [(0.30, "fails"), (0.11, "holds")])
def test_one_condition_spoils_a_good_mean_only_beyond_chance(worst, standing):
    def row(rate, verdict):
        return {"rate": rate, "ci_low": rate - 0.03, "bradley": verdict}

    conditions = [row(0.05, "within")] * 199 + [row(worst, "inflated")]
    assert standing_of(row(0.051, "within"), conditions) == standing


@pytest.mark.parametrize(("undefined", "standing"), [(100, "holds"), (500, "undecided")])
def test_undefined_tests_are_no_evidence_that_a_level_is_held(undefined, standing):
    mean = {"rate": 0.03, "ci_high": 0.04, "bradley": "undecided", "replications": 100}
    assert standing_of(mean | {"tests": 1000, "undefined": undefined}, []) == standing


def test_a_study_that_only_estimates_has_findings_and_rates_point_to_them(tmp_path):
    db = tmp_path / "lab.sqlite"
    analyses = {"mean": {"method": "mean_score", "truth": {"score": 0.5}}}
    (code := tmp_path / "mean_score.py").write_text(MEAN_SCORE)
    design = write_design(tmp_path, {"analyses": analyses, "rules": None, "replications": 4})
    difdb.register(design, db=db, methods_from=code)
    difdb.run(db=db, workers=1)
    assert "`difdb estimates small` gives" in " ".join(difdb.rates(db=db).notes)
    page = page_of(db, tmp_path)
    [finding] = page.find_all(class_="finding")
    low, high = sorted(difdb.estimates(db=db, by="n").column("rmse"))
    assert f"an RMSE of {low:.3g} to {high:.3g}" in finding.text and "by n," in finding.text
    assert not page.find(class_="notice") and "of mean's score was taken as 0.5" in page.text
    difdb.import_rates("kennedy-1994", db=db)
    with pytest.raises(InputError, match="imported, and has rates but no estimates"):
        difdb.estimates("kennedy-1994-printed", db=db)
    with pytest.raises(InputError, match="imported, and has rates but no replications"):
        difdb.replay("kennedy-1994-printed", db=db)
    with pytest.raises(InputError, match=r"Choose from: estimate-score\.$"):
        difdb.figure("small", "detection", db=db)


def test_replications_beyond_a_lowered_count_are_told(tmp_path):
    changes = {"factors.n": [40], "analyses": {"mh": {"method": "mh"}}, "rules": None}
    complete(db := tmp_path / "lab.sqlite", tmp_path, changes)
    register(db, tmp_path, changes | {"replications": 5})
    [path] = write_report("small", tmp_path / "r.html", db=db, where="kind = detection")
    assert "these count too: up to 12 in a condition" in path.read_text("utf-8")
