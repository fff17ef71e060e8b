"""What the reader of one data set's results must be told: the model, and joined categories."""

import numpy as np

from difdb.irt.models import MODEL_NAMES, IrtModel
from difdb.methods.calibrations.model_options import ModelOptions
from difdb.methods.calibrations.shared_fits import model_of, screened_set
from difdb.model.datasets import DataSets


def notes(data: DataSets, options: ModelOptions, *, items_differ: bool = True) -> tuple[str, ...]:
    """Give the sentences for real responses. A simulation has no reader for them.

    Categories are joined only in a model whose `items_differ` between groups.
    """
    if data.item_models is not None or len(data.responses) > 1:
        return ()
    sentences = [_model_note(model_of(data, 0, options))] if options.model == "auto" else []
    if items_differ and data.categories.max() > 2:
        sentences += _joined_category_notes(data)
    return tuple(sentences)


def _model_note(model: IrtModel) -> str:
    families = sorted(set(model.families))  # the dichotomous one first
    names = [f"the {MODEL_NAMES[family]} ({family})" for family in families]
    if len(names) > 1:
        names = [f"{names[0]} for the dichotomous items and {names[1]} for the others"]
    has_prior = "3pl" in families and model.guessing == "prior"
    prior = f", with a prior on c whose mode is {model.c:g}" if has_prior else ""
    return f"the data favour {names[0]}, so that was fitted{prior}."


def _joined_category_notes(data: DataSets) -> list[str]:
    screened = screened_set(data, 0)
    sentences = []
    for item in screened.varying.tolist():
        codes, used = screened.codes[item], screened.counts[:, item].any(axis=0)
        for code in range(codes[-1] + 1):
            joined = np.flatnonzero((codes == code) & used).tolist()
            if len(joined) < 2:
                continue
            names = [data.category_names[item][k] if data.category_names else k for k in joined]
            sentences.append(
                f"in item {data.item_names[item]}, categories {', '.join(map(str, names[:-1]))} "
                f"and {names[-1]} were joined, because a group did not use all of them. "
                "DIF between them is not tested; gmh tests it."
            )
    return sentences
