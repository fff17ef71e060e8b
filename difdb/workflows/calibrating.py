"""From a real test to a study: fit its responses, and write a design that simulates it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from difdb import methods
from difdb.design.calibrated import Calibration, FittedGroup, FittedItem, design_text
from difdb.errors import InputError
from difdb.files import Responses
from difdb.files.roles import listed
from difdb.irt.fits import Fit
from difdb.irt.layout import FEWEST_ITEMS
from difdb.irt.models import MODEL_NAMES, IrtModel
from difdb.methods.calibrations.model_options import ModelOptions, check_model
from difdb.methods.calibrations.shared_fits import joint_fit, model_of
from difdb.methods.options import read_options
from difdb.methods.registry import find_method
from difdb.methods.scores.booklets import find_booklets
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.saving import new_file
from difdb.workflows.real_responses import Label, describe_responses, read_scored

_DIF_ALPHA = 0.01
_FARTHEST = 50  # an item with a threshold beyond this is as good as flat
_GENERATING_MODELS = {"rasch": "1pl", "pcm": "gpcm"}


def calibrate(
    data: Any,
    file: str | Path = "design.toml",
    *,
    group: Any = None,
    reference: Label | None = None,
    model: str = "auto",
    overwrite: bool = False,
    **layout: Any,
) -> Path:
    """Fit an IRT model to real responses, and write a design with their items, groups and impact.

    The design has conditions with and without DIF, and so gives the power and the Type I error of
    some methods for this test. Gives the file written.

    Args:
        data: Responses, as `analyze` takes them.
        file: The design file to write.
        group: The column of groups. Without it, the design splits the persons into equal halves.
        reference: The reference group's value.
        model: auto, rasch, 1pl, 2pl, 3pl, grm, pcm or gpcm. auto is the one that the data favour.
        overwrite: Replace a file that exists.
        **layout: How to read the responses, as for `analyze`.
    """
    path = Path(file)
    if path.suffix.lower() != ".toml":
        raise InputError(f"Cannot write a design to {path}. End its name in .toml.")
    with new_file(path, overwrite=overwrite) as stream:
        scored = read_scored(data, group, reference, layout)
        calibration = _calibrate(scored, model)
        stream.write(design_text(calibration, path).encode())
    for note in *scored.notes, describe_responses(scored), *calibration.notes:
        logging.getLogger("difdb").info("%s", note)
    return path


def _calibrate(scored: Responses, model: str) -> Calibration:
    options = read_options("calibrate", find_method("irt_score"), {"model": model})
    assert isinstance(options, ModelOptions)
    check_model(options, scored.categories)
    data = scored.as_data_sets(seed=0)
    chosen = model_of(data, 0, options)
    anchors = _without_dif(data, model)
    # Weak priors keep an item that nearly everybody passes from getting an infinite parameter.
    fit = joint_fit(data, 0, replace(chosen, weak_priors=True), None if anchors.all() else anchors)
    if not fit.converged:
        raise InputError(
            f"The model could not be fitted ({fit.status.name.lower()}). It needs three items "
            "that vary, and groups that share items. Try a simpler model, or fewer groups."
        )
    names = np.array(scored.item_names)
    is_kept = (fit.a[0] > 0) & (np.fmax.reduce(np.abs(fit.b[0]), axis=1) < _FARTHEST)
    if np.count_nonzero(is_kept) < FEWEST_ITEMS:
        raise InputError("Too few items rise with ability. Check the options 'key' and 'reverse'.")
    families = " and the ".join(MODEL_NAMES[each] for each in sorted(set(chosen.families)))
    notes = [f"The items are fitted to the {families}."]
    if not anchors.all():
        notes.append(
            f"These items show DIF at the {_DIF_ALPHA:g} level, so they have the reference group's "
            f"parameters, and no part in the impact: {listed(names[~anchors].tolist())}."
        )
    if not is_kept.all():
        notes.append(
            "These items are left out, as they do not vary or do not rise with ability in the "
            f"reference group: {listed(names[~is_kept].tolist())}."
        )
    if (is_short := is_kept & (fit.categories < scored.categories)).any():
        notes.append(
            "These items have fewer categories than in the file, as a group did not use them all: "
            f"{listed(names[is_short].tolist())}."
        )
    if scored.weights is not None:
        notes.append("The fit is weighted, and the group sizes are Kish's effective ones.")
    booklets, given = _booklets(scored, is_kept)
    items = [
        _item(fit, chosen, item, scored.item_names[item])
        for item in np.flatnonzero(is_kept).tolist()
    ]
    return Calibration(items, _groups(scored, fit, given), booklets, notes)


def _without_dif(data: DataSets, model: str) -> Mask:
    """Purify by score tests. DIF in the real test would otherwise pass for impact."""
    if not data.groups.any():
        return np.ones(len(data.item_names), bool)
    options = {"model": model, "purify": True, "purify_alpha": _DIF_ALPHA}
    analysis = methods.resolve_analysis("calibrate", "irt_score", options)
    # The score test has no form for weights, and needs none to find the items that differ.
    found = methods.compute(analysis, data if data.weights is None else replace(data, weights=None))
    return np.asarray(found.estimates["in_anchor"][0] > 0)


def _item(fit: Fit, model: IrtModel, item: int, name: str) -> FittedItem:
    family, thresholds = model.families[item], fit.b[0, item, : fit.categories[item] - 1]
    family = _GENERATING_MODELS.get(family, family)
    if len(thresholds) == 1 and family in ("grm", "gpcm"):
        family = "2pl"
    return FittedItem(name, family, fit.a[0, item], thresholds.tolist(), fit.c[0, item])


def _booklets(scored: Responses, is_kept: Mask) -> tuple[list[list[str]], Mask]:
    """Give each booklet's items, and [person, item]: whether it was given and is kept."""
    found = find_booklets(scored.responses, scored.groups) if scored.has_missing else None
    if found is None:
        return [], np.broadcast_to(is_kept, scored.responses.shape)
    names = np.array(scored.item_names)
    booklets = [names[items & is_kept].tolist() for items in found.items]
    return list(filter(None, booklets)), found.items[found.of_person] & is_kept


def _groups(scored: Responses, fit: Fit, given: Mask) -> Sequence[FittedGroup]:
    weights = np.ones(len(scored.groups)) if scored.weights is None else scored.weights
    groups = []
    for group, name in enumerate(scored.group_names):
        rows = scored.groups == group
        size = round(weights[rows].sum() ** 2 / (weights[rows] ** 2).sum())
        skipped = np.mean(scored.responses[rows][given[rows]] < 0)
        groups.append(FittedGroup(name, max(size, 2), fit.mean[group], fit.sd[group], skipped))
    if len(groups) == 1:
        half = groups[0]._replace(size=max(groups[0].size // 2, 2))
        return [half._replace(name="one half"), half._replace(name="focal")]
    return groups
