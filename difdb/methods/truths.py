"""True values that several methods' estimates share. Each takes the data and the options."""

import numpy as np

from difdb.methods.interface import Options
from difdb.model.arrays import Floats
from difdb.model.datasets import DataSets


def zero_without_dif(data: DataSets, options: Options) -> Floats | None:
    """[data set, item]. For an estimate whose value under DIF has no simple form."""
    return None if data.is_dif is None else np.where(data.is_dif, np.nan, 0.0)


def true_logit_shift(data: DataSets, options: Options) -> Floats | None:
    """[data set, focal group, item]. The group's logit less the reference group's at equal ability.

    NaN where that is not the same at every ability, as under guessing or with a second trait.
    """
    truth = data.truth
    if truth is None:
        return None
    shift = truth.intercepts[:, 1:] - truth.intercepts[:, :1]
    is_parallel = (truth.slopes[:, 1:] == truth.slopes[:, :1]) & (shift != 0)
    is_parallel &= np.isin(truth.tests.models[truth.test_of, truth.items], ["1pl", "2pl"])[:, None]
    is_parallel &= ~np.nan_to_num(truth.parameters.nuisance_a).any(axis=1, keepdims=True)
    return np.where(truth.dif[:, 1:], np.where(is_parallel, shift, np.nan), 0.0)
