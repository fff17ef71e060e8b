"""One file with all that a reader of a paper needs to check its study."""

import hashlib
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from difdb import __version__
from difdb.errors import InputError
from difdb.manage.copying import copy_study
from difdb.manage.importing import refuse_if_imported
from difdb.manage.status import by_study
from difdb.plugins.functions import own_functions
from difdb.saving import format_of, new_file
from difdb.store import maintenance
from difdb.store.anonymous import holds_real_responses, remove_people
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.store.own_code import read_generators
from difdb.store.studies import read_studies
from difdb.workflows.arguments import Modules, load_methods, study_name
from difdb.workflows.estimates import estimates
from difdb.workflows.exporting import export
from difdb.workflows.inspecting import show_design, status
from difdb.workflows.rates import rates
from difdb.workflows.reporting import write_report
from difdb.workflows.upkeep import verify

_DATABASE = "study.sqlite"
_READ_ME = """\
{study}: a Monte Carlo study of differential item functioning, archived by difdb {version}

study.sqlite   Every stored statistic. Any SQLite program opens it; start with the views
               results, condition_rates and condition_facts.
design.toml    The design, with every default spelled out.
rates.csv      Power and Type I error in each condition, with Monte Carlo errors.
estimates.csv  Likewise the bias, RMSE and coverage of estimates, if the study keeps any.
report.html    Findings, methods, figures and tables.
versions.txt   The software that each run used.
{own_files}
To check that these files are as they were archived:

    sha256sum --check SHA256SUMS

To generate every data set again, analyse it, and compare with what is stored, install
difdb {version} or later, and run:

    difdb verify {study} --db study.sqlite --all{own}

Without --all it checks a random sample of 200 replications. To compute the rates again:

    {rates} --db study.sqlite --format csv

To run the study afresh in another database:

    difdb register design.toml --db again.sqlite{own}
    difdb run --db again.sqlite{own}
"""


def archive(
    study: str,
    out: str | Path,
    *,
    db: Target = None,
    methods_from: Modules = (),
    with_responses: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a finished study as a .zip file for a journal or a repository.

    It holds the study as an SQLite file, its design, rates, report and versions, and how to verify
    them. The names of users and machines, and the log, are left out.

    Args:
        study: the study's name.
        out: a .zip file.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        methods_from: files with your own methods and generators, which go into the archive.
        with_responses: allow a study that holds real persons' responses.
        overwrite: replace `out` if it exists.

    Example:
        archive("kennedy-1994", "kennedy-1994.zip")
    """
    path, name = Path(out), study_name(study)
    format_of(path, ("zip",), "an archive")
    load_methods(methods_from)
    with (
        new_file(path, overwrite=overwrite) as stream,
        tempfile.TemporaryDirectory(prefix=".difdb-", dir=path.parent) as work,
    ):
        folder = Path(work)
        _copy_closed(db, name, folder, with_responses)
        _write_contents(name, folder)
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for file in sorted(folder.rglob("*")):
                packed.write(file, Path(name, file.relative_to(folder)))
    return path


def _copy_closed(db: Target, name: str, folder: Path, with_responses: bool) -> None:
    with open_database(db) as source:
        with source.reading() as connection:
            [stored] = read_studies(connection, [name])
            refuse_if_imported(stored, "results to archive")
            if by_study(connection, [stored]).column("pending")[0]:
                raise InputError(f"{name} is unfinished. Run `difdb run {name}` first.")
            if holds_real_responses(connection, stored.id) and not with_responses:
                raise InputError(
                    f"{name} holds real persons' responses, which the archive would publish. "
                    "If you may share them, add --with-responses."
                )
        with open_database(folder / _DATABASE, create=True) as target:
            copy_study(source, stored, target)
            with target.writing() as connection:
                remove_people(connection)
            maintenance.vacuum(target)  # or the names would stay in free pages


def _write_contents(name: str, folder: Path) -> None:
    """Everything is read from the copy, so that it all tells of the same moment."""
    db = folder / _DATABASE
    checked = verify(name, db=db, sample=20)
    if checked.rows:
        raise InputError(f"{name} does not verify. `difdb verify {name}` tells why.")
    if missing := [x for x in checked.notes if x.startswith(("Not recomputed", "Not regenerated"))]:
        raise InputError(" ".join(["A reader could not verify this archive.", *missing]))
    with open_database(db) as database, database.reading() as connection:
        [stored] = read_studies(connection, [name])
        generators = {function for function, _ in read_generators(connection, stored)}
    own_files = _own_files({each.method for each in stored.analyses}, generators)
    by = ["condition_id", *(factor.name for factor in stored.current.factors)]
    export(rates(name, db=db, by=by), folder / "rates.csv")
    if any(each.estimates for each in stored.current.analyses):
        export(estimates(name, db=db, by=by), folder / "estimates.csv")
    show_design(name, db=db, out=folder / "design.toml")
    write_report(name, folder / "report.html", db=db)
    versions = dict.fromkeys(status(name, db=db, by="run").column("versions"))
    own = "".join(f" --methods-from code/{file.name}" for file in own_files)
    texts = {
        "versions.txt": "".join(f"{each}\n" for each in versions),
        "README.txt": _READ_ME.format(
            study=name,
            version=__version__,
            own=own,
            own_files="code/          The authors' own methods and generators.\n" if own else "",
            rates=f"difdb rates {name} --by {','.join(by)}",
        ),
    }
    for file_name, text in texts.items():
        (folder / file_name).write_text(text, "utf-8")
    for file in own_files:
        (folder / "code").mkdir(exist_ok=True)
        shutil.copyfile(file, folder / "code" / file.name)
    sums = []
    for file in sorted(each for each in folder.rglob("*") if each.is_file()):
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        sums.append(f"{digest}  {file.relative_to(folder).as_posix()}\n")
    (folder / "SHA256SUMS").write_text("".join(sums), "utf-8", newline="\n")


def _own_files(methods: set[str], generators: set[str]) -> list[Path]:
    """The files that define the study's own functions, without which nobody could verify it."""
    files = set()
    for (kind, name), function in own_functions().items():
        if name in (methods if kind == "method" else generators):
            module = sys.modules.get(getattr(function.function, "__module__", ""))
            file = function.source.path if function.source else getattr(module, "__file__", None)
            if not file or module is sys.modules["__main__"]:
                raise InputError(
                    f"The {function} is defined in a script or notebook, so a reader could not "
                    "verify the archive. Move it to a file, and name that with methods_from."
                )
            files.add(Path(file))
    if len({each.name for each in files}) < len(files):
        raise InputError("Two files with this study's own functions have one name. Rename one.")
    return sorted(files)
