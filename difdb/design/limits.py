"""How large a design may be. docs/designs.md states each of these."""

from difdb.errors import InputError

CELLS = 100_000
REPLICATIONS = 10_000_000
GROUPS = 200
GROUP_SIZE = 5_000_000
FORM_ITEMS = 1_000
FORMS = 200
POSITIONS = 20_000
"""Items over all forms, and also the rows of a table or a grid."""
CHANGES = 200_000
"""Rows of a table of changes."""
CATEGORIES = 20
TRAITS = 20
COVARIATES = 20
LEVELS = 100
"""Of a covariate."""
CONTRASTS = 50
BOOKLETS = 200
RESPONSES = 500_000_000
"""In one replication, which must fit in memory."""
PERSON_VALUES = 200_000_000
"""Persons times their traits, covariates and testlets, likewise."""
ALL_GROUPS = 2_000_000
"""Over all cells."""
STORED_ITEMS = 5_000_000
"""Over a study's distinct tests. A redrawn test counts once for each cell, with its banks."""
STORED_CELLS = 100_000_000
"""Those items times their groups."""


def check_limit(count: int, limit: int, what: str, advice: str) -> None:
    """Refuse a count past its limit. `what` has a {} for the count."""
    if count > limit:
        raise InputError(f"{what.format(f'{count:,}')}, and the limit is {limit:,}. {advice}")
