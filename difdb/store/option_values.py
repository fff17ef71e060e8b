"""The options of analyses as rows of text, for the view `analysis_options`."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from difdb.model.option_text import option_text
from difdb.store.dialects import among
from difdb.store.tables import option_values


def write_option_values(
    connection: sa.Connection, options: Mapping[int, Mapping[str, Any]]
) -> None:
    """Replace the rows of the analyses with these ids."""
    theirs = among(connection, option_values.c.analysis_id, options)
    connection.execute(option_values.delete().where(theirs))
    rows = []
    for analysis_id, own in options.items():
        for name, value in own.items():
            rows.append({"analysis_id": analysis_id, "name": name, "value": option_text(value)})
    if rows:
        connection.execute(option_values.insert(), rows)
