"""Figures of estimates: their bias, RMSE and coverage, or their mean if the truth is unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from difdb.model.table import RowByName
from difdb.report.canvas import PanelSet, Plate
from difdb.report.curves import Point, Scale
from difdb.report.figures import split_curves, split_words
from difdb.report.findings import Findings
from difdb.report.wording import listing

_TITLES = {"bias": "Bias", "rmse": "RMSE", "coverage": "Coverage (%)", "mean": "Mean"}
_WORDS = {"bias": "bias", "rmse": "RMSE", "coverage": "coverage of 95% intervals", "mean": "mean"}
_GUIDES = {"bias": 0, "rmse": 0, "coverage": 95}


def estimate_plates(findings: Findings) -> Iterator[Plate]:
    if not (split := findings.estimates):
        return
    for name in dict.fromkeys(split.rates.column("name")):
        rows = [
            x for x in split.rates if x["name"] == name and x["alpha"] in (findings.alpha, None)
        ]
        known = {figure: [row for row in rows if row[figure] is not None] for figure in _TITLES}
        figures = [x for x in _TITLES if known[x] and (x != "mean" or not known["bias"])]
        if not figures:
            continue
        sets = [_sets(findings, split.by, known[figure], figure) for figure in figures]
        caption = (
            f"The {listing(_WORDS[figure] for figure in figures)} of the estimate {name}"
            f"{split_words(findings, split)}. Bars are 1.96 Monte Carlo errors."
        )
        yield Plate(f"estimate-{name}", caption, _side_by_side(sets, bool(split.by)))


def _sets(
    findings: Findings, by: Sequence[str], rows: Sequence[RowByName], figure: str
) -> list[PanelSet]:
    unit = 100 if figure == "coverage" else 1

    def point_of(row: RowByName, x: Any) -> Point:
        value, reach = unit * row[figure], 1.96 * unit * (row[f"{figure}_mcse"] or 0)
        name = findings.names.analysis(row["analysis"])
        return Point(name, x, value, value - reach, value + reach)

    scale = Scale.around(_TITLES[figure], [point_of(row, 0) for row in rows], _GUIDES.get(figure))
    return split_curves(findings, by, rows, point_of, scale)


def _side_by_side(figures: Sequence[list[PanelSet]], are_curves: bool) -> list[PanelSet]:
    """Under one legend if the figures have the same analyses, else one below another."""
    legends = [[each.legend for each in sets] for sets in figures]
    if not are_curves or any(each != legends[0] for each in legends):
        return [each for sets in figures for each in sets]
    joined = []
    for sets in zip(*figures, strict=True):
        panels = [panel for each in sets for panel in each.panels]
        columns = min(3, len(panels))
        joined.append(
            replace(sets[0], panels=panels, columns=columns, height=2.2, has_one_scale=False)
        )
    return joined
