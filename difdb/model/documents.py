"""The name at the head of a stored design, changed without reading the rest."""

import json
import re

# A stored design has each key on a line of its own, and these come before its first table.
_NAME = re.compile(r'^name = ".*"$', re.MULTILINE)
_SEED_NAME = re.compile(r'^seed_name = ".*"\n', re.MULTILINE)


def with_names(document: str, name: str, seed_name: str | None) -> str:
    """Give the design of a study that has this name, and draws its data under `seed_name`."""
    head, bracket, tables = document.partition("\n[")
    lines = f"name = {json.dumps(name, ensure_ascii=False)}"
    if seed_name not in (None, name):
        lines += f"\nseed_name = {json.dumps(seed_name, ensure_ascii=False)}"
    return _NAME.sub(lambda _: lines, _SEED_NAME.sub("", head), count=1) + bracket + tables
