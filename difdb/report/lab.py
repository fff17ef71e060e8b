"""The report on every study of a database."""

from collections.abc import Mapping, Sequence

from difdb.model.table import Table
from difdb.report.canvas import Plate
from difdb.report.document import Block, CaptionedTable, Document, Heading, Paragraph
from difdb.report.findings import Findings
from difdb.report.manuscript import opening, overall_table, study_blocks

MOST_IN_FULL = 12
"""A page with the figures of more studies would be slow to write and to read."""


def lab_document(studies: Sequence[tuple[Findings, Mapping[str, Plate]]]) -> Document:
    """Each study comes with its figures."""
    rows = []
    for findings, _ in studies:
        study = findings.study
        state = "done" if findings.is_finished else "unfinished"
        counts = len(study.conditions), len(study.analyses)
        rows.append((study.name, study.description, *counts, state))
    index = Table(("study", "aim", "conditions", "analyses", "state"), rows)
    blocks: list[Block] = [CaptionedTable("The studies.", index)]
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
