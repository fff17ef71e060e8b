"""What a report says, and in which order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from difdb.model.table import Table
from difdb.report import summaries
from difdb.report.canvas import Plate
from difdb.report.conclusions import conclusions
from difdb.report.document import Block, CaptionedTable, Document, Heading, Listing, Paragraph
from difdb.report.estimate_figures import estimate_plates
from difdb.report.estimates_layout import estimate_tables
from difdb.report.figures import SIZE_ADJUSTED, rate_plates, split_words, subject_of
from difdb.report.findings import Findings, Split
from difdb.report.formats import display
from difdb.report.methods_section import methods_section, references
from difdb.report.rates_layout import pivot
from difdb.report.reproduction_layout import paper_sections
from difdb.report.wording import ALPHA, listing
from difdb.summarize.reproduction import Reproduction

_MOST_ROWS = 100
_SHARED = "\N{DAGGER}"


def plates_of(findings: Findings) -> dict[str, Plate]:
    """Every figure for which the study has results, by name."""
    return {plate.name: plate for plate in (*rate_plates(findings), *estimate_plates(findings))}


def study_document(findings: Findings, plates: Mapping[str, Plate]) -> Document:
    return Document(findings.study.name, study_blocks(findings, plates))


def opening(findings: Findings) -> list[Block]:
    """What a reader must know, and what was found."""
    blocks: list[Block] = [Paragraph(each, "notice") for each in findings.notices]
    if found := conclusions(findings):
        blocks += [Heading(2, "Findings" if findings.is_finished else "Findings so far"), *found]
    return blocks


def overall_table(findings: Findings) -> list[Block]:
    if not findings.overall:
        return []
    caption = f"Power and Type I error, averaged over {findings.conditions}."
    return [CaptionedTable(caption, summaries.overall(findings), 2)]


def study_blocks(findings: Findings, plates: Mapping[str, Plate]) -> list[Block]:
    blocks = [*opening(findings), *methods_section(findings)]
    if findings.overall or findings.estimates:
        blocks += [*_results(findings, plates), *_tables(findings)]
    blocks += _published(findings, plates)
    blocks.append(Heading(2, "References"))
    blocks += [Paragraph(each, "reference") for each in references(findings)]
    blocks.append(Heading(2, "Appendix"))
    blocks.append(CaptionedTable("Every option of each analysis.", summaries.options(findings)))
    blocks += [Heading(3, "The stored design"), Listing(findings.document)]
    return [_cut(each) if isinstance(each, CaptionedTable) else each for each in blocks]


def _results(findings: Findings, plates: Mapping[str, Plate]) -> list[Block]:
    def figures(heading: str, names: Sequence[str]) -> list[Block]:
        drawn = [plates[name] for name in names if name in plates]
        return [Heading(3, heading), *drawn] if drawn else []

    def forms(name: str) -> list[str]:
        return [name, f"{name}-crossed", f"{name}-by-group"]

    blocks = [Heading(2, "Results"), *overall_table(findings)]
    blocks += figures("Type I error", [*forms("false-positives"), "conditions"])
    if "conditions" in plates and (verdicts := summaries.verdicts(findings)):
        caption = f"Conditions by Bradley's verdict, at {ALPHA} = {display(findings.alpha)}."
        blocks.append(CaptionedTable(caption, verdicts))
    blocks += figures("Power", [*forms("detection"), "effect-size"])
    blocks += figures("Further measures", list(findings.measures))
    blocks += figures("Estimates", [name for name in plates if name.startswith("estimate-")])
    if findings.nulls and findings.nulls.tests:
        caption = "P-values without DIF: one item from each data set, so that they are independent."
        blocks += figures("Null distributions", ["null"])
        blocks.append(CaptionedTable(caption, summaries.null_tests(findings, findings.nulls.tests)))
    if not findings.overall:
        return blocks
    blocks.append(Heading(3, "Undefined tests and failures"))
    caption = f"Tests, failures and tests with no statistic, in {findings.conditions}."
    return [*blocks, CaptionedTable(caption, summaries.undefined(findings))]


def _tables(findings: Findings) -> list[Block]:
    blocks: list[Block] = []
    for split in filter(None, (*findings.margins, findings.crossed, findings.by_group)):
        kinds = "false_positive", "detection"
        if tables := [x for kind in kinds for x in _rate_table(findings, split, kind, kind)]:
            blocks += [Heading(3, f"By {listing(map(findings.names.factor, split.by))}"), *tables]
    for name, split in findings.measures.items():
        blocks.append(Heading(3, subject_of(name)))
        table = _rate_table(findings, split, "detection" if name == SIZE_ADJUSTED else name, name)
        blocks += table or [
            Paragraph(" ".join(["There is none.", *findings.notes_of(split.rates)]))
        ]
    if findings.estimates:
        blocks += [Heading(3, "Estimates"), *_estimate_tables(findings, findings.estimates)]
    return [Heading(2, "Tables"), *blocks] if blocks else []


def _estimate_tables(findings: Findings, split: Split) -> list[Block]:
    blocks: list[Block] = []
    for title, table in estimate_tables(findings.printed(split.rates), fit=False):
        subject = title.removeprefix(f"{findings.study.name}: ")
        caption = f"The estimate {subject}{split_words(findings, split)}."
        blocks.append(CaptionedTable(caption, table, len(split.by) + 1))
    return [*blocks, *(Paragraph(note, "note") for note in findings.notes_of(split.rates))]


def _rate_table(findings: Findings, split: Split, kind: str, subject: str) -> list[Block]:
    rows = []
    for row in split.rates:
        if row["kind"] == kind:
            key = tuple(map(row.pop, split.by))
            shown = list(map(findings.names.level, split.by, key))
            if key in split.repeated:
                shown[-1] = f"{display(shown[-1])} {_SHARED}"
            name = findings.names.analysis(row["analysis"])
            rows.append({**row, "analysis": name, "key": tuple(shown)})
    if not rows:
        return []
    table = pivot(rows, tuple(map(findings.names.factor, split.by)))
    notes = list(table.notes)
    if any(_SHARED in str(row["key"][-1:]) for row in rows):
        notes.append(
            f"{_SHARED} shares conditions, and so data sets, with another row: they are not "
            "independent evidence."
        )
    if not findings.is_finished:
        notes.append("The study is unfinished: a missing row or empty cell has no results yet.")
    # The findings and the first table of results tell of inflation that an average hides.
    notes += [note for note in findings.notes_of(split.rates) if "average hides" not in note]
    caption = f"{subject_of(subject)} in % (Monte Carlo error){split_words(findings, split)}."
    return [CaptionedTable(caption, replace(table, notes=tuple(notes)), len(split.by))]


def _published(findings: Findings, plates: Mapping[str, Plate]) -> list[Block]:
    published = findings.published
    if not published:
        return []
    blocks: list[Block] = [Heading(2, "Published values")]
    if not isinstance(published, Reproduction):
        return [*blocks, Paragraph(f"The paper's values are not shown. {published}")]
    blocks += [plates["published"]] if "published" in plates else []
    key = "(!) differs from the paper by more than the Monte Carlo error of both studies allows."
    for title, table in paper_sections(published, findings.names, fit=False):
        is_marked = any("(!)" in str(row) for row in table.rows)
        noted = replace(table, notes=(key,)) if is_marked else table
        blocks.append(CaptionedTable(f"The paper's {title}.", noted))
    return blocks


def _cut(block: CaptionedTable) -> CaptionedTable:
    table = block.table
    if len(table) <= _MOST_ROWS:
        return block
    note = (
        f"These are the first {_MOST_ROWS} of {len(table):,} rows. "
        "`difdb export --rates` writes them all."
    )
    return replace(block, table=Table(table.columns, table.rows[:_MOST_ROWS], (note, *table.notes)))
