"""plan."""

from pathlib import Path
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.query_options import with_query_options
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    ModulesOption,
    Repeated,
    WhereOption,
    WorkersOption,
    option,
    print_table,
    read_pairs,
    say,
)
from difdb.errors import InputError
from difdb.model.query_options import FLAG_RULE

app = typer.Typer()


def _scenario(text: str) -> Any:
    return typer.Option(metavar="X", help=f"Without a design: {text}")


@app.command()
@with_query_options(FLAG_RULE)
def plan(
    design: Annotated[
        Path | None, typer.Argument(metavar="DESIGN", help="A design file or a bundled study.")
    ] = None,
    power: Annotated[float, option("P", "The detection rate to reach.")] = 0.8,
    alpha: Annotated[float | None, option("A", "Default: the design's first, or 0.05.")] = None,
    method: Annotated[str | None, _scenario("the method.")] = None,
    options: Annotated[
        Repeated, option("KEY=VALUE", "Without a design: its options.", "--set")
    ] = None,
    b_difference: Annotated[float | None, _scenario("the focal b minus the reference b.")] = None,
    a_difference: Annotated[float | None, _scenario("the same for a.")] = None,
    a: Annotated[float | None, _scenario("every item's slope. Default: 1.")] = None,
    b: Annotated[float | None, _scenario("the DIF item's difficulty. Default: 0.")] = None,
    c: Annotated[float | None, _scenario("every item's asymptote. Default: 0.")] = None,
    scale: Annotated[float | None, _scenario("D. Default: 1.7.")] = None,
    test_length: Annotated[int | None, _scenario("the number of items. Default: 30.")] = None,
    focal_mean: Annotated[float | None, _scenario("the focal mean ability. Default: 0.")] = None,
    analysis: Annotated[str | None, option("NAME", "The design's analysis or rule.")] = None,
    where: WhereOption = None,
    vary: Annotated[str, option("FACTOR", "The design's factor of group size.")] = "n",
    sizes: Annotated[tuple[int, int], option("LEAST MOST", "The sizes to search between.")] = (
        10,
        20_000,
    ),
    replications: Annotated[int, option("N", "For each size tried.")] = 2000,
    name: Annotated[str | None, typer.Option(help="The name to store the study under.")] = None,
    workers: WorkersOption = None,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
    **flag_rule: Any,
) -> None:
    """Find the smallest group size that reaches a power."""
    scenario: dict[str, Any] = {
        "method": method,
        "b_difference": b_difference,
        "a_difference": a_difference,
        "a": a,
        "b": b,
        "c": c,
        "scale": scale,
        "test_length": test_length,
        "focal_mean": focal_mean,
        "options": read_pairs("--set", options, "purify=true") or None,
    }
    given = {key: value for key, value in scenario.items() if value is not None}
    if (design and given) or not (design or method):
        raise InputError(
            "Give either a design, or --method with a scenario such as --b-difference 0.5."
        )
    found = difdb.plan(
        design or difdb.Scenario(**given),
        db=db,
        power=power,
        alpha=alpha,
        analysis=analysis,
        where=where or (),
        vary=vary,
        sizes=sizes,
        replications=replications,
        name=name,
        workers=workers,
        methods_from=methods_from or (),
        **flag_rule,
    )
    if format == "table":
        print_table(found.steps, format)
        print(f"\n{found.summary}")
    else:
        print_table(found.table, format)
        say(found.summary)
    if found.size is None:
        raise typer.Exit(1)
