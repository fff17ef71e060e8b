"""new, register and schema."""

import json
from pathlib import Path
from typing import Annotated

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    ForceOption,
    ModulesOption,
    ReplicationsOption,
    option,
    say,
)

app = typer.Typer()


@app.command()
def new(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The design file to write.")] = Path(
        "design.toml"
    ),
    source: Annotated[str | None, option("NAME", "Start from a bundled study.", "--from")] = None,
    db: DbOption = None,
) -> None:
    """Write a commented design to start from."""
    written = difdb.new(file, source=source)
    say(f"Wrote {', '.join(map(str, written))}. Edit it, then: difdb register {file}")


@app.command()
def register(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A design file, or a bundled study's name.")
    ],
    replications: ReplicationsOption = None,
    precision: Annotated[
        float | None, option("SE", "Enough replications that no rate's error exceeds this.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")] = False,
    force: ForceOption = False,
    methods_from: ModulesOption = None,
    db: DbOption = None,
) -> None:
    """Store a design, or amend the study of that name."""
    from rich.filesize import decimal

    done = difdb.register(
        file,
        db=db,
        replications=replications,
        precision=precision,
        dry_run=dry_run,
        force=force,
        methods_from=methods_from or (),
    )
    print(f"{done.study}: {done.conditions:,} conditions in {done.cells:,} cells")
    for change in done.changes or ["no change"]:
        print(f"  {change}")
    print(
        f"Pending: {done.pending:,} replications x analyses, {done.pending_rows:,} rows, "
        f"about {decimal(done.pending_bytes)} of disk"
    )
    for note in done.notes:
        say(note)
    if dry_run:
        say("This was a dry run; nothing was written.")
    elif done.pending:
        say(f"Next: difdb run {done.study}")


@app.command()
def schema(db: DbOption = None) -> None:
    """Print the JSON Schema of design files, for editors."""
    print(json.dumps(difdb.design_schema(), indent=2))
