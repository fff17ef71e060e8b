"""Reading a population's responses, and writing them beside a stored design."""

import csv
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from difdb.design import language
from difdb.design.document import STORED_POPULATION
from difdb.design.factors import label_of
from difdb.design.reading import DataFiles
from difdb.design.validation import digest
from difdb.errors import InputError
from difdb.files import Layout, Responses, read_responses
from difdb.files.cells import name_key, value_key
from difdb.files.keys import names_a_file
from difdb.files.layout import AnswerKey
from difdb.model.datasets import MISSING
from difdb.model.study import Population

READING_KEYS = (
    *("file", "group", "keep", "items", "ignore", "missing", "scores", "long", "sheet", "key"),
    *("reverse", "counts", "weights", "criteria", "as_scored", "fixed", "split", "encoding"),
)


@dataclass(frozen=True, eq=False)
class PopulationFile:
    population: Population
    categories: list[int]
    has_missing: bool


@dataclass(frozen=True)
class Needs:
    """What the rest of a design asks of its population."""

    sources: Collection[str]
    """The values that groups are drawn `from`, in any cell."""
    criteria: Sequence[str]
    dichotomous: bool


def read_population(
    given: language.Population, files: DataFiles, some_group: str | None, needs: Needs
) -> PopulationFile:
    """Read and score the file. What it gives does not depend on which group is named."""
    for population in files.populations:
        if stored_name(population) == given.file:
            return _described(population)
    folder = files.folder
    try:
        read = read_responses(folder / given.file, _layout(given, folder, some_group, needs))
    except InputError as error:
        raise InputError(f"population: {error}".replace("'focal'", "'keep'")) from error
    read = _with_stored_coding(read, needs)
    if not STORED_POPULATION.fullmatch(given.file):
        for note in read.notes:
            logging.getLogger("difdb").info("%s: %s", given.file, note.replace("'focal'", "'keep'"))
    names = tuple(sorted(read.group_names))
    groups = np.array([names.index(name) for name in read.group_names], np.uint8)[read.groups]
    responses = np.ascontiguousarray(read.responses)
    return _described(
        Population("", read.item_names, names, responses, groups, read.weights, read.criteria)
    )


def _described(population: Population) -> PopulationFile:
    """Give a population the key that its content has."""
    responses = population.responses
    names = [population.item_names, population.group_names]
    content: list[Any] = [*names, _hash(responses), _hash(population.groups)]
    if population.weights is not None:
        content.append({"weights": _hash(population.weights)})
    if population.criteria:
        content.append({"criteria": {name: _hash(x) for name, x in population.criteria.items()}})
    categories = (np.maximum(responses.max(axis=0), 1) + 1).tolist()
    has_missing = bool(responses.min() == MISSING)
    return PopulationFile(replace(population, key=digest(content)), categories, has_missing)


def _hash(values: np.ndarray[Any, Any]) -> str:
    return sha256(values.data).hexdigest()


def _labels(values: Sequence[Any]) -> list[str]:
    return [str(label_of(value)) for value in values]


def _layout(
    given: language.Population, folder: Path, some_group: str | None, needs: Needs
) -> Layout:
    keep, missing = _labels(given.keep), _labels(given.missing)
    sources = set(map(value_key, needs.sources))
    return Layout(
        group=given.group,
        reference=(keep[0] if keep else some_group) if given.group else None,
        focal=keep[1:],
        # Persons with such a code for a group are never drawn, and stored keys do not count them.
        unwanted_groups=[code for code in missing if value_key(code) not in sources],
        items=given.items,
        ignore=given.ignore,
        missing=missing,
        scores=_labels(given.scores or ()),
        key=_key(given.key, folder),
        reverse=given.reverse,
        # A stored population was checked, by the rules of its day, when it was registered.
        as_scored=given.as_scored or bool(STORED_POPULATION.fullmatch(given.file)),
        counts=given.counts,
        weights=given.weights,
        criteria=sorted({*given.criteria, *needs.criteria}),
        long=given.long,
        sheet=given.sheet,
        fixed=given.fixed,
        split=given.split,
        encoding=given.encoding,
    )


def _key(key: Any, folder: Path) -> AnswerKey | None:
    if isinstance(key, str):
        return folder / key if names_a_file(key, folder) else key
    if isinstance(key, Mapping):
        return dict(zip(key, _labels(list(key.values())), strict=True))
    return None if key is None else _labels(key)


def _with_stored_coding(read: Responses, needs: Needs) -> Responses:
    """Keep scores of 0 and 2 as stored studies have them, unless an analysis cannot take them."""
    if needs.dichotomous:
        return read.as_dichotomous() or read
    if set(read.category_names) != {("0", "2")}:
        return read
    responses = np.where(read.responses == 1, np.int8(2), read.responses)
    names = [("0", "1", "2") if top == 2 else ("0", "1") for top in responses.max(0)]
    return replace(read, responses=responses, category_names=tuple(names))


def stored_name(population: Population) -> str:
    return f"responses-{population.key[:12]}.csv"


def _unused_name(name: str, population: Population) -> str:
    taken = {name_key(each) for each in (*population.item_names, *population.criteria)}
    while name_key(name) in taken:
        name += "_name"
    return name


def stored_keys(file: PopulationFile) -> dict[str, Any]:
    """Give the keys of [population] that read back what `write_population` writes."""
    population = file.population
    keys: dict[str, Any] = {"file": stored_name(population)}
    if len(population.group_names) > 1:
        keys |= {"group": _unused_name("group", population), "keep": list(population.group_names)}
    if population.weights is not None:
        keys["weights"] = _unused_name("weight", population)
    if population.criteria:
        keys["criteria"] = list(population.criteria)
    return keys | {"items": list(population.item_names), "scores": [0, max(file.categories) - 1]}


def write_population(population: Population, stream: TextIO) -> None:
    of_persons: dict[str, Sequence[Any]] = {}
    if len(population.group_names) > 1:
        groups = [population.group_names[group] for group in population.groups.tolist()]
        of_persons[_unused_name("group", population)] = groups
    if population.weights is not None:
        of_persons[_unused_name("weight", population)] = population.weights.tolist()
    for name, values in population.criteria.items():
        of_persons[name] = values.tolist()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([*of_persons, *population.item_names])
    for person, scores in enumerate(population.responses):
        answers = ["NA" if score == MISSING else score for score in scores.tolist()]
        writer.writerow([values[person] for values in of_persons.values()] + answers)
