"""The findings with which a report opens: who holds the level, and who has the most power."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from difdb.model.table import RowByName
from difdb.report.document import Paragraph
from difdb.report.figures import split_words
from difdb.report.findings import Findings, Split
from difdb.report.formats import display
from difdb.report.wording import ALPHA, listing, number, percent
from difdb.stats.bradley import FEWEST_DATA_SETS, band
from difdb.summarize.reproduction import Reproduction

Standing = Literal["holds", "fails", "undecided", "no level"]
_ADJUSTED = "`difdb rates --size-adjusted` compares analyses at an equal Type I error."


@dataclass(frozen=True)
class Level:
    """An analysis's Type I error."""

    name: str
    standing: Standing
    mean: RowByName
    conditions: list[RowByName]
    inflated: list[RowByName]


def conclusions(findings: Findings) -> list[Paragraph]:
    levels = judge_levels(findings)
    paragraphs = []
    if isinstance(findings.published, Reproduction):
        verdict, _, reasons = findings.published.verdict.partition(":")
        paragraphs.append(Paragraph(reasons.strip(), "verdict", f"{verdict}:"))
    if levels:
        paragraphs += _on_type_one_error(findings, levels)
    if power := _on_power(findings, levels):
        paragraphs.append(Paragraph(power, "finding", "Power."))
    if findings.estimates and not findings.tests_items:
        paragraphs += _on_estimates(findings, findings.estimates)
    return paragraphs


def judge_levels(findings: Findings) -> list[Level]:
    """A level is held if the mean is below Bradley's limit, and no condition is shown above it."""
    by_condition = findings.rows(findings.by_condition, "false_positive")
    levels = []
    for mean in findings.rows(findings.overall, "false_positive"):
        conditions = [row for row in by_condition if row["analysis"] == mean["analysis"]]
        inflated = [row for row in conditions if row["bradley"] == "inflated"]
        standing: Standing = "undecided"
        if mean["alpha"] is None:
            standing = "no level"
        elif mean["bradley"] == "inflated" or _beyond_chance(inflated, len(conditions)):
            standing = "fails"
        elif _is_below_limit(mean):
            standing = "holds"
        name = findings.names.analysis(mean["analysis"])
        levels.append(Level(name, standing, mean, conditions, inflated))
    return levels


def _beyond_chance(inflated: list[RowByName], searched: int) -> bool:
    """Among many conditions some look inflated by chance, so Bonferroni widens the intervals."""
    quantile = NormalDist().inv_cdf
    widening = quantile(0.025 / max(searched, 1)) / quantile(0.025)
    return any(
        row["rate"] - widening * (row["rate"] - row["ci_low"]) > band(row["alpha"])[1]
        for row in inflated
    )


def _is_below_limit(mean: RowByName) -> bool:
    """Undefined tests are no evidence that a level is held."""
    if mean["bradley"] in ("within", "conservative"):
        return True
    defined = 1 - mean["undefined"] / mean["tests"]
    is_low = mean["ci_high"] <= defined * band(mean["alpha"])[1]
    return bool(is_low and mean["replications"] >= FEWEST_DATA_SETS)


def _on_type_one_error(findings: Findings, levels: list[Level]) -> list[Paragraph]:
    def with_rates(standing: Standing) -> str:
        own = [each for each in levels if each.standing == standing]
        return listing(f"{x.name} ({percent(x.mean['rate'])})" for x in own) if own else ""

    limit = percent(band(findings.alpha)[1], None)
    sentences = []
    if holding := with_rates("holds"):
        sentences.append(
            f"At {ALPHA} = {display(findings.alpha)}, over {findings.conditions}, the level was "
            f"held by {holding}: the mean Type I error was below Bradley's limit of {limit}, and "
            "no condition exceeded it by more than chance allows."
        )
        held = [row for x in levels if x.standing == "holds" for row in x.conditions]
        if 2 * sum(row["ci_high"] > band(findings.alpha)[1] for row in held) > len(held):
            sentences.append("Most single conditions have too few replications to be sure of.")
        low = [x.name for x in levels if x.standing == "holds" and _is_conservative(x)]
        if low:
            sentences.append(f"Of these, {listing(low)} stayed below half of {ALPHA} on average.")
    elif any(each.standing != "no level" for each in levels):
        sentences.append(
            f"At {ALPHA} = {display(findings.alpha)}, over {findings.conditions}, no analysis was "
            f"shown to keep its Type I error below Bradley's limit of {limit}."
        )
    if undecided := with_rates("undecided"):
        sentences.append(
            f"The replications do not settle whether the level is held by {undecided}."
        )
    if without := with_rates("no level"):
        sentences.append(f"With no p-value, there is no level to hold for {without}.")
    paragraphs = [Paragraph(" ".join(sentences), "finding", "Type I error.")]
    for level in levels:
        if level.standing == "fails":
            lead = f"{level.name} did not hold its level."
            paragraphs.append(Paragraph(_where_inflated(findings, level), "finding", lead))
    return paragraphs


def _is_conservative(level: Level) -> bool:
    return bool(level.mean["bradley"] == "conservative")


def _where_inflated(findings: Findings, level: Level) -> str:
    text = f"Its mean Type I error was {percent(level.mean['rate'])}"
    if len(level.conditions) == 1:
        return f"{text}."
    if level.inflated:
        text += f", and it was inflated in {len(level.inflated):,} of {len(level.conditions):,}"
        text += " conditions"
        if len(level.inflated) > 1 and (common := _common_levels(findings, level)):
            text += f", all with {listing(common)}"
    worst = max(level.conditions, key=lambda row: row["rate"])
    place = findings.condition(worst["condition_id"])
    return f"{text}. The highest rate was {percent(worst['rate'])}, with {place}."


def _common_levels(findings: Findings, level: Level) -> list[str]:
    inflated = findings.cells_of(row["condition_id"] for row in level.inflated)
    tested = findings.cells_of(row["condition_id"] for row in level.conditions)
    return findings.levels_of(inflated, tested)


def _on_power(findings: Findings, levels: list[Level]) -> str:
    def with_rate(row: RowByName) -> str:
        return f"{findings.names.analysis(row['analysis'])} ({percent(row['rate'])})"

    rows = sorted(findings.rows(findings.overall, "detection"), key=lambda row: -row["rate"])
    if not rows:
        return ""
    holders = {each.mean["analysis"] for each in levels if each.standing == "holds"}
    ranked = [row for row in rows if row["analysis"] in holders]
    if not ranked:
        return (
            "With no analysis shown to hold its level, detection rates are no ranking by power. "
            f"They were: {listing(map(with_rate, rows))}. {_ADJUSTED}"
        )
    best, *others = ranked
    name = findings.names.analysis(best["analysis"])
    interval = f"95% interval {percent(best['ci_low'])} to {percent(best['ci_high'])}"
    figure = f"{percent(best['rate'])} ({interval})"
    if not others:
        sentences = [f"{name}, which held its level, had a mean power of {figure}."]
    else:
        sentences = [
            f"Among the analyses that held their level, {name} had the highest mean power, "
            f"{figure}, followed by {listing(map(with_rate, others))}."
        ]
        if len({(row["tests"], row["replications"]) for row in ranked}) > 1:
            sentences.append("They did not all test the same items in the same data sets.")
        if others[0]["ci_high"] >= best["ci_low"]:
            pair = f"{findings.study.name} {best['analysis']} {others[0]['analysis']}"
            sentences.append(
                f"The first two intervals overlap; `difdb compare {pair}` gives the paired "
                "difference."
            )
    if higher := rows[: rows.index(best)]:
        sentences.append(
            f"More DIF items were flagged by {listing(map(with_rate, higher))}, but without a "
            f"level that was shown to hold. {_ADJUSTED}"
        )
    return " ".join(sentences)


def _on_estimates(findings: Findings, split: Split) -> list[Paragraph]:
    """Each figure is given as a range, since biases of opposite signs would cancel in a mean."""
    rows: dict[str, dict[str, list[RowByName]]] = {}
    for row in split.rates:
        rows.setdefault(row["name"], {}).setdefault(row["analysis"], []).append(row)
    paragraphs = []
    for name, by_analysis in rows.items():
        sentences = []
        for analysis, own in by_analysis.items():
            figures = listing(_estimate_figures(own, findings.alpha) or ["no value"])
            sentences.append(f"{findings.names.analysis(analysis)} had {figures}.")
        sentences.append(f"These are the figures{split_words(findings, split)}.")
        paragraphs.append(Paragraph(" ".join(sentences), "finding", f"The estimate {name}."))
    return paragraphs


def _estimate_figures(rows: Sequence[RowByName], alpha: float) -> list[str]:
    wording = {
        "mean": "a mean of {}",
        "bias": "a bias of {}",
        "rmse": "an RMSE of {}",
        "coverage": "a coverage of {}",
        "rejection_rate": f"a rejection rate of {{}} at {ALPHA} = {display(alpha)}",
    }
    if any(row["bias"] is not None for row in rows):
        del wording["mean"]
    phrases = []
    for figure, words in wording.items():
        if values := [row[figure] for row in rows if row[figure] is not None]:
            is_share = figure in ("coverage", "rejection_rate")
            ends = min(values), max(values)
            texts = (percent(x) if is_share else number(float(f"{x:.3g}")) for x in ends)
            phrases.append(words.format(" to ".join(dict.fromkeys(texts))))
    return phrases
