"""What the numbered columns of polytomous items mean.

| convention | threshold k | written by |
|---|---|---|
| thresholds | the value | mirt with IRTpars, catR, ltm |
| intercepts | from -value / a | mirt, flexMIRT |
| offsets | b - value | NAEP, TIMSS, PARSCALE |
| deviations | b + value | Rasch programs, for the rating scale model |
"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from difdb.files.item_tables.assembling import ParameterSheet, Reading
from difdb.files.item_tables.meanings import ColumnMeanings
from difdb.files.item_tables.names import MODELS, STEP_FAMILIES, key_of

MEANINGS = {
    "thresholds": "thresholds, or step difficulties",
    "intercepts": "intercepts, as mirt gives them",
    "offsets": "taken from the location b, as in NAEP and PARSCALE",
    "deviations": "added to the location b, as in Rasch programs",
}
_MODEL_OF_COLUMN = {
    **dict.fromkeys(["betaj1", "extrmt1"], "grm"),
    **dict.fromkeys(["deltaj1", "catgr1", "lambdaj", "dj1", "naepid"], "gpcm"),
}
_ROUNDING = 0.051
"""What a sum of values that are printed with two decimals may be off by."""


@dataclass(frozen=True)
class Steps:
    """One item's values, in the order of its categories."""

    values: list[float]
    convention: str | None
    """None if it is in doubt."""
    model: str | None
    """What the names of the columns imply."""


def read_steps(
    table: ParameterSheet, columns: ColumnMeanings, reading: Reading
) -> dict[int, Steps]:
    """Give the steps of each row that has any."""
    steps: dict[int, Steps] = {}
    for name in STEP_FAMILIES:
        family = _Family(name, table, columns, reading)
        if not family.values:
            continue
        if steps.keys() & family.values.keys():
            table.object_to(
                f"has two sets of steps for an item, one of them {family.label}. Put the columns "
                "of one set in ignore."
            )
            continue
        # Where some items have d1, d2, ... and others b1, b2, ..., only the first are in doubt.
        stated = None if name == "b" and columns.family("d") else reading.convention
        convention = table.convention or stated or family.infer_convention()
        family.check(convention)
        models = family.implied_models()
        for row, values in family.values.items():
            is_whole = row not in family.broken
            steps[row] = Steps(values, convention if is_whole else None, models.get(row))
    if reading.convention and not steps and "d" not in columns.by_role:
        table.object_to(
            "has no steps for its convention to apply to. Remove that, or name them, as in "
            'columns = { d1 = "...", d2 = "..." }; a single intercept is d.'
        )
    return steps


class _Family:
    """The columns b1, b2, ..., or those of another letter."""

    def __init__(
        self, name: str, table: ParameterSheet, columns: ColumnMeanings, reading: Reading
    ) -> None:
        self._name, self._table, self._columns, self._reading = name, table, columns, reading
        numbered = columns.family(name)
        self._zeroth = numbered.pop(0, None)
        self._in_order = list(numbered.values())
        self.label = ", ".join(each.name for each in self._in_order[:2])
        self.label += ", ..." if len(numbered) > 2 else ""
        self.values: dict[int, list[float]] = {}
        self.broken: set[int] = set()
        first = min(numbered, default=1) if reading.ignore or self._zeroth else 1
        for row in range(len(table.row_numbers)):
            filled = [number for number, each in numbered.items() if not each.is_blank(row)]
            if not filled:
                continue
            self.values[row] = [x.numbers[row] for x in self._in_order if row in x.numbers]
            gaps = [number for number in range(first, filled[-1]) if number not in filled]
            if gaps:
                last, gap = numbered[filled[-1]].name, f"{name}{gaps[0]}"
                table.problems.append(f"{table.where(row)} has {last} but no {gap}. Add it.")
            if gaps or len(self.values[row]) < len(filled):
                self.broken.add(row)
        self._whole = {row: x for row, x in self.values.items() if row not in self.broken}
        self._locations = {row: b for row, b in columns.numbers("b").items() if row in self._whole}

    def infer_convention(self) -> str | None:
        """Give the convention if the names and the values leave only one."""
        keys, name = self._columns.keys, self._name
        is_catrs = name == "c" and "alphaj" in keys  # its modified graded model
        if not self._whole:
            return None
        if not self._locations:
            if name == "b":
                return "thresholds"
            if name == "intercept" or (name == "d" and self._are_intercepts()):
                return "intercepts"
        elif "lambdaj" in keys:
            return "deviations"
        elif is_catrs or (name == "d" and (keys & {"dj1", "naepid"} or self._are_centred())):
            return "offsets"
        elif name == "b" and not self._are_centred() and self._locations_are_means():
            return "thresholds"
        return None

    def _are_centred(self) -> bool:
        return all(abs(sum(values)) <= _ROUNDING for values in self._whole.values())

    def _locations_are_means(self) -> bool:
        pairs = self._locations.items()
        return all(abs(fmean(self._whole[row]) - b) <= 0.011 for row, b in pairs)

    def _are_intercepts(self) -> bool:
        columns = self._columns
        if columns.family("ak") or ("a1" in columns.keys and self._zeroth):
            return True
        if columns.numbers("d"):  # the dichotomous items beside them have intercepts
            return True
        if "dj1" in columns.keys or "gpcm" in self._stated_models():
            return False
        if "a1" in columns.keys:
            return True
        # A graded item's thresholds rise, and offsets would sum to 0.
        pairs = [pair for values in self._whole.values() for pair in pairwise(values)]
        return all(later < earlier for earlier, later in pairs) and not self._are_centred()

    def _stated_models(self) -> set[str | None]:
        named = self._columns.by_role.get("model")
        models = set()
        for row in self._whole:
            own = key_of(named.cells[row]) if named else ""
            models.add(MODELS.get(own, self._reading.model))
        return models

    def implied_models(self) -> dict[int, str]:
        """Give each row's model, where the names of the columns tell it."""
        keys = self._columns.keys
        model = next((_MODEL_OF_COLUMN[key] for key in _MODEL_OF_COLUMN if key in keys), None)
        if self._name == "c" and "alphaj" in keys:
            model = "grm"
        models = dict.fromkeys(self.values, model) if model else {}
        stated = self._reading.model
        if self._name == "d" and ("a1" in keys or "ak1" in keys):
            # mirt gives a partial credit item the columns ak and d0, and a graded one neither.
            marked = {*self._columns.numbers("ak1"), *self._columns.numbers("d0")}
            if marked or stated != "gpcm":
                models = {row: "gpcm" if row in marked else "grm" for row in self.values}
        if models and stated in ("grm", "gpcm") and stated not in models.values():
            if self._reading.convention:
                return {}
            self._table.object_to(
                f"has the columns of {min(models.values())} items, but the design says {stated}. "
                "Remove model."
            )
        return models

    def check(self, convention: str | None) -> None:
        table = self._table
        if self._zeroth and any(self._zeroth.numbers.values()):
            table.object_to(
                f"has values other than 0 in {self._zeroth.name!r}. If that is the first step, "
                f'count from 1: columns = {{ {self._name}1 = "{self._zeroth.name}", ... }}.'
            )
        if convention is None and self._whole:
            self._offer_conventions()
        elif convention in ("offsets", "deviations"):
            self._check_locations()
        elif self._locations and not self._locations_are_means():
            table.object_to(
                f"has a location b beside {self.label}, which {convention} leave no use for. "
                'If they count from b, say convention = "offsets" for b minus each, or '
                '"deviations" for b plus each.'
            )
        if convention in ("offsets", "deviations") and not table.convention:
            self._check_zeros()
        if convention == "offsets" and self._name == "d" and not self._is_stated():
            for row, values in self._whole.items():
                if abs(sum(values)) > _ROUNDING:
                    table.problems.append(
                        f"{table.where(row)} has steps that do not sum to 0, so one may be missing "
                        'or mistyped. If they are right, say convention = "offsets".'
                    )

    def _is_stated(self) -> bool:
        return bool(self._table.convention or self._reading.convention)

    def _offer_conventions(self) -> None:
        if self._locations:
            choices = ["offsets", "deviations"]
        elif self._are_centred():
            self._table.object_to(
                f"has steps {self.label} that sum to 0 in every row, as offsets do, "
                "but no location. Add it as the column b. Only if the items have none, say "
                'convention = "thresholds" or "intercepts".'
            )
            return
        else:
            choices = ["thresholds", "intercepts"]
        offers = "; ".join(
            f'convention = "{each}" if they are {MEANINGS[each]}' for each in choices
        )
        self._table.object_to(f"does not tell what {self.label} are. Say {offers}.")

    def _check_locations(self) -> None:
        for row in self._whole.keys() - self._locations.keys():
            self.broken.add(row)
            if "b" not in self._columns.by_role or self._columns.by_role["b"].is_blank(row):
                self._table.problems.append(
                    f"{self._table.where(row)} has no location for its steps. Add it as b."
                )

    def _check_zeros(self) -> None:
        """Zeros that stand for no step would add categories."""
        rows = list(self._whole.values())
        if len(rows) > 1 and all(values[0] == 0 and len(values) > 1 for values in rows):
            first = self._in_order[0].name
            self._table.object_to(
                f"has 0 for {first} in every row. If that belongs to the lowest category, which "
                f'has no step, say ignore = ["{first}"]; else give thresholds.'
            )
            return
        padded = [row for row, values in self._whole.items() if values[-1] == 0]
        # One item's last step may be 0.00 by chance.
        if len(padded) > 1 + len(rows) / 20 or any(not any(self._whole[x][-2:]) for x in padded):
            self._table.problems.append(
                f"{self._table.where(padded[0])} and {len(padded) - 1} more end their steps with "
                "0. If that stands for no step, empty those cells; else give thresholds."
            )
