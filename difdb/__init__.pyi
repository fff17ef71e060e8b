from .errors import DifdbError as DifdbError
from .errors import InputError as InputError
from .records.table import Table as Table
