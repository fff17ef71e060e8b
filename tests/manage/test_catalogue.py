"""Tags, notes and finding studies."""

import pytest

import difdb
from tests.cli.in_process import printed
from tests.manage.lab import TINY, status_of
from tests.studies import register


def test_tags_of_the_design_follow_it_and_those_of_commands_stay(db, tmp_path):
    register(db, tmp_path, TINY | {"tags": ["pilot", "mh"]})
    assert difdb.tag("small", "thesis", db=db) == ["mh", "pilot", "thesis"]
    done = register(db, tmp_path, TINY | {"tags": ["mh", "final"]})
    assert done.changes == ("changes the tags",)
    assert status_of(db)["tags"] == "final, mh, thesis"
    with pytest.raises(difdb.InputError, match=r"no tag 'theses'\. Did you mean 'thesis'"):
        difdb.tag("small", "theses", db=db, remove=True)


def test_bad_input_is_refused(tmp_path):
    register(db := tmp_path / "lab.sqlite", tmp_path, TINY)
    for use in (
        lambda: difdb.tag("small", "two words", db=db),
        lambda: difdb.note("small", " ", db=db),
        lambda: difdb.note("small", "a\0b", db=db),
        lambda: difdb.note("small", "\udcff", db=db),
        lambda: difdb.lock("small", why="x" * 10_001, db=db),
        lambda: difdb.priority("small", 1.5, db=db),
        lambda: difdb.priority("small", 2**31, db=db),
        lambda: difdb.exclude("smal", db=db),
        lambda: difdb.log("smal", db=db),
        lambda: difdb.status(db=db, where="purfy = true"),
    ):
        with pytest.raises(difdb.InputError):
            use()
    assert len(difdb.log(db=db)) == 1


def test_studies_are_found_by_all_that_describes_them(db, member, tmp_path):
    both = {
        "mh": {"method": "mh", "purify": False},
        "lr": {"method": "logistic", "purify": True},
    }
    purified = {"mh": {"method": "mh", "purify": True}}
    ann = member("ann", db)
    register(ann, tmp_path, TINY | {"name": "a", "tags": ["x", "y"], "analyses": both})
    register(ann, tmp_path, TINY | {"name": "b", "factors": {"n": [40, 500]}, "analyses": both})
    register(
        ann,
        tmp_path,
        TINY | {"name": "b", "factors": {"n": [40, 90]}, "analyses": {"mh": both["mh"]}},
    )
    bob = member("bob", db)
    large = {"factors": {"n": [30, 600]}, "description": "Große Gruppen", "analyses": purified}
    register(bob, tmp_path, TINY | {"name": "c", "tags": ["x"]} | large)
    difdb.note("a", "For the 100% review", db=bob)

    def found(**search):
        return "".join(difdb.status(db=db, **search).column("study"))

    assert [found(tag="x"), found(tag=["x", "y"]), found(owner="ann")] == ["ac", "a", "ab"]
    assert [found(method="logistic"), found(method=["mh", "lord"])] == ["a", "abc"]
    assert [found(where="purify = true"), found(method="mh", where="purify = true")] == ["ac", "c"]
    assert [found(where="focal_n >= 500"), found(where="n = 40")] == ["c", "ab"]
    assert found(where="n > 50 and total_n < 200") == "b"  # one condition must meet both
    named_alike = {"factors": {"sample": {"all": 50}}, "groups.reference.size": "$sample"}
    low = {"groups.focal.size": 50, "analyses": {"mh": {"method": "mh", "sample": "low"}}}
    register(bob, tmp_path, TINY | {"name": "d"} | named_alike | low)
    assert [found(where="sample = all"), found(where="sample = low")] == ["abcd", "d"]
    assert [found(search="GROSSE"), found(search="100%"), found(search="1_0")] == ["c", "a", ""]
    assert found(by="analysis", tag="y") == "aa"
    assert difdb.status(db=db, tag="z").notes == ("No study matches.",)


def test_the_commands_show_only_what_says_something(tmp_path):
    register(db := tmp_path / "lab.sqlite", tmp_path, TINY)

    def command(*words):
        return printed(*words, "--db", db, columns=200)

    assert "priority" not in command("status")
    assert "priority" in command("status", "--format", "csv")
    command("priority", "small", "-2")
    command("lock", "small")
    command("exclude", "small", "--why", "a wrong slope")
    shown = command("status", "--watch")
    assert "pending, locked, excluded" in shown and "-2" in shown
    assert "a wrong slope" in command("show", "small")


@pytest.mark.slow
def test_pools_leave_out_excluded_studies_and_those_of_plans(db, tmp_path):
    for name in "abc":
        register(db, tmp_path, TINY | {"name": name})
    difdb.run(db=db)

    def pooled(*studies):
        return difdb.rates(*studies, db=db, pool=True, method="mh")

    everything, two = pooled().rows, pooled("a", "b").rows
    scenario = difdb.Scenario("mh", b_difference=2, test_length=4)
    difdb.plan(scenario, db=db, replications=50, sizes=(30, 32), name="scratch")
    assert status_of(db, "scratch")["excluded"] and pooled().rows == everything != two
    difdb.exclude("c", db=db)
    assert pooled().rows == pooled("a", "b", "c").rows == two
    assert len(difdb.rates("c", db=db)) == 2
    difdb.include("c", db=db)
    assert pooled().rows == everything


def test_a_named_plan_keeps_the_options_that_it_was_made_with(tmp_path):
    def plan(**options):
        scenario = difdb.Scenario("mh", b_difference=2, test_length=4, options=options)
        db = tmp_path / "lab.sqlite"
        return difdb.plan(scenario, db=db, replications=50, sizes=(30, 32), name="mine")

    assert plan(classic="true", sample="low") == plan()
    with pytest.raises(difdb.ConflictError, match="not this plan"):
        plan(sample="high")
