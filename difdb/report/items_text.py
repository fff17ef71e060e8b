"""A design's items and their DIF, in prose."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from difdb.model.stored import count_of
from difdb.report.design_values import DRAWN, DesignValues
from difdb.report.wording import listing, number, sentence

_PARAMETERS = {
    "a": "slope",
    "b": "difficulty",
    "d": "intercept",
    "c": "lower asymptote",
    "u": "upper asymptote",
    "testlet_sd": "SD of the testlet effect",
    "thresholds": "thresholds",
    "intercepts": "step intercepts",
    "a_difference": "focal change of slope",
    "b_difference": "focal change of difficulty",
}
MODELS = {
    "1pl": "the one-parameter logistic model",
    "2pl": "the two-parameter logistic model",
    "3pl": "the three-parameter logistic model",
    "4pl": "the four-parameter logistic model",
    "grm": "the graded response model",
    "gpcm": "the generalized partial credit model",
    "mixed": "a mixture of item response models",
}
_STEPS = ("thresholds", "intercepts")
_PLACES = {
    "first": "at the start of",
    "last": "at the end of",
    "spread": "evenly spread over",
    "random": "chosen at random from",
}


def test_sentences(values: DesignValues, test: Mapping[str, Any]) -> str:
    if "blocks" not in test:
        return _block(values, "the test", test)
    return values.each_named(
        test["blocks"], lambda x, block: _block(values, f"the block {x}", block)
    )


def booklet_sentences(values: DesignValues, booklets: Mapping[str, Any]) -> str:
    if booklets.keys() == {"parts", "first"}:
        return (
            f"The test was cut into {values.words(booklets['parts'])} parts, and each person got "
            f"one of as many booklets: the first had the parts {values.words(booklets['first'])}, "
            "and each next one moved them on by one."
        )
    contents = (f"{name} ({values.words(each)})" for name, each in booklets.items())
    return f"Each person got one of the booklets {listing(contents)}."


def _name_of(key: str) -> str | None:
    """Of a parameter, which may be on a further trait, as speed_a is."""
    trait, _, letter = key.rpartition("_")
    if key not in _PARAMETERS and trait and letter in ("a", "b", "d"):
        return f"{_PARAMETERS[letter]} on the trait {trait}"
    return _PARAMETERS.get(key)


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
    if sentences == [f"The test had {count}."]:  # which has been said
        sentences = []
    parameters = []
    for key, value in block.items():
        if key in _STEPS:
            parameters.append(f"the {_name_of(key)} were {values.words(value)}")
        elif name := _name_of(key):
            parameters.append(f"the {name} was {values.of_items(value)}")
    structure = {
        "trait": "the items measured {}",
        "testlet_size": "each run of {} items was a testlet",
    }
    parameters += values.clauses(block, structure)
    if "model" in block and subject != "the test":
        parameters.append(f"the model was {values.words(block['model'], MODELS.__getitem__)}")
    if "compensatory" in block:
        kind = values.choice(block["compensatory"], "compensatory", "noncompensatory")
        parameters.append(f"the items were {kind}")
    sentences.append(sentence("; ".join(parameters)))
    if "drawn" in block:
        sentences.append(f"Items were drawn {values.words(block['drawn'], DRAWN.__getitem__)}.")
    return " ".join(filter(None, sentences))


def _rows(table: Any) -> str:
    return count_of(len(table), "item") if isinstance(table, list) else "items"


def _grid(values: DesignValues) -> Any:
    def words(grid: Mapping[str, Any]) -> str:
        return listing(f"{_name_of(key)} ({values.words(each)})" for key, each in grid.items())

    return words


def dif_sentences(values: DesignValues, entries: list[Any]) -> str:
    return " ".join(values.sentences(entry, partial(_entry, values)) for entry in entries)


def _entry(values: DesignValues, entry: Mapping[str, Any]) -> str:
    changes = "; ".join(_changes(values, entry))
    sentences = [sentence(f"for {_chosen_items(values, entry)}, {_whom(values, entry)}, {changes}")]
    cells = {
        "cell_count": "Only {} combinations of these items and groups were changed, at random.",
        "groups_per_item": "Each item was changed in {} of these groups, chosen at random.",
        "items_per_group": "In each group, {} of these items were changed, chosen at random.",
    }
    sentences += values.clauses(entry, cells)
    if "cell_share" in entry:
        sentences.append(cells["cell_count"].format(f"{values.share(entry['cell_share'])} of the"))
    if entry.get("balanced"):
        when = values.choice(entry["balanced"], "the opposite", "the same")
        sentences.append(f"Every second item had {when} change.")
    if "drawn" in entry:
        sentences.append(f"This was drawn {values.words(entry['drawn'], DRAWN.__getitem__)}.")
    return " ".join(sentences)


def _whom(values: DesignValues, entry: Mapping[str, Any]) -> str:
    def groups(given: Any) -> str:
        if given == "all":
            return "in every group"
        return f"in the group{'s' * (len(given) > 1)} {values.words(given)}"

    def levels(when: Mapping[str, Any]) -> str:
        def either(given: Any) -> str:
            return listing(map(values.words, given if isinstance(given, list) else [given]), "or")

        return listing(f"{name} {values.words(each, either)}" for name, each in when.items())

    parts = [values.words(entry["groups"], groups)] if "groups" in entry else []
    if "when" in entry:
        parts.append(f"for persons with {values.words(entry['when'], levels)}")
    if "along" in entry:
        along = values.words(entry["along"])
        if "cut" in entry:
            parts.append(f"for persons with {along} above {values.words(entry['cut'])}")
        elif "quantile" in entry:
            quantile = values.words(entry["quantile"])
            parts.append(f"for persons above the {quantile} quantile of {along}")
        else:
            parts.append(f"for each SD of {along} from its mean")
    return " ".join(parts) or "in each focal group"


def _chosen_items(values: DesignValues, entry: Mapping[str, Any]) -> str:
    whole = f"the block {values.words(entry['block'])}" if "block" in entry else "the test"
    place = values.words(entry.get("at", "first"), _PLACES.__getitem__)
    if "items" in entry:
        return values.words(entry["items"], partial(_listed_items, values))
    if "count" in entry:
        items = "item" if entry["count"] == 1 else "items"
        return f"{values.words(entry['count'])} {items} {place} {whole}"
    if "share" in entry:
        return f"{values.share(entry['share'])} of the items, {place} {whole}"
    if "changes" in entry:
        return f"some items of {whole}"
    return f"the items of {whole}"


def _listed_items(values: DesignValues, items: list[Any]) -> str:
    return f"item{'s' * (len(items) > 1)} {values.words(items)}" if items else "no item"


def _changes(values: DesignValues, entry: Mapping[str, Any]) -> list[str]:
    changes = []
    if "table" in entry:
        changes.append("the parameters were those of a table in the design")
    if "changes" in entry:
        changes.append("the parameters changed by the amounts of a table in the design")
    for key in sorted(entry, key=lambda key: not key.endswith("_ratio")):  # ratios apply first
        parameter = key.removesuffix("_ratio").removeprefix("shared_")
        verb = "multiplied" if key.endswith("_ratio") else "shifted"
        everywhere = ", as in every other group" if key.startswith("shared_") else ""
        if parameter in _STEPS:
            changes.append(f"the {_name_of(parameter)} were {verb} by {values.words(entry[key])}")
        elif name := _name_of(parameter):
            changes.append(f"the {name} was {verb} by {_amount(values, entry[key])}{everywhere}")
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
