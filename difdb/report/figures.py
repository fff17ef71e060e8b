"""Which figures a study has, and what their captions say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import hypot
from typing import Any

from difdb.model.items import DIF_TYPES
from difdb.model.table import RowByName
from difdb.report.canvas import Look, PanelSet, Plate, look_of
from difdb.report.checks import null_panels, scatter_panels
from difdb.report.curves import HOLLOW, Curves, Point, Scale, curve_sets
from difdb.report.dots import interval_rows, swarm_rows
from difdb.report.findings import Findings, Split
from difdb.report.formats import display
from difdb.report.wording import ALPHA, listing
from difdb.stats.bradley import band
from difdb.summarize.reproduction import Reproduction

SIZE_ADJUSTED = "size-adjusted"
_NAMES = {"detection": "detection", "false_positive": "false-positives"}
_SUBJECTS = {
    "detection": "Power",
    "false_positive": "Type I error",
    "fdr": "False discovery rate",
    "auc": "Area under the ROC curve",
    "all_right": "Data sets with every flag right",
    SIZE_ADJUSTED: "Size-adjusted power",
}
_SIZES = {"p_difference": "Absolute p-value difference", "unsigned_area": "Unsigned area"}
_BARS = "Bars are 95% intervals."


def rate_plates(findings: Findings) -> Iterator[Plate]:
    for make in (_margins, _crossed, _groups, _measures, _conditions, _sizes, _null, _published):
        yield from make(findings)


def subject_of(kind: str) -> str:
    return _SUBJECTS.get(kind, kind)


def _looks_of(findings: Findings) -> dict[str, Look]:
    """By printed name."""
    names = [each.name for each in findings.study.analyses]
    names += [each.name for each in findings.study.rules]
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    shown = dict.fromkeys([*findings.overall.column("analysis"), *names])
    return {
        findings.names.analysis(name): look_of(places.setdefault(name, len(places)))
        for name in shown
    }


def split_curves(
    findings: Findings,
    by: Sequence[str],
    rows: Sequence[RowByName],
    point_of: Callable[[RowByName, Any], Point],
    scale: Scale,
) -> list[PanelSet]:
    """The last column of `by` along the axis, in a panel for each value of the others."""
    if not by:
        points = [point_of(row, findings.names.analysis(row["analysis"])) for row in rows]
        legend = [HOLLOW] if any(point.hollow for point in points) else []
        return interval_rows(points, _looks_of(findings), scale, legend)
    *facets, along = by
    by_panel: dict[str, list[Point]] = {}
    for row in rows:
        title = "\n".join(findings.level(facet, row[facet]) for facet in facets)
        by_panel.setdefault(title, []).append(point_of(row, row[along]))
    levels = _distinct(rows, along)
    panels = [_curves(findings, along, levels, own, title) for title, own in by_panel.items()]
    columns = None
    if len(facets) > 1 and len(across := _distinct(rows, facets[-1])) <= 4:
        columns = len(across)
    return curve_sets(panels, _looks_of(findings), scale, columns)


def split_words(findings: Findings, split: Split) -> str:
    """What a figure or table is split by, and what it averages over."""
    if not split.by:
        return f", averaged over {findings.conditions}"
    *facets, along = map(findings.names.factor, split.by)
    words = f" by {along}" + (f", for each {listing(facets)}" if facets else "")
    if others := [name for name in findings.varied if name not in split.by]:
        words += f", averaged over {listing(map(findings.names.factor, others))}"
    if findings.where:
        words += f", where {' and '.join(findings.where)}"
    if split.is_joined:
        words += f". Neighbouring levels of {along} are averaged, and shown at their mean"
    return words


def _curves(
    findings: Findings, column: str, levels: Sequence[Any], points: Sequence[Point], title: str = ""
) -> Curves:
    printed = {level: findings.names.level(column, level) for level in levels}
    return Curves(points, levels, findings.names.factor(column), title, printed)


def _distinct(rows: Sequence[RowByName], column: str) -> list[Any]:
    return list(dict.fromkeys(row[column] for row in rows))


def _is_unearned(row: RowByName) -> bool:
    """Detection is no evidence of power where the same analysis flags too many sound items."""
    return bool(row["kind"] == "detection" and row.get("bradley") == "inflated")


def _in_percent(findings: Findings) -> Callable[[RowByName, Any], Point]:
    def point_of(row: RowByName, x: Any) -> Point:
        rate, low, high = (100 * row[name] for name in ("rate", "ci_low", "ci_high"))
        name = findings.names.analysis(row["analysis"])
        return Point(name, x, rate, low, high, _is_unearned(row))

    return point_of


def _alpha_of(rows: Sequence[RowByName]) -> float | None:
    return next((row["alpha"] for row in rows if row["alpha"]), None)


def _scale(rows: Sequence[RowByName], kind: str, end: str = "ci_high") -> Scale:
    """All of the range, but for Type I error only the band and every interval."""
    title = f"{subject_of(kind)} (%)"
    if kind != "false_positive":
        return Scale(title, (-3, 104))
    alpha = _alpha_of(rows)
    top = 100 * max(2 * (alpha or 0.005), *(row[end] for row in rows))
    if not alpha:
        return Scale(title, (-0.03 * top, 1.04 * top))
    low, high = band(100 * alpha, "liberal")
    return Scale(title, (-0.03 * top, 1.04 * top), 100 * alpha, (low, high))


def _caption(
    findings: Findings, rows: Sequence[RowByName], kind: str, what: str, marks: str = _BARS
) -> str:
    alpha = _alpha_of(rows)
    at = f" at {ALPHA} = {display(alpha)}" if alpha else ""
    sentences = [f"{subject_of(kind)}{at}{what}.", marks]
    if alpha and kind == "false_positive":
        low, high = (display(100 * each) for each in band(alpha, "liberal"))
        sentences.append(f"The grey band is Bradley's liberal criterion, {low}% to {high}%.")
    if alpha and (own := _distinct([row for row in rows if not row["alpha"]], "analysis")):
        names = listing(map(findings.names.analysis, own))
        sentences.append(f"Without a p-value, and so without a level: {names}.")
    if not findings.is_finished:
        sentences.append("The study is unfinished.")
    return " ".join(sentences)


def _split_plate(
    findings: Findings, name: str, split: Split, kind: str, subject: str | None = None
) -> Iterator[Plate]:
    if rows := findings.rows(split.rates, kind):
        scale = _scale(rows, subject or kind)
        caption = _caption(findings, rows, subject or kind, split_words(findings, split))
        yield Plate(
            name, caption, split_curves(findings, split.by, rows, _in_percent(findings), scale)
        )


def _margins(findings: Findings) -> Iterator[Plate]:
    point_of = _in_percent(findings)
    for kind, name in _NAMES.items():
        panels, shown, splits = [], [], []
        for split in findings.margins:
            [factor], rows = split.by, findings.rows(split.rates, kind)
            if len(levels := _distinct(rows, factor)) > 1:
                points = [point_of(row, row[factor]) for row in rows]
                panels.append(_curves(findings, factor, levels, points))
                shown += rows
                splits.append(split)
        if len(splits) <= 1:
            only = splits[0] if splits else Split((), findings.overall)
            yield from _split_plate(findings, name, only, kind)
            continue
        what = f" by each factor, averaged over the others in {findings.conditions}"
        if joined := [findings.names.factor(each.by[0]) for each in splits if each.is_joined]:
            what += f". Neighbouring levels of {listing(joined)} are averaged"
        sets = curve_sets(panels, _looks_of(findings), _scale(shown, kind))
        yield Plate(name, _caption(findings, shown, kind, what), sets)


def _crossed(findings: Findings) -> Iterator[Plate]:
    if findings.crossed:
        for kind, name in _NAMES.items():
            yield from _split_plate(findings, f"{name}-crossed", findings.crossed, kind)


def _groups(findings: Findings) -> Iterator[Plate]:
    if findings.by_group:
        for kind, name in _NAMES.items():
            yield from _split_plate(findings, f"{name}-by-group", findings.by_group, kind)


def _measures(findings: Findings) -> Iterator[Plate]:
    for name, split in findings.measures.items():
        kind = "detection" if name == SIZE_ADJUSTED else name
        yield from _split_plate(findings, name, split, kind, name)


def _conditions(findings: Findings) -> Iterator[Plate]:
    rows = findings.rows(findings.by_condition, "false_positive")
    if len(_distinct(rows, "condition_id")) > 1:
        point_of, points = _in_percent(findings), []
        for row in rows:
            is_outside = row["bradley"] in ("inflated", "conservative")
            points.append(point_of(row, None)._replace(hollow=is_outside))
        order = list(_looks_of(findings))
        points.sort(key=lambda point: order.index(point.series))
        what = f" in each of {findings.conditions}"
        caption = _caption(findings, rows, "false_positive", what, "Each point is a condition.")
        yield Plate(
            "conditions", caption, swarm_rows(points, _scale(rows, "false_positive", "rate"))
        )


def _sizes(findings: Findings) -> Iterator[Plate]:
    by_size = findings.by_size
    if not by_size or not (rows := findings.rows(by_size.rates, "detection")):
        return
    column, point_of = by_size.column, _in_percent(findings)
    rows = [row for row in rows if row[column] is not None]
    if len({(row["dif_type"], row[column]) for row in rows}) < 2:
        return
    panels = []
    for dif_type in DIF_TYPES:
        if points := [point_of(row, row[column]) for row in rows if row["dif_type"] == dif_type]:
            curves = Curves(points, _distinct(rows, column), _SIZES[column], f"{dif_type} DIF")
            panels.append(replace(curves, is_continuous=True))
    what = (
        f" against each item's true {_SIZES[column].lower()}, to the nearest {by_size.step:g}, "
        f"averaged over those of {findings.conditions} that have such items"
    )
    sets = curve_sets(panels, _looks_of(findings), _scale(rows, "detection"))
    yield Plate("effect-size", _caption(findings, rows, "detection", what), sets)


def _null(findings: Findings) -> Iterator[Plate]:
    if findings.nulls and (rows := list(findings.printed(findings.nulls.quantiles))):
        caption = (
            "The p-values of items without DIF against the uniform distribution, with a pointwise "
            "95% band. Points above the line mean a liberal test, and below it a conservative one."
        )
        yield Plate("null", caption, null_panels(rows, _looks_of(findings)))


def _published(findings: Findings) -> Iterator[Plate]:
    if not isinstance(findings.published, Reproduction):
        return
    points = []
    for row in findings.published.table:
        if row["published"] is not None:
            gap = 100 * (row["rate"] - row["published"])
            reach = 196 * hypot(row["mcse"], row["published_se"])
            name = findings.names.analysis(row["analysis"])
            points.append(Point(name, 100 * row["published"], gap, gap - reach, gap + reach))
    if points:
        caption = (
            "Our rates minus the published ones, in percentage points. Bars are 1.96 standard "
            "errors, from the Monte Carlo error of both studies."
        )
        scale = Scale.around("Ours minus published", points, 0)
        sets = scatter_panels(points, _looks_of(findings), scale, "Published rate (%)")
        yield Plate("published", caption, sets)
