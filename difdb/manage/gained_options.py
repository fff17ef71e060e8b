"""Keeping the view `analysis_options` complete as methods gain options."""

import sqlalchemy as sa

from difdb import methods
from difdb.store.option_values import write_option_values
from difdb.store.studies import read_studies


def list_gained_options(connection: sa.Connection) -> None:
    """An option that is newer than an analysis is listed with the value that it had in effect."""
    gained = {}
    for study in read_studies(connection, ()):
        for analysis_id, analysis in study.analyses_by_id.items():
            if (options := methods.all_options(analysis)).keys() - analysis.options.keys():
                gained[analysis_id] = options
    write_option_values(connection, gained)
