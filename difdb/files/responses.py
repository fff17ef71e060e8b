"""Real responses, from a file or from memory, checked and scored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.files import persons, roles, scales, scoring
from difdb.files.cells import is_absent, name_key, value_key
from difdb.files.columns import Column, Sheet, select_rows
from difdb.files.covariates import check_kinds, read_covariate
from difdb.files.groups import LEFT_OUT, GroupColumn, assign_groups
from difdb.files.headers import NoHeaderError
from difdb.files.keys import answer_key, read_key
from difdb.files.layout import Layout
from difdb.files.long import MAX_CELLS, widen
from difdb.files.positions import split_strings
from difdb.files.scoring import Item
from difdb.files.screening import refuse_patterns, screen
from difdb.files.sheets import read_sheet
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import MISSING, Covariate, DataSets, GroupCodes


@dataclass(frozen=True, eq=False)
class Responses:
    """Scored responses, with persons and items in the order of the file."""

    responses: NDArray[np.int8]
    """[person, item]. Categories count from 0; MISSING is no answer."""
    groups: GroupCodes
    """[person]. An index into `group_names`; 0 is the reference group."""
    group_names: tuple[str, ...]
    item_names: tuple[str, ...]
    category_names: tuple[tuple[str, ...], ...]
    """[item][category]. The scores as the file has them, up to the highest seen, and at least 2."""
    has_missing: bool
    covariates: dict[str, Covariate]
    criteria: dict[str, Floats]
    """Each [person], with NaN for no score."""
    weights: Floats | None
    notes: tuple[str, ...]
    """How the scores were read, and what was left out. The user must be told."""

    @property
    def categories(self) -> Integers:
        return np.array([len(names) for names in self.category_names], np.int64)

    def as_data_sets(self, seed: int) -> DataSets:
        covariates = {name: each.values for name, each in self.covariates.items()} | self.criteria
        return DataSets(
            responses=self.responses[None],
            groups=self.groups,
            item_names=self.item_names,
            categories=self.categories,
            seeds=np.array([seed], np.uint64),
            has_missing=self.has_missing,
            covariates={name: values[None] for name, values in covariates.items()},
            covariate_kinds={name: each.kind for name, each in self.covariates.items()},
            covariate_levels={name: x.levels for name, x in self.covariates.items() if x.levels},
            weights=self.weights,
            category_names=self.category_names,
        )

    def as_dichotomous(self) -> "Responses | None":
        """Count items that have no score between 0 and their highest as 0 and 1, if all are so."""
        tops = self.categories - 1
        for item in np.flatnonzero(tops > 1):
            if ((self.responses[:, item] > 0) & (self.responses[:, item] < tops[item])).any():
                return None
        ends = tuple((names[0], names[-1]) for names in self.category_names)
        return replace(self, responses=np.minimum(self.responses, 1), category_names=ends)

    def of_two_groups(self, focal: int) -> "Responses":
        """Keep the reference group and one focal group."""
        rows = (self.groups == 0) | (self.groups == focal)
        responses = self.responses[rows]
        highest = np.maximum(responses.max(0), 1).tolist()
        return replace(
            self,
            responses=responses,
            groups=(self.groups[rows] == focal).astype(np.int16),
            group_names=(self.group_names[0], self.group_names[focal]),
            category_names=tuple(
                names[: top + 1] for names, top in zip(self.category_names, highest, strict=True)
            ),
            has_missing=bool(responses.min() == MISSING),
            covariates={
                name: replace(x, values=x.values[rows]) for name, x in self.covariates.items()
            },
            criteria={name: scores[rows] for name, scores in self.criteria.items()},
            weights=None if self.weights is None else self.weights[rows],
        )


def read_responses(path: str | Path, layout: Layout) -> Responses:
    """Read and score a text table, a workbook or a statistical package's file."""
    named_items = [name for name in layout.items if not {":", "*"} & set(name)]
    expected = [
        *layout.person_columns,
        *(layout.long or layout.split or named_items),
        *layout.ignore,
    ]
    try:
        sheet = read_sheet(
            path, expected, layout.sheet, fixed=layout.fixed, encoding=layout.encoding
        )
    except NoHeaderError as error:
        if Path(path).suffix.lower() not in (".dat", ".txt", ".prn", ".asc", ".raw", ""):
            raise
        raise InputError(
            f"{error} If its columns have fixed widths, give their positions in the option "
            "'fixed', as in sex=6,q=8-47, and a string of responses in 'split' too."
        ) from error
    return _score_sheet(sheet, layout)


def responses_from_memory(data: Any, layout: Layout, further: Mapping[str, Any]) -> Responses:
    """Score a data frame, a dict of columns or a [person, item] array.

    `further` has more columns, such as the groups, each with a value for each row.
    """
    from difdb.files.memory import read_memory

    return _score_sheet(read_memory(data, further), layout)


def _score_sheet(sheet: Sheet, layout: Layout) -> Responses:
    if layout.long:
        sheet = widen(sheet, layout.long, layout.person_columns)
    sheet = split_strings(sheet, layout.split)
    identifiers = _not_items(sheet, layout) if layout.counts else {}  # while their rows are single
    sheet, groups, notes = _choose_persons(sheet, layout)
    missing = _MissingCodes.read(sheet, layout)

    columns = _item_columns(sheet, layout, identifiers | _not_items(sheet, layout), notes)
    items = _score_items(columns, layout, missing, notes)
    _check_item_count(sheet, items)
    scale = scales.find_scale(items, layout.score_range or _range_of_words(items))
    notes += scales.describe_scale(items, scale)
    to_reverse = _to_reverse(sheet, layout, items, notes)
    scores = [scales.category_scores(item, scale, reverse=item in to_reverse) for item in items]
    responses = scales.response_matrix(items, scores)
    used = {item.column for item in items} | set(map(sheet.column, layout.person_columns))
    unused = [column.name for column in sheet.columns if column not in used]
    if not layout.as_scored:
        if not (layout.counts or layout.weights):
            refuse_patterns(sheet.source, unused, responses, groups.codes)
        notes += screen(items, scores, responses, groups.codes)
    for name in unused:
        if roles.may_stand_for_persons(name) and not (layout.counts or layout.weights):
            notes.append(f"Each row counts once. {roles.how_to_leave_out([name])}")

    covariates, criteria = _read_variables(sheet, layout, missing, notes)
    return Responses(
        responses=responses,
        groups=groups.codes,
        group_names=groups.names,
        item_names=tuple(item.name for item in items),
        category_names=tuple(
            tuple(map(item.written, own)) for item, own in zip(items, scores, strict=True)
        ),
        has_missing=bool(responses.min() == MISSING),
        covariates=covariates,
        criteria=criteria,
        weights=persons.read_weights(sheet.column(layout.weights)) if layout.weights else None,
        notes=tuple(notes),
    )


def _keep(sheet: Sheet, rows: Mask | NDArray[np.intp]) -> Sheet:
    return Sheet(sheet.source, select_rows(sheet.columns, rows))


def _choose_persons(sheet: Sheet, layout: Layout) -> tuple[Sheet, GroupColumn, list[str]]:
    """Give a row for each person who is in one of the groups."""
    notes = []
    if layout.counts:
        counts = persons.read_counts(sheet.column(layout.counts))
        if counts.sum() * len(sheet.columns) > MAX_CELLS:
            raise InputError(
                f"{sheet.source}: column {layout.counts!r} counts {counts.sum():,.0f} persons, "
                f"past the limit of {MAX_CELLS:,} responses. If it holds sampling weights, give it "
                "in the option 'weights' in place of 'counts'."
            )
        sheet = _keep(sheet, np.repeat(np.arange(len(counts)), counts.astype(np.int64)))
        notes.append(f"The {len(counts):,} rows stand for {counts.sum():,.0f} persons.")
    groups = _groups(sheet, layout)
    sheet = _keep(sheet, groups.codes != LEFT_OUT)
    notes += groups.notes
    if layout.weights:
        has_weight = persons.read_weights(sheet.column(layout.weights)) > 0
        if not has_weight.all():
            notes.append(f"Left out {np.count_nonzero(~has_weight):,} person(s) with weight 0.")
            sheet = _keep(sheet, has_weight)
            groups = _groups(sheet, layout)
    return sheet, replace(groups, codes=groups.codes[groups.codes != LEFT_OUT]), notes


def _groups(sheet: Sheet, layout: Layout) -> GroupColumn:
    if layout.group is None:
        return GroupColumn(np.zeros(len(sheet.columns[0].codes), np.int16), ("all",), ())
    return assign_groups(
        sheet.column(layout.group),
        str(layout.reference),
        [str(name) for name in layout.focal],
        unwanted=set(map(value_key, layout.unwanted_groups)),
        item_codes=set(map(value_key, layout.missing)),
    )


@dataclass(frozen=True)
class _MissingCodes:
    everywhere: set[str]
    by_column: dict[str, set[str]]

    @classmethod
    def read(cls, sheet: Sheet, layout: Layout) -> "_MissingCodes":
        codes = cls(set(), {})
        entries = []
        for entry in map(str, layout.missing):
            entries += entry.split(",") if entry.count("=") > 1 else [entry]
        for entry in entries:
            columns, _, code = entry.rpartition("=")
            if columns and code:
                for column in sheet.select([columns]):
                    codes.by_column.setdefault(column.name, set()).add(value_key(code))
            else:
                codes.everywhere.add(value_key(entry))
        return codes

    def of(self, column: Column) -> set[str]:
        return self.everywhere | self.by_column.get(column.name, set())


def _read_variables(
    sheet: Sheet, layout: Layout, missing: _MissingCodes, notes: list[str]
) -> tuple[dict[str, Covariate], dict[str, Floats]]:
    """Give the covariates, and the scores to match on."""
    check_kinds(sheet, layout)
    covariates, criteria = {}, {}
    for name in dict.fromkeys([*layout.covariates, *layout.criteria]):
        column = sheet.column(name)
        codes = missing.by_column.get(column.name, set()), missing.everywhere
        if name in layout.criteria:
            criteria[name], found = persons.read_criterion(column, *codes)
        else:
            covariates[name], found = read_covariate(sheet, name, layout, *codes)
        notes += found
    return covariates, criteria


def _candidates(sheet: Sheet, layout: Layout) -> list[Column]:
    taken = {*map(sheet.column, layout.person_columns), *sheet.select(layout.ignore)}
    wanted = sheet.select(layout.items) if layout.items else set(sheet.columns)
    return [column for column in sheet.columns if column in wanted and column not in taken]


def _not_items(sheet: Sheet, layout: Layout) -> dict[str, str]:
    """Say, by name, what those columns hold that are plainly no items and were not asked for."""
    named = set(map(name_key, layout.items))
    candidates = _candidates(sheet, layout)
    reasons = {}
    for column in candidates:
        if name_key(column.name) in named:
            continue
        if reason := roles.why_no_item(column):
            reasons[column.name] = reason
        elif not layout.as_scored and roles.names_booklets(column, candidates):
            reasons[column.name] = "tells the booklets apart"
    return reasons


def _item_columns(
    sheet: Sheet, layout: Layout, reasons: Mapping[str, str], notes: list[str]
) -> list[Column]:
    notes += [f"Left out column {name!r}, which {reason}." for name, reason in reasons.items()]
    return [column for column in _candidates(sheet, layout) if column.name not in reasons]


def _score_items(
    columns: Sequence[Column], layout: Layout, missing: _MissingCodes, notes: list[str]
) -> list[Item]:
    key = {} if layout.key is None else read_key(layout.key, columns)
    unkeyed = [column for column in columns if column not in key]
    if layout.scores and not layout.score_range:
        answers = tuple(map(str, layout.scores))
        orders: Mapping[Column, Sequence[str]] = dict.fromkeys(unkeyed, answers)
    else:
        orders = scoring.orders_of_words(unkeyed)
    items = []
    for column in columns:
        if column in key:
            item = scoring.score_by_key(column, key[column], missing.of(column))
        else:
            item = scoring.score_column(column, orders.get(column, ()), missing.of(column))
        if item.is_unanswered:
            notes.append(f"Left out column {column.name!r}, in which nobody has an answer.")
        else:
            items.append(item)
    if key:
        notes.append(_describe_key(key, missing))
    if total := scoring.find_total(items):
        items.remove(total)
        notes.append(f"Left out column {total.name!r}, which is the sum of the items.")
    return items


def _describe_key(key: Mapping[Column, frozenset[str]], missing: _MissingCodes) -> str:
    right_somewhere = set().union(*key.values())
    never_right: Counter[str] = Counter()
    for column in key:
        for text, count in column.tally().items():
            is_answer = not is_absent(text) and value_key(text) not in missing.of(column)
            if is_answer and answer_key(text) not in right_somewhere:
                never_right[text] += count
    note = f"Scored {len(key):,} item(s) by the key."
    if never_right:
        counts = ", ".join(f"{text!r} ({count:,})" for text, count in never_right.most_common(10))
        note += (
            f" These answers are right in no item, and count as wrong: {counts}. Any that marks no "
            "answer goes in the option 'missing'."
        )
    return note


def _check_item_count(sheet: Sheet, items: Sequence[Item]) -> None:
    if len(items) >= 2:
        return
    raise InputError(
        f"{sheet.source} has {len(items)} item column(s), and at least 2 are needed. If a column "
        "holds a string of responses, name it in the option 'split'. If there is a row for each "
        "response, name the columns in the option 'long'."
    )


def _range_of_words(items: Sequence[Item]) -> tuple[float, float] | None:
    most = max(len(item.words) for item in items)
    return (0, most - 1) if most > 2 else None


def _to_reverse(sheet: Sheet, layout: Layout, items: Sequence[Item], notes: list[str]) -> set[Item]:
    columns = sheet.select(layout.reverse)
    chosen = [item for item in items if item.column in columns]
    if layout.reverse and len(chosen) < len(columns):
        others = sorted(each.name for each in columns - {item.column for item in chosen})
        raise InputError(f"The option 'reverse' has {roles.listed(others)}, but takes only items.")
    if chosen:
        notes.append(f"Reversed {roles.listed(item.name for item in chosen)}.")
    return set(chosen)
