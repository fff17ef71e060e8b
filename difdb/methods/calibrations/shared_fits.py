"""The fits of a data set, made once for all of its analyses."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from difdb.irt.fits import Fit
from difdb.irt.fitting import fit_layout
from difdb.irt.layout import lay_out
from difdb.irt.models import IrtModel
from difdb.irt.screening import Screened, screen
from difdb.methods.calibrations.model_choice import favoured_families, prior_mode
from difdb.methods.calibrations.model_options import ModelOptions
from difdb.methods.interface import once
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import Status

Value = TypeVar("Value")

_MOST_KEPT = 10_000_000  # numbers for a batch, in what is costly to keep: 80 MB


def kept(
    data: DataSets, each: int, key: Hashable, make: Callable[[], Value], size: int = 0
) -> Value:
    """Give what data set `each` keeps under `key`, making it on first use.

    What holds `size` numbers is kept only while the batch has room.
    """
    work = _work(data, each)
    if key not in work and not _take_room(data, work, size):
        return make()
    return once(work, key, make)


def _work(data: DataSets, each: int) -> dict[Hashable, Any]:
    # As an array of objects, it follows its data set into a selection.
    shared = once(data.shared, "irt", lambda: np.array([{} for _ in data.responses]))
    work: dict[Hashable, Any] = shared[each]
    return work


def _take_room(data: DataSets, work: dict[Hashable, Any], size: int) -> bool:
    room = once(work, "room", lambda: max(_MOST_KEPT // len(data.responses), 1))
    if size > room and len(data.responses) > 1:
        return False
    work["room"] = room - size
    return True


def screened_set(data: DataSets, each: int, *, items_differ: bool = True) -> Screened:
    """Where `items_differ`, an item needs two groups, and each group all its categories."""
    fewest_groups = 2 if items_differ else 1
    return kept(
        data,
        each,
        ("screened", items_differ),
        lambda: screen(data.responses[each], data.groups, items_differ, fewest_groups),
    )


def model_of(data: DataSets, each: int, options: ModelOptions) -> IrtModel:
    """Give the model that the options ask for, with `auto` resolved for data set `each`."""

    def screened() -> Screened:
        return screened_set(data, each, items_differ=bool(data.groups.any()))

    def choose() -> tuple[str, ...]:
        if data.item_models is None or "observed" in data.item_models[each]:
            return favoured_families(screened(), _weights(data))
        return tuple(data.item_models[each].tolist())

    families: tuple[str, ...] = (options.model,) * len(data.item_names)
    c = options.c
    if options.model == "auto":
        families = kept(data, each, "families", choose)
        if "3pl" in families and options.guessing == "prior":
            c = kept(data, each, "mode", lambda: prior_mode(screened(), _weights(data), families))
    return IrtModel(families, c, options.guessing, options.prior_weight, options.has_weak_priors)


def joint_fit(
    data: DataSets, each: int, options: ModelOptions | IrtModel, anchors: Mask | None = None
) -> Fit:
    """Fit all groups on one scale, with the `anchors` [item] equal and the other items free.

    Without anchors all items are equal, and are meant to stay so. With them, even if they are all
    the items, any item may be freed by `refit`.
    """
    model = options if isinstance(options, IrtModel) else model_of(data, each, options)
    screened = screened_set(data, each, items_differ=anchors is not None)
    ties = np.zeros((*screened.counts.shape[:2], 2), np.int64)
    if anchors is not None:
        ties[:, ~anchors] = np.arange(1, len(ties) + 1)[:, None, None]
    return _shared_fit(data, each, screened, model, screened.varying, ties)


def separate_fit(data: DataSets, each: int, options: ModelOptions) -> Fit:
    """Fit each group on its own scale. Without weak priors, a separated item is left out."""
    model, screened = model_of(data, each, options), screened_set(data, each)
    fitted = screened.varying if model.weak_priors else np.flatnonzero(screened.status == Status.OK)
    return _shared_fit(data, each, screened, model, fitted, None)


def pooled_fit(data: DataSets, each: int, options: ModelOptions) -> Fit:
    """Fit everybody as one standard normal population."""
    screened = screen(data.responses[each], np.zeros(len(data.groups), int), False, 1)
    ties = np.zeros((1, len(data.item_names), 2), np.int64)
    return _shared_fit(data, each, screened, model_of(data, each, options), screened.varying, ties)


def _shared_fit(
    data: DataSets,
    each: int,
    screened: Screened,
    model: IrtModel,
    fitted: Integers,
    ties: Integers | None,
) -> Fit:
    """Without `ties` the groups are separate."""
    arrays = screened.codes, screened.uniform, screened.status, fitted
    key = model, ties is None, *(array.tobytes() for array in arrays)
    layout = kept(
        data,
        each,
        key,
        lambda: lay_out(
            screened, model, fitted=fitted, separate=ties is None, weights=_weights(data)
        ),
    )
    work, key = _work(data, each), (*key, None if ties is None else ties.tobytes())
    if key not in work:
        found = fit_layout(layout, ties)
        # What a fit works out when asked stays with it, and is large: its information above all.
        size, values = len(found.estimates), found.solution.constraints.slots.shape[2]
        work[key] = found, _take_room(data, work, 4 * size**2 + len(screened.counts) * values**2)
    first: Fit = work[key][0]
    return replace(first, solution=first.solution if work[key][1] else replace(first.solution))


def _weights(data: DataSets) -> Floats | None:
    """With a mean of 1, so that priors and tolerances mean what they do without weights."""
    return None if data.weights is None else data.weights / data.weights.mean()
