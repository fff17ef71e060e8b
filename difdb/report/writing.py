"""Writing a document in the format that its file's name asks for."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from difdb.report.canvas import Plate, compose, save
from difdb.report.document import Document
from difdb.saving import new_file

DOCUMENT_FORMATS = ("html", "htm", "docx", "md", "tex")


class ReportFiles:
    """A file and the figures beside it."""

    def __init__(self, path: Path, stack: ExitStack, overwrite: bool) -> None:
        self.written = [path]
        self._stack, self._overwrite = stack, overwrite
        self.stream: BinaryIO = stack.enter_context(new_file(path, overwrite=overwrite))

    def add_figure(self, plate: Plate, format: str, stem: str | None = None) -> str:
        """Save a figure once, and give its file's name."""
        first = self.written[0]
        path = first.with_name(f"{stem or first.stem}-{plate.name}.{format}")
        if path not in self.written:
            self.written.append(path)
            stream = self._stack.enter_context(new_file(path, overwrite=self._overwrite))
            stream.write(save(compose(plate), format))
            stream.close()  # a lab's figures could use up the open files
        return path.name

    def write(self, document: Document, format: str) -> None:
        # Each writer loads its own library.
        if format == "docx":
            from difdb.report.word import write_word

            write_word(document, self.stream)
        elif format in ("md", "tex"):
            from difdb.report.markup import as_latex, as_markdown

            if format == "md":
                text = as_markdown(document, lambda plate: self.add_figure(plate, "png"))
            else:  # TeX stumbles over many signs in a file's name
                stem = re.sub(r"[^A-Za-z0-9_-]", "-", self.written[0].stem)
                text = as_latex(document, lambda plate: self.add_figure(plate, "pdf", stem))
            self.stream.write(text.encode())
        else:
            from difdb.report.page import write_page

            write_page(document, self.stream)


@contextmanager
def report_files(path: Path, overwrite: bool) -> Iterator[ReportFiles]:
    """Every file takes its name only once all of them have been written."""
    with ExitStack() as stack:
        yield ReportFiles(path, stack, overwrite)
