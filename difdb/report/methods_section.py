"""The Methods section: aims, data, estimands, methods and performance measures."""

import tomllib
from math import prod, sqrt

from difdb.model.stored import count_of
from difdb.model.study import Analysis
from difdb.model.table import Table
from difdb.report.data_text import data_generation
from difdb.report.document import Block, CaptionedTable, Heading, Paragraph
from difdb.report.figures import SIZE_ADJUSTED
from difdb.report.findings import Findings
from difdb.report.references import BRADLEY, MORRIS, with_citations
from difdb.report.wording import ALPHA, alternatives, listing, number

_SOFTWARE = {"numpy": "NumPy", "numba": "Numba", "scipy": "SciPy", "python": "Python"}
_MEASURES = {
    "fdr": "The false discovery rate is the mean, over data sets, of the share of flags that fall "
    "on items without DIF.",
    "auc": "The area under the ROC curve is the chance that, in one data set, an item with DIF has "
    "a smaller p-value than an item without.",
    "all_right": "We also give the share of data sets in which exactly the items with DIF were "
    "flagged.",
    SIZE_ADJUSTED: f"Size-adjusted power takes as its critical value the {ALPHA} quantile of the "
    "p-values of each condition's items without DIF.",
}


def methods_section(findings: Findings) -> list[Block]:
    design = tomllib.loads(findings.document)
    blocks: list[Block] = [
        Heading(2, "Methods"),
        Paragraph("We report the simulation in the order of Morris, White and Crowther (2019)."),
        Heading(3, "Aims"),
        Paragraph(_aims(findings)),
        Heading(3, "Data generation"),
        Paragraph(_crossing(findings)),
    ]
    if findings.study.factors:
        blocks.append(CaptionedTable("The factors and their levels.", _factors(findings)))
    blocks += data_generation(findings, design)
    if assumed := design.get("assumed"):
        blocks.append(Paragraph(" ".join(assumed), lead="What was assumed."))
    blocks += [Heading(3, "Estimands"), Paragraph(_estimands(findings))]
    blocks += [Heading(3, "Analyses"), *_analyses(findings)]
    blocks += [Heading(3, "Performance measures"), *_performance(findings)]
    blocks += [Heading(3, "Replications and software"), Paragraph(_replications(findings))]
    blocks.append(Paragraph(_software(findings)))
    return blocks


def references(findings: Findings) -> list[str]:
    sources = {source for each in findings.procedures.values() for source in each.sources}
    return sorted({BRADLEY, MORRIS, *sources}, key=str.casefold)


def _aims(findings: Findings) -> str:
    study, names = findings.study, findings.names
    analyses = listing(names.analysis(each.name) for each in study.analyses)
    text = f"We studied how {analyses} perform{'s' * (len(study.analyses) == 1)}"
    if findings.tests_items:
        text += " in detecting differential item functioning (DIF)"
    if varied := [names.factor(each.name) for each in study.factors if len(each.levels) > 1]:
        text += f", and how that depends on {listing(varied)}"
    return f"{study.description} {text}.".strip()


def _crossing(findings: Findings) -> str:
    study = findings.study
    cells, conditions = len(study.cells), len(study.conditions)
    if not study.factors:
        return "The data were generated in one condition."
    names = listing(findings.names.factor(factor.name) for factor in study.factors)
    sizes = [len(factor.levels) for factor in study.factors]
    if len(sizes) == 1:
        text = f"We varied one factor, {names}, over {count_of(cells, 'level')}."
    elif cells == prod(sizes):
        shape = " \N{MULTIPLICATION SIGN} ".join(map(str, sizes))
        text = f"The factors {names} were fully crossed, in {shape} = {count_of(cells, 'cell')}."
    else:
        text = f"The design has {cells:,} of the {prod(sizes):,} combinations of {names}."
    if conditions < cells:
        text += (
            " Cells with the same generating values shared their data sets, which leaves "
            f"{count_of(conditions, 'condition')}."
        )
    return text


def _factors(findings: Findings) -> Table:
    rows = []
    for factor in findings.study.factors:
        levels = (findings.names.level(factor.name, level.label) for level in factor.levels)
        rows.append((findings.names.factor(factor.name), listing(levels)))
    return Table(("factor", "levels"), rows)


def _estimands(findings: Findings) -> str:
    text = (
        "The target for each item was the null hypothesis of no DIF: that persons of equal ability "
        "have the same response probabilities, whatever their group or other characteristics."
    )
    if not findings.tests_items:
        text = "No item was tested."
    if by_group := [x.name for x in findings.study.analyses if x.per_group]:
        text += (
            f" For {listing(map(findings.names.analysis, by_group))} it was that hypothesis for "
            "each item in each focal group, against the reference group."
        )
    for analysis in findings.study.analyses:
        name = findings.names.analysis(analysis.name)
        if analysis.estimates:
            text += f" We kept {name}'s estimates of {listing(analysis.estimates)}."
        for estimate, truth in analysis.truth.items():
            text += f" The true value of {name}'s {estimate} was taken as {truth}."
    return text


def _analyses(findings: Findings) -> list[Block]:
    study, names = findings.study, findings.names
    text = "Every analysis saw the same data sets"
    if findings.tests_items:
        alphas = listing(map(number, study.alphas), "or")
        text += f". An item was flagged if its p-value was at most {ALPHA} = {alphas}"
        if not all(each.has_p_value for each in study.analyses):
            text += ", or by the decision of a method that has no p-value"
    blocks: list[Block] = [Paragraph(f"{text}.")]
    for analysis in study.analyses:
        lead = f"{names.analysis(analysis.name)}."
        blocks.append(Paragraph(_procedure(findings, analysis), lead=lead))
    for rule in study.rules:
        members = listing(
            map(names.analysis, rule.members), "or" if rule.combine == "any" else "and"
        )
        lead = f"{names.analysis(rule.name)}."
        blocks.append(Paragraph(f"An item counted as flagged if {members} flagged it.", lead=lead))
    return blocks


def _procedure(findings: Findings, analysis: Analysis) -> str:
    procedure = findings.procedures[analysis.name]
    if procedure.description:
        return with_citations(procedure.description, procedure.sources)
    return (
        f"The authors' own method {analysis.method}, version {analysis.version}, with the options "
        "that the appendix lists."
    )


def _performance(findings: Findings) -> list[Block]:
    rates = (
        "Power is the share of the tests of items with DIF that flagged the item, and the Type I "
        "error rate is that share for items without DIF. Each was taken within a condition, and "
        "then averaged over conditions with equal weights. A test with no statistic counted as not "
        "flagged, but a condition in which no test had one was left out, as was an analysis that "
        "raised an error."
    )
    unit = "Monte Carlo standard errors take the replication as the independent unit."
    errors = (
        f"{unit} Intervals are "
        "Wilson's, at the sample size that the error implies, and widened towards 50% for bursts "
        "of flags that the replications may have missed. By Bradley's (1978) liberal criterion, "
        f"the Type I error rate should lie between 0.5{ALPHA} and 1.5{ALPHA}. We call it within, "
        "inflated or conservative only if its whole 95% interval is, with or without the undefined "
        "tests, and rests on at least 10 data sets; otherwise it is undecided."
    )
    further = [_MEASURES[name] for name in findings.measures if name in _MEASURES]
    if findings.estimates:
        further.append(
            "For estimates we give the bias, the root mean squared error (RMSE) and the coverage "
            "of 95% intervals, against each data set's true values."
        )
    if not findings.tests_items:
        return [Paragraph(" ".join([*further, unit]))]
    return [Paragraph(" ".join([rates, *further])), Paragraph(errors)]


def _replications(findings: Findings) -> str:
    counts = [each.replications for each in findings.study.conditions.values()]
    verb = "had" if findings.is_finished else "is to have"
    text = f"Each condition {verb} {alternatives(counts)} replication{'s' * (set(counts) != {1})}"
    text += f", {sum(counts):,} in all." if len(counts) > 1 else "."
    if surplus := _surplus(findings):
        text += (
            " More had been stored before that count was lowered, and these count too: up to "
            f"{max(surplus):,} in a condition."
        )
    if not findings.tests_items or min(counts) < 2:
        return text
    # The variance of a share is greatest if all items of a data set are flagged together.
    text += (
        f" With {min(counts):,}, the Monte Carlo standard error of a rate in one condition is at "
        f"most {100 * sqrt(0.25 / (min(counts) - 1)):.1f} percentage points, and less as far as "
        "a data set's items are flagged independently."
    )
    reached = []
    for kind, name in (("detection", "power"), ("false_positive", "Type I error")):
        errors = [x["mcse"] for x in findings.by_condition if x["kind"] == kind and x["mcse"]]
        if errors:
            reached.append(f"{100 * max(errors):.2f} points for {name}")
    if reached:
        text += f" The largest, in {findings.conditions}, was {listing(reached)}."
    return text


def _surplus(findings: Findings) -> list[int]:
    """The counts of replications that are higher than their conditions ask for."""
    conditions = findings.study.conditions_by_id
    return [
        row["replications"]
        for row in findings.by_condition
        if row["replications"] > conditions[row["condition_id"]].replications
    ]


def _software(findings: Findings) -> str:
    days: dict[str, set[str]] = {}
    for run in findings.runs:
        dates = days.setdefault(run["versions"], set())
        dates |= {run["started_utc"][:10], run["last_seen_utc"][:10]}
    sentences = []
    for versions, dates in days.items():
        names = (each.removeprefix("R:").partition(" ") for each in versions.split(", "))
        programs = listing(f"{_SOFTWARE.get(name, name)} {version}" for name, _, version in names)
        when = f"from {min(dates)} to {max(dates)}" if len(dates) > 1 else f"on {min(dates)}"
        sentences.append(f"The study was run {when} with {programs}.")
    sentences.append(
        f"The seed was {findings.study.seed}. Every data set can be generated again from the "
        "design in the appendix."
    )
    return " ".join(sentences)
