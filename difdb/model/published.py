"""The figures that a paper printed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """What a table or a regression is of."""

    name: str
    """Either rate or mean_effect."""
    label: str
    alpha: float | None


Printed = Mapping[str, Any]
"""One printed figure: its `percent`, `analysis` and `alpha`, and the columns that place it."""


@dataclass(frozen=True)
class PrintedCells:
    """A paper's most detailed table of one kind of rate."""

    kind: str
    keys: Sequence[str]
    """The factors and item columns that tell its cells apart."""
    figures: Sequence[Printed]
    where: Sequence[str]
    """The items that it covers."""
    rounded_to: float
    """In percentage points; 0 if nothing to speak of was rounded away."""


@dataclass(frozen=True)
class Margin:
    """One row of a summary table: the plain mean of some printed cells."""

    table: str
    label: str
    cells: str
    figures: Sequence[Printed]


@dataclass(frozen=True)
class PrintedFit:
    """A least-squares fit, with an intercept, to the items of some printed cells."""

    table: str
    cells: str
    outcome: Outcome
    unit: int
    """100 for rates, which papers give in percent."""
    terms: Sequence[Sequence[str]]
    """Each is a product of columns."""
    printed: Mapping[str, tuple[float, float]]
    """For `intercept`, `r_squared` or a term, its value and what that is rounded to."""


@dataclass(frozen=True)
class Finding:
    claim: str
    pairs: Sequence[tuple[PrintedFit, PrintedFit]]
    """The first of each is said to explain more of the variance than the second."""


@dataclass(frozen=True)
class PrintedResults:
    """A table with one figure for each condition and analysis."""

    title: str
    figures: Sequence[Printed]
    """Each has its keys, `analysis` and `value`, and may have `se`, `alpha` and `min_effect`."""
    keys: Sequence[str]
    """The factors that tell the conditions apart."""
    rows: Sequence[str]
    """Those that are shown. The figures are averaged over the others."""
    figure: str
    """A `kind` of `rates`, or with an estimate a column of `estimates`, such as bias."""
    estimate: str | None = None
    familywise: bool = False

    @property
    def is_proportion(self) -> bool:
        return not self.estimate or self.figure in ("coverage", "rejection_rate")


class Comparison(NamedTuple):
    """One of our figures beside the paper's."""

    place: tuple[Any, ...]
    ours: float
    mcse: float
    published: float | None
    published_se: float | None
    z: float | None
    df: float


@dataclass(frozen=True)
class Paper:
    source: str
    replications: int
    cells: Mapping[str, PrintedCells]
    margins: Sequence[Margin]
    fits: Sequence[PrintedFit]
    findings: Sequence[Finding]
    results: Sequence[PrintedResults] = ()
    notes: Sequence[str] = ()
    """What a reader of the verdict must know, such as what is not compared."""

    @property
    def keys(self) -> set[str]:
        """All the columns that place its figures."""
        tables: list[PrintedCells | PrintedResults] = [*self.cells.values(), *self.results]
        return {key for table in tables for key in table.keys}
