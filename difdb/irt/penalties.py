"""Maximizing a log likelihood less a penalty on the absolute values of some parameters."""

from typing import NamedTuple

import numpy as np

from difdb.irt.fits import Fit
from difdb.model.arrays import Floats, Mask
from difdb.numerics.compiling import summing_kernel

_SETTLED = 1e-12
_MOST_STEPS = 200
_STEPS_PER_RENEWAL = 8
_MOST_HALVINGS = 20
_MOST_SWEEPS = 2000


class Steering(NamedTuple):
    """A quadratic approximation, in which the free parameters follow the penalized ones."""

    inverse: Floats
    """[free, free]. Of their information."""
    following: Floats
    """[free, penalized]. How far each falls when a penalized parameter rises by 1."""
    information: Floats
    """[penalized, penalized]. What is left when they do."""


class LassoPath:
    """The estimates under one penalty after another. Each search starts where the last ended."""

    def __init__(self, start: Fit, penalized: Mask) -> None:
        self.fit = start
        self._penalized = penalized
        self._steering = self._steer()

    @property
    def largest_useful_penalty(self) -> float:
        """At the maximum without the penalized terms: the penalty under which one first enters."""
        return float(np.abs(self.fit.gradient[self._penalized]).max())

    def maximize(self, penalty: float, tolerance: float) -> bool:
        """Move `fit` by proximal Newton steps until one promises less than `tolerance`, or fail."""
        for count in range(1, _MOST_STEPS):
            step, promise = self._next_step(penalty)
            if promise < tolerance:
                # So short a step needs no check. It is taken for the zeros that it sets.
                if ((self.fit.estimates + step == 0) != (self.fit.estimates == 0)).any():
                    self.fit = self.fit.at(self.fit.estimates + step)
                return True
            wanted = self._objective(self.fit, penalty)
            for halvings in range(_MOST_HALVINGS):
                share = 0.5**halvings
                trial = self.fit.at(self.fit.estimates + share * step)
                if self._objective(trial, penalty) >= wanted + 0.1 * share * promise:
                    break
            else:
                return False
            self.fit = trial
            if halvings or count % _STEPS_PER_RENEWAL == 0:
                self._steering = self._steer()
        return False

    def _objective(self, fit: Fit, penalty: float) -> float:
        return fit.log_posterior - penalty * float(np.abs(fit.estimates[self._penalized]).sum())

    def _next_step(self, penalty: float) -> tuple[Floats, float]:
        """Give the step to the approximation's maximum, and the gain that its slope promises."""
        penalized, gradient = self._penalized, self.fit.gradient
        inverse, following, information = self._steering
        old = self.fit.estimates[penalized]
        new, slopes = old.copy(), gradient[penalized] - gradient[~penalized] @ following
        _descend(information, slopes, penalty, new)
        step = np.empty(len(gradient))
        step[penalized] = new - old
        step[~penalized] = inverse @ gradient[~penalized] - following @ (new - old)
        return step, float(gradient @ step - penalty * (np.abs(new).sum() - np.abs(old).sum()))

    def _steer(self) -> Steering:
        # With DIF terms for every item the model is not identified, so the information is
        # singular, and away from a maximum it may be a little less than that.
        sizes, directions = np.linalg.eigh(self.fit.rough_information)
        sizes = np.maximum(np.abs(sizes), 1e-6 * sizes[-1])
        information = directions * sizes @ directions.T
        free, penalized = ~self._penalized, self._penalized
        inverse = np.linalg.inv(information[free][:, free])
        between = information[free][:, penalized]
        following = inverse @ between
        left = information[penalized][:, penalized] - between.T @ following
        return Steering(inverse, following, np.ascontiguousarray(left))


@summing_kernel
def _descend(information: Floats, slopes: Floats, penalty: float, values: Floats) -> None:
    """Maximize a penalized quadratic, one value at a time. `slopes` follow the values."""
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for one in range(len(values)):
            curvature = information[one, one]
            free = values[one] * curvature + slopes[one]
            new = np.sign(free) * max(abs(free) - penalty, 0.0) / curvature
            change = new - values[one]
            if change:
                values[one] = new
                gain += curvature * change**2
                for other in range(len(values)):
                    slopes[other] -= information[one, other] * change
        if gain < _SETTLED:
            break
