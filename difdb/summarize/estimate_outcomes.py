"""What `regress` can fit of an estimate: its mean, bias, squared error, coverage and rejections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from difdb.errors import InputError
from difdb.model.arrays import Floats
from difdb.model.published import Outcome
from difdb.stats.performance import EstimateValues, covers, rejects
from difdb.summarize.estimate_values import EstimateReader, about_estimates
from difdb.summarize.questions import Question
from difdb.summarize.scan import GroupedChunk
from difdb.summarize.truths import Truths


@dataclass(frozen=True)
class EstimateFigure:
    figure: str
    """One of `formulas.OUTCOMES_OF_ESTIMATES`."""
    name: str
    truths: Truths
    alphas: Sequence[float] = ()

    def questions(self, of_tests: Sequence[Question], *, by_kind: bool) -> list[Question]:
        """Items with and without DIF go together, unless `by_kind`."""
        asked = about_estimates(of_tests, [self.name], self.truths, self.alphas)
        questions = [question for together in asked for question in together]
        if len({question.layout.has_items for question in questions}) > 1:
            raise InputError(
                f"{self.name} is an estimate of items for some analyses only. Choose with "
                "--analysis."
            )
        if by_kind and not questions[0].layout.has_items:
            raise InputError(f"{self.name} is no estimate of an item, so it has no kind.")
        if by_kind:
            return [replace(x, selection=replace(x.selection, measure=None)) for x in questions]
        return questions

    def terms(
        self, reader: EstimateReader, grouped: GroupedChunk
    ) -> Iterator[tuple[Outcome, Floats, EstimateValues]]:
        """Give each value's term of the figure, as [replication, column], with NaN for none."""
        question, is_test = grouped.question, self.figure == "rejection_rate"
        procedures = [x if is_test else x._replace(alpha=None) for x in question.procedures]
        for source, alpha, label in {(x.label, x.alpha): x for x in procedures}.values():
            values = reader.read(grouped, source.name)
            error = values.value - values.truth
            match self.figure:
                case "mean":
                    terms = values.value
                case "bias":
                    terms = error
                case "mse":
                    terms = error**2
                case "coverage":
                    terms = covers(error, values.se)
                case _:
                    omit = question.criteria.omit_undefined
                    terms = rejects(values, alpha or 0, omit_undefined=omit)
            yield Outcome(self.figure, label, alpha), terms, values
