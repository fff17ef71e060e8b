"""Tables of item parameters, as people and calibration programs write them.

`formats` gets any file into named columns of text, `meanings` says what each column is, `steps`
what the steps of polytomous items mean, and `items` puts each item in a design's terms.
"""

from difdb.files.item_tables.assembling import Reading
from difdb.files.item_tables.items import ItemTable, read_item_table

__all__ = ["ItemTable", "Reading", "read_item_table"]
