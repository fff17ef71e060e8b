"""Checking the data set that a user's generator returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError, suggest
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import MISSING, Covariate, CovariateKind
from difdb.plugins.functions import OwnFunction
from difdb.plugins.returned import as_numbers, describe_shape

_REQUIRED = ("responses", "is_dif")
_OPTIONAL = (
    *("groups", "covariates", "covariate_kinds", "truth", "traits"),
    *("categories", "item_names", "group_names"),
)
_HIGHEST_SCORE = 99
_MOST_LEVELS = 200


@dataclass(frozen=True, eq=False)
class OwnData:
    responses: NDArray[np.int8]
    groups: Integers
    group_names: tuple[str, ...]
    item_names: tuple[str, ...]
    categories: Integers
    is_dif: Mask
    """[focal group, item]. With one group it has one row, of DIF along the covariates."""
    says_which_group: bool
    """False if `is_dif` stood for several focal groups at once."""
    covariates: Mapping[str, Covariate]
    truth: Mapping[str, Floats]
    traits: Floats | None


def read_data(function: OwnFunction, returned: Any) -> OwnData:
    """Raises InputError, which says what the function should return."""
    if not isinstance(returned, dict) or any(returned.get(key) is None for key in _REQUIRED):
        raise InputError(
            f"The {function} must return a dict (in R, a list) with responses, groups and is_dif."
        )
    for key in returned:
        if key not in _REQUIRED + _OPTIONAL:
            raise InputError(
                f"The {function} returned {key!r}. {suggest(key, _REQUIRED + _OPTIONAL)}"
            )
    return _Reader(function, returned).read()


class _Reader:
    def __init__(self, function: OwnFunction, returned: dict[str, Any]) -> None:
        self._function, self._returned = function, returned

    def read(self) -> OwnData:
        responses = self._responses()
        persons, items = responses.shape
        groups = self._groups(persons)
        focal = int(groups.max())
        is_dif = self._is_dif(max(focal, 1), items)
        table = self._returned["responses"]
        item_names = list(table) if isinstance(table, dict) else range(1, items + 1)
        focal_names = ["focal"] if focal == 1 else [f"focal{x + 1}" for x in range(focal)]
        kinds = self._named("covariate_kinds")
        covariates = self._named("covariates")
        for name in kinds.keys() - covariates.keys():
            raise self._fault(f"a kind for {name!r}", "that is none of its covariates")
        names = self._names("item_names", list(item_names))
        for name in covariates.keys() & {"group", *names}:
            raise self._fault(
                f"the covariate {name!r}", "it has the name of an item, or is called group"
            )
        return OwnData(
            responses=responses,
            groups=groups,
            group_names=self._names("group_names", ["reference", *focal_names]),
            item_names=names,
            categories=self._categories(responses),
            is_dif=np.broadcast_to(is_dif, (max(focal, 1), items)),
            says_which_group=len(is_dif) >= focal,
            covariates={
                name: self._covariate(name, values, kinds.get(name), persons)
                for name, values in covariates.items()
            },
            truth={name: self._truth(name, x) for name, x in self._named("truth").items()},
            traits=self._traits(persons),
        )

    def _fault(self, what: str, advice: str) -> InputError:
        return InputError(f"The {self._function} returned {what}; {advice}.")

    def _numbers(self, key: str) -> Floats:
        return as_numbers(self._function, key, self._returned[key])

    def _responses(self) -> NDArray[np.int8]:
        scores = self._returned["responses"]
        if not isinstance(scores, np.ndarray) or scores.dtype.kind not in "biu":
            scores = self._numbers("responses")
            scores[np.isnan(scores)] = MISSING
        if scores.ndim != 2 or not scores.size:
            raise self._fault(
                f"responses with {describe_shape(scores.shape)}",
                "they need a row for each person and a column for each item",
            )
        in_range = scores.min() >= MISSING and scores.max() <= _HIGHEST_SCORE
        if not in_range or (scores.dtype.kind == "f" and (scores != scores.round()).any()):
            raise self._fault(
                "responses that are not scores",
                f"use whole numbers from 0 to {_HIGHEST_SCORE}, and -1, NaN or NA for no answer",
            )
        responses: NDArray[np.int8] = scores.astype(np.int8, order="C")
        return responses

    def _groups(self, persons: int) -> Integers:
        fewest = 1 if self._named("covariates") else 2
        if self._returned.get("groups") is None:
            if fewest > 1:
                raise self._fault("no groups", "DIF needs groups, or covariates to lie along")
            return np.zeros(persons, np.int64)
        groups = self._numbers("groups").squeeze()
        if groups.shape != (persons,):
            raise self._fault(
                f"groups with {describe_shape(groups.shape)}", f"responses has {persons} rows"
            )
        found = np.unique(groups)
        if len(found) < fewest or (found != np.arange(len(found))).any():
            raise self._fault(
                f"the groups {', '.join(f'{each:g}' for each in found[:6])}",
                "number the reference group 0 and the focal ones from 1, with somebody in each",
            )
        return groups.astype(np.int64)

    def _is_dif(self, focal: int, items: int) -> Mask:
        marks = np.atleast_2d(self._numbers("is_dif"))
        if marks.shape == (focal + 1, items) and not marks[0].any():
            marks = marks[1:]
        if marks.shape not in ((1, items), (focal, items)) or not np.isin(marks, (0, 1)).all():
            raise self._fault(
                f"an is_dif with {describe_shape(marks.squeeze().shape)}",
                f"it needs true or false for each of the {items} items, or such a row for each "
                "focal group",
            )
        return marks.astype(bool)

    def _names(self, key: str, default: list[Any]) -> tuple[str, ...]:
        given = self._returned.get(key)
        names = tuple(map(str, default if given is None else np.ravel(given).tolist()))
        if len(set(names) - {""}) != len(names) or len(names) != len(default):
            raise self._fault(f"unusable {key}", f"give {len(default)} different names")
        return names

    def _categories(self, responses: NDArray[np.int8]) -> Integers:
        seen: Integers = np.maximum(responses.max(axis=0).astype(np.int64) + 1, 2)
        if self._returned.get("categories") is None:
            return seen
        given = self._numbers("categories").ravel()
        if len(given) not in (1, len(seen)) or not np.isin(given, range(_HIGHEST_SCORE + 2)).all():
            raise self._fault("unusable categories", "give one count, or one for each item")
        if (given < seen).any():
            raise self._fault("responses beyond its categories", "scores count from 0")
        return np.broadcast_to(given, seen.shape).astype(np.int64)

    def _named(self, key: str) -> dict[str, Any]:
        given = self._returned.get(key)
        if not isinstance(given, dict):
            if given is None or not np.size(given):
                return {}
            raise self._fault(f"{key} without names", "give a dict, or in R a named list")
        return given

    def _covariate(self, name: str, given: Any, kind: Any, persons: int) -> Covariate:
        values = np.squeeze(given)
        if values.shape != (persons,):
            raise self._fault(
                f"the covariate {name!r} with {describe_shape(values.shape)}",
                f"responses has {persons} rows",
            )
        usual = "nominal" if values.dtype.kind in "Ub" else "continuous"
        kind = usual if kind is None else str(np.ravel(kind)[0])
        if kind not in get_args(CovariateKind):
            raise self._fault(f"the kind {kind!r}", "use continuous, ordinal or nominal")
        if kind == "continuous":
            numbers = as_numbers(self._function, name, values)
            return Covariate(np.where(np.isfinite(numbers), numbers, np.nan), kind)
        is_text = values.dtype.kind == "U"
        if is_text and kind == "ordinal":
            raise self._fault(f"the ordinal covariate {name!r} as text", "give its ranks")
        known = values != "" if is_text else ~np.isnan(values)
        levels, codes = np.unique(values[known], return_inverse=True)
        if len(levels) > _MOST_LEVELS:
            raise self._fault(f"{len(levels)} levels of {name!r}", f"{_MOST_LEVELS} is the most")
        numbers = np.full(persons, np.nan)
        numbers[known] = codes
        labels = [each if is_text else f"{each:.15g}" for each in levels.tolist()]
        return Covariate(numbers, kind, tuple(labels))

    def _truth(self, name: str, given: Any) -> Floats:
        values = as_numbers(self._function, f"truth {name!r}", given)
        return values.reshape(()) if values.size == 1 else values  # R has no scalars

    def _traits(self, persons: int) -> Floats | None:
        if self._returned.get("traits") is None:
            return None
        traits = self._numbers("traits")
        if traits.shape[:1] != (persons,) or traits.ndim > 2:
            raise self._fault(
                f"traits with {describe_shape(traits.shape)}", f"responses has {persons} rows"
            )
        return traits.reshape(persons, -1)
