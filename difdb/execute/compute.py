"""Computing a batch: the one function that threads, Dask workers and audits all run."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb import methods
from difdb.errors import DifdbError, InputError, StorageError
from difdb.execute.estimates import list_estimate
from difdb.model.datasets import DataSets
from difdb.model.items import combine_tests
from difdb.model.results import (
    NO_DATA,
    NO_ITEM,
    STORED_VALUES,
    Estimates,
    Piece,
    Purification,
    Results,
)
from difdb.model.statistics import ItemStatistics, Status
from difdb.model.study import Analysis, Condition
from difdb.plugins.functions import NO_ROOM, CodeError, WorkerError, is_own, noting_warnings
from difdb.simulate import Generated, generate

_RESPONSES_PER_CHUNK = 4_000_000
_ERROR_LENGTH = 1000


@dataclass(frozen=True)
class Task:
    condition: Condition
    replications: Sequence[int]
    analyses: tuple[Analysis, ...]
    levels: Mapping[str, Any] = field(default_factory=dict)
    """By factor, for users' methods."""


def compute_batch(tasks: Sequence[Task]) -> list[tuple[Piece, float]]:
    """Give each task's results and how many seconds they took."""
    for analysis in {each.name: each for task in tasks for each in task.analyses}.values():
        if (found := methods.installed_version(analysis.method)) != analysis.version:
            raise DifdbError(
                f"A worker has {f'version {found}' if found else 'no version'} of the method "
                f"{analysis.method!r}, and {analysis.name!r} needs version {analysis.version}. "
                "Install the same difdb and methods on every worker."
            )
    timed = []
    for task in tasks:
        started = time.perf_counter()
        timed.append((compute_task(task), time.perf_counter() - started))
    return timed


def compute_task(task: Task) -> Piece:
    """Generate and analyse a few replications at a time, so that responses stay in the cache."""
    condition = task.condition
    responses = condition.item_total * sum(group.size for group in condition.groups)
    step = max(1, _RESPONSES_PER_CHUNK * condition.form_count // responses)
    step = min(step, max(1, 8 * _RESPONSES_PER_CHUNK // responses))  # all forms are held at once
    if condition.recipe.generator:
        step = 1
    count = len(task.replications)
    collectors = [_Collector(each, count, condition) for each in task.analyses]
    checksums, tests = [], []
    for start in range(0, count, step):
        if condition.recipe.generator:
            generated = _call_generator(task, start, collectors)
        else:
            generated = generate(condition, task.replications[start : start + step])
        checksums.append(generated.checksums)
        tests.append(generated.tests)
        first_item = 0
        for form, data in enumerate(generated.forms, 1):
            if task.levels:
                data = replace(data, levels=task.levels)
            for collector in collectors:
                collector.analyse(data, start, form, first_item)
            first_item += len(data.item_names)
            data.shared.clear()
    used = condition.test or combine_tests(tests)
    return Piece(
        condition_key=condition.key,
        replications=np.array(task.replications, np.int64),
        checksums=np.concatenate(checksums),
        is_dif=used.is_dif,
        group_dif=used.truth.dif_type > 0,
        redrawn_tests=None if condition.test else used,
        results={collector.analysis.name: collector.results() for collector in collectors},
    )


def _call_generator(task: Task, row: int, collectors: Sequence["_Collector"]) -> Generated:
    """A user's generator that warns or fails does so for every analysis of the replication."""
    from difdb.plugins.generators import find_generator
    from difdb.simulate.own import stand_in_test

    recipe = task.condition.recipe.generator
    assert recipe
    function = find_generator(recipe.function, recipe.version)
    with noting_warnings() as warned:
        try:
            generated = generate(task.condition, [task.replications[row]])
        except (CodeError, InputError) as error:
            generated = Generated((), np.array([NO_DATA]), stand_in_test(task.condition))
            for collector in collectors:
                collector.fail(row, str(error))
        except OSError as error:
            _stop_if_full(f"The {function}", error)
            raise
    for collector in collectors:
        collector.warn(row, [f"The {function}: {text}" for text in warned])
    return generated


def analyse_data(
    analysis: Analysis, data: DataSets, group_count: int
) -> tuple[ItemStatistics, dict[str, Estimates]]:
    found = methods.compute(analysis, data)
    estimates = {
        name: list_estimate(name, kind, found, data, group_count)
        for name, kind in analysis.estimates.items()
    }
    return found, estimates


class _Collector:
    """Gathers one analysis over a task's chunks and forms."""

    def __init__(self, analysis: Analysis, replication_count: int, condition: Condition) -> None:
        self.analysis = analysis
        self._group_count = len(condition.groups)
        self._focal_groups = self._group_count - 1 if analysis.per_group else 0
        self._shape = replication_count, max(self._focal_groups, 1), condition.item_total
        self._estimates: dict[str, list[Estimates]] = defaultdict(list)
        self._values: dict[str, NDArray[Any]] = {
            "status": np.full(self._shape, Status.NOT_TESTED, np.uint8)
        }
        self._errors: dict[int, str] = {}
        self._warnings: dict[int, tuple[int, str]] = {}
        self._purifications: dict[int, list[Purification]] = {}
        # Over a replication's forms: the items tested, and the sum of their shares dropped.
        self._tested = np.zeros(replication_count)
        self._dropped = np.zeros(replication_count)

    def fail(self, row: int, text: str) -> None:
        self._errors.setdefault(row, _storable(text))

    def warn(self, row: int, texts: Sequence[str]) -> None:
        if texts:
            count, first = self._warnings.get(row, (0, _storable(texts[0])))
            self._warnings[row] = count + len(texts), first

    def analyse(self, data: DataSets, first_row: int, form: int, first_item: int) -> None:
        # A user's function gains nothing from a batch, and a slow failure would be paid twice.
        if len(data.responses) > 1 and is_own(self.analysis.method):
            self._analyse_each(data, first_row, form, first_item)
            return
        with noting_warnings() as warned:
            self._analyse(data, first_row, form, first_item)
        self.warn(first_row, warned)

    def _analyse_each(self, data: DataSets, first_row: int, form: int, first_item: int) -> None:
        for index in range(len(data.responses)):
            self.analyse(data.select(slice(index, index + 1)), first_row + index, form, first_item)

    def _analyse(self, data: DataSets, first_row: int, form: int, first_item: int) -> None:
        try:
            found, estimates = analyse_data(self.analysis, data, self._group_count)
        except WorkerError:
            raise
        except CodeError as error:
            self.fail(first_row, error.recorded)
        except Exception as error:
            _stop_if_full(f"The analysis {self.analysis.name!r}", error)
            if len(data.responses) == 1:
                self.fail(first_row, f"{type(error).__name__}: {error}")
            else:  # so that what fails does not depend on what shared its batch
                self._analyse_each(data, first_row, form, first_item)
        else:
            self._keep(found, first_row, form, first_item)
            for name, own in estimates.items():
                position = np.where(own.position == NO_ITEM, NO_ITEM, own.position + first_item)
                self._estimates[name].append(
                    replace(own, row=own.row + first_row, form=own.form * form, position=position)
                )

    def _keep(self, found: ItemStatistics, first_row: int, form: int, first_item: int) -> None:
        rows, items = found.status.shape
        tested = np.zeros(rows, np.intp)
        for group, tests in enumerate(found.by_group if self._focal_groups else [found]):
            for name in STORED_VALUES:
                if (array := getattr(tests, name)) is not None:
                    if name not in self._values:
                        self._values[name] = np.full(self._shape, np.nan)
                    block = self._values[name][first_row : first_row + rows, group]
                    block[:, first_item : first_item + items] = array
            tested += np.count_nonzero(tests.status != Status.NOT_TESTED, axis=1)
        self._tested[first_row : first_row + rows] += tested
        if found.persons_dropped is not None:
            shares = np.where(tested > 0, found.persons_dropped, 0)
            self._dropped[first_row : first_row + rows] += tested * shares
        if found.purification_passes is not None and found.purification_stop is not None:
            stops = zip(found.purification_passes.tolist(), found.purification_stop, strict=True)
            for row, stop in enumerate(stops, first_row):
                self._purifications.setdefault(row, []).append(Purification(form, *stop))

    def results(self) -> Results:
        present = np.ones(self._shape[0], bool)
        dropped = self._dropped / np.maximum(self._tested, 1)
        return Results(
            present,
            {name: each.reshape(len(present), -1) for name, each in self._values.items()},
            self._errors,
            self._purifications,
            persons_dropped=dropped,
            warnings=self._warnings,
            estimates={name: Estimates.join(some) for name, some in self._estimates.items()},
            focal_groups=self._focal_groups,
        )


def _stop_if_full(who: str, error: Exception) -> None:
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        raise StorageError(
            f"{who} could not write a file ({error}). "
            "Free some space and run again; its work stays pending."
        ) from error


def _storable(text: str) -> str:
    """Text that Postgres takes."""
    return text[:_ERROR_LENGTH].replace("\0", " ").encode(errors="replace").decode()
