"""A condition's items and their true DIF, as a table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.items import DIF_TYPES, ItemSets
from difdb.model.study import Condition
from difdb.model.table import Table, as_rows
from difdb.store.tables import DIFFERENCES

Columns = dict[str, NDArray[Any]]


def list_items(condition: Condition, test: ItemSets) -> Table:
    """A row for each item and focal group: the reference parameters, and how that group differs.

    An item has a further row for each contrast of covariates along which it differs.
    """
    groups = [group.name for group in condition.groups[1:]]
    contrasts = list(test.along.contrasts) if test.along else []
    truth = test.truth.beside(test.along.truth) if test.along else test.truth
    if not groups:  # a column of no DIF stands in for a focal group
        truth = truth.map(lambda values: np.insert(values, 0, 0, axis=1))
    count = max(len(groups), 1)
    is_listed = truth.dif_type[0].T > 0
    is_listed[:, :count] = True if groups else ~is_listed.any(axis=1, keepdims=True)
    item, column = np.nonzero(is_listed)
    columns: Columns = {"item": np.array(test.names)[item]}
    if len(groups) > 1 or (groups and contrasts):
        columns["group"] = np.array([*groups, *[None] * len(contrasts)], object)[column]
    if contrasts:
        columns["contrast"] = np.array([*[None] * count, *contrasts], object)[column]
    columns |= {name: values[item] for name, values in _of_items(condition, test).items()}
    if "shifted" in test.parameters.further:
        shifted = test.parameters.further["shifted"][0] > 0
        columns["reference_shifted"] = shifted[0, item]
    columns["dif_type"] = np.array(DIF_TYPES)[truth.dif_type[0, column, item]]
    columns |= {name: getattr(truth, name)[0, column, item] for name in DIFFERENCES}
    return Table(tuple(columns), as_rows(columns.values()))


def _of_items(condition: Condition, test: ItemSets) -> Columns:
    own = {name: values[0, 0] for name, values in test.parameters.arrays().items()}
    columns: Columns = {"block": np.array(test.blocks)}
    if condition.form_count > 1:
        columns["form"] = np.array(test.forms)
    if test.sources is not None:
        columns["source"] = test.sources[0]
    columns["model"] = test.models[0]
    for name in (name for name in test.parameters.further if name.endswith("_own")):
        traits = columns.setdefault("trait", np.full(len(test.names), "ability", object))
        traits[own.pop(name) > 0] = name.removesuffix("_own")
    columns |= {name: own.pop(name) for name in ("a", "b", "c")}
    if not np.nan_to_num(own["nuisance_a"]).any():
        del own["nuisance_a"]
    own.pop("shifted", None)
    steps = {f"b{step}": values for step, values in enumerate(own.pop("thresholds").T, 1)}
    if "testlet" in own:
        own["testlet"] = np.array([int(number) or None for number in own["testlet"]], object)
    if "noncompensatory" in own:
        own["compensatory"] = own.pop("noncompensatory") == 0
    return columns | own | steps
