"""A design's groups, their abilities and their missing responses, in prose."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from difdb.report.design_values import DesignValues
from difdb.report.wording import listing, percent, sentence


def person_sentences(values: DesignValues, design: Mapping[str, Any]) -> list[str]:
    def groups(named: Mapping[str, Any]) -> str:
        alike: dict[str, list[str]] = {}
        for name, group in named.items():
            describe = partial(_group, values, "population" not in design)
            alike.setdefault(values.sentences(group, describe), []).append(name)
        texts = []
        for text, names in alike.items():
            subject = f"the {listing(names)} group{'s' * (len(names) > 1)}"
            if text:
                texts.append(f"In {subject}, {text[0].lower()}{text[1:]}")
        return " ".join(texts)

    return [values.sentences(design.get("groups", {"reference": {}, "focal": {}}), groups)]


def _group(values: DesignValues, is_simulated: bool, group: Mapping[str, Any]) -> str:
    sentences = []
    if is_simulated:
        sentences.append(f"Ability followed {values.distribution(group.get('ability', {}))}.")
    if "from" in group:
        sentences.append(f"Persons came from the file's group {values.words(group['from'])}.")
    if "nuisance" in group:
        sentences.append(values.sentences(group["nuisance"], partial(_nuisance, values)))
    if "missing" in group:
        sentences.append(values.sentences(group["missing"], partial(_missing, values)))
    return " ".join(filter(None, sentences))


def _nuisance(values: DesignValues, nuisance: Mapping[str, Any]) -> str:
    wording = {"mean": "mean {}", "sd": "SD {}", "correlation": "a correlation of {} with ability"}
    stated = {"mean": 0, "sd": 1, "correlation": 0, **nuisance}
    return f"The nuisance trait had {listing(values.clauses(stated, wording))}."


def _missing(values: DesignValues, missing: Mapping[str, Any]) -> str:
    def chance(key: str) -> str:
        return values.words(missing[key], lambda each: percent(each, None))

    clauses = []
    items = f" to the items {values.words(missing['items'])}" if "items" in missing else ""
    if "rate" in missing:
        manner = "" if "wrong_rate" in missing else " completely at random"
        clauses.append(f"responses{items} were missing{manner} with a chance of {chance('rate')}")
    if "wrong_rate" in missing:
        clauses.append(
            f"a wrong response{items} was missing with a chance of {chance('wrong_rate')}"
        )
    if "unfinished" in missing:
        last = f"up to {values.words(missing['last'])} of " if "last" in missing else ""
        clauses.append(f"{chance('unfinished')} of persons left out {last}the last items")
    if missing.get("as_wrong"):
        scored = values.words(missing["as_wrong"], lambda x: "scored 0" if x else "left missing")
        clauses.append(f"these were {scored}")
    return sentence("; ".join(clauses))
