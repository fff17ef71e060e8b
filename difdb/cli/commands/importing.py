"""import."""

from typing import Annotated

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    ForceOption,
    ModulesOption,
    Repeated,
    option,
    read_pairs,
    say,
    split_commas,
)
from difdb.errors import InputError

app = typer.Typer()


@app.command("import")
def import_rates(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="CSV, xlsx or .rds, or a .toml that lists several."),
    ],
    name: Annotated[str | None, option("STUDY", "The study's name.")] = None,
    citation: Annotated[str | None, option("TEXT", "Where the rates come from.")] = None,
    replications: Annotated[
        int | None, option("N", "Behind each rate, unless a column says so.")
    ] = None,
    rate: Annotated[
        Repeated, option("COLUMN=WORDS", "Such as MH=mh,detection,0.05. Repeatable.")
    ] = None,
    factor: Annotated[Repeated, option("COLUMN", "Default: all other columns. Repeatable.")] = None,
    settings: Annotated[
        Repeated, option("KEY=VALUE", "Such as 'focal_n=$n'. Repeatable.", "--set")
    ] = None,
    analysis: Annotated[
        Repeated, option("NAME=METHOD", "Such as lr=logistic,curve=cubic. Repeatable.")
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="The rates are in percent.")] = False,
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the rates imported under this name.")
    ] = False,
    force: ForceOption = False,
    methods_from: ModulesOption = None,
    db: DbOption = None,
) -> None:
    """Store the rates of a paper or of another program, to pool them with yours."""
    done = difdb.import_rates(
        file,
        name=name,
        citation=citation,
        replications=replications,
        rates=_pairs("--rate", rate, "MH=mh,detection"),
        factors=split_commas(factor),
        set=_pairs("--set", settings, "item_count=40"),
        analyses=_pairs("--analysis", analysis, "lr=logistic"),
        percent=percent,
        sheet=sheet,
        replace=replace,
        force=force,
        methods_from=methods_from or (),
        db=db,
    )
    print(f"{done.study}: {done.rates:,} rates in {done.conditions:,} conditions")
    print(f"  factors: {', '.join(done.factors) or 'none'}")
    print(f"  facts: {', '.join(done.facts) or 'none; add them with --set, to pool on them'}")
    for note in done.notes if done.changed else ["The database had these rates already."]:
        say(note)


def _pairs(flag: str, texts: Repeated, example: str) -> dict[str, str]:
    pairs = read_pairs(flag, texts, example)
    for key, value in pairs.items():
        if not value:
            raise InputError(f"{flag} {key}= has no value. Put one with $ in single quotes.")
    return pairs
