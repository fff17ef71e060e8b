"""A design's items and their DIF, in prose."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from difdb.model.stored import count_of
from difdb.report.design_values import DRAWN, DesignValues
from difdb.report.wording import listing, number, percent, sentence

_PARAMETERS = {
    "a": "slope",
    "b": "difficulty",
    "d": "intercept",
    "c": "lower asymptote",
    "nuisance_a": "slope on the nuisance trait",
    "thresholds": "set of thresholds",
    "a_difference": "focal change of slope",
    "b_difference": "focal change of difficulty",
}
_PLACES = {
    "first": "at the start of",
    "last": "at the end of",
    "spread": "evenly spread over",
    "random": "chosen at random from",
}


def test_sentences(values: DesignValues, test: Mapping[str, Any]) -> str:
    if "blocks" not in test:
        return _block(values, "the test", test)

    def blocks(named: Mapping[str, Any]) -> str:
        return " ".join(
            values.sentences(block, partial(_block, values, f"the block {name}"))
            for name, block in named.items()
        )

    return values.sentences(test["blocks"], blocks)


def _block(values: DesignValues, subject: str, block: Mapping[str, Any]) -> str:
    count = f"{values.words(block['count'])} items" if "count" in block else "items"
    count = count.replace("1 items", "1 item") if block.get("count") == 1 else count
    if "grid" in block:
        source = f"had an item for each combination of {values.words(block['grid'], _grid(values))}"
        source += f", cut to the first {count}" if "count" in block else ""
    elif "bank" in block:
        source = f"had {count} sampled from a bank of {values.words(block['bank'], _rows)}"
    elif "items" in block:
        source = f"took its parameters from a table of {values.words(block['items'], _rows)}"
        source += f", cut to the first {count}" if "count" in block else ""
    else:
        source = f"had {count}"
    further = {"copies": "in {} copies", "forms": "dealt at random into {} forms"}
    sentences = [sentence(", ".join([f"{subject} {source}", *values.clauses(block, further)]))]
    parameters = []
    for key, name in _PARAMETERS.items():
        if key == "thresholds" and key in block:
            parameters.append(f"the thresholds were {values.words(block[key])}")
        elif key in block:
            parameters.append(f"the {name} was {values.of_items(block[key])}")
    sentences.append(sentence("; ".join(parameters)))
    if "drawn" in block:
        sentences.append(f"Items were drawn {values.words(block['drawn'], DRAWN.__getitem__)}.")
    return " ".join(filter(None, sentences))


def _rows(table: Any) -> str:
    return count_of(len(table), "item") if isinstance(table, list) else "items"


def _grid(values: DesignValues) -> Any:
    def words(grid: Mapping[str, Any]) -> str:
        return listing(f"{_PARAMETERS[key]} ({values.words(each)})" for key, each in grid.items())

    return words


def dif_sentences(values: DesignValues, entries: list[Any]) -> str:
    return " ".join(values.sentences(entry, partial(_entry, values)) for entry in entries)


def _entry(values: DesignValues, entry: Mapping[str, Any]) -> str:
    groups = "each focal group"
    if "groups" in entry:
        groups = f"the group{'s' * (len(entry['groups']) > 1)} {values.words(entry['groups'])}"
    changes = "; ".join(_changes(values, entry))
    sentences = [sentence(f"for {_chosen_items(values, entry)}, in {groups}, {changes}")]
    if entry.get("balanced"):
        when = values.words(entry["balanced"], lambda x: "the opposite" if x else "the same")
        sentences.append(f"Every second item had {when} change.")
    if "drawn" in entry:
        sentences.append(f"This was drawn {values.words(entry['drawn'], DRAWN.__getitem__)}.")
    return " ".join(sentences)


def _chosen_items(values: DesignValues, entry: Mapping[str, Any]) -> str:
    whole = f"the block {values.words(entry['block'])}" if "block" in entry else "the test"
    place = values.words(entry.get("at", "first"), _PLACES.__getitem__)
    if "items" in entry:
        return values.words(entry["items"], partial(_listed_items, values))
    if "count" in entry:
        items = "item" if entry["count"] == 1 else "items"
        return f"{values.words(entry['count'])} {items} {place} {whole}"
    if "share" in entry:
        share = values.words(entry["share"], lambda each: percent(each, None))
        return f"{share} of the items, {place} {whole}"
    return f"the items of {whole}"


def _listed_items(values: DesignValues, items: list[Any]) -> str:
    return f"item{'s' * (len(items) > 1)} {values.words(items)}" if items else "no item"


def _changes(values: DesignValues, entry: Mapping[str, Any]) -> list[str]:
    changes = []
    if "table" in entry:
        changes.append("the parameters were those of a table in the design")
    for key, name in _PARAMETERS.items():
        for suffix, verb in (("_ratio", "multiplied"), ("", "shifted")):
            if key == "thresholds" and key + suffix in entry:
                changes.append(f"the thresholds were {verb} by {values.words(entry[key + suffix])}")
            elif key + suffix in entry:
                changes.append(f"the {name} was {verb} by {_amount(values, entry[key + suffix])}")
    if "shared_nuisance_a" in entry:
        amount = _amount(values, entry["shared_nuisance_a"])
        changes.append(f"the slope on the nuisance trait rose by {amount}, as in every group")
    if "area" in entry:
        changes.append(_area(values, entry))
    if "p_difference" in entry:
        amount = _amount(values, entry["p_difference"])
        changes.append(f"the difficulty was moved until the p-value difference was {amount}")
    return changes


def _amount(values: DesignValues, given: Any) -> str:
    return values.of_items(given).replace("drawn from", "a value drawn from")


def _area(values: DesignValues, entry: Mapping[str, Any]) -> str:
    """The sign of an area says in which direction the parameter moves."""
    name = values.words(entry.get("by", "b"), _PARAMETERS.__getitem__)
    areas = values.numbers(entry["area"])
    verb, size = "raised", values.of_items(entry["area"])
    if areas and max(areas) <= 0:
        verb, size = "lowered", values.of_items(entry["area"], lambda each: number(abs(each)))
    elif not areas or min(areas) < 0:
        verb = "raised (or, for a negative value, lowered)"
    return f"the {name} was {verb} until the unsigned area between the curves was {size}"
