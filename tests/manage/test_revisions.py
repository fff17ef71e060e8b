"""Earlier revisions of a design, and their rates as they stood."""

import pytest

import difdb
from tests.manage.lab import TINY
from tests.studies import complete, register

BOTH = {"mh": {"method": "mh"}, "low": {"method": "mh", "sample": "low"}}
IMPACT = {"factors": {"n": [40, 90], "mean": [0, -1]}, "groups.focal.ability": {"mean": "$mean"}}
REVISIONS = [
    {"factors": {"n": [60, 40]}, "replications": 6, "alphas": [0.3]},
    {"factors": {"n": [60, 40]}, "replications": 4, "alphas": [0.3]},  # what is stored still counts
    {
        "factors": {"n": [40, 90]},
        "replications": 9,
        "analyses": BOTH,
        "rules": {"either": {"any": list(BOTH)}},
    },
    {**IMPACT, "replications": 11, "analyses": {"low": BOTH["low"]}},
]


def answers(db, study, **revision):
    return [
        difdb.rates(study, db=db, **revision).rows,
        difdb.rates(study, db=db, by="n", **revision).rows,
        difdb.rates(study, db=db, by="item", alpha=0.4, **revision).rows,
        difdb.show(study, "conditions", db=db, **revision).columns[:2],
    ]


def without_name(tables):
    return [[row[1:] for row in table] for table in tables]


def test_each_revision_gives_the_rates_that_it_gave(db, tmp_path):
    stood, designs = [], []
    for changes in REVISIONS:
        complete(db, tmp_path, TINY | changes)
        stood.append(answers(db, "small"))
        designs.append(difdb.show_design("small", db=db))
    assert difdb.show("small", "history", db=db).column("revision") == [1, 2, 3, 4]
    for number in range(1, 5):
        assert answers(db, "small", revision=number) == stood[number - 1]
        assert difdb.show_design("small", db=db, revision=number) == designs[number - 1]
    assert difdb.show("small", "conditions", db=db, revision=1).column("n") == [60, 40]

    difdb.rename("small", "renamed", db=db)
    difdb.copy("renamed", db=db, to=(archive := tmp_path / "archive.sqlite"))
    assert without_name(answers(archive, "renamed", revision=2)) == without_name(stood[1])
    difdb.show_design("renamed", db=db, revision=1, out=tmp_path / "first.toml")
    difdb.register(tmp_path / "first.toml", db=(fresh := tmp_path / "fresh.sqlite"))
    difdb.run(db=fresh)
    assert without_name(answers(fresh, "renamed")) == without_name(stood[0])


def test_what_no_longer_stands_is_said(tmp_path, caplog):
    register(db := tmp_path / "lab.sqlite", tmp_path, TINY | {"analyses": {"mh": BOTH["low"]}})
    complete(db, tmp_path, TINY | {"analyses": {"mh": {"method": "mh", "sample": "high"}}})
    with pytest.raises(difdb.InputError, match="only the design is left"):
        difdb.rates("small", db=db, revision=1)
    assert 'sample = "low"' in difdb.show_design("small", db=db, revision=1)
    difdb.run("small", db=db, recompute="mh")
    difdb.rates("small", db=db, revision=2)
    assert "mh was recomputed after revision 2" in caplog.text
    for number in (0, 3):
        with pytest.raises(difdb.InputError, match="has the revisions 1 to 2"):
            difdb.rates("small", db=db, revision=number)
    with pytest.raises(difdb.InputError, match="name one study"):
        difdb.rates(db=db, revision=1)


def test_a_revision_has_the_estimates_and_truths_that_it_had(tmp_path):
    db, stood = tmp_path / "lab.sqlite", []
    for settings in (
        {"keep": ["alpha"], "truth": {"alpha": 1}},
        {"keep": ["mh_z"], "truth": {"mh_z": "$n / 20"}},  # alpha stays kept
        {"keep": ["alpha", "persons"], "truth": {"alpha": 2}},
    ):
        complete(db, tmp_path, TINY | {"analyses.mh": {"method": "mh", **settings}})
        stood.append(difdb.estimates(db=db))
    assert [len(each) for each in stood] == [1, 2, 3]
    for number, table in enumerate(stood, 1):
        assert sorted(difdb.estimates("small", db=db, revision=number).rows) == sorted(table.rows)
