"""Where a score table would be nearly empty the persons are listed, with the same results."""

from dataclasses import replace

import numpy as np
import pytest

from difdb.methods.scores import score_table
from difdb.methods.scores.score_list import ScoreList
from tests.methods.references import run
from tests.methods.samples import ORDERED, assert_same, simulate

OPTIONS = [{}, {"anchors": ["i03:i09"]}, {"stratify_by": "school"}, {"missing": "exclude"}]


@pytest.mark.parametrize("method", ORDERED)
@pytest.mark.parametrize("skipped", [0, 0.02])
def test_a_list_gives_what_the_table_does(method, skipped, monkeypatch):
    rng = np.random.default_rng(1)
    sizes = (90, 80, 60) if method in ("gmh", "logistic") else (130, 100)
    data = simulate(2, 3, sizes, 12, impact=-0.5, shift=0.8, categories=11)
    responses = np.where(rng.random(data.responses.shape) < skipped, -1, data.responses)
    school = rng.choice([0, 1, np.nan], (3, 230), p=[0.5, 0.45, 0.05])
    data = replace(
        data, responses=responses, has_missing=skipped > 0, covariates={"school": school}
    )
    for options in OPTIONS:
        own = replace(data)
        listed = run(own, method, **options)
        assert any(isinstance(work, ScoreList) for work in own.shared.values())
        with monkeypatch.context() as patch:
            patch.setattr(score_table, "_SPARSE_CELLS", 10**9)
            counted = run(replace(data), method, **options)
        assert np.isfinite(counted.p_value).any() or "sibtest" in method
        assert_same(listed, counted, tolerance=1e-7)
