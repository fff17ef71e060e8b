"""Working out which items have DIF for each analysis and rule, in designs with covariates."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from difdb.execute.levels import as_it_runs
from difdb.methods.registry import is_built_in
from difdb.model.arrays import Integers, Mask
from difdb.model.dif_sources import Verdict, judge_sources, uses_other_traits
from difdb.model.items import ItemSets
from difdb.model.recipes import Recipe
from difdb.model.scoring import ScoredItems, combine_scores, score_items, scored_apart
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import GROUP, Analysis, Rule
from difdb.store.conditions import ConditionReader
from difdb.store.items import read_tests
from difdb.store.scored_items import ScoredRows, as_scored_rows, read_test_ids


class Scorer:
    """For some stored replications of a condition. Arrays have a row for each, or one for all."""

    def __init__(
        self,
        study: StoredStudy,
        stored: StoredCondition,
        recipe: Recipe,
        test_ids: Integers,
        tests: ItemSets,
    ) -> None:
        self._study, self._stored, self._recipe = study, stored, recipe
        self._test_ids, self._tests = test_ids, tests
        source_count = len(recipe.groups) - 1 + len(recipe.persons.contrasts)
        self._own = score_items(self._tests, [Verdict.DIF] * source_count)

    def score(self, source: Analysis | Rule) -> ScoredItems:
        if isinstance(source, Rule):
            analyses = {each.name: each for each in self._study.analyses}
            return combine_scores([self.score(analyses[x]) for x in source.members], source.combine)
        if not is_built_in(source.method):  # it may look at anything
            return self._own
        tested = self._tested_by(source)
        of_traits = Verdict.UNCLEAR if uses_other_traits(self._recipe, tested) else Verdict.NO_DIF
        return score_items(self._tests, judge_sources(self._recipe, tested), of_traits)

    def rows(self, source: Analysis | Rule, scored: ScoredItems, done: Mask) -> ScoredRows:
        """Give those of the items whose own DIF is another. `done` is [replication]."""
        own = self._own
        same = np.isclose(scored.differences, own.differences, 0, 0, equal_nan=True).all(axis=2)
        differs = (scored.verdict != own.verdict) | (scored.dif_type != own.dif_type) | ~same
        differs &= done[:, None] if len(differs) == len(done) else done.any()
        analysis_id = self._study.analysis_id(source.name)
        return as_scored_rows(self._stored.id, analysis_id, self._test_ids, scored, differs)

    def _tested_by(self, analysis: Analysis) -> list[str]:
        analysis = replace(analysis, options=analysis.tested_along)
        analysis = as_it_runs(analysis, self._study, self._stored.key)
        if analysis.following:  # then it has never run here
            return [GROUP]
        named = next(iter(analysis.options.values()), GROUP)
        return [named] if isinstance(named, str) else named


class Scorers:
    """Reads what it takes to score a study's conditions, if they need it."""

    def __init__(
        self, connection: sa.Connection, study: StoredStudy, conditions: Iterable[StoredCondition]
    ) -> None:
        self._connection, self._study = connection, study
        ids = {each.id for each in scored_apart(study, conditions)}
        self._conditions = ConditionReader().read(connection, ids)

    def of(
        self, stored: StoredCondition, replications: Integers, redrawn: ItemSets | None = None
    ) -> Scorer | None:
        """None if the items' own DIF serves, or is all that is known."""
        condition = self._conditions.get(stored.id)
        if condition is None or condition.recipe.generator or condition.population:
            return None
        if tests := condition.test:
            test_ids = np.array([stored.test_id])
        else:
            test_ids = read_test_ids(self._connection, stored.id, replications)
            tests = redrawn or read_tests(self._connection, test_ids.tolist())
        return Scorer(self._study, stored, condition.recipe, test_ids, tests)
