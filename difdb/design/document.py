"""The design as the database keeps it: one TOML text that needs no item file."""

from collections.abc import Sequence
from typing import Any

import tomli_w

from difdb.design.factors import Factors, label_of
from difdb.design.tables import Rows
from difdb.records.study import Analysis


def write_document(
    design: dict[str, Any], factors: Factors, analyses: Sequence[Analysis], replications: int | None
) -> str:
    """Write the design with its tables inline, and every option of its analyses spelled out."""
    document = dict(design)
    if factors.levels:
        document["factors"] = {
            name: list(levels.values())
            if list(map(label_of, levels.values())) == list(levels)
            else levels
            for name, levels in factors.levels.items()
        }
    document["analyses"] = {each.name: {"method": each.method, **each.options} for each in analyses}
    if replications is not None:
        crossing = {
            key: x for key, x in design.get("crossing", {}).items() if key != "replications"
        }
        if factors.used_by(design["replications"], "replications"):
            # A factor may have no other use, so it stays and is overridden.
            crossing["replications"] = [{"where": {}, "count": replications}]
        else:
            document["replications"] = replications
        document.pop("crossing", None)
        document |= {"crossing": crossing} if crossing else {}
    return tomli_w.dumps(_inline(document))


def _inline(node: Any) -> Any:
    if isinstance(node, Rows):
        return list(node.rows)
    if isinstance(node, dict):
        return {key: _inline(value) for key, value in node.items()}
    return [_inline(value) for value in node] if isinstance(node, list) else node
