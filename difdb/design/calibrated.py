"""The text of a design that simulates a calibrated test."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import tomli_w

from difdb.design.writing import name_for_file

_TEMPLATE = """\
# A study of a real test, written by `difdb calibrate`. Edit it as you like, then:
#   difdb register THIS_FILE
#   difdb run {name}
#   difdb rates {name} --by dif_size                    Type I error and power
#   difdb rates {name} --by dif_size --by item          the same for each item

name = "{name}"
description = "How well is uniform DIF detected in this test, with its group sizes and impact?"
seed = 1
replications = 500
assumed = [
{assumed}
]

[factors]
dif_size = [0, 0.25, 0.5]       # added to b, in SDs of the reference group's ability
{booklets}
[test]
scale = 1
items = [
{items}
]

{groups}

[[dif]]                         # or name the items, as in items = [1, 2], without count to drawn
b = "$dif_size"
count = {count}
at = "random"
drawn = "replication"

[analyses]                      # `difdb methods` lists others
{table_method} = {{ method = "{table_method}" }}
logistic_theta = {{ method = "logistic", match = "theta" }}
irt_score = {{ method = "irt_score" }}
"""
_SHARE_WITH_DIF = 0.1


class FittedItem(NamedTuple):
    name: str
    model: str
    a: float
    thresholds: Sequence[float]
    c: float


class FittedGroup(NamedTuple):
    name: str
    size: int
    mean: float
    sd: float
    skipped: float
    """The share of the items given to it that have no answer."""


class Calibration(NamedTuple):
    items: Sequence[FittedItem]
    groups: Sequence[FittedGroup]
    """The reference group first."""
    booklets: Sequence[Sequence[str]]
    notes: Sequence[str]


def design_text(calibration: Calibration, path: Path) -> str:
    items, groups, booklets, notes = calibration
    assumed = [*notes, "Ability is normal in each group, and the estimates are taken as true."]
    if any(group.skipped for group in groups):
        assumed.append("Responses are missing completely at random, at each group's own rate.")
    table_method = "mh" if all(len(item.thresholds) == 1 for item in items) else "mantel"
    listed = "".join(
        f"{number} = [{', '.join(map(_quoted, names))}]\n"
        for number, names in enumerate(booklets, 1)
    )
    return _TEMPLATE.format(
        name=name_for_file(path),
        assumed="\n".join(f"    {_quoted(sentence)}," for sentence in assumed),
        booklets=f"\n[booklets]\n{listed}" if booklets else "",
        items="\n".join(map(_item_line, items)),
        groups="\n\n".join(map(_group_table, _group_keys(groups), groups)),
        count=max(round(_SHARE_WITH_DIF * len(items)), 1),
        table_method="gmh" if len(groups) > 2 else table_method,
    )


def _item_line(item: FittedItem) -> str:
    line = f'item = {_quoted(item.name)}, model = "{item.model}", a = {item.a:.4g}'
    thresholds = ", ".join(f"{each:.4f}" for each in item.thresholds)
    line += f", b = {thresholds}" if len(item.thresholds) == 1 else f", thresholds = [{thresholds}]"
    if item.model == "3pl":
        line += f", c = {item.c:.4f}"
    return f"    {{ {line} }},"


def _group_keys(groups: Sequence[FittedGroup]) -> list[str]:
    """A focal group keeps its name if all can, and otherwise they are numbered."""
    keys = ["reference", *(group.name for group in groups[1:])]
    if len(set(keys)) == len(keys) and all(
        re.fullmatch(r"[A-Za-z][\w-]{0,39}", x, re.A) for x in keys
    ):
        return keys
    return ["reference", *(f"focal_{number}" for number in range(1, len(keys)))]


def _group_table(key: str, group: FittedGroup) -> str:
    heading = f"[groups.{key}]"
    lines = [
        heading if key == group.name else f"{heading:32}# {_quoted(group.name)}",
        f"size = {group.size}",
        f"ability = {{ mean = {group.mean:.4f}, sd = {group.sd:.4g} }}",
    ]
    if group.skipped:
        lines.append(f"missing = {{ rate = {group.skipped:.3g} }}")
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return tomli_w.dumps({"text": text}).removeprefix("text = ").rstrip("\n")
