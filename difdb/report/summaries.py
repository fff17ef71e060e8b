"""The tables of a report that no command prints."""

import json
from collections import Counter, defaultdict
from typing import Any

from difdb.model.table import RowByName, Table
from difdb.report.findings import Findings
from difdb.report.formats import display

_VERDICTS = ("conservative", "within", "inflated", "undecided")
_SHAPES = {"liberal": "too many small", "conservative": "too few small", "fits": "uniform"}


def options(findings: Findings) -> Table:
    """Every option, since defaults may differ in the release that a reader has."""
    rows = []
    for analysis in findings.study.analyses:
        settings = []
        for key, value in findings.procedures[analysis.name].options.items():
            settings.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
        method = f"{analysis.method}, version {analysis.version}"
        rows.append((findings.names.analysis(analysis.name), method, ", ".join(settings)))
    return Table(("analysis", "method", "options"), rows)


def overall(findings: Findings) -> Table:
    """A row for each analysis and alpha, with both kinds of rate."""
    kinds: dict[tuple[str, float | None], dict[str, Any]] = defaultdict(dict)
    for row in findings.printed(findings.overall):
        kinds[row["analysis"], row["alpha"]][row["kind"]] = row
    rows = [
        (
            *key,
            *_rate_and_interval(each.get("detection")),
            *_rate_and_interval(each.get("false_positive")),
            each.get("false_positive", {}).get("bradley"),
        )
        for key, each in kinds.items()
    ]
    rates = ("power, % (error)", "95% interval", "Type I error, % (error)", "95% interval")
    notes = tuple(findings.notes_of(findings.overall))
    return Table(("analysis", "alpha", *rates, "Bradley"), rows, notes)


def _rate_and_interval(row: RowByName | None) -> tuple[str | None, str | None]:
    if not row:
        return None, None
    if row["rate"] is None:
        return "-", None
    error = "" if row["mcse"] is None else f" ({100 * row['mcse']:.2f})"
    interval = f"{100 * row['ci_low']:.2f}\N{EN DASH}{100 * row['ci_high']:.2f}"
    return f"{100 * row['rate']:.2f}{error}", interval


def verdicts(findings: Findings) -> Table:
    """How many conditions have each of Bradley's verdicts, since a mean can hide the bad ones."""
    judged = defaultdict(list)
    for row in findings.printed(findings.by_condition):
        if row["kind"] == "false_positive" and row["bradley"]:
            judged[row["analysis"]].append(row)
    rows = []
    for name, own in judged.items():
        counts = Counter(row["bradley"] for row in own)
        worst = max(own, key=lambda row: row["rate"])
        highest = _rate_and_interval(worst)[0], findings.condition(worst["condition_id"])
        rows.append((name, *(counts[verdict] for verdict in _VERDICTS), *highest))
    note = (
        "Each condition is judged alone, so an analysis can be conservative in some and inflated "
        "in others, whatever its mean. Undecided: the interval reaches across a limit of the band."
    )
    return Table(("analysis", *_VERDICTS, "highest, % (error)", "in the condition"), rows, (note,))


def undefined(findings: Findings) -> Table:
    counts: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in findings.printed(findings.by_condition):
        counts[row["analysis"]][row["condition_id"]].update(
            {name: row[name] for name in ("tests", "undefined", "failed")}
        )
    rows = []
    for name, conditions in counts.items():
        total = sum(conditions.values(), Counter[str]())
        shares = {key: x["undefined"] / x["tests"] for key, x in conditions.items() if x["tests"]}
        most: tuple[str | None, ...] = (None, None)
        if total["undefined"]:
            worst = max(shares, key=shares.__getitem__)
            most = display(100 * shares[worst]), findings.condition(worst)
        numbers = (f"{total[each]:,}" for each in ("tests", "failed", "undefined"))
        rows.append((name, *numbers, *most))
    columns = ("analysis", "tests", "failed", "undefined", "highest, %", "in the condition")
    width = len(columns) if any(row[-1] for row in rows) else -2
    return Table(columns[:width], [row[:width] for row in rows])


def null_tests(findings: Findings, tests: Table) -> Table:
    rows = [
        (
            *(row["analysis"], f"{row['values']:,}", f"{row['ks_distance']:.4f}"),
            "< 0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}",
            f"{100 * row['rate']:.1f}",
            f"{100 * row['ci_low']:.1f}\N{EN DASH}{100 * row['ci_high']:.1f}",
            _SHAPES.get(row["verdict"], row["verdict"]),
        )
        for row in findings.printed(tests)
    ]
    notes = [
        "This judges the whole distribution of p-values, and Bradley's verdict only the share "
        "below one level. So an analysis can have too few small p-values overall, as with a "
        "continuity correction, and still flag too often in its far tail or in some conditions.",
        "P-values are called uniform only if neither side is significant and the interval of "
        "their share at most .05 lies within Bradley's band. The p is of the side that is named.",
    ]
    if last := findings.null_replications:
        notes.append(
            f"This reads the first {last:,} replications of each condition. "
            "`difdb null-check` reads them all."
        )
    columns = ("p-values", "Kolmogorov-Smirnov distance", "p", "at most .05, %", "95% interval")
    return Table(("analysis", *columns, "p-values are"), rows, tuple(notes))
