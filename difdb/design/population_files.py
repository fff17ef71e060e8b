"""Reading a population's responses, and writing them beside a stored design."""

import csv
import logging
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from difdb.design import language
from difdb.design.factors import label_of
from difdb.design.validation import digest
from difdb.errors import InputError
from difdb.files import Layout, read_responses
from difdb.records.datasets import MISSING
from difdb.records.study import Population

READING_KEYS = ("file", "group", "keep", "items", "ignore", "missing", "scores", "long", "sheet")


@dataclass(frozen=True, eq=False)
class PopulationFile:
    population: Population
    categories: list[int]
    has_missing: bool


def read_population(
    given: language.Population, folder: Path, some_group: str | None
) -> PopulationFile:
    """Read and score the file. What it gives does not depend on which group is named."""
    keep = [str(label_of(value)) for value in given.keep]
    layout = Layout(
        group=given.group,
        reference=(keep[0] if keep else some_group) if given.group else None,
        focal=keep[1:],
        items=given.items,
        ignore=given.ignore,
        missing=[str(label_of(code)) for code in given.missing],
        scores=(given.scores[0], given.scores[1]) if given.scores else None,
        long=given.long,
        sheet=given.sheet,
    )
    try:
        read = read_responses(folder / given.file, layout)
    except InputError as error:
        raise InputError(f"population: {error}".replace("'focal'", "'keep'")) from error
    for note in read.notes:
        logging.getLogger("difdb").info("%s: %s", given.file, note)
    names = tuple(sorted(read.group_names))
    groups = np.array([names.index(name) for name in read.group_names], np.int8)[read.groups]
    responses = np.ascontiguousarray(read.responses)
    key = digest(
        [read.item_names, names, *(sha256(x.data).hexdigest() for x in (responses, groups))]
    )
    population = Population(key, read.item_names, names, responses, groups)
    return PopulationFile(population, read.categories.tolist(), read.has_missing)


def stored_name(population: Population) -> str:
    return f"responses-{population.key[:12]}.csv"


def _group_column(population: Population) -> list[str]:
    name = "group"
    while name in (item.lower() for item in population.item_names):
        name += "_name"
    return [name] if len(population.group_names) > 1 else []


def stored_keys(file: PopulationFile) -> dict[str, Any]:
    """Give the keys of [population] that read back what `write_population` writes."""
    population = file.population
    keys: dict[str, Any] = {"file": stored_name(population)}
    for column in _group_column(population):
        keys |= {"group": column, "keep": list(population.group_names)}
    return keys | {"items": list(population.item_names), "scores": [0, max(file.categories) - 1]}


def write_population(population: Population, stream: TextIO) -> None:
    group_column = _group_column(population)
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([*group_column, *population.item_names])
    for group, scores in zip(population.groups.tolist(), population.responses, strict=True):
        answers = ["NA" if score == MISSING else score for score in scores.tolist()]
        writer.writerow([population.group_names[group] for _ in group_column] + answers)
