"""The report of `analyze`: the flagged items, their curves by group, and every effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.datasets import DataSets
from difdb.model.table import RowByName, Table
from difdb.report.analyze_layout import item_tables, title_of, why_untested
from difdb.report.canvas import Plate, look_of
from difdb.report.curves import Curves, Point, Scale, curve_sets
from difdb.report.document import Block, CaptionedTable, Document, Heading, Paragraph
from difdb.report.dots import interval_rows
from difdb.report.wording import listing

_MOST_CURVES = 24
_MOST_EFFECTS = 100
_FEWEST_TO_MATCH_ON = 5
_PERSONS_FOR_A_POINT = 25
_Z = 1.959964


@dataclass(frozen=True)
class Analysed:
    title: str
    results: Table
    """What `analyze` gives."""
    data: DataSets
    group_names: Sequence[str]
    flag_rule: str
    """Such as "its p-value is at most 0.05"."""
    references: Sequence[str]


def item_document(analysed: Analysed) -> Document:
    results = analysed.results
    by_method = {title: list(rows) for title, rows in groupby(results, key=title_of)}
    blocks: list[Block] = [Heading(2, "Findings")]
    for title, rows in by_method.items():
        flagged = [row["item"] for row in rows if row["flagged"]]
        text = f"Flagged: {listing(flagged)}." if flagged else "No item is flagged."
        if untested := why_untested(rows):
            text += f" Not tested: {untested}."
        blocks.append(Paragraph(text, "finding", f"{title}."))
    rule = f"An item is flagged if {analysed.flag_rule}, or by a method's own rule if it has none."
    blocks += [Paragraph(rule), Heading(2, "Data and methods"), *map(Paragraph, results.notes)]
    if curves := _curves(analysed):
        blocks += [Heading(2, "The flagged items"), curves]
    effects = [_effects(*each, number) for number, each in enumerate(by_method.items(), 1)]
    if any(effects):
        blocks += [Heading(2, "Effects"), *filter(None, effects)]
    blocks.append(Heading(2, "Tables"))
    for title, table in item_tables(results, fit=False):
        blocks.append(CaptionedTable(f"{title}.", table))
    if analysed.references:
        blocks.append(Heading(2, "References"))
        blocks += [Paragraph(each, "reference") for each in sorted(set(analysed.references))]
    return Document(analysed.title, blocks)


def _curves(analysed: Analysed) -> Plate | None:
    names = analysed.data.item_names
    rows = [row for row in analysed.results if row["flagged"] and row["item"] in names]
    rows.sort(key=lambda row: row["p_value"] or 0)
    flagged = list(dict.fromkeys(row["item"] for row in rows))
    clean = ~np.isin(names, flagged)
    matched_on = "the items that no method flags"
    if clean.sum() < _FEWEST_TO_MATCH_ON:
        clean, matched_on = np.ones(len(names), bool), "the other items"
    data, group_names = _in_groups(analysed)
    panels = []
    for name in sorted(flagged[:_MOST_CURVES], key=names.index):
        item = names.index(name)
        others = clean & (np.arange(len(names)) != item)
        if points := observed_curves(data, group_names, item, others):
            levels = sorted({point.x for point in points})
            panels.append(Curves(points, levels, "Matching score (%)", name, is_continuous=True))
    if not panels:
        return None
    caption = (
        "Each flagged item's mean score in each group, as a share of its highest score, against "
        f"the share of points earned on {matched_on}. Bars are 95% intervals, which err on the "
        "wide side for polytomous items. Where the groups differ much in ability, their curves "
        "lie a little apart even without DIF, as an observed score matches imperfectly."
    )
    if len(flagged) > _MOST_CURVES:
        caption += f" These are the {_MOST_CURVES} of {len(flagged)} with the smallest p-values."
    looks = {name: look_of(place) for place, name in enumerate(group_names)}
    return Plate("curves", caption, curve_sets(panels, looks, Scale("Item score (%)", (-3, 103))))


def _in_groups(analysed: Analysed) -> tuple[DataSets, Sequence[str]]:
    """Without groups, persons are split by the first covariate: by its levels, or into thirds."""
    data = analysed.data
    if len(analysed.group_names) > 1 or not data.covariates:
        return data, analysed.group_names
    name = next(iter(data.covariates))
    values = data.covariates[name][0]
    if levels := data.covariate_levels.get(name):
        groups, names = values, [f"{name} = {level}" for level in levels]
    else:
        low, high = np.nanquantile(values, [1 / 3, 2 / 3])
        groups = np.searchsorted([low, high], values)
        names = [f"{name} up to {low:.4g}", f"{name} between", f"{name} above {high:.4g}"]
    codes = np.where(np.isnan(values), len(names), groups).astype(np.uint8)  # the last is not drawn
    return replace(data, groups=codes), names


def observed_curves(
    data: DataSets, group_names: Sequence[str], item: int, matching: Mask
) -> list[Point]:
    """A point for each group in each run of matching scores, in percent."""
    responses, highest = data.responses[0], data.categories - 1
    earned, possible = np.zeros((2, len(responses)))
    for other in np.flatnonzero(matching):
        earned += np.maximum(responses[:, other], 0)
        possible += (responses[:, other] >= 0) * highest[other]
    kept = (responses[:, item] >= 0) & (possible > 0)
    if not kept.any():
        return []
    x, y = earned[kept] / possible[kept], responses[kept, item] / highest[item]
    groups = data.groups[kept]
    weights = np.ones(len(x)) if data.weights is None else data.weights[kept]
    count = int(
        np.clip(np.bincount(groups)[: len(group_names)].min() // _PERSONS_FOR_A_POINT, 3, 10)
    )
    runs = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x)
    points = []
    for group, name in enumerate(group_names):
        own = groups == group
        points += _means(name, runs[own], x[own], y[own], weights[own])
    return points


def _means(name: str, runs: Indices, x: Floats, y: Floats, weights: Floats) -> list[Point]:
    points = []
    for run in np.unique(runs):
        w = weights[runs == run]
        place, mean = (np.average(values[runs == run], weights=w) for values in (x, y))
        shrink = _Z**2 * (w**2).sum() / w.sum() ** 2  # Wilson's interval at Kish's sample size
        centre = (mean + shrink / 2) / (1 + shrink)
        half = np.sqrt(shrink * mean * (1 - mean) + shrink**2 / 4) / (1 + shrink)
        points.append(Point(name, *(100 * np.array([place, mean, centre - half, centre + half]))))
    return points


def _effects(title: str, rows: Sequence[RowByName], number: int) -> Plate | None:
    known = [row for row in rows if row["effect"] is not None]
    if not known:
        return None
    shown = sorted(known, key=lambda row: -abs(row["effect"]))[:_MOST_EFFECTS]
    points = []
    for row in filter(shown.__contains__, known):
        effect, reach = row["effect"], _Z * (row["effect_se"] or 0)
        series = "flagged" if row["flagged"] else "not flagged"
        points.append(Point(series, row["item"], effect, effect - reach, effect + reach))
    looks: Mapping[str, Mapping[str, str]] = {
        "flagged": {"color": "#b03000", "marker": "s", "linestyle": "none"},
        "not flagged": {"color": "0.4", "marker": "o", "linestyle": "none"},
    }
    caption = f"The effect of each item by {title}"
    has_errors = any(row["effect_se"] for row in known)
    caption += ", with its 95% interval." if has_errors else ", which gives no standard error."
    if len(shown) < len(known):
        caption += f" These are the {len(shown)} largest of {len(known):,}."
    if len(known) < len(rows):
        caption += f" Items without a finite effect are left out ({len(rows) - len(known)})."
    scale = Scale.around("Effect", points, 0)
    return Plate(
        f"effects-{number}", caption, interval_rows(points, looks, scale, [*looks.items()])
    )
