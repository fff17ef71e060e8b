"""Read users' tables of items and of responses: CSV and its kin, spreadsheets, SPSS files."""

from difdb.files.item_tables import ItemTable, read_item_table
from difdb.files.responses import Layout, Responses, read_responses, responses_from_memory

__all__ = [
    "ItemTable",
    "Layout",
    "Responses",
    "read_item_table",
    "read_responses",
    "responses_from_memory",
]
