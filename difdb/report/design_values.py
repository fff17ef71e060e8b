"""Any value of a stored design in words, with a factor's levels in place of "$name"."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from difdb.model.stored import count_of
from difdb.report.findings import Findings
from difdb.report.wording import listing, number

_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)((?:\.[^.\s]+)*)")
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
        self._levels: dict[str, Mapping[str, Any]] = {}
        for factor in findings.study.factors:
            given = design.get("factors", {}).get(factor.name, {})
            if isinstance(given, list):
                given = dict(zip((level.label for level in factor.levels), given, strict=False))
            self._levels[factor.name] = given

    def cases(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        """For "$name" or "$name.part", the factor and its value at each level."""
        found = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
        if not found or not self._levels.get(found[1]):
            return None
        values = dict(self._levels[found[1]])
        for part in found[2].split(".")[1:]:
            values = {
                label: f"{each}.{part}" if isinstance(each, str) else each.get(part)
                for label, each in values.items()
            }
        return found[1], values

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
            return (plain or self._plain)(value)
        factor, values = cases
        texts = {label: self.words(each, plain) for label, each in values.items()}
        if len(set(texts.values())) == 1:
            return next(iter(texts.values()))
        if all(isinstance(each, int | float) for each in values.values()):
            name = self._findings.names.factor(factor)
            return f"{listing(dict.fromkeys(texts.values()), 'or')} (by {name})"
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
        text = f"{family} with {listing(parameters)}" if parameters else family
        if "drawn" in given:
            text += f", drawn {self.words(given['drawn'], DRAWN.__getitem__)}"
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
        if value.keys() <= {"distribution", "drawn", "components", "root", *_PARAMETERS}:
            return f"values from {self._distribution(value)}"
        return listing(f"{key} {self.words(each)}" for key, each in value.items())
