"""A design's groups, their traits and covariates, and their missing responses, in prose."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from difdb.report.design_values import DesignValues
from difdb.report.wording import listing, sentence


def person_sentences(values: DesignValues, design: Mapping[str, Any]) -> list[str]:
    def groups(named: Mapping[str, Any]) -> str:
        alike: dict[str, list[str]] = {}
        for name, group in named.items():
            describe = partial(_group, values, "population" not in design)
            alike.setdefault(values.sentences(group, describe), []).append(name)
        texts = []
        for text, names in alike.items():
            several = len(names) > 1 or {"count", "table"} & set(named[names[0]])
            if text:
                subject = f"the {listing(names)} group{'s' if several else ''}"
                texts.append(f"In {subject}, {text[0].lower()}{text[1:]}")
        return " ".join(texts)

    return [
        values.each_named(design.get("traits", {}), partial(_trait, values, "The")),
        values.each_named(design.get("covariates", {}), partial(_covariate, values)),
        values.sentences(design.get("groups", {"reference": {}, "focal": {}}), groups),
        values.sentences(design.get("clusters", {}), partial(_clusters, values)),
    ]


def _group(values: DesignValues, is_simulated: bool, group: Mapping[str, Any]) -> str:
    sentences = []
    if "table" in group:
        sentences.append("Sizes and abilities were those of a table in the design.")
    if is_simulated and ("ability" in group or "table" not in group):
        sentences.append(f"Ability followed {values.distribution(group.get('ability', {}))}.")
    if isinstance(group.get("size"), list | dict):
        sentences.append(f"The size of each was {values.of_items(group['size'])}.")
    wording = {
        "count": "There were {} of them.",
        "from": "Persons came from the file's group {}.",
        "booklets": "They were given the booklets {}.",
    }
    sentences += values.clauses(group, wording)
    own_trait = partial(_trait, values, "There the")
    if "nuisance" in group:
        sentences.append(values.sentences(group["nuisance"], partial(own_trait, "nuisance")))
    sentences.append(values.each_named(group.get("traits", {}), own_trait))
    sentences.append(values.each_named(group.get("covariates", {}), partial(_changed, values)))
    if "missing" in group:
        sentences.append(values.sentences(group["missing"], partial(_missing, values)))
    return " ".join(filter(None, sentences))


def _correlations(values: DesignValues, part: Mapping[str, Any]) -> list[str]:
    def words(named: Mapping[str, Any]) -> str:
        return listing(f"{values.words(size)} with {name}" for name, size in named.items())

    given = part.get("correlations")
    return [f"a correlation of {values.words(given, words)}"] if given else []


def _trait(values: DesignValues, start: str, name: str, trait: Mapping[str, Any]) -> str:
    wording = {"mean": "mean {}", "sd": "SD {}", "correlation": "a correlation of {} with ability"}
    if start == "The":
        trait = {"mean": 0, "sd": 1, "correlation": 0, **trait}
    if not (clauses := values.clauses(trait, wording) + _correlations(values, trait)):
        return ""
    text = f"{start} trait {name} had {listing(clauses)}."
    if trait.get("nuisance"):
        text += " The test was not meant to measure it, so a difference in it counted as DIF."
    return text


def _covariate(values: DesignValues, name: str, covariate: Mapping[str, Any]) -> str:
    has_levels = "levels" in covariate or "shares" in covariate
    clauses = []
    if "formula" in covariate:
        formula = values.words(covariate["formula"])
        if re.search(r"\bnoise\b", formula):
            formula += f", where noise followed {values.distribution(covariate)}"
        clauses.append(f"was {formula}")
    elif not has_levels:
        clauses.append(f"followed {values.distribution(covariate)}")
    if has_levels:
        clauses.append(_levels(values, covariate))
    clauses += [f"had {each}" for each in _correlations(values, covariate)]
    unit = (
        "at its levels" if has_levels and isinstance(covariate.get("ability"), list) else "per SD"
    )
    effects = {
        "ability": f"shifted mean ability by {{}} {unit}",
        "ability_sd_ratio": "multiplied the SD of ability by {}",
    }
    text = f"The covariate {name} {listing(clauses + values.clauses(covariate, effects))}."
    if covariate.get("per") == "cluster":
        text += " It had one value in each cluster."
    if "cuts_groups" in covariate:
        order = values.words(covariate["cuts_groups"])
        text += f" Persons were sorted by it in {order} order, and so cut into the groups."
    if covariate.get("hidden"):
        text += (
            f" It was {values.choice(covariate['hidden'], 'hidden from', 'known to')} the methods."
        )
    return text


def _levels(values: DesignValues, covariate: Mapping[str, Any]) -> str:
    kind = values.words(covariate.get("kind", "ordinal" if "formula" in covariate else "nominal"))

    def levels(given: Any) -> str:
        if isinstance(given, list):
            return f"the {kind} levels {values.words(given)}"
        return f"{given} {kind} levels"

    text = (
        f"had {values.words(covariate['levels'], levels)}"
        if "levels" in covariate
        else f"had {kind} levels"
    )
    if "shares" in covariate:
        return f"{text} in the proportions {values.words(covariate['shares'])}"
    return f"{text} of equal size"


def _changed(values: DesignValues, name: str, covariate: Mapping[str, Any]) -> str:
    if "shares" in covariate:
        return (
            f"There the levels of {name} had the proportions {values.words(covariate['shares'])}."
        )
    if "distribution" in covariate:
        return f"There {name} followed {values.distribution(covariate)}."
    changes = (f"{'SD' if key == 'sd' else key} {values.words(x)}" for key, x in covariate.items())
    return f"There {name} had {listing(changes)}." if covariate else ""


def _clusters(values: DesignValues, clusters: Mapping[str, Any]) -> str:
    if not clusters:
        return ""
    place = values.choice(clusters.get("mixed", False), "across the groups", "within each group")
    return (
        f"Persons came in clusters of {values.words(clusters['size'])} {place}, with an intraclass "
        f"correlation of ability of {values.words(clusters.get('icc', 0))}."
    )


def _missing(values: DesignValues, missing: Mapping[str, Any]) -> str:
    def chance(key: str) -> str:
        return values.share(missing[key])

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
        scored = values.choice(missing["as_wrong"], "scored 0", "left missing")
        clauses.append(f"these were {scored}")
    return sentence("; ".join(clauses))
