"""Reading the responses that a public function is given."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from difdb.errors import InputError
from difdb.files import Layout, Responses, read_responses, responses_from_memory

Label = str | float


def read_scored(
    data: Any,
    group: Any,
    reference: Label | None,
    given: Mapping[str, Any],
    criteria: Sequence[str] = (),
) -> Responses:
    """Score a file or a table in memory. `given` has the user's keywords for its Layout."""
    options = {**given, "group": group}
    further = {}
    for option in "group", "counts", "weights":
        if np.ndim(options.get(option, "")) > 0:
            if isinstance(data, str | PathLike):
                raise InputError(f"With a file, {option} is the name of one of its columns.")
            further[f"({option})"] = options[option]
            options[option] = f"({option})"
        elif options.get(option) is not None:
            options[option] = str(options[option])
    layout = Layout.of(options, reference=reference, criteria=criteria, unwanted_groups=())
    if isinstance(data, str | PathLike):
        return read_responses(Path(data), layout)
    return responses_from_memory(data, layout, further)


def describe_responses(scored: Responses) -> str:
    sizes = np.bincount(scored.groups).tolist()
    reference, *focal = (
        f"{name!r} ({size:,})" for name, size in zip(scored.group_names, sizes, strict=True)
    )
    ordered = np.count_nonzero(scored.categories > 2)
    items = f"{len(scored.item_names):,} items"
    if ordered:
        items += f", {ordered:,} of them with ordered categories"
    if scored.has_missing:
        items += f"; {np.count_nonzero(scored.responses < 0):,} missing response(s)"
    if not focal:
        return f"{sizes[0]:,} persons; {items}."
    return f"Reference {reference}, focal {', '.join(focal)}; {items}."
