"""What the covariates truly do, on the scale of the model that is fitted."""

from difdb.methods.interface import Options
from difdb.model.arrays import Floats
from difdb.model.datasets import DataSets


def true_effect(parameter: str, covariate: str, data: DataSets, options: Options) -> Floats | None:
    return None
