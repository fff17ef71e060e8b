"""Which column of an item table is which. One that is in doubt is a problem, and never a guess."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from difdb.errors import suggest
from difdb.files.cells import holds_remarks
from difdb.files.item_tables.assembling import ParameterSheet, Reading, TextColumn, is_blank
from difdb.files.item_tables.names import (
    ITEM_NAMES,
    MODELS,
    STEP_FAMILIES,
    TEXT_ROLES,
    key_of,
    role_of,
    split_number,
)

# Errors, fit and classical statistics, whose values can look like a slope's or an asymptote's.
_STATISTIC = re.compile(
    r"^se|se\)?$|^sd|sd$|^p$|^r$|^ci\d|std|err|var|fit|msq|mnsq|rms|chi|pval|prob|prop|pplus|mean"
    r"|bis|rpb|^rit|^rir|cor|ptm|h2|weight|time|expos|info|rate|omit|miss|loading|dispersion"
)
_MISSPELLABLE = ("nuisance_a", "a_difference", "b_difference")
_SCALES = (1.7, 1.701, 1.702)


class ColumnMeanings:
    """The columns of a table by their roles."""

    def __init__(self, table: ParameterSheet, reading: Reading) -> None:
        self._table, self._reading = table, reading
        self.by_role: dict[str, TextColumn] = {}
        self.passed_over: list[TextColumn] = []
        self.keys: set[str] = set()
        """The names as the file has them, which tell the program that wrote it."""
        candidates: dict[str, list[TextColumn]] = defaultdict(list)
        for column in self._take_named():
            role = role_of(key_of(column.name))
            if role and role not in self.by_role and _can_play(column, role):
                candidates[role].append(column)
            else:
                self.passed_over.append(column)
        self._set_aside_intercepts(candidates)
        for role, columns in candidates.items():
            if columns:
                self._choose(role, columns)
        self._settle_d()

    def family(self, name: str) -> dict[int, TextColumn]:
        """Give the columns name1, name2, ... by their numbers, in order."""
        found = {}
        for role, column in self.by_role.items():
            stem, number = split_number(role)
            if stem == name and number is not None:
                found[number] = column
        return dict(sorted(found.items()))

    def numbers(self, role: str) -> dict[int, float]:
        return self.by_role[role].numbers if role in self.by_role else {}

    def _take_named(self) -> list[TextColumn]:
        """Give roles to the columns that the design names, and return those it does not mention."""
        left = list(self._table.columns)

        def take(name: str, key: str) -> TextColumn | None:
            found = [each for each in left if each.name == name]
            found = found or [each for each in left if key_of(each.name) == key_of(name)]
            if not found:
                advice = suggest(name, [each.name for each in left])
                self._table.object_to(f"has no column {name!r} for {key}. {advice}")
                return None
            left.remove(found[0])
            return found[0]

        if isinstance(self._reading.columns, Mapping):
            for ours, theirs in self._reading.columns.items():
                if (column := take(theirs, f"columns.{ours}")) is not None:
                    self.by_role[role_of(key_of(ours)) or ours] = column
        for name in self._reading.ignore:
            take(name, "ignore")
        further = {key_of(name): name for name in self._reading.further}
        if "testlet_sd" in self.by_role or any(key_of(x.name) == "testletsd" for x in left):
            further["testlet"] = "testlet"
        for column in list(left):
            if (role := further.get(key_of(column.name))) and role not in self.by_role:
                self.by_role[role] = column
                left.remove(column)
        return left

    def _set_aside_intercepts(self, candidates: dict[str, list[TextColumn]]) -> None:
        """Some programs print -a b beside a and b, and call it d or c."""
        slopes, difficulties = (
            self.numbers(role)
            or {k: x for each in candidates[role] for k, x in each.numbers.items()}
            for role in "ab"
        )
        for role in "cd":
            for column in list(candidates[role]):
                if _repeats_b(column, slopes, difficulties):
                    candidates[role].remove(column)
                    self.passed_over.append(column)

    def _choose(self, role: str, columns: list[TextColumn]) -> None:
        if role in TEXT_ROLES:
            used = [_best_for_text(role, columns)]
        elif any(key_of(each.name) == role for each in columns):
            # Beside b, a "difficulty" is a classical one.
            used = [each for each in columns if len(key_of(each.name)) <= max(len(role), 3)]
        else:
            used = columns
        self.passed_over += [each for each in columns if each not in used]
        self.keys |= {key_of(each.name) for each in used}
        cells = list(used[0].cells)
        for other in used[1:]:  # in a table of mixed formats, each may serve its own items
            if any(
                not is_blank(cells[row]) and cells[row] != other.cells[row] for row in other.filled
            ):
                self._table.object_to(
                    f"has both {used[0].name!r} and {other.name!r}, and either could be {role}. "
                    f'Say which, as in columns = {{ {role} = "{other.name}" }}.'
                )
                break
            for row in other.filled:
                cells[row] = other.cells[row]
        column = self.by_role[role] = TextColumn(used[0].name, cells)
        is_word = key_of(column.name) == "difficulty"
        if is_word and len(cells) > 4 and column.has_only_fractions_within(0, 1):
            self._table.object_to(
                f"has a column {column.name!r} that could hold proportions correct, which cannot "
                f'be simulated. If it is IRT\'s b, say columns = {{ b = "{column.name}" }}.'
            )

    def _settle_d(self) -> None:
        """Beside b, a column d is catR's upper asymptote, or the scale D."""
        column = self.by_role.get("d")
        if column is None or not column.numbers.keys() & self.numbers("b").keys():
            return
        del self.by_role["d"]
        values = set(column.numbers.values())
        is_capital = column.name == "D" and self.by_role["b"].name.islower()
        if len(values) == 1 and (min(values) in _SCALES or (is_capital and values == {1})):
            self._table.scale = min(values)
        elif "u" not in self.by_role and all(0.5 < value <= 1 for value in values):
            self.by_role["u"] = column
        else:
            b = self.by_role["b"].name
            self._table.object_to(
                f"has both {b!r} and {column.name!r}, which is neither -a b nor an upper "
                f"asymptote. If {b} is the difficulty and {column.name} is no parameter, say "
                f'ignore = ["{column.name}"]; if {column.name} is the intercept, ignore = ["{b}"].'
            )

    def check_passed_over(self) -> None:
        """Object to unknown columns that may be parameters, which would silently take defaults."""
        unknown = [each for each in self.passed_over if each.numbers]
        unknown = [each for each in unknown if not role_of(key_of(each.name))]
        unknown = [each for each in unknown if not holds_remarks(each.name)]
        has_steps = any(self.family(name) for name in (*STEP_FAMILIES, "par"))
        slopes = [each for each in unknown if re.fullmatch(r"(a|alpha)\d+", key_of(each.name))]
        if slopes := [each for each in slopes if any(each.numbers.values())]:
            self._object_to_slopes(slopes)
        for column in unknown:
            key = key_of(column.name)
            if key in ("loading", "lambda") and "a" not in self.by_role:
                self._table.object_to("has factor loadings. Give IRT slopes and difficulties.")
            elif column not in slopes and not _STATISTIC.search(key):
                roles = self._absent_roles_like(column)
                is_numbered = split_number(key)[1] == 1 and not has_steps
                if is_numbered and column.has_only_fractions_within(-100, 100):
                    roles += [] if column.has_only_fractions_within(0, 1) else ["d1"]
                if roles:
                    self._ask_about(column, roles)

    def _absent_roles_like(self, column: TextColumn) -> list[str]:
        roles = get_close_matches(column.name.lower(), _MISSPELLABLE, n=1, cutoff=0.8)
        named = self.by_role["model"].cells if "model" in self.by_role else [self._reading.model]
        models = {MODELS.get(key_of(name or "")) for name in named}
        if models != {"1pl"} and column.has_only_fractions_within(0.01, 6):
            roles.append("a")
        is_dichotomous = bool(self.numbers("b") or self.numbers("d"))
        may_guess = is_dichotomous and not models <= {"1pl", "2pl"} and "logitg" not in self.by_role
        if may_guess and column.has_only_fractions_within(0, 0.5):
            roles.append("c")
        if "c" in self.by_role and column.has_only_fractions_within(0.75, 1):
            roles.append("u")
        present = {*self.by_role, *self._reading.given_beside}
        return [role for role in roles if role not in present]

    def _ask_about(self, column: TextColumn, roles: Sequence[str]) -> None:
        choices = " or ".join(f'columns = {{ {role} = "{column.name}" }}' for role in roles)
        steps = ", naming every step and their convention" if "d1" in roles else ""
        self._table.object_to(
            f"has the unknown column {column.name!r}, which could be a parameter. If it is, say "
            f'{choices}{steps}; if not, ignore = ["{column.name}"].'
        )

    def _object_to_slopes(self, slopes: Sequence[TextColumn]) -> None:
        if self.family("c"):
            for number in self.family("c"):  # the intercepts of a nominal item
                del self.by_role[f"c{number}"]
            self._table.object_to("has nominal items, which cannot be simulated. Fit them as gpcm.")
        elif len(slopes) > 1 or "nuisance_a" in self.by_role or "trait" in self._reading.further:
            self._table.object_to(
                "has several slopes for an item. Give each further trait a table such as "
                f'[traits.speed], and say columns = {{ speed_a = "{slopes[0].name}" }}.'
            )
        else:
            self._table.object_to(
                f"has slopes on a second trait. To make that the nuisance trait, say "
                f'columns = {{ nuisance_a = "{slopes[0].name}" }}.'
            )


def _can_play(column: TextColumn, role: str) -> bool:
    """Under another name than a design's own, a column must also hold the right kind of value."""
    key = key_of(column.name)
    if role in ("item", "block") or re.fullmatch(r"[abcd]|[bd]\d+|model|.*difference", key):
        return True
    if role == "model":
        return bool(column.filled) and all(key_of(column.cells[x]) in MODELS for x in column.filled)
    return 2 * len(column.numbers) >= len(column.filled)


def _best_for_text(role: str, columns: Sequence[TextColumn]) -> TextColumn:
    """Prefer the role's own name; for items, a column that tells them all apart."""
    if role != "item":
        return min(columns, key=lambda each: key_of(each.name) != role)

    def demerit(column: TextColumn) -> tuple[bool, int]:
        has_twins = len(set(column.cells)) < len(column.cells)
        return has_twins, ITEM_NAMES.index(key_of(column.name))

    return min(columns, key=demerit)


def _repeats_b(
    column: TextColumn, slopes: Mapping[int, float], difficulties: Mapping[int, float]
) -> bool:
    values = column.numbers
    if all(0 <= value <= 1 for value in values.values()):
        return False  # it may be an asymptote
    for row, value in values.items():
        if row not in slopes or row not in difficulties:
            return False
        a, b = slopes[row], difficulties[row]
        if abs(value + a * b) > 0.006 * (1 + abs(a) + abs(b)):  # each may have two decimals
            return False
    return True
