"""Any value of a stored design in words, with a factor's levels in place of "$name"."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from difdb.design.factors import Factors
from difdb.model.levels import as_number
from difdb.model.stored import count_of
from difdb.report.findings import Findings
from difdb.report.wording import listing, number, percent

_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)((?:\.\w+)*)")
DRAWN = {
    "study": "once for the study",
    "condition": "once for each condition",
    "replication": "anew in each replication",
}
_DISTRIBUTIONS = {
    "normal": "a normal distribution",
    "lognormal": "a lognormal distribution",
    "uniform": "a uniform distribution",
    "beta": "a beta distribution",
    "t": "a scaled t distribution",
    "skewed": "a shifted gamma distribution",
    "fleishman": "a Fleishman cubic of a normal variable",
}
_PARAMETERS = {
    "mean": "mean {}",
    "sd": "SD {}",
    "meanlog": "log-mean {}",
    "sdlog": "log-SD {}",
    "shape1": "first shape parameter {}",
    "shape2": "second shape parameter {}",
    "df": "{} degrees of freedom",
    "skewness": "skewness {}",
    "kurtosis": "excess kurtosis {}",
    "min": "lower limit {}",
    "max": "upper limit {}",
    "range": "ends {}",
    "weight": "relative share {}",
}


class DesignValues:
    def __init__(self, findings: Findings, design: Mapping[str, Any]) -> None:
        self._findings = findings
        self._factors = Factors(design.get("factors", {}))

    def cases(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        """For "$name", "$name.part" or a formula of one factor, its value at each level."""
        mentions = _REFERENCE.findall(value) if isinstance(value, str) else []
        if not mentions or not (levels := self._factors.levels.get(mentions[0][0])):
            return None
        factor, parts = mentions[0]
        if self._factors.used_by(value, "") == {factor} and not _REFERENCE.fullmatch(value):
            return factor, {x: self._factors.fill(value, {factor: x}) for x in levels}
        if not _REFERENCE.fullmatch(value):
            return None
        values = dict(levels)  # which may stand for other factors in turn
        for part in parts.split(".")[1:]:
            values = {
                label: f"{each}.{part}" if isinstance(each, str) else each.get(part)
                for label, each in values.items()
            }
        return factor, values

    def numbers(self, value: Any) -> list[float]:
        """Every number that a value or list can be, at any level."""
        if cases := self.cases(value):
            value = list(cases[1].values())
        if isinstance(value, list):
            return [each for part in value for each in self.numbers(part)]
        return [value] if isinstance(value, int | float) else []

    def sentences(self, value: Any, describe: Callable[[Any], str]) -> str:
        """Describe a part of the design, once for each level if it is a factor's."""
        if not (cases := self.cases(value)):
            return describe(value)
        factor, values = cases
        if len(values) == 1:
            return self.sentences(next(iter(values.values())), describe)
        texts = []
        for label, each in values.items():
            if text := self.sentences(each, describe):
                level = self._findings.level(factor, label)
                texts.append(f"With {level}, {text[0].lower()}{text[1:]}")
        return " ".join(texts)

    def words(self, value: Any, plain: Callable[[Any], str] | None = None) -> str:
        """Such as "100 or 200 (the levels of n)". `plain` words a value that is no factor's."""
        if not (cases := self.cases(value)):
            is_formula = isinstance(value, str) and "$" in value
            return (self._plain if is_formula or not plain else plain)(value)
        factor, values = cases
        texts = {label: self.words(each, plain) for label, each in values.items()}
        if len(set(texts.values())) == 1:
            return next(iter(texts.values()))
        if all(isinstance(x, int | float) and as_number(y) is not None for y, x in values.items()):
            choices = listing(dict.fromkeys(texts.values()), "or")
            numbers = list(values.values())
            steps = {round(after - before, 9) for before, after in pairwise(numbers)}
            if len(numbers) > 5 and len(steps) == 1 and not plain:
                choices = f"{number(numbers[0])} to {number(numbers[-1])}"
                choices += "" if steps == {1} else f" in steps of {number(abs(steps.pop()))}"
            return f"{choices} (by {self._findings.names.factor(factor)})"
        level = self._findings.level
        return listing((f"{text} (with {level(factor, x)})" for x, text in texts.items()), "or")

    def distribution(self, value: Any) -> str:
        """Such as "a normal distribution with mean 0 and SD 1"."""
        return self.words(value, self._distribution)

    def of_items(self, value: Any, plain: Callable[[Any], str] | None = None) -> str:
        """A number for all items, a list that they take in turn, a spacing or a distribution."""

        def one(each: Any) -> str:
            if isinstance(each, list) and len(each) > 1:
                return f"{listing(self.words(x, plain) for x in each)} in turn"
            if isinstance(each, dict) and "from" in each:
                return f"{self.words(each['from'])} to {self.words(each['to'])} in even steps"
            if isinstance(each, dict):
                return f"drawn from {self.distribution(each)}"
            return self.words(each[0] if isinstance(each, list) else each, plain)

        return self.words(value, one)

    def clauses(self, part: Mapping[str, Any], wording: Mapping[str, str]) -> list[str]:
        """Word each key of a part that `wording` has, in the order of `wording`."""
        return [text.format(self.words(part[key])) for key, text in wording.items() if key in part]

    def choice(self, value: Any, if_true: str, if_false: str) -> str:
        return self.words(value, lambda each: if_true if each else if_false)

    def share(self, value: Any) -> str:
        return self.words(value, lambda each: percent(each, None))

    def each_named(self, named: Any, describe: Callable[[str, Any], str]) -> str:
        """Describe the parts of a table, such as its blocks, of which any may be a factor's."""

        def parts(table: Mapping[str, Any]) -> str:
            texts = (self.sentences(x, partial(describe, name)) for name, x in table.items())
            return " ".join(filter(None, texts))

        return self.sentences(named, parts)

    def _distribution(self, given: Any) -> str:
        if not isinstance(given, dict):
            return self._plain(given)
        name = given.get("distribution", "normal")
        if name == "mixture":
            parts = self.words(given["components"], lambda x: listing(map(self.distribution, x)))
            return f"a mixture of {parts}"
        if name in ("normal", "t", "skewed", "fleishman"):
            given = {"mean": 0, "sd": 1} | given
        family = self.words(name, lambda each: _DISTRIBUTIONS.get(each, "a mixture"))
        parameters = self.clauses(given, _PARAMETERS)
        if name == "uniform" and "min" in given and "max" in given:
            family += f" from {self.words(given['min'])} to {self.words(given['max'])}"
            parameters = self.clauses(given, {"weight": _PARAMETERS["weight"]})
        for key in ("mean", "sd"):  # these may differ from group to group
            if isinstance(given.get(key), list | dict):
                plain = _PARAMETERS[key].format(self.words(given[key]))
                varying = f"its {_PARAMETERS[key].format(self.of_items(given[key]))}"
                parameters[parameters.index(plain)] = varying
        text = f"{family} with {listing(parameters)}" if parameters else family
        if "drawn" in given:
            text += f" ({self.words(given['drawn'], DRAWN.__getitem__)})"
        return text

    def _plain(self, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | float):
            return number(value)
        if isinstance(value, list):
            if value and all(isinstance(each, dict) for each in value) and len(value) > 3:
                return f"a table of {count_of(len(value), 'row')}"
            return listing(map(self.words, value)) if value else "none"
        if not isinstance(value, dict):
            names = self._findings.names
            return _REFERENCE.sub(lambda found: names.factor(found[1]) + found[2], str(value))
        if value.keys() == {"literal"}:
            return str(value["literal"])
        if "from" in value:
            return self.of_items(value)
        if value.keys() <= {"distribution", "drawn", "components", "root", *_PARAMETERS}:
            return f"values from {self._distribution(value)}"
        return listing(f"{key} {self.words(each)}" for key, each in value.items())
