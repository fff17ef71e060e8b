"""The analyses that a factor makes out of one are chosen by its name, and told apart in exports."""

import csv

import pytest

import difdb
from tests.design.designs import as_dict

VARIANTS = ["mh.purified-false", "mh.purified-true"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    db = tmp_path_factory.mktemp("variants") / "lab.sqlite"
    analyses = {
        "mh": {"method": "mh", "purify": "$purified"},
        "lr": {"method": "logistic"},
        "thin": {"method": "mh", "purify": True, "purify_passes": "$passes"},
    }
    factors = {"purified": [False, True], "passes": [2, 3]}
    difdb.register(as_dict(factors=factors, analyses=analyses), db=db)
    difdb.run(db=db, workers=1)
    return db


def test_a_name_chooses_all_its_variants(lab):
    assert difdb.rates(db=lab, analysis="mh").column("analysis") == VARIANTS
    assert difdb.rates(db=lab, analysis="mh", pool=True).column("analysis") == VARIANTS
    assert difdb.rates(db=lab, analysis=VARIANTS[1]).column("analysis") == VARIANTS[1:]
    with pytest.raises(difdb.InputError, match="Name two analyses"):
        difdb.compare("trial", "mh", "lr", db=lab)


def test_an_export_has_a_column_for_each_such_factor(lab, tmp_path):
    difdb.export("trial", file := tmp_path / "results.csv", db=lab, analysis=["thin", "mh", "lr"])
    with file.open(encoding="utf-8") as text:
        found = {x["analysis"]: (x["purified"], x["passes"]) for x in csv.DictReader(text)}
    assert found == {
        "mh.purified-false": ("false", ""),
        "mh.purified-true": ("true", ""),
        "lr": ("", ""),
        "thin.passes-2": ("", "2"),
        "thin.passes-3": ("", "3"),
    }
