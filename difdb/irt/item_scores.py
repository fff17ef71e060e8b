"""Expected item scores and their derivatives, at any parameters and not only at a fit's."""

from typing import NamedTuple

import numpy as np

from difdb.model.arrays import Floats, Mask


class ItemCurves(NamedTuple):
    """Items with the logits a theta + d. Any axes, such as groups, may precede that of items."""

    a: Floats
    """[item]."""
    d: Floats
    """[item, step], padded with NaN."""
    c: Floats
    """[item]."""
    partial_credit: Mask
    """[item], with no other axis."""

    def scores(self, theta: Floats) -> Floats:
        """Give the expected scores [item, point]."""
        c = self.c[..., None]
        return np.asarray(c + (1 - c) * self._at_least(theta).sum(axis=-2))

    def derivatives(self, theta: Floats) -> Floats:
        """Give [item, parameter, point]: the derivatives by a, by each d, and by logit c."""
        at_least, c = self._at_least(theta), self.c[..., None, None]
        score = at_least.sum(axis=-2, keepdims=True)
        by_d = (1 - c) * at_least * (1 - at_least)
        if self.partial_credit.any():
            # The covariance of the score with reaching step k.
            earlier = np.arange(at_least.shape[-2])[:, None]
            from_here = score - at_least.cumsum(axis=-2) + at_least
            covariances = earlier * at_least + from_here - score * at_least
            by_d = np.where(self.partial_credit[:, None, None], covariances, by_d)
        by_a = by_d.sum(axis=-2, keepdims=True) * theta
        return np.concatenate([by_a, by_d, c * (1 - c) * (1 - score)], axis=-2)

    def _at_least(self, theta: Floats) -> Floats:
        """Give [item, step, point]: the chance of that step or a higher one, without guessing."""
        d = np.where(np.isnan(self.d), -np.inf, self.d)
        logits = self.a[..., None, None] * theta + d[..., None]
        chances = 0.5 + 0.5 * np.tanh(logits / 2)
        if self.partial_credit.any():
            log_odds = logits[..., self.partial_credit, :, :].cumsum(axis=-2)
            highest = log_odds.max(axis=-2, keepdims=True).clip(0)
            tails = np.exp(log_odds - highest)[..., ::-1, :].cumsum(axis=-2)[..., ::-1, :]
            chances[..., self.partial_credit, :, :] = tails / (np.exp(-highest) + tails[..., :1, :])
        return chances
