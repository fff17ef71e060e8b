"""A lab whose studies differ in their names for things: its views, pools and regressions."""

import numpy as np
import pandas
import pytest
from typer.testing import CliRunner

import difdb
from difdb.cli import build_app
from tests.r import rscript
from tests.store.test_formats import restore
from tests.studies import complete

MH, PURE = {"method": "mh"}, {"method": "mh", "purify": True}
STUDIES = {
    "ann": ([40, 70, 100, 130], 0.0, {"mh": MH, "mh_pure": PURE, "gap": {"method": "gap"}}),
    "bob": ([150, 300], 0.5, {"MH": MH, "lr": {"method": "logistic"}}),
    "cat": ([60, 500], 1.0, {"mh": PURE, "mh_plain": MH, "again": MH}),
}
DETECTION = {"alpha": 0.05, "where": "kind = detection"}


def design(name, sizes, impact, analyses):
    return {
        "name": name,
        "replications": 30,
        "factors": {"n": sizes, "dif_size": [0.4, 0.9]},
        "dif": [{"items": [3, 4], "b": "$dif_size"}],
        "groups.focal.ability": {"mean": -impact},
        "analyses": analyses,
        "rules": {"either": {"any": list(analyses)[:2]}},
    }


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meta")
    for name, settings in STUDIES.items():
        complete(folder / "lab.sqlite", folder, design(name, *settings))
    return folder / "lab.sqlite"


@pytest.fixture
def own_lab(lab, tmp_path):
    difdb.db_backup(tmp_path / "own.sqlite", db=lab)
    return tmp_path / "own.sqlite"


def frame(query, db):
    return difdb.sql(query, db=db).to_pandas()


def test_analyses_pool_by_what_they_are(lab):
    found = difdb.rates(db=lab, pool=True, **DETECTION)
    behind = {row["analysis"].partition(" ")[0] + ":" + row["studies"] for row in found}
    assert behind == {
        *("mh:ann bob cat", "mh_pure:ann cat", "gap:ann", "lr:bob"),
        *("either:ann cat", "either:bob"),
    }
    assert any("mh also stands for MH, mh_plain, again" in note for note in found.notes)
    [mh] = (row for row in found if row["analysis"] == "mh")
    assert mh["replications"] == 30 * 2 * (4 + 2 + 2)  # `again` counts once


def test_a_name_finds_its_like_and_its_namesakes(lab):
    found = difdb.rates(db=lab, pool=True, analysis="mh", **DETECTION)
    assert {row["analysis"]: row["studies"] for row in found} == {
        "mh (purify=false)": "ann bob cat",
        "mh (purify=true)": "ann cat",
    }
    asked = {"db": lab, "pool": True, "fixed": True, "where": "kind = detection"}
    [by_name] = difdb.rates(analysis="MH", min_effect={"MH": 1.5}, **asked)
    [for_all] = difdb.rates(analysis="MH", min_effect=1.5, **asked)
    assert by_name == for_all and by_name["studies"] == "ann bob cat"


def test_method_and_options_are_columns(lab):
    found = difdb.rates(db=lab, by=["method", "purify"], method="mh", **DETECTION).to_pandas()
    assert found.set_index(["study", "analysis"])["purify"].to_dict() == {
        **dict.fromkeys(
            [("ann", "mh"), ("bob", "MH"), ("cat", "mh_plain"), ("cat", "again")], "false"
        ),
        **dict.fromkeys([("ann", "mh_pure"), ("cat", "mh")], "true"),
    }
    chosen = difdb.rates(db=lab, alpha=0.05, where="purify = true and kind = detection")
    assert chosen.column("rate") == list(found.query("purify == 'true'")["rate"])
    assert "bob has no analysis that matches --where, and is left out." in chosen.notes
    pooled = difdb.rates(db=lab, pool=True, by="option_purify", method="mh", **DETECTION)
    assert [row[1:3] for row in pooled.rows] == [("false", "mh"), ("true", "mh")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "MH"}, "no analysis is by 'MH'"),
        ({"where": "purify = yes"}, "purify has no level 'yes'"),
        ({"by": "purfy"}, "Did you mean 'purify'"),
    ],
)
def test_a_misspelt_method_or_option_is_refused(lab, options, message):
    with pytest.raises(difdb.InputError, match=message):
        difdb.rates(db=lab, pool=True, **options)


def test_pools_and_regressions_are_metafors_on_the_view(lab, tmp_path):
    frame(
        """SELECT r.*, o.value AS purify FROM condition_rates r
        JOIN analysis_options o ON o.study = r.study AND o.analysis = r.analysis
        WHERE option = 'purify' AND r.method = 'mh' AND r.analysis <> 'again'
            AND alpha = 0.05 AND kind = 'detection'""",
        lab,
    ).to_csv(tmp_path / "rates.csv")
    script = """library(metafor)
        all <- read.csv("rates.csv")
        all$variance <- pmax(all$variance, 1 / all$tests^2)
        plain <- subset(all, purify == "false")
        show <- function(fit) cat(coef(fit), fit$se, sqrt(fit$sigma2), "\\n")
        nested <- ~ 1 | study/condition_id
        show(pool <- rma.mv(rate, variance, random = nested, data = plain,
            test = "t", dfs = "contain"))
        cat(pool$ci.lb, pool$ci.ub, tapply(weights(pool, type = "rowsum"), plain$study, sum), "\\n")
        plain$alike <- 1 / ave(plain$rate, plain$study, FUN = length)
        show(rma.mv(rate, variance, W = alike, random = nested, data = plain))
        show(rma.mv(rate, variance, mods = ~ ability_gap + focal_n, random = nested, data = plain))
        nested <- ~ 1 | study/condition_id/X
        show(rma.mv(rate, variance, mods = ~ purify, random = nested, data = all))
    """
    lines = rscript(script, cwd=tmp_path).splitlines()
    theirs = iter(pytest.approx(list(map(float, x.split())), rel=1e-3, abs=5e-5) for x in lines)

    asked = {"db": lab, "analysis": "MH", **DETECTION}
    figures = ["rate", "se", "study_sd", "condition_sd"]
    [pool] = difdb.rates(pool=True, **asked)
    assert list(map(pool.get, figures)) == next(theirs)
    shares = [100 * float(share) for share in pool["weights"].split()]
    assert [pool["ci_low"], pool["ci_high"], *shares] == next(theirs)
    [alike] = difdb.rates(pool=True, weight="studies", **asked)
    assert list(map(alike.get, figures)) == next(theirs)
    assert alike["weights"] == "0.3333 0.3333 0.3333"
    fit = difdb.regress(formula="rate ~ ability_gap + focal_n", **asked).to_pandas()
    assert [*fit["estimate"], *fit["se"], *fit.loc[0, figures[2:]]] == next(theirs)
    fit = difdb.regress(db=lab, formula="rate ~ purify", method="mh", **DETECTION).to_pandas()
    assert [*fit["estimate"], *fit["se"], *fit.loc[0, [*figures[2:], "item_sd"]]] == next(theirs)


def test_a_pools_monte_carlo_error_is_that_of_its_weighted_conditions(lab):
    asked = {"db": lab, "analysis": "MH", **DETECTION}
    [pool] = difdb.rates(pool=True, weight="studies", **asked)
    each = difdb.rates(pool=True, each_study=True, **asked).column("mcse")[:-1]
    assert len(each) == 3 and pool["mcse"] == pytest.approx(np.linalg.norm(each) / 3)


def test_the_error_of_an_options_effect_is_that_of_a_paired_comparison(lab):
    asked = {"db": lab, "alpha": 0.05, "where": "kind = false_positive"}
    [_, effect] = difdb.regress("ann", formula="rate ~ purify", method="mh", **asked)
    [paired] = difdb.compare("ann", "mh_pure", "mh", **asked)
    assert (effect["estimate"], effect["mcse"]) == pytest.approx(
        (paired["difference"], paired["mcse"])
    )


def test_tallies_and_a_scan_give_one_fit(lab):
    asked = {"db": lab, "formula": "rate ~ focal_n", "analysis": "MH", "alpha": 0.05}
    scanned = difdb.regress(where="b > -9", **asked).rows
    assert [tuple(row) for row in difdb.regress(**asked).rows] == list(map(pytest.approx, scanned))


def test_a_term_that_too_few_studies_can_tell_is_said_to_be_so(lab):
    asked = {"db": lab, "analysis": "MH", "alpha": 0.05}
    three = difdb.regress(formula="rate ~ ability_gap + focal_n", **asked)
    assert three.column("df")[1] == 1
    [note] = (each for each in three.notes if "too few" in each)
    assert "too few studies for ability_gap." in note
    two = difdb.regress("ann", "bob", formula="rate ~ ability_gap + dif_size", **asked)
    assert [se is None for se in two.column("se")] == [True, True, False]
    assert any("2 studies cannot tell it" in each for each in two.notes)
    alone = difdb.regress(formula="rate ~ I((focal_n == 40) * (dif_size - 0.65))", **asked)
    assert any("Without ann it could not be estimated" in each for each in alone.notes)
    assert alone.column("robust_se")[1] is None


@pytest.mark.parametrize("slopes", [(1, 1, 1), (0, 1, 3)])
def test_an_effect_that_differs_between_studies_is_said_to(tmp_path, slopes):
    rng, x = np.random.default_rng(0), np.linspace(-0.1, 0.1, 30)
    for number, slope in enumerate(slopes):
        table = pandas.DataFrame({"ability_gap": x, "power": rng.normal(0.5 + slope * x, 0.03)})
        about = {"name": f"s{number}", "citation": "made up", "replications": 1000}
        difdb.import_rates(
            table, db=tmp_path / "lab.sqlite", set={"analysis": "mh", "alpha": 0.05}, **about
        )
    found = difdb.regress(db=tmp_path / "lab.sqlite", formula="rate ~ ability_gap")
    assert any("differs between studies" in x for x in found.notes) == (len(set(slopes)) > 1)
    if len(set(slopes)) > 1:
        assert found.column("robust_se")[1] == pytest.approx(
            np.std(slopes, ddof=1) / 3**0.5, rel=0.1
        )


def test_one_failed_fit_does_not_stop_the_others(lab):
    found = difdb.regress(db=lab, formula="rate ~ ability_gap", alpha=0.05)
    assert {"mh", "mh_pure"} <= set(found.column("analysis")) and "lr" not in found.column(
        "analysis"
    )
    assert any(note.startswith("lr at 0.05 has no fit.") for note in found.notes)


def test_method_in_a_formula_needs_one_form_of_each(lab):
    asked = {"db": lab, "formula": "rate ~ method", "alpha": 0.05}
    with pytest.raises(difdb.InputError, match="different forms of mh"):
        difdb.regress(**asked)
    found = difdb.regress(analysis=["MH", "lr"], **asked)
    assert found.column("term") == ["Intercept", "method[T.mh]"]


def test_the_details_of_an_option_go_with_it(tmp_path):
    analyses = {"mh": MH, "two_stage": PURE | {"purify_passes": 1}}
    complete(db := tmp_path / "lab.sqlite", tmp_path, design("dan", [50], 0, analyses))
    asked = {"db": db, "formula": "rate ~ purify", "method": "mh", "alpha": 0.05}
    assert difdb.regress(**asked).column("term") == ["Intercept", "purify[T.true]"]
    complete(db, tmp_path, design("dan", [50], 0, analyses | {"pure": PURE}))
    found = difdb.regress(**asked)
    assert len(found) == 2 and any("two_stage at 0.05 has no fit" in x for x in found.notes)


def test_an_excluded_study_is_in_no_pool(own_lab):
    difdb.exclude("bob", db=own_lab)
    asked = {"db": own_lab, "analysis": "mh_plain", **DETECTION}
    for names in ((), STUDIES):
        pool, fit = (
            difdb.rates(*names, pool=True, **asked),
            difdb.regress(*names, formula="rate ~ 1", **asked),
        )
        assert pool.column("studies") == ["ann cat"] and fit.column("studies") == [2]
        assert fit.column("estimate") == pytest.approx(pool.column("rate"))
        assert all("bob is excluded" in table.notes[0] for table in (pool, fit))
    assert set(frame("SELECT study FROM condition_rates", own_lab)["study"]) == {"ann", "cat"}
    assert len(difdb.regress("bob", db=own_lab, formula="rate ~ n"))


def test_the_views_agree_with_rates_on_both_databases(own_lab, postgres, tmp_path):
    name, (sizes, *rest) = "bob", STUDIES["bob"]
    complete(own_lab, tmp_path, design(name, sizes[:1], *rest) | {"alphas": [0.05]})
    options = {"odd": PURE | {"purify_alpha": 1e-5, "subtest": [1, 2, 5]}, "mh": MH}
    complete(own_lab, tmp_path, design("dan", [50], 0, options) | {"replications": 1})
    difdb.import_rates("kennedy-1994", db=own_lab)
    difdb.tag("ann", "thesis", "2027", db=own_lab)
    server = postgres.new_database()
    for study in difdb.sql("SELECT study FROM study_facts ORDER BY external DESC", db=own_lab):
        difdb.copy(study["study"], to=server, db=own_lab)

    keys = ["study", "condition_id", "analysis", "alpha", "kind"]
    for db in (own_lab, server):
        view = frame("SELECT * FROM condition_rates", db).set_index(keys).sort_index()
        rates = difdb.rates(db=db, by="condition_id").to_pandas().set_index(keys).sort_index()
        rates = rates.assign(variance=rates["mcse"] ** 2).dropna(subset="rate")
        columns = ["rate", "variance", "replications", "tests"]
        pandas.testing.assert_frame_equal(view[columns], rates[columns], rtol=1e-9, atol=1e-14)
    for view in ("study_facts", "analysis_options", "item_rates", "condition_facts"):
        here, there = (
            frame(f"SELECT * FROM {view}", db).drop(
                columns=["owner", "condition_id"], errors="ignore"
            )
            for db in (own_lab, server)
        )
        here, there = (x.round(9).sort_values(list(x), ignore_index=True) for x in (here, there))
        pandas.testing.assert_frame_equal(here, there)

    [ann] = difdb.sql("SELECT * FROM study_facts WHERE study = 'ann'", db=server)
    shown = ["tags", "methods", "analyses", "conditions", "replications", "max_focal_n", "finished"]
    assert list(map(ann.get, shown)) == ["2027 thesis", "gap mh", 3, 8, 240, 130, 1]
    odd = dict(
        difdb.sql(
            "SELECT option, value FROM analysis_options WHERE analysis = 'odd'", db=server
        ).rows
    )
    assert (odd["purify"], odd["purify_alpha"], odd["subtest"]) == ("true", "1e-05", "1,2,5")


def test_an_upgraded_study_lists_all_its_options_and_pools_with_new_ones(db, tmp_path):
    restore(db, "0001")
    difdb.db_upgrade(db=db)
    same = {"new": {"method": "mantel", "purify": True}}
    complete(db, tmp_path, {"name": "new", "replications": 2, "analyses": same, "rules": {}})
    listed = frame("SELECT * FROM analysis_options WHERE method = 'mantel'", db)
    options = listed.groupby(["study", "analysis"])["option"].agg(frozenset)
    assert len(options) > 1 and options.nunique() == 1
    assert "kept new" in difdb.rates(db=db, pool=True, method="mantel").column("studies")


def test_the_forest_plot_shows_each_study_and_the_pool(lab, tmp_path):
    asked = {"db": lab, "analysis": "MH", **DETECTION}
    *studies, pool = difdb.rates(each_study=True, **asked)
    own = difdb.rates("bob", **asked).column("rate")
    assert [row["study"] for row in studies] == list(STUDIES) and [studies[1]["rate"]] == own
    assert sum(row["weight"] for row in studies) == pytest.approx(1, abs=1e-3)

    [axes] = difdb.forest(**asked).axes
    assert [each.get_text() for each in axes.get_yticklabels()] == [*STUDIES, "pooled"]
    squares = axes.collections[-1].get_offsets()[:, 0]
    assert list(squares) == pytest.approx([100 * row["rate"] for row in studies])
    diamond = np.unique(axes.patches[0].get_xy()[:, 0]) / 100
    assert list(diamond) == pytest.approx([pool["ci_low"], pool["rate"], pool["ci_high"]])

    out = tmp_path / "forest.svg"
    command = ["forest", "--db", str(lab), "--analysis", "MH", "--alpha", "0.05", "--out", str(out)]
    done = CliRunner().invoke(build_app(), command, catch_exceptions=False)
    assert f"{100 * pool['rate']:.2f} ({100 * pool['se']:.2f})" in done.stdout
    assert "between studies" in out.read_text(encoding="utf-8")
    with pytest.raises(difdb.InputError, match="limit is 24"):
        difdb.forest(db=lab, by="focal_n")
