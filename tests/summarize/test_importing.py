"""Rates from papers and other programs."""

import tomllib

import pandas
import pytest

import difdb
from tests.r import rscript
from tests.studies import complete, register

PRINTED = "kennedy-1994-printed"
LONG = """n,analysis,kind,percent,Notes
100,MH,power,41.5,
100,MH,Type I error,4.6,as printed
200,MH,power,69,
200,MH,Type I error,-,
"""
ABOUT = {"name": "paper", "citation": "A paper", "replications": 200, "set": {"alpha": 0.05}}
RATES = [
    (100, "detection", 0.415, (0.415 * 0.585 / 200) ** 0.5),
    (100, "false_positive", 0.046, (0.046 * 0.954 / 200) ** 0.5),
    (200, "detection", 0.69, (0.69 * 0.31 / 200) ** 0.5),
]


def import_text(text, db, folder, **options):
    (folder / "table.csv").write_text(text, encoding="utf-8")
    return difdb.import_rates(folder / "table.csv", db=db, **ABOUT | options)


def rates(db, study="paper"):
    found = difdb.rates(study, db=db, by="n")
    return [pytest.approx((row["n"], row["kind"], row["rate"], row["mcse"])) for row in found]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "lab.sqlite"


def test_kennedys_tables_give_back_the_thesis_regression(file):
    done = difdb.import_rates("kennedy-1994", db=file)
    assert (done.conditions, done.rates, done.notes) == (40, 1600, ())
    asked = {"db": file, "analysis": "mh", "alpha": 0.05}
    fit = difdb.regress(formula="rate ~ p_difference * n", **asked).to_pandas()
    assert list(100 * fit["estimate"]) == pytest.approx(
        [-12.45, 303.91, 0.014, 0.767], abs=5e-4, rel=1e-3
    )
    assert (fit["observations"][0], round(fit["r_squared"][0], 3)) == (360, 0.914)
    found = difdb.rates(by=["dif_item_share"], where="n = 100 and dif_size = 0.2", **asked)
    assert found.column("dif_item_share") == [6 / 66] * 2 + [12 / 66] * 2
    assert (found.column("rate")[1], found.column("tests")[1]) == (pytest.approx(0.0305), 6000)
    assert f"{PRINTED} is external: its rates are imported from Kennedy (1994)" in found.notes[0]
    items = difdb.sql("SELECT COUNT(*), MIN(method), MAX(a) FROM item_rates", db=file)
    assert list(items.rows) == [(1440, "logistic", 0.7)]


def test_every_form_of_a_table_gives_the_same_study(tmp_path):
    wide = pandas.DataFrame({"n": [100, 200], "MH.power": [0.415, 0.69], "MH.null": [0.046, None]})
    wide.to_excel(tmp_path / "wide.xlsx", index=False)
    wide.to_csv(tmp_path / "wide.csv", sep=";", decimal=",")
    columns = {"MH.power": "MH, detection", "MH.null": "false_positive, MH"}
    for number, source in enumerate([wide, tmp_path / "wide.xlsx", tmp_path / "wide.csv"]):
        difdb.import_rates(source, db=(db := tmp_path / f"{number}.sqlite"), rates=columns, **ABOUT)
        assert rates(db) == RATES
    done = import_text(LONG, db := tmp_path / "long.sqlite", tmp_path)
    assert rates(db) == RATES and done.factors == ("n",)
    assert "MH is taken for the method mh in its classic form." in done.notes


def test_a_result_of_simdesign_is_read_with_its_replications(file, tmp_path):
    rscript(
        """result <- data.frame(n = c(100, 100), dif = c(0, 0.4), MH = c(0.046, 0.415),
            REPLICATIONS = 200, SIM_TIME = c(1.2, 1.3), SEED = 1:2, COMPLETED = c("Mon", "Tue"))
        class(result) <- c("SimDesign", "tbl_df", "tbl", "data.frame")
        attr(result, "extra_info") <- list(time = Sys.time(), functions = list(function(x) x))
        saveRDS(result, "result.rds")""",
        cwd=tmp_path,
    )
    about = {"name": "paper", "citation": "Ours", "set": {"is_dif": "$dif > 0"}}
    done = difdb.import_rates(tmp_path / "result.rds", db=file, rates={"MH": "mh, .05"}, **about)
    assert done.factors == ("n", "dif") and rates(file) == RATES[:2]


def test_given_errors_and_numbers_of_items_decide_the_variance(file, tmp_path):
    text = "n,kind,percent,mcse,items_tested\n100,power,40,2,\n200,power,50,,4\n"
    import_text(text, file, tmp_path, set={"alpha": 0.05, "analysis": "mh"})
    assert rates(file) == [(100, "detection", 0.4, 0.02), (200, "detection", 0.5, 0.5 / 800**0.5)]


def test_imported_rates_join_their_like(file, tmp_path):
    complete(file, tmp_path, {"analyses.lr.hypothesis": "uniform"})
    text = "n,mh,LR,theirs\n100,.4,.5,.6\n200,.7,.8,.9\n"
    done = import_text(
        text,
        file,
        tmp_path,
        rates={name: f"{name}, power, 0.05" for name in ("mh", "LR", "theirs")},
        set={"reference_n": "$n", "focal_n": "$n"},
        analyses={"LR": "logistic, hypothesis=uniform"},
    )
    assert done.facts == ("reference_n", "focal_n", "total_n")
    asked = {"db": file, "alpha": 0.05, "where": "kind = detection"}
    behind = {row["analysis"]: row["studies"] for row in difdb.rates(pool=True, **asked)}
    assert [behind[x] for x in ("mh", "LR", "theirs")] == ["paper small", "paper small", "paper"]
    fitted = difdb.regress(formula="rate ~ total_n", analysis="mh", show="fitted", **asked)
    assert [x["rate"] for x in fitted if x["study"] == "paper"] == pytest.approx([0.4, 0.7])
    for options in ({"adjust": "bh"}, {"alpha": 0.2}, {"analysis": "any(mh, low)"}):
        found = difdb.rates(pool=True, **asked | options)
        assert set(found.column("studies")) == {"small"}
        assert any(note.startswith("paper ") for note in found.notes)
    assert difdb.run(db=file).computed == 0 and not difdb.db_check(db=file)


def test_an_imported_study_is_replaced_copied_and_restored_whole(db, tmp_path):
    assert import_text(LONG, db, tmp_path).changed and not import_text(LONG, db, tmp_path).changed
    difdb.copy("paper", db=db, to=(other := tmp_path / "other.sqlite"))
    with pytest.raises(difdb.ConflictError, match="count them twice"):
        import_text(LONG, db, tmp_path, name="again")
    corrected = LONG.replace("41.5", "14.5")
    with pytest.raises(difdb.ConflictError, match="--replace"):
        import_text(corrected, db, tmp_path)
    import_text(corrected, db, tmp_path, replace=True)
    difdb.copy("paper", db=other, to=db)  # the older copy changes nothing
    difdb.copy("paper", db=db, to=other)
    difdb.rename("paper", "table-2", db=db)
    difdb.delete("table-2", db=db)
    assert not difdb.sql("SELECT * FROM external_rates", db=db)
    difdb.restore("table-2", db=db)
    (tmp_path / "saved.toml").write_text(difdb.show_design("table-2", db=db), encoding="utf-8")
    assert tomllib.loads(difdb.show_design("table-2", db=db))["citation"] == "A paper"
    difdb.import_rates(tmp_path / "saved.toml", db=(third := tmp_path / "third.sqlite"))
    expected = [(100, "detection", 0.145, (0.145 * 0.855 / 200) ** 0.5), *RATES[1:]]
    for found in (rates(db, "table-2"), rates(other), rates(third, "table-2")):
        assert found == expected


def test_imported_and_simulated_studies_never_take_each_others_place(file, tmp_path):
    import_text(LONG, file, tmp_path)
    register(other := tmp_path / "other.sqlite", tmp_path, {"name": "paper"})
    for attempt in (
        lambda: register(file, tmp_path, {"name": "paper"}),
        lambda: import_text(LONG, other, tmp_path, replace=True),
        lambda: difdb.copy("paper", db=file, to=other),
        lambda: difdb.copy("paper", db=other, to=file),
        lambda: difdb.verify("paper", db=file),
        lambda: difdb.responses("paper", db=file),
    ):
        with pytest.raises(difdb.ConflictError):
            attempt()
    assert rates(file) == RATES


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG, {"citation": " "}, "needs a citation"),
        (LONG, {"replications": None}, "row 2 does not say its replications"),
        (LONG, {"set": {}}, "does not say its alpha"),
        (LONG, {"set": {"alpha": 5}}, "Give a proportion"),
        (LONG, {"set": {"alpha": 0.05, "focal": 9}}, "Did you mean 'focal_n'"),
        (LONG, {"set": {"alpha": 0.05, "focal_n": "$n / 3"}}, "whole number"),
        (LONG, {"analyses": {"lr": "logistic"}}, "no rate is of 'lr'"),
        (LONG, {"analyses": {"MH": "mhh"}}, "no method 'mhh'"),
        (LONG.replace("percent", "rate"), {}, "row 2, column 'rate'.*add --percent"),
        (LONG.replace("41.5", "41.5 (2.1)"), {}, "is not a rate"),
        (LONG.replace("200,", '"1,000",'), {}, "commas between thousands"),
        (LONG.replace("200,", "100,"), {}, "row 4 gives a rate of MH that .*row 2 gave"),
        (LONG.replace("200,MH", "200,mh"), {}, "MH and mh would be the same analysis"),
        (LONG.replace("power", "both"), {}, "the kind is 'both'"),
        ("n,analysis,kind,percent\n100,mh,power,0.415\n", {}, "no value of 'percent' is above 1"),
        ("n,mh\n100,0.4\n", {}, "no column 'rate'"),
        (
            "delta,analysis,power\n" + "".join(f"{x / 7},mh,.5\n" for x in range(50)),
            {},
            "more like a result",
        ),
    ],
)
def test_a_table_that_could_be_misread_is_refused(file, tmp_path, text, options, message):
    with pytest.raises(difdb.InputError, match=message):
        import_text(text, file, tmp_path, **options)
    assert not file.exists()
