"""The command line in this process, for tests that need no exit status and no fresh imports."""

from typer.testing import CliRunner

from difdb.cli import build_app


def printed(*arguments, columns=80):
    words, env = list(map(str, arguments)), {"COLUMNS": str(columns)}
    done = CliRunner().invoke(build_app(), words, env=env, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout
