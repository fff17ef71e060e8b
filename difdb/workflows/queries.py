"""What the functions that question stored results have in common."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from math import inf
from typing import Any, TypeVar, cast

import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.manage.revisions import as_of_revision
from difdb.model.choices import Adjustment, EffectClass, Strictness, Undefined, Weight, check_choice
from difdb.model.query_options import FLAG_RULE, QUERY_OPTIONS, QueryOptions
from difdb.model.stored import StoredStudy
from difdb.model.study import Rule
from difdb.stats.flags import Criteria
from difdb.stats.measures import MEASURES, OF_P_VALUES
from difdb.store.external import with_external_conditions
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.store.studies import read_studies
from difdb.summarize.questions import Request
from difdb.workflows.arguments import as_list, per_analysis

Function = TypeVar("Function", bound=Callable[..., Any])

_OF_ONE_KIND = ("familywise", "bradley", "effects", "true_effect")


def takes_query_options(names: Sequence[str]) -> Callable[[Function], Function]:
    """Give a function's `**options` all of these, with defaults, and show them in its help."""

    def decorate(function: Function) -> Function:
        *own, _ = inspect.signature(function).parameters.values()
        defaults = {name: QUERY_OPTIONS[name][1].default for name in names}
        known = [each.name for each in own] + list(names)

        @wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            for key in options:
                if key not in known:
                    raise InputError(f"There is no option {key!r}. {suggest(key, names)}")
            return function(*arguments, **defaults | options)

        lines = ["", "Options:"]
        for name in names:
            kind, option = QUERY_OPTIONS[name]
            keyword = inspect.Parameter.KEYWORD_ONLY
            own.append(inspect.Parameter(name, keyword, default=option.default, annotation=kind))
            by_analysis = " One for all, or a dict by analysis." if option.is_per_analysis else ""
            lines.append(f"    {name}: {option.help}{by_analysis}")
        vars(call)["__signature__"] = inspect.signature(function).replace(parameters=own)
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return cast(Function, call)

    return decorate


@contextmanager
def reading_studies(
    db: Target, names: Sequence[str], retired: bool, revision: int | None = None
) -> Iterator[tuple[sa.Connection, list[StoredStudy]]]:
    """A snapshot of the named studies, or of all."""
    if revision is not None and (len(names) != 1 or retired):
        raise InputError("For --revision, name one study, and leave --retired out.")
    with open_database(db) as database, database.reading() as connection:
        studies = read_studies(connection, names)
        if revision is not None:
            studies = [as_of_revision(connection, studies[0], revision)]
        elif not retired:
            studies = [each.current for each in studies]
        if not studies:
            raise InputError(f"{database.label} has no studies. Add one with `difdb register`.")
        yield connection, with_external_conditions(connection, studies)


def read_request(options: QueryOptions, *, studies_named: bool = False) -> Request:
    """Check the options, as far as that can be done without a database."""
    check_choice("weight", options.get("weight", "auto"), Weight)
    check_choice("bradley", options.get("bradley"), Strictness, optional=True)
    alphas = as_list(options.get("alpha"))
    criteria = read_criteria(options, alphas)
    names, rules = read_names(options.get("analysis", ()))
    if measure := options.get("measure"):
        _check_measure(measure, options)
    if criteria.size_adjusted:
        others = *FLAG_RULE, *_OF_ONE_KIND, "measure"
        refuse_options(options, others, "--size-adjusted gives the power of plain p-values")
    return Request(
        by=as_list(options.get("by")),
        where=as_list(options.get("where")),
        alphas=alphas,
        names=names,
        methods=as_list(options.get("method")),
        rules=rules,
        criteria=criteria,
        studies_named=studies_named,
        measure=measure,
    )


def _check_measure(measure: str, options: QueryOptions) -> None:
    if measure not in MEASURES:
        raise InputError(f"--measure is {measure!r}; give one of {', '.join(MEASURES)}.")
    refuse_options(options, _OF_ONE_KIND, "--measure takes items with and without DIF together")
    if measure in OF_P_VALUES:
        refuse_options(
            options, ("alpha", *FLAG_RULE), f"--measure {measure} ranks p-values, without flags"
        )


def refuse_options(options: QueryOptions, names: Sequence[str], reason: str) -> None:
    for name in names:
        if options.get(name):
            raise InputError(
                f"{reason}, so --{name.replace('_', '-')} cannot go with it. Ask for each apart."
            )


def one_cutoff_at_a_time(options: QueryOptions) -> list[QueryOptions]:
    """Lists of cut-offs go in step. One that is shorter than another repeats its last."""
    cuts = {name: as_list(given) for name, given in per_analysis(options["min_effect"]).items()}
    if not all(cuts.values()):
        raise InputError("--min-effect has an empty list; give a size above 0.")
    each = []
    for index in range(max(map(len, cuts.values()), default=1)):
        chosen = {name: sizes[min(index, len(sizes) - 1)] for name, sizes in cuts.items()}
        each.append(options | {"min_effect": chosen})
    return each


def read_criteria(options: QueryOptions, alphas: Sequence[float]) -> Criteria:
    adjust, least_class = options.get("adjust"), options.get("effect_class")
    undefined, given = options.get("undefined", "unflagged"), options.get("min_effect")
    check_choice("adjust", adjust, Adjustment, optional=True)
    check_choice("effect-class", least_class, EffectClass, optional=True)
    check_choice("undefined", undefined, Undefined)
    cuts = per_analysis(given)
    for cut in cuts.values():
        if isinstance(cut, list | tuple):
            raise InputError("Only `rates` takes several cut-offs. Give one for each analysis.")
        if not isinstance(cut, int | float) or not 0 < cut < inf:
            raise InputError(f"--min-effect is {cut!r}; give a size above 0, without its sign.")
    return Criteria(
        adjust=adjust,
        effect_class=least_class,
        min_effects=cuts,
        effects_alone=bool(least_class or cuts) and not alphas and not adjust,
        familywise=options.get("familywise", False),
        omit_undefined=undefined == "omit",
        size_adjusted=options.get("size_adjusted", False),
    )


def read_names(given: str | Sequence[str]) -> tuple[list[str], list[Rule]]:
    """Tell names of analyses and rules from rules such as `any(mh, lr)`."""
    names, rules = [], {}
    for text in as_list(given):
        if not isinstance(text, str):
            raise InputError(f'{text!r} is not the name of an analysis. Give text, such as "mh".')
        combine, bracket, rest = text.replace(" ", "").partition("(")
        if not bracket:
            names.append(text)
            continue
        members = tuple(dict.fromkeys(rest.removesuffix(")").split(",")))
        if combine not in ("any", "all") or not rest.endswith(")") or not all(members):
            raise InputError(f'The rule {text!r} cannot be read. Write "any(A, B)" or "all(A, B)".')
        names.append(name := f"{combine}({', '.join(members)})")
        rules[name] = Rule(name, "any" if combine == "any" else "all", members)
    return names, list(rules.values())
