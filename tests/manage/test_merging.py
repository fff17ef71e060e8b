"""Copies of one study that are amended and run apart, and then merged."""

import random
import shutil
from dataclasses import dataclass, field
from itertools import permutations

import pytest

import difdb
from difdb.model.ranges import as_ranges, in_both, without
from tests.manage.lab import TINY as OF_THREE
from tests.store.formats.make import FOLDER
from tests.store.test_formats import restore
from tests.studies import complete, one, rate_rows, register, snapshot, tamper

TINY = OF_THREE | {"replications": 2}
COIN = {"analyses": {"mh": {"method": "mh"}, "coin": {"method": "coin"}}}
IMPACT = {"groups.focal.ability": {"mean": "$mean"}}


def with_sizes(*sizes, **more):
    return {**TINY, "factors": {"n": list(sizes)}, **more}


def copy(source, target):
    return difdb.copy("small", db=source, to=target)


def sizes_in(db):
    return sorted(set(difdb.show("small", "conditions", db=db).column("n")) - retired_sizes(db))


def retired_sizes(db):
    return {row[0] for row in difdb.sql("SELECT value FROM levels WHERE retired", db=db).rows}


def forget_ancestry(*databases):
    """Leave histories as format 0001 has them."""
    for db in databases:
        tamper(db, "UPDATE amendments SET token = NULL, earlier = NULL")


@pytest.fixture
def laptops(tmp_path):
    return tmp_path / "first.sqlite", tmp_path / "second.sqlite"


def test_a_level_from_another_laptop_outlives_later_copies(db, laptops, tmp_path):
    register(db, tmp_path, TINY)
    for laptop, size in zip(laptops, (100, 300), strict=True):
        copy(db, laptop)
        complete(laptop, tmp_path, with_sizes(40, size))
    for laptop in laptops:
        copy(laptop, db)
    complete(laptops[0], tmp_path, with_sizes(40, 150))
    copy(laptops[0], db)
    assert sizes_in(db) == [40, 150, 300]
    # An amendment that has met both takes the place of both.
    register(db, tmp_path, with_sizes(150))
    for laptop in laptops:
        copy(laptop, db)
        copy(db, laptop)
        assert sizes_in(db) == sizes_in(laptop) == [150]


@pytest.mark.parametrize("first_format", [False, True])
def test_a_level_that_was_dropped_and_brought_back_stays(laptops, tmp_path, first_format):
    newer, older = laptops
    for sizes in (40, 90), (40,), (40, 90), (40,):
        register(newer, tmp_path, with_sizes(*sizes))
    copy(newer, older)
    register(newer, tmp_path, with_sizes(40, 90))
    if first_format:
        forget_ancestry(newer, older)
    copy(older, newer)
    copy(newer, older)
    assert sizes_in(newer) == sizes_in(older) == [40, 90]
    assert len(difdb.show("small", "history", db=older)) == 5


def test_a_level_that_the_first_release_retired_by_mistake_comes_back(laptops, tmp_path):
    lab, other = laptops
    register(other, tmp_path, TINY)
    copy(other, lab)
    register(lab, tmp_path, with_sizes(40, 100))
    register(other, tmp_path, with_sizes(40, 300))
    copy(other, lab)
    # As that release left it after copying in a laptop's later design, which never had 300.
    register(lab, tmp_path, with_sizes(40, 100, 150))
    last = "id = (SELECT MAX(id) FROM amendments)"
    tamper(lab, f"UPDATE amendments SET changes = 'adds n = 150; adds 1 condition' WHERE {last}")
    forget_ancestry(lab, other)
    assert sizes_in(lab) == [40, 100, 150]
    copy(other, lab)
    assert sizes_in(lab) == [40, 100, 150, 300]


def test_an_entry_without_ancestry_replaces_only_what_its_own_database_had(laptops, tmp_path):
    lab, laptop = laptops
    register(lab, tmp_path, with_sizes(40, 90))
    copy(lab, laptop)
    register(lab, tmp_path, with_sizes(40, 90, description="We need both sizes."))
    register(laptop, tmp_path, with_sizes(40))
    later = "UPDATE amendments SET registered_at = '2100-01-01 00:00:00'"
    tamper(laptop, f"{later} WHERE changes LIKE 'retires%'")
    copy(laptop, lab)
    forget_ancestry(lab, laptop)  # in the lab, the laptop's entry now follows one that it never met
    copy(laptop, lab)
    assert sizes_in(lab) == [40, 90]


def test_copies_of_a_stored_first_format_database_merge(db, tmp_path):
    laptop = str(tmp_path / "laptop.sqlite")
    for each in db, laptop:
        restore(each, "0001")
        difdb.db_upgrade(db=each)
    difdb.register(FOLDER / "design.toml", db=laptop, replications=4)
    difdb.run(db=laptop)
    assert difdb.copy("kept", db=db, to=laptop) == 0
    assert difdb.copy("kept", db=laptop, to=db) == 2 * 2 * 2
    assert difdb.status(db=db).column("state") == ["done"]
    assert len(difdb.verify("kept", db=db, sample=None)) == 0


def test_designs_that_sample_a_real_file_merge_without_that_file(laptops, tmp_path):
    draw = random.Random(1)
    rows = [",".join(draw.choices("01", k=4)) for _ in range(200)]
    (tmp_path / "real.csv").write_text("\n".join(["q1,q2,q3,q4", *rows]))
    sampled = {"test": None, "dif": None, "population": {"file": "real.csv"}}
    for laptop, size in zip(laptops, (50, 60), strict=True):
        register(laptop, tmp_path, with_sizes(size, **sampled))
    (tmp_path / "real.csv").unlink()
    copy(*laptops)
    assert sizes_in(laptops[1]) == [50, 60]


def test_a_design_that_lacks_what_was_merged_says_so(laptops, tmp_path, caplog):
    first, second = laptops
    register(first, tmp_path, with_sizes(40, 90, description="larger"))
    register(second, tmp_path, TINY)
    copy(second, first)
    assert "larger" in difdb.show_design("small", db=first) and not caplog.text
    register(second, tmp_path, with_sizes(40, 60))
    caplog.set_level("INFO")
    copy(second, first)
    assert "adds n = 60" in caplog.text
    difdb.show_design("small", db=first)
    assert "lacks what a copy merged" in caplog.text


def test_a_new_factor_merges_with_more_replications_of_the_old_cells(laptops, tmp_path):
    first, second = laptops
    complete(first, tmp_path, TINY)
    copy(first, second)
    for means in [0, -1], [-1]:
        register(first, tmp_path, {**TINY, **IMPACT, "factors": {"n": [40], "mean": means}})
    copy(second, first)
    assert difdb.status(db=first, by="condition").column("levels") == ["n = 40, mean = -1"]
    register(first, tmp_path, {**TINY, **IMPACT, "factors": {"n": [40], "mean": [0, -1]}})
    register(second, tmp_path, {**TINY, "replications": 5})
    copy(second, first)
    copy(first, tmp_path / "archive.sqlite")
    for db in first, tmp_path / "archive.sqlite":
        found = difdb.show("small", "conditions", db=db)
        assert [(row["mean"], row["replications"]) for row in found] == [(0, 5), (-1, 2)]


def test_a_retried_failure_goes_to_the_lab_and_does_not_come_back(
    db, laptops, tmp_path, monkeypatch
):
    laptop, sound = laptops
    design = with_sizes(40, 90, **COIN, replications=6, rules={"both": {"all": ["mh", "coin"]}})
    complete(sound, tmp_path, design)
    monkeypatch.setenv("COIN_FAILS", "0.5")
    failed = complete(laptop, tmp_path, design).failed
    copy(laptop, db)
    assert one(db, "SELECT COUNT(*) FROM failures") == failed > 0
    monkeypatch.delenv("COIN_FAILS")
    assert difdb.run(db=laptop, retry_failed=True, time_limit=0).pending == failed
    assert copy(db, laptop) == 0 and difdb.run(db=laptop).computed == failed
    assert copy(db, laptop) == 0 and copy(laptop, db) == failed
    assert snapshot(db) == snapshot(sound) and rate_rows(db) == rate_rows(sound)
    assert len(difdb.db_check(db=db)) == 0


def test_ranges_of_replications_behave_as_sets():
    draw = random.Random(1)
    for _ in range(300):
        first, second = ({draw.randrange(20) for _ in range(draw.randrange(25))} for _ in "12")
        assert without(as_ranges(first), as_ranges(second)) == as_ranges(first - second)
        assert in_both(as_ranges(first), as_ranges(second)) == as_ranges(first & second)
        assert [number for each in as_ranges(first) for number in each] == sorted(first)


@dataclass
class Copy:
    """A database, and what it should hold, worked out here with plain sets."""

    path: object
    designs: dict = field(default_factory=dict)
    """Those that it has met, by number, each with the numbers of its ancestors."""
    results: set = field(default_factory=set)

    def asked(self):
        replaced = {number for _, ancestors in self.designs.values() for number in ancestors}
        standing = [each for number, (each, _) in self.designs.items() if number not in replaced]
        sizes = {}
        for design in standing:
            for size in design["factors"]["n"]:
                sizes[size] = max(sizes.get(size, 0), design["replications"])
        return sizes, {name for design in standing for name in design["analyses"]}

    def check(self):
        found = difdb.show("small", "conditions", db=self.path)
        sizes = {row["n"]: row["replications"] for row in found if row["replications"]}
        analyses = set(difdb.status(db=self.path, by="analysis").column("analysis"))
        assert (sizes, analyses) == self.asked()
        assert set(snapshot(self.path)) == self.results

    def take(self, other):
        copy(other.path, self.path)
        self.designs |= other.designs
        self.results |= other.results


def random_design(draw):
    analyses = {"mh": {"method": "mh"}, "coin": {"method": "coin"}, "gap": {"method": "gap"}}
    names = ["coin", *draw.sample(["mh", "gap"], draw.randint(0, 2))]
    return with_sizes(
        *sorted(draw.sample([30, 40, 50, 60], draw.randint(1, 2))),
        replications=draw.randint(1, 4),
        alphas=draw.sample([0.05, 0.2], draw.randint(1, 2)),
        analyses={name: analyses[name] for name in names},
        rules={"both": {"all": ["mh", "coin"]}} if "mh" in names else {},
    )


def work_apart(draw, folder, monkeypatch, steps):
    copies = [Copy(folder / f"{name}.sqlite") for name in "abc"]
    for number in range(steps):
        ours, other = draw.sample(copies, 2)
        # It only gets better, since a run refuses a method that fails where it once answered.
        monkeypatch.setenv("COIN_FAILS", ("0.9", "0.5", "0")[3 * number // steps])
        action = draw.choice(["amend", "amend", "copy", "copy", "run", "retry"])
        if other.designs and (action == "copy" or not ours.designs):
            ours.take(other)
        elif action == "amend" or not ours.designs:
            design = random_design(draw)
            if register(ours.path, folder, design).changes:
                ours.designs[number] = design, set(ours.designs)
        if action != "copy":
            # A time limit of 0 leaves a retry, or new work, pending.
            limit = draw.choice([None, None, 0])
            difdb.run(db=ours.path, retry_failed=action == "retry", time_limit=limit, workers=1)
            before, ours.results = ours.results, set(snapshot(ours.path))
            assert before <= ours.results
        ours.check()
    return [each for each in copies if each.designs]


def state_of(db):
    """All that a user can see of a study, but for ids."""
    failures = """SELECT c.key, f.replication, f.analysis, f.error
        FROM failures f JOIN conditions c ON c.id = f.condition_id"""
    return (
        difdb.show_design("small", db=db),
        difdb.show("small", "history", db=db).rows,
        difdb.status(db=db, by="analysis").rows,
        sorted(difdb.sql(failures, db=db).rows),
        sorted(difdb.sql("SELECT token FROM runs", db=db).rows),
        rate_rows(db, by="n", retired=True),
    )


@pytest.mark.parametrize("seed", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in (1, 2))])
def test_the_same_work_ends_in_the_same_state_in_any_order_of_copies(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    copies = work_apart(draw, tmp_path, monkeypatch, steps=16)
    states = []
    for number, order in enumerate(draw.sample(list(permutations(copies)), 2)):
        chain = [
            Copy(shutil.copy(x.path, f"{x.path}.{number}"), dict(x.designs), set(x.results))
            for x in order
        ]
        for source, target in zip(chain, [*chain[1:], chain[0]], strict=True):
            target.take(source)
        for each in chain[0], chain[-1]:
            each.check()
            states.append(state_of(each.path))
        assert len(difdb.db_check(db=chain[0].path)) == 0
    assert all(state == states[0] for state in states)


@pytest.mark.parametrize("seed", range(2))
def test_histories_without_ancestry_merge_to_the_same_design(seed, tmp_path):
    """Laptops that amend one study apart, each several times, in format 0001."""
    draw = random.Random(seed)
    copies = [Copy(tmp_path / f"{name}.sqlite") for name in "abc"]
    for number in range(10):
        ours, design = draw.choice(copies) if number else copies[0], random_design(draw)
        if not ours.designs and number:
            ours.take(copies[0])
        if register(ours.path, tmp_path, design).changes:
            ours.designs[number] = design, set(ours.designs)
    copies = [each for each in copies if each.designs]
    forget_ancestry(*(each.path for each in copies))
    for _ in range(5):
        ours, other = draw.sample(copies, 2)
        ours.take(other)
        ours.check()
