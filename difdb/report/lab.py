"""The report on every study of a database."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from difdb.model.table import Table
from difdb.report.canvas import Plate
from difdb.report.document import Block, CaptionedTable, Document, Heading, Paragraph
from difdb.report.findings import Findings
from difdb.report.forest import forest_plate
from difdb.report.manuscript import opening, overall_table, study_blocks
from difdb.report.pooled_layout import pooled_tables, pools_in

MOST_IN_FULL = 12
"""A page with the figures of more studies would be slow to write and to read."""
_MOST_POOLS = 12
_MOST_NOTES = 20


def lab_document(
    studies: Sequence[tuple[Findings, Mapping[str, Plate]]], pool: Table | str
) -> Document:
    """Each study comes with its figures. `pool` has each study's row, or says why there is none."""
    rows = []
    for findings, _ in studies:
        study = findings.study
        state = "done" if findings.is_finished else "unfinished"
        counts = len(study.conditions), len(study.analyses)
        rows.append((study.name, study.description, *counts, state))
    index = Table(("study", "aim", "conditions", "analyses", "state"), rows)
    blocks: list[Block] = [Heading(1, "All studies"), CaptionedTable("The studies.", index)]
    blocks += _pooled(pool)
    if len(studies) > MOST_IN_FULL:
        note = (
            f"With more than {MOST_IN_FULL} studies, each has only its findings and mean rates "
            "here. `difdb report STUDY` writes its methods, figures and tables."
        )
        blocks.append(Paragraph(note, "note"))
    for findings, plates in studies:
        blocks.append(Heading(1, findings.study.name))
        if len(studies) > MOST_IN_FULL:
            blocks += [*opening(findings), *overall_table(findings)]
        else:
            blocks += study_blocks(findings, plates)
    return Document("DIF studies", blocks)


def _pooled(pool: Table | str) -> list[Block]:
    """The analyses that several studies have alike, those with most studies first."""
    heading = Heading(2, "Across studies")
    if isinstance(pool, str):
        return [heading, Paragraph(f"The studies are not pooled. {pool}")]
    shared = [each for each in pools_in(pool) if len(each.studies) > 1]
    if not shared:
        return []
    shown = sorted(shared, key=lambda each: -len(each.studies))[:_MOST_POOLS]
    rows = [tuple(row.values()) for each in shown for row in (*each.studies, each.row)]
    blocks: list[Block] = [heading, forest_plate(replace(pool, rows=rows))]
    totals = Table(pool.columns[:-1], [tuple(each.row.values())[:-1] for each in shared])
    for title, table in pooled_tables(totals):
        blocks.append(CaptionedTable(f"{title.removeprefix('pooled: ')}, over studies.", table))
    notes = list(pool.notes[:_MOST_NOTES])
    if len(shared) > len(shown) or len(pool.notes) > len(notes):
        notes.append("`difdb forest` draws any pool, and `difdb rates --pool` gives every note.")
    return [*blocks, *(Paragraph(note, "note") for note in notes)]
