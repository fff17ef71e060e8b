"""Writing design files for the user: a starter, a bundled design, or a stored one."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from difdb.design.bundled import STUDIES, bundled_studies
from difdb.design.upgrades import upgrade_document
from difdb.errors import InputError, suggest
from difdb.model.study import Population

_STARTER = Path(__file__).with_name("starter.toml")


def name_for_file(path: Path) -> str:
    """Give the name of the study that is written to this file."""
    return re.sub(r"[^\w.+-]+", "-", path.stem).strip(".+-")[:100] or "my-study"


def write_new_design(path: Path, source: str | None = None) -> list[Path]:
    """Write the starter, or the bundled design `source` with the files that it reads.

    Gives the files, the design first. Nothing is overwritten.
    """
    if source is None:
        text = _STARTER.read_text(encoding="utf-8")
        return _write({path: text.replace('"my-study"', f'"{name_for_file(path)}"', 1)})
    if source not in bundled_studies():
        advice = suggest(source, bundled_studies())
        raise InputError(f"There is no bundled study {source!r}. {advice}")
    text = (STUDIES / source / "design.toml").read_text(encoding="utf-8")
    files = {path: text}
    for data in sorted((STUDIES / source).glob("*.csv")):
        if f'"{data.name}"' in text:
            files[path.with_name(data.name)] = data.read_text(encoding="utf-8")
    return _write(files)


def write_stored_design(path: Path, document: str, populations: Sequence[Population]) -> list[Path]:
    """Write a stored design, and beside it the responses of the populations that it names."""
    files = {path: upgrade_document(document)}
    for population in populations:
        from difdb.design.population_files import stored_name, write_population

        if stored_name(population) in document:
            text = io.StringIO()
            write_population(population, text)
            files[path.with_name(stored_name(population))] = text.getvalue()
    return _write(files)


def _write(files: Mapping[Path, str]) -> list[Path]:
    """Write all or none. A data file that is already there with the same content is kept."""
    design = next(iter(files))
    written: list[Path] = []
    for path, text in files.items():
        try:
            if path != design and path.is_file() and path.read_bytes() == text.encode():
                continue
            with path.open("xb") as stream:
                written.append(path)
                stream.write(text.encode())
        except OSError as error:
            for each in written:
                each.unlink()
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Give another name or folder."
            ) from error
    return list(files)
