"""Factors in the options of analyses.

A factor that only analyses use gives an analysis for each level, and all see the same data. Where a
factor also shapes the data, the option follows it from condition to condition.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from difdb.design import language
from difdb.design.analyses import check_analyses
from difdb.design.crossing import list_cells
from difdb.design.drafts import Draft
from difdb.design.factors import FACTOR_REFERENCE, Factors, Labels
from difdb.design.validation import validate
from difdb.errors import InputError
from difdb.model.analysis_names import name_with_levels
from difdb.model.stored import describe_labels
from difdb.model.study import Analysis

_MOST_ANALYSES = 1000


def expand_analyses(design: dict[str, Any]) -> dict[str, Any]:
    """Give the design as if its author had written out an analysis for each level."""
    if "$" not in str(design["analyses"]):
        return design
    _check_tables(design)
    factors = Factors(design.get("factors", {}))
    used = {
        name: factors.used_by(table, f"analyses.{name}")
        for name, table in design["analyses"].items()
    }
    crossing = validate(language.Crossing, design.get("crossing", {}), "crossing")
    own = set().union(*used.values()) - _factors_of_data(design, factors, crossing)
    levels = {name: each for name, each in factors.levels.items() if name in own}
    of_analyses, of_data = _split_crossing(design.get("crossing", {}), own)
    cells = list_cells(Factors(levels), language.Crossing(**of_analyses))
    variants = {name: _variants(name, cells, names & own) for name, names in used.items()}
    analyses = {}
    for name, table in design["analyses"].items():
        for title, labels in variants[name].items():
            if title in analyses:
                raise InputError(f"Two analyses would be called {title}. Rename one, or its level.")
            analyses[title] = {
                key: _fill(factors, value, labels, f"analyses.{name}.{key}")
                for key, value in table.items()
            }
    if len(analyses) > _MOST_ANALYSES:
        raise InputError(
            f"The factors make {len(analyses):,} analyses, and {_MOST_ANALYSES:,} is the most."
        )
    rules = _rule_variants(design.get("rules", {}), variants, cells)
    expanded = design | {
        "factors": {name: x for name, x in design.get("factors", {}).items() if name not in own},
        "crossing": of_data,
        "analyses": analyses,
        "rules": _expand_rules(design.get("rules", {}), rules, variants),
    }
    expanded["labels"] = _expand_labels(design.get("labels", {}), variants | rules, own)
    for key in "factors", "crossing", "rules", "labels":
        if not expanded[key]:
            del expanded[key]
    return expanded


def _check_tables(design: dict[str, Any]) -> None:
    validate(dict[str, dict[str, Any]], design["analyses"], "analyses")
    given = {key: design[key] for key in ("factors", "rules", "labels") if key in design}
    stand_in = {"name": "x", "seed": 0, "analyses": {"x": {"method": "x"}}}
    validate(language.Fixed, stand_in | given, "")


def _factors_of_data(
    design: dict[str, Any], factors: Factors, crossing: language.Crossing
) -> set[str]:
    """Those that the data use, and those that the crossing ties to them."""
    found: set[str] = set()
    for key in language.VARYING:
        found |= factors.used_by(design.get(key), key)
    for override in crossing.replications:
        found |= set(override.where)
    ties = [*crossing.together, *crossing.exclude, [x for each in crossing.scenarios for x in each]]
    for _ in ties:
        for names in ties:
            if found.intersection(names):
                found.update(names)
    return found


def _split_crossing(
    crossing: dict[str, Any], own: set[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    of_analyses: dict[str, Any] = {}
    of_data: dict[str, Any] = {}
    for key, entries in crossing.items():
        for entry in entries:
            part = of_analyses if key != "replications" and own.intersection(entry) else of_data
            part.setdefault(key, []).append(entry)
    return of_analyses, of_data


def _variants(name: str, cells: Sequence[Labels], factors: set[str]) -> dict[str, Labels]:
    """By name, such as mh.purify-true."""
    variants: dict[str, Labels] = {}
    for cell in cells:
        labels = {factor: label for factor, label in cell.items() if factor in factors}
        title = name_with_levels(name, labels)
        if variants.setdefault(title, labels) != labels:
            raise InputError(f"Two analyses would be called {title}. Give their levels labels.")
    return variants


def _fill(factors: Factors, value: Any, labels: Labels, key: str) -> Any:
    used = factors.used_by(value, key)
    if key.endswith(".truth") and not used & labels.keys():
        return value  # its expressions read the factors of the data for themselves
    if used <= labels.keys():
        return factors.fill(value, labels)
    is_whole = isinstance(value, str) and re.match(FACTOR_REFERENCE, value)
    if not is_whole or used & labels.keys() or key.endswith((".method", ".per_group", ".keep")):
        raise InputError(
            f"{key} uses {min(used - labels.keys())}, which also shapes the data. Only a whole "
            'option can follow such a factor, as in anchors = "$anchors". Use a factor of its own.'
        )
    return {"factor": value[1:]}


def _rule_variants(
    rules: Mapping[str, Any], variants: Mapping[str, dict[str, Labels]], cells: Sequence[Labels]
) -> dict[str, dict[str, Labels]]:
    found = {}
    for name, rule in rules.items():
        factors: set[str] = set()
        for members in rule.values():
            for member in members:
                factors.update(*variants.get(member, {}).values())
        found[name] = _variants(name, cells, factors)
    return found


def _expand_rules(
    rules: Mapping[str, Any],
    rule_variants: Mapping[str, dict[str, Labels]],
    variants: Mapping[str, dict[str, Labels]],
) -> dict[str, Any]:
    """A rule combines those variants of its members that have the same levels."""
    expanded = {}
    for name, rule in rules.items():
        for title, labels in rule_variants[name].items():
            expanded[title] = {
                key: [_variant_at(member, variants, labels) for member in members]
                for key, members in rule.items()
            }
    return expanded


def _variant_at(name: str, variants: Mapping[str, dict[str, Labels]], labels: Labels) -> str:
    for title, own in variants.get(name, {}).items():
        if own.items() <= labels.items():
            return title
    return name


def _expand_labels(
    printed: Mapping[str, Any], variants: Mapping[str, dict[str, Labels]], own: set[str]
) -> dict[str, Any]:
    """An analysis is printed with the printed names of its factors and levels."""
    factors, levels = printed.get("factors", {}), printed.get("levels", {})
    analyses = dict(printed.get("analyses", {}))
    for name, of_analysis in variants.items():
        if name in of_analysis:
            continue
        stem = analyses.pop(name, None)
        for title, labels in of_analysis.items():
            if stem or labels.keys() & {*factors, *levels}:
                shown = {
                    factors.get(factor, factor): levels.get(factor, {}).get(label, label)
                    for factor, label in labels.items()
                }
                analyses.setdefault(title, f"{stem or name} ({describe_labels(shown)})")
    expanded = {
        **printed,
        "factors": {name: x for name, x in factors.items() if name not in own},
        "levels": {name: x for name, x in levels.items() if name not in own},
        "analyses": analyses,
    }
    return {key: value for key, value in expanded.items() if value}


def factors_followed(design: dict[str, Any]) -> set[str]:
    """The factors that options follow, in a design whose analyses are expanded."""
    followed = set()
    for table in design["analyses"].values():
        for reference in Analysis("", "", table, "").following.values():
            followed.add(reference.partition(".")[0])
    return followed


def options_at(analysis: Analysis, factors: Factors, labels: Labels) -> Analysis:
    """Give the analysis as it runs in one cell."""
    values = {}
    for key, reference in analysis.following.items():
        factors.used_by(f"${reference}", f"analyses.{analysis.name}.{key}")
        values[key] = factors.fill(f"${reference}", labels)
    return replace(analysis, options={**analysis.options, **values}) if values else analysis


def check_following(
    analyses: Sequence[Analysis], factors: Factors, cells: Sequence[Labels], drafts: Sequence[Draft]
) -> None:
    """Check each cell's options. Cells with the same data run once, and so need the same ones."""
    for analysis in analyses:
        if not analysis.following:
            continue
        first: dict[str, tuple[Labels, str]] = {}
        drafts_by_options: dict[str, tuple[Analysis, list[Draft]]] = {}
        for labels, draft in zip(cells, drafts, strict=True):
            in_cell = options_at(analysis, factors, labels)
            options = json.dumps(in_cell.options)
            drafts_by_options.setdefault(options, (in_cell, []))[1].append(draft)
            other, known = first.setdefault(draft.key, (labels, options))
            if known != options:
                raise InputError(
                    f"The cells with {describe_labels(other)} and with {describe_labels(labels)} "
                    f"have the same data, and would give {analysis.name} different options. Leave "
                    "one out with crossing.exclude, or give the option a factor of its own."
                )
        for in_cell, alike in drafts_by_options.values():
            check_analyses([in_cell], alike)
