"""Options' values as tables, views and `--where` spell them."""

import json
from typing import Any


def option_text(value: Any) -> str:
    """Such as true, 0.05 or thin, and a list as 1,2,3."""
    if isinstance(value, list | tuple):
        return ",".join(map(option_text, value))
    return value if isinstance(value, str) else json.dumps(value)
