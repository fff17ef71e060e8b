"""import."""

from typing import Annotated

import typer

import difdb
from difdb.cli.commands.catalogue import ForceOption
from difdb.cli.shared import DbOption, ModulesOption, say, split_commas
from difdb.errors import InputError

app = typer.Typer()

_Texts = list[str] | None


@app.command("import")
def import_rates(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="CSV, xlsx or .rds, or a .toml that lists several."),
    ],
    name: Annotated[str | None, typer.Option(metavar="STUDY", help="The study's name.")] = None,
    citation: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Where the rates come from.")
    ] = None,
    replications: Annotated[
        int | None, typer.Option(metavar="N", help="Behind each rate, unless a column says so.")
    ] = None,
    rate: Annotated[
        _Texts,
        typer.Option(metavar="COLUMN=WORDS", help="Such as MH=mh,detection,0.05. Repeatable."),
    ] = None,
    factor: Annotated[
        _Texts, typer.Option(metavar="COLUMN", help="Default: all other columns. Repeatable.")
    ] = None,
    settings: Annotated[
        _Texts,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as 'focal_n=$n'. Repeatable."),
    ] = None,
    analysis: Annotated[
        _Texts,
        typer.Option(metavar="NAME=METHOD", help="Such as lr=logistic,curve=cubic. Repeatable."),
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="The rates are in percent.")] = False,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")
    ] = None,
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


def _pairs(option: str, texts: _Texts, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or not value or key in pairs:
            raise InputError(
                f"{option} {text}: give each name once, with a value, as in {example}. Put a value "
                "with $ in single quotes."
            )
        pairs[key] = value
    return pairs
