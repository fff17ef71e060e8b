"""The data sets of a condition whose generator is a user's function."""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64

from difdb.errors import InputError
from difdb.model.arrays import Mask
from difdb.model.datasets import MISSING, DataSets
from difdb.model.items import ONLY_BLOCK, ItemSets, observed_test
from difdb.model.recipes import GeneratorRecipe
from difdb.model.study import Condition
from difdb.model.truth import Truth
from difdb.plugins.generators import find_generator
from difdb.plugins.pools import lasting_workers
from difdb.simulate.own_data import OwnData, read_data
from difdb.simulate.streams import Draws


def call_generator(recipe: GeneratorRecipe, condition_key: str, replication: int) -> OwnData:
    """Raises CodeError if the function fails, and InputError if it returns no data set."""
    function = find_generator(recipe.function, recipe.version)
    seed = Draws([f"{condition_key}/{replication}"]).states("generator")[0].tolist()
    arguments = dict(recipe.arguments)
    for name, parameter in function.parameters.items():
        if parameter.type is float and type(arguments.get(name)) is int:
            arguments[name] = float(arguments[name])  # a design reads 1.0 as 1
    with lasting_workers() as pool:
        return read_data(function, pool.call(function, seed, (), arguments))


def draw_replication(condition: Condition, replication: int) -> tuple[DataSets, int, ItemSets]:
    """Give the data set, its checksum and its truth as a test."""
    recipe = condition.recipe.generator
    assert recipe
    own = call_generator(recipe, condition.key, replication)
    require_same_layout(recipe, own, len(condition.groups))
    test = as_test(own.item_names, own.is_dif, len(own.group_names))
    named = {name: values[None] for name, values in own.truth.items()}
    data = DataSets(
        responses=own.responses[None],
        groups=own.groups,
        item_names=own.item_names,
        categories=own.categories,
        seeds=Draws([f"{condition.key}/{replication}/1"]).states("methods")[:, 0].copy(),
        has_missing=bool(own.responses.min() == MISSING),
        item_blocks=test.blocks,
        is_dif=test.is_dif,
        traits=None if own.traits is None else own.traits[None],
        covariates={name: each.values[None] for name, each in own.covariates.items()},
        covariate_kinds={name: each.kind for name, each in own.covariates.items()},
        covariate_levels={name: x.levels for name, x in own.covariates.items() if x.levels},
        truth=Truth(test, np.zeros(1, np.intp), slice(None), named=named),
        item_models=test.models,
    )
    return data, checksum_of(own), test


def checksum_of(own: OwnData) -> int:
    """Of all that is discrete. Another machine may differ in the last bits of the rest."""
    digest = xxh3_64(own.responses.tobytes())
    digest.update(own.groups.astype("<i2").tobytes())
    digest.update(own.is_dif.tobytes())
    return int.from_bytes(digest.digest(), signed=True)


def require_same_layout(recipe: GeneratorRecipe, own: OwnData, group_count: int) -> None:
    """The analyses were checked against the replication that registering drew."""
    change = None
    if own.item_names != recipe.item_names:
        change = f"other items ({len(own.item_names)}, where it had {len(recipe.item_names)})"
    elif len(own.group_names) != group_count:
        change = f"{len(own.group_names)} groups, where it had {group_count}"
    elif own.categories.max() > 2 and not recipe.is_polytomous:
        change = "scores above 1, where it had none. Return `categories` too"
    elif recipe.has_group_truth and not own.says_which_group and own.is_dif.any():
        change = "one row of is_dif, where it had one for each focal group"
    if change:
        raise InputError(
            f"The generator {recipe.function!r} must keep its items and groups within a condition. "
            f"It now returned {change}."
        )


def stand_in_test(condition: Condition) -> ItemSets:
    """For a replication that could not be generated, so that its failures count by kind of item."""
    recipe = condition.recipe.generator
    assert recipe
    is_dif = np.zeros((max(len(condition.groups) - 1, 1), condition.item_total), bool)
    is_dif[:, list(recipe.dif_items)] = True
    return as_test(recipe.item_names, is_dif, len(condition.groups))


def as_test(names: Sequence[str], is_dif: Mask, group_count: int) -> ItemSets:
    return observed_test(names, [ONLY_BLOCK] * len(names), is_dif, group_count)
