"""The designs that `plan` runs: one scenario, with its group size left open."""

import hashlib
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from difdb.design import load_design, write_toml
from difdb.errors import InputError, suggest
from difdb.methods import resolve_analysis
from difdb.model.analysis_names import levels_in_name, without_levels
from difdb.model.study import ITEM_COLUMNS, Study
from difdb.stats.flags import analyses_behind
from difdb.store.layouts import GROUP_COLUMNS
from difdb.summarize.filters import Filter

PLAN_DESCRIPTION = "Which group size reaches a wanted power?"


@dataclass(frozen=True)
class Scenario:
    """One item with DIF in a simple test, for planning without a design file.

    The other items have its a and c, with difficulties spread evenly from -2 to 2. Groups are of
    one size, with normal abilities of SD 1.
    """

    method: str
    b_difference: float = 0
    a_difference: float = 0
    """Focal minus reference."""
    a: float = 1
    b: float = 0
    c: float = 0
    scale: float = 1.7
    test_length: int = 30
    focal_mean: float = 0
    options: Mapping[str, Any] | None = None
    """The method's."""

    def as_design(self, size_factor: str) -> dict[str, Any]:
        for name, value in vars(self).items():
            if isinstance(value, float) and not np.isfinite(value):
                raise InputError(f"--{name.replace('_', '-')} is {value}; give a finite number.")
        if not self.a_difference and not self.b_difference:
            raise InputError("Say what DIF to find, with --b-difference or --a-difference.")
        if not 2 <= self.test_length <= 1000:
            raise InputError(f"--test-length is {self.test_length}; give 2 to 1,000.")
        given = self.options or {}
        typed = resolve_analysis(self.method, self.method, given, from_text=True).options
        # As in a design file, what is left out may have a stored value.
        options = {key: typed[key] for key in typed if key in given or "classic" in given}
        others = np.linspace(-2, 2, self.test_length - 1).round(4).tolist()
        items = [{"a": self.a, "b": b, "c": self.c} for b in (self.b, *others)]
        return {
            "name": self.method,
            "seed": 1,
            "replications": 1,
            "factors": {size_factor: [100]},
            "sizes": f"${size_factor}",
            "groups": {"reference": {}, "focal": {"ability": {"mean": self.focal_mean, "sd": 1}}},
            "test": {"scale": self.scale, "items": items},
            "dif": [{"items": [1], "a": self.a_difference, "b": self.b_difference}],
            "analyses": {self.method: {**options, "method": self.method}},
        }


class OpenDesign:
    """A design cut down to one analysis and one level of each factor but the size."""

    def __init__(self, study: Study, size_factor: str) -> None:
        self._study, self._size_factor = study, size_factor
        self._populations = list({each.population for each in study.conditions if each.population})
        self._design = tomllib.loads(study.document)
        for key in ("crossing", "seed_name", "tags", "labels", "assumed"):
            self._design.pop(key, None)
        factors = {factor.name: factor for factor in study.factors}
        if size_factor not in factors:
            raise InputError(
                f"--vary: the design has no factor {size_factor!r} to set the group size with. "
                f"{suggest(size_factor, factors)}"
            )
        if not all(type(level.definition) is int for level in factors[size_factor].levels):
            raise InputError(f"--vary: the levels of {size_factor} must be sizes: whole numbers.")
        self._design["factors"][size_factor] = []
        in_names = [factor for each in study.analyses for factor in levels_in_name(each.name)]
        self._analysis_factors = [x for x in dict.fromkeys(in_names) if x not in factors]
        self.group_columns = [name for name in GROUP_COLUMNS if name not in factors]

    def keep_analysis(self, name: str | None, filters: Iterable[Filter]) -> str:
        """Filters on a factor that only analyses use choose among the analyses that it made."""
        known = {each.name: each for each in self._study.analyses}
        rules = {each.name: each for each in self._study.rules}
        stems = {x: without_levels(x, self._analysis_factors) for x in [*known, *rules]}
        named = [x for x, stem in stems.items() if name in (x, stem)] if name else list(known)
        own = [each for each in filters if each.column in self._analysis_factors]
        left = [x for x in named if all(y.accepts(levels_in_name(x).get(y.column)) for y in own)]
        if named and not left:
            raise InputError(f"--where leaves none of the analyses {', '.join(named)}.")
        if len(left) != 1:
            advice = suggest("", left) if name and left else suggest(name or "", stems)
            raise InputError(f"Name one analysis or rule of the design with --analysis. {advice}")
        [name] = left
        source = known.get(name) or rules[name]
        kept = {"analyses": analyses_behind([source]), "rules": [name] if name in rules else []}
        for key, names in kept.items():
            self._design[key] = {each: self._design[key][each] for each in names}
        return name

    def check_groups(self, analysis: str, filters: Iterable[Filter]) -> None:
        """Filters on groups must leave a focal group that the analysis tests by itself."""
        if not (own := [each for each in filters if each.column in self.group_columns]):
            return
        if not all(x.per_group for x in self._study.analyses if x.name in self._design["analyses"]):
            raise InputError(
                f"--where chooses a group, but {analysis} tests all groups at once. "
                "Set per_group to true in the analysis."
            )
        focal = dict.fromkeys(x.name for each in self._study.conditions for x in each.groups[1:])
        if not any(all(each.accepts(name) for each in own) for name in focal):
            raise InputError(f"--where leaves no focal group. {suggest(own[0].values[0], focal)}")

    def keep_levels(self, filters: Iterable[Filter]) -> None:
        """Filters on factors must leave one cell. Those on items and groups are for the rates."""
        factors = [each for each in self._study.factors if each.name != self._size_factor]
        known = [*(each.name for each in factors), *self._analysis_factors]
        known += *ITEM_COLUMNS, *self.group_columns
        for each in (filters := list(filters)):
            if each.column not in known:
                raise InputError(
                    f"--where cannot use {each.column!r}. {suggest(each.column, known)}"
                )
        cells = [cell.labels for cell in self._study.cells]
        for factor in factors:
            own = [each for each in filters if each.column == factor.name]
            labels = [x.label for x in factor.levels if all(y.accepts(x.value) for y in own)]
            cells = [cell for cell in cells if cell[factor.name] in labels]
        for factor in factors:
            labels = [level.label for level in factor.levels]
            if len(left := {cell[factor.name] for cell in cells}) != 1:
                raise InputError(
                    f"A plan is for one scenario, but {len(left)} levels of {factor.name} are "
                    f'left. Choose one of {", ".join(labels)}, as in --where "{factor.name} = ...".'
                )
            levels, [label] = self._design["factors"][factor.name], left
            value = levels[label] if isinstance(levels, dict) else levels[labels.index(label)]
            self._design["factors"][factor.name] = {label: value}

    def settle(self, name: str | None, alpha: float, replications: int) -> str:
        """Name the study. By default the same scenario has the same name, and no other has it."""
        self._replications = replications
        self._design["alphas"] = [alpha]
        self._design["description"] = PLAN_DESCRIPTION
        digest = hashlib.sha256(f"{write_toml(self._design)}{replications}".encode()).hexdigest()
        self._design["name"] = name = name or f"plan-{self._study.name[:80]}-{digest[:6]}"
        return name

    def at(self, sizes: Iterable[int]) -> Study:
        self._design["factors"][self._size_factor] = sorted(sizes)
        return load_design(
            self._design, replications=self._replications, populations=self._populations
        )
