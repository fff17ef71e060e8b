"""Questions about estimates, and the values that they select."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from difdb.errors import InputError, suggest
from difdb.model.arrays import Floats
from difdb.model.statistics import ESTIMATE_PARTS
from difdb.model.study import Analysis
from difdb.stats.flags import widen
from difdb.stats.performance import EstimateValues, covers
from difdb.store.estimates import read_estimate_columns
from difdb.summarize.questions import Procedure, Question
from difdb.summarize.scan import GroupedChunk
from difdb.summarize.spread import Spread
from difdb.summarize.truths import TrueValues, Truths

_USUAL_ALPHA = 0.05


def estimate_names(questions: Sequence[Question]) -> list[str]:
    """The estimates that the analyses of these questions keep."""
    sources = (each.source for question in questions for each in question.procedures)
    return list(
        dict.fromkeys(x for each in sources if isinstance(each, Analysis) for x in each.estimates)
    )


def check_estimate_names(questions: Sequence[Question], names: Sequence[str]) -> None:
    if all(each.study.citation for each in questions):
        raise InputError(
            f"{questions[0].study.name!r} is imported, and has rates but no estimates. "
            "`difdb rates` gives them."
        )
    known = estimate_names(questions)
    example = names[0] if names else "in_anchor"
    how = (
        f'To store one, give its analysis keep = ["{example}"] and run the design again; '
        "`difdb methods` lists what each method estimates."
    )
    if not known:
        raise InputError(f"These analyses keep no estimates. {how}")
    for name in names:
        if name == "effect":
            raise InputError("The effects of items are summarized by `difdb rates --effects`.")
        if name not in known:
            raise InputError(
                f"No analysis keeps an estimate {name!r}. {suggest(name, known)} {how}"
            )


def about_estimate(question: Question, name: str, alphas: Sequence[float] = ()) -> list[Question]:
    """Turn a question about tests into those about an estimate: one for each kind that it has.

    Items with and without DIF go together. There is none if no analysis keeps the estimate.
    """
    declared = question.study.alphas
    alphas = alphas or [_USUAL_ALPHA if _USUAL_ALPHA in declared else declared[0]]
    by_kind: dict[str, list[Procedure]] = defaultdict(list)
    for label, source in {each.label: each.source for each in question.procedures}.items():
        if isinstance(source, Analysis) and name in source.estimates:
            by_kind[source.estimates[name]] += [Procedure(source, x, label) for x in alphas]
    selection = replace(question.selection, measure="estimate")
    return [
        replace(
            question, selection=selection, procedures=procedures, estimate=name, keeps_unclear=True
        )
        for procedures in by_kind.values()
    ]


def about_estimates(
    questions: Sequence[Question],
    names: Sequence[str],
    truths: Truths,
    alphas: Sequence[float] = (),
) -> list[list[Question]]:
    """Check what is asked, and give the questions of each study and estimate."""
    check_estimate_names(questions, names)
    asked, refusal = [], ""
    for question in questions:
        for name in names or estimate_names([question]):
            together = []
            for each in about_estimate(question, name, alphas):
                if not (idle := idle_columns(each)):
                    together.append(each)
                    continue
                refusal = f"{name} is no estimate of an item, so it has no {idle[0]}."
                if names:
                    raise InputError(
                        f"{refusal} Remove that from --by and --where, or choose another."
                    )
            asked += [together] if together else []
    if not asked:
        raise InputError(f"{refusal} Remove that from --by and --where.")
    if truths and len({together[0].estimate for together in asked}) > 1:
        raise InputError("--truth is the truth of one estimate. Choose it with --name.")
    check_truths([each for together in asked for each in together], truths)
    return asked


def idle_columns(question: Question) -> list[str]:
    """The columns of `--by` and `--where` that only items have, if the estimate is of none."""
    selection = question.selection
    if question.layout.has_items:
        return []
    columns = [x for x in selection.item_columns if x not in ("form", *selection.group_columns)]
    return columns + [each.column for each in selection.filters if each.column == "kind"]


def check_truths(questions: Sequence[Question], truths: Truths) -> None:
    analyses = dict.fromkeys(x.source.name for each in questions for x in each.procedures)
    for name in truths:
        if name is not None and name not in analyses:
            raise InputError(
                f"--truth: no analysis {name!r} has this estimate. {suggest(name, analyses)}"
            )


class EstimateReader:
    """Reads a question's estimate a chunk at a time, with the truth that applies to it."""

    def __init__(self, question: Question, truths: Truths) -> None:
        assert question.estimate
        self._name = question.estimate
        self._truths = {}
        for source, _, _ in question.procedures:
            assert isinstance(source, Analysis)
            self._truths[source.name] = TrueValues.choose(
                question, source, self._name, truths, "--truth"
            )
        self.item_columns = [x for each in self._truths.values() if each for x in each.item_columns]
        """Those that the scan must read for the truth."""

    def read(self, grouped: GroupedChunk, analysis: str) -> EstimateValues:
        truth = self._truths[analysis]
        parts = [part for part in ESTIMATE_PARTS if not (truth and part == "truth")]
        ids = grouped.outcomes[analysis].successes
        layout, width = grouped.question.layout, grouped.codes.shape[1] // len(grouped.chunk.groups)
        shape = 1 if layout.scorings else len(grouped.chunk.groups), width
        listed, values = read_estimate_columns(
            grouped.connection, ids, self._name, layout, shape, parts
        )
        stored = np.asarray(listed.any(axis=1))
        if layout.scorings:
            start = width * grouped.question.block_of(analysis)
            place = slice(start, start + width), grouped.codes.shape[1]
            listed = widen(listed, *place, elsewhere=False)
            values = {part: widen(each, *place, np.nan) for part, each in values.items()}
        listed &= grouped.selected
        if truth:
            values["truth"] = truth.of(grouped, listed)
        if not listed.all():
            values = {part: np.where(listed, each, np.nan) for part, each in values.items()}
        return EstimateValues(stored, listed, **values)


class Terms:
    """One analysis's term of each figure for each value, but for the rejection rate."""

    def __init__(self) -> None:
        self._of_values, self._of_errors = Spread(), Spread()

    def of(self, grouped: GroupedChunk, values: EstimateValues) -> dict[str, Floats]:
        value, error = values.value, values.value - values.truth
        return {
            "mean": value,
            "truth": np.where(np.isnan(value), np.nan, values.truth),
            "sd": self._of_values.squares(grouped, value),
            "bias": error,
            "rmse": error**2,
            "coverage": covers(error, values.se),
            "error_sd": self._of_errors.squares(grouped, error),
            "model_se": np.where(np.isnan(value), np.nan, values.se**2),
        }
