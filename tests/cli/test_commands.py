"""What the command line adds to the Python functions: output, exit statuses and messages."""

import csv
import io
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

import difdb
from difdb.cli import build_app
from tests.cli.in_process import printed
from tests.commands import DIFDB, difdb_command
from tests.studies import complete, register, write_design

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    complete(folder / "difdb.sqlite", folder, {"factors.share": {"=1+1": [1], "a|b_$": [1, 2]}})
    return folder


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_command_has_help_a_database_option_and_documentation():
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    for name, command in commands(typer.main.get_command(build_app())):
        assert command.help and all(each.help for each in command.params), name
        assert "db" in [each.name for each in command.params], name
        assert f"difdb {name}" in manual or f"`{name}" in manual, name


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], {"numpy", "sqlalchemy", "pydantic", "rich"}),
        (["status"], {"numba", "scipy", "pandas", "alembic", "psycopg"}),
        (["rates"], {"numba", "pandas", "alembic", "psycopg", "matplotlib"}),
    ],
)
def test_quick_commands_leave_slow_libraries_alone(folder, arguments, unused):
    traced = difdb_command(*arguments, cwd=folder, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
    assert "typer" in imported and not imported & unused


def test_csv_and_json_hold_the_contracts_columns_at_full_precision(folder):
    expected = difdb.rates(db=folder / "difdb.sqlite", by="share")
    as_json, as_csv = (
        printed("rates", "--by", "share", "--format", each, "--db", folder / "difdb.sqlite")
        for each in ("json", "csv")
    )
    assert json.loads(as_json) == list(expected)
    assert as_csv.startswith(
        "study,share,analysis,alpha,kind,rate,mcse,ci_low,ci_high,flagged,tests,undefined,failed,"
        "replications\n"
    )
    rows = list(csv.DictReader(io.StringIO(as_csv)))
    assert [float(row["rate"]) for row in rows] == expected.column("rate")
    assert rows[0]["share"] == "'=1+1"  # text in a spreadsheet, not a formula


def test_the_terminal_table_is_in_percent_and_fits(folder):
    [row] = difdb.rates(
        db=folder / "difdb.sqlite", analysis="lr", alpha=0.2, where="n = 90 and kind = detection"
    )
    shown = printed("rates", "--by", "n", "--db", folder / "difdb.sqlite", columns=60)
    assert f"{100 * row['rate']:.2f} ({100 * row['mcse']:.2f})" in shown
    assert max(map(len, shown.splitlines())) <= 60


def test_the_environment_names_the_database_unless_the_option_does(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("DIFDB_URL", str(folder / "difdb.sqlite"))
    assert "small" in printed("status")
    with pytest.raises(difdb.DatabaseError, match=r"other\.sqlite"):
        printed("status", "--db", tmp_path / "other.sqlite")
    assert not list(tmp_path.iterdir())


def test_a_faulty_design_gets_one_message_and_no_database(tmp_path):
    write_design(tmp_path, {"replicatoins": 3})
    refused = difdb_command("register", "design.toml", cwd=tmp_path, expect=2)
    assert all(each in refused.stderr for each in ("design.toml", "replicatoins", "replications"))
    assert refused.stdout == "" and not (tmp_path / "difdb.sqlite").exists()


def test_an_unknown_study_gets_the_nearest_name(folder):
    with pytest.raises(difdb.InputError, match="Did you mean 'small'"):
        printed("run", "smal", "--db", folder / "difdb.sqlite")


def test_a_reader_that_leaves_early_causes_no_traceback(folder):
    command = [*DIFDB, "sql", "SELECT * FROM results"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(sys.platform != "linux", reason="reads a pseudo-terminal")
def test_a_terminal_gets_a_bar_and_no_time_left_before_there_is_a_pace(tmp_path):
    register(tmp_path / "difdb.sqlite", tmp_path)
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*DIFDB, "run"], cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        shown = b""
        while b"Stored" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen)
    assert b"100%" in shown and b"days left" not in shown


def test_a_table_wider_than_the_terminal_comes_in_parts(folder):
    arguments = "show", "small", "--condition", 1, "--db", folder / "difdb.sqlite"
    whole, parts = printed(*arguments, columns=500), printed(*arguments, columns=70)
    assert max(map(len, parts.splitlines())) <= 70 < max(map(len, whole.splitlines()))
    assert set(parts.split()) == set(whole.split())


def test_each_part_of_a_wide_table_says_which_rows_it_has(folder):
    shown = printed("null-check", "--by", "n,dif_size", "--db", folder / "difdb.sqlite", columns=70)
    headers = [part.split()[:4] for part in shown.split("\n\n")]
    assert len(headers) > 1 and all(x == ["study", "n", "dif_size", "analysis"] for x in headers)


def test_the_version_is_that_of_the_package_and_of_its_runs(folder):
    assert difdb_command("--version", cwd=folder).stdout == f"difdb {version('difdb')}\n"
    [run] = difdb.status(db=folder / "difdb.sqlite", by="run")
    assert run["versions"].startswith(f"difdb {version('difdb')},")
