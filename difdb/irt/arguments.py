"""Reading the arguments of `fit`, as users give them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from difdb.errors import InputError, suggest
from difdb.irt.models import DICHOTOMOUS, MODEL_NAMES
from difdb.model.arrays import Floats, Integers, Mask

_MOST_CATEGORIES, _MOST_GROUPS = 100, 1_000


def _numbers(name: str, given: ArrayLike) -> Floats:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}.") from error


def read_responses(given: ArrayLike) -> NDArray[np.int8]:
    is_ready = (
        isinstance(given, np.ndarray) and type(given) is np.ndarray and given.dtype == np.int8
    )
    if np.ma.isMaskedArray(given):
        given = np.ma.filled(np.ma.asarray(given, float), np.nan)
    values = np.asarray(given) if is_ready else _numbers("responses", given)
    if values.ndim != 2 or not values.size:
        raise InputError(
            "responses must have a row for each person and a column for each item, "
            f"and has the shape {values.shape}."
        )
    if is_ready and values.min() >= -1 and values.max() < _MOST_CATEGORIES:
        return np.require(values, np.int8, ["C", "W"])
    values = np.where(np.isnan(values), -1, values)
    is_bad = (values != values.round()) | (values < -1) | (values >= _MOST_CATEGORIES)
    if is_bad.any():
        person, item = np.argwhere(is_bad)[0]
        raise InputError(
            f"responses[{person}, {item}] is {values[person, item]:g}. Give whole scores from 0 to "
            f"{_MOST_CATEGORIES - 1}, and -1 or NaN for no answer."
        )
    return np.ascontiguousarray(values, np.int8)


def read_groups(given: ArrayLike | None, persons: int) -> Integers:
    if given is None:
        return np.zeros(persons, np.int64)
    groups = read_by_person("groups", given, persons)
    is_bad = (groups != groups.round()) | (groups < 0) | (groups >= _MOST_GROUPS)
    if is_bad.any():
        raise InputError(
            f"groups[{is_bad.argmax()}] is {groups[is_bad][0]:g}. Number the groups from 0, which "
            f"is the reference group, to at most {_MOST_GROUPS - 1}."
        )
    return groups.astype(np.int64)


def read_by_person(name: str, given: ArrayLike, persons: int, *, columns: bool = False) -> Floats:
    values = _numbers(name, given)
    if columns and values.ndim == 1:
        values = values[:, None]
    if values.ndim != 1 + columns or len(values) != persons or not values.size:
        raise InputError(
            f"{name} must have a {'row' if columns else 'value'} for each of the {persons} "
            f"persons, and has the shape {values.shape}."
        )
    if not np.isfinite(values).all():
        person = np.argwhere(~np.isfinite(values))[0, 0]
        raise InputError(f"{name}[{person}] is missing or infinite. Leave that person out.")
    return values


def read_weights(given: ArrayLike | None, persons: int) -> Floats | None:
    if given is None:
        return None
    weights = read_by_person("weights", given, persons)
    if weights.min() <= 0:
        raise InputError(
            f"weights[{weights.argmin()}] is {weights.min():g}, and weights must be positive. "
            "Leave that person out."
        )
    return weights


def read_families(model: str | Sequence[str], responses: NDArray[np.int8]) -> tuple[str, ...]:
    count = responses.shape[1]
    families = (model,) * count if isinstance(model, str) else tuple(map(str, model))
    if len(families) != count:
        raise InputError(f"model must be one name, or one for each of the {count} items.")
    for family in sorted(set(families) - set(MODEL_NAMES)):
        raise InputError(f"There is no model {family!r}. {suggest(family, MODEL_NAMES)}")
    if responses.max() > 1:
        for item in np.flatnonzero(responses.max(axis=0) > 1).tolist():
            if families[item] in DICHOTOMOUS:
                raise InputError(
                    f"The {families[item]} model needs scores of 0 and 1, and column {item} has a "
                    f"{responses[:, item].max()}. Recode it, or use grm, pcm or gpcm."
                )
    return families


def read_mask(name: str, given: ArrayLike, shapes: Sequence[tuple[int, ...]]) -> Mask:
    """Give a mask of the last of these shapes, repeated along the axes that the others lack."""
    mask, full = np.asarray(given), shapes[-1]
    if mask.dtype != bool or (mask.ndim and mask.shape not in shapes):
        wanted = " or ".join(str(shape) for shape in shapes)
        raise InputError(
            f"{name} must be True, False, or an array of them with the shape {wanted}; "
            f"it has {mask.dtype} values and the shape {mask.shape}."
        )
    return np.broadcast_to(mask[..., None] if 0 < mask.ndim < len(full) else mask, full)


def read_by_item(name: str, given: ArrayLike, rows: int, count: int) -> Mask:
    """Give [group or covariate, item, slopes or intercepts]."""
    return read_mask(name, given, [(count,), (rows, count), (rows, count, 2)])


def read_ties(
    anchors: ArrayLike | None,
    free: ArrayLike | None,
    ties: ArrayLike | None,
    groups: int,
    count: int,
) -> Integers | None:
    """Give [group, item, slopes or intercepts]: the same number for groups that share them."""
    if (anchors is not None) + (free is not None) + (ties is not None) > 1:
        raise InputError("anchors, free and ties each say which items are equal. Give only one.")
    if ties is not None:
        numbers = _numbers("ties", ties)
        if numbers.shape not in ((groups, count), (groups, count, 2)) or np.isnan(numbers).any():
            raise InputError(
                f"ties must be numbers, in the shape {groups, count} or {groups, count, 2}."
            )
        numbers = np.broadcast_to(numbers.reshape(groups, count, -1), (groups, count, 2))
        return np.asarray((numbers[:, None] == numbers).argmax(axis=0))
    if anchors is not None:
        chosen = np.atleast_1d(anchors)
        if chosen.dtype != bool:
            if not np.isin(_numbers("anchors", chosen), np.arange(count)).all():
                raise InputError(
                    f"anchors must be column numbers from 0 to {count - 1}, or a mask."
                )
            chosen = np.isin(np.arange(count), chosen.astype(float))
        free = ~read_mask("anchors", chosen, [(count,)])
    if free is None:
        return None
    return read_by_item("free", free, groups, count) * np.arange(1, groups + 1)[:, None, None]


def read_loadings(given: ArrayLike | None, count: int) -> Mask:
    if given is None:
        return np.ones((count, 1), bool)
    loadings = _numbers("loadings", given)
    if loadings.shape != (count, 2) or not np.isin(loadings, (0, 1)).all():
        raise InputError(f"loadings must be 0 or 1 for each item and dimension: shape {count, 2}.")
    if not loadings.any(axis=1).all():
        raise InputError(f"loadings gives item {loadings.any(axis=1).argmin()} no dimension.")
    if not ((loadings == (1, 0)).all(axis=1).any() and (loadings == (0, 1)).all(axis=1).any()):
        raise InputError("loadings must give each dimension an item that loads on it alone.")
    return loadings > 0


def read_fixed(
    given: Mapping[str, ArrayLike], count: int, dimensions: int, steps: int
) -> tuple[Floats, Floats, Floats]:
    """Give the fixed a [item, dimension], d [item, step] and c [item, 1]; NaN for the others."""
    columns = {"a": dimensions, "d": steps, "c": 1}
    found = {name: np.full((count, size), np.nan) for name, size in columns.items()}
    for name, each in given.items():
        if name not in columns:
            raise InputError(f"fixed has {name!r}, and can have 'a', 'd' and 'c'.")
        values = _numbers(f"fixed[{name!r}]", each)
        if len(np.atleast_1d(values)) != count or values.size != found[name].size:
            raise InputError(
                f"fixed[{name!r}] must have {columns[name]} for each of the {count} items, with "
                f"NaN for what is to be estimated; it has the shape {values.shape}."
            )
        found[name] = values.reshape(count, -1)
    if np.isinf([*found["a"].flat, *found["d"].flat]).any() or (abs(found["c"] - 0.5) >= 0.5).any():
        raise InputError("fixed values must be finite, and each c above 0 and below 1.")
    return found["a"], found["d"], found["c"]
