"""Find the maximum: Newton steps, with the information corrected by BFGS between renewals."""

import numpy as np

from difdb.irt.inverses import Inverse, apply_inverse, factor_somehow
from difdb.irt.likelihood import Likelihood, State, evaluate
from difdb.model.arrays import Floats
from difdb.numerics.compiling import summing_kernel
from difdb.numerics.products import dot
from difdb.numerics.skyline import Factor

_MOST_RENEWALS = 40
_STEPS_PER_RENEWAL = 24
_MOST_HALVINGS = 20
_LONGEST_STEP = 2.0
_ROUGH = 1.0  # the information that steers needs only the first term of its series


@summing_kernel
def _direct(inverse: Inverse, gradient: Floats, moves: Floats, changes: Floats, count: int) -> None:
    """Write the next step to `moves[count]`, by the two loops of limited-memory BFGS."""
    step, shares = moves[count], np.empty(count)
    for i in range(len(step)):
        step[i] = gradient[i]
    for past in range(count - 1, -1, -1):
        shares[past] = dot(moves[past], step) / dot(moves[past], changes[past])
        for i in range(len(step)):
            step[i] -= shares[past] * changes[past, i]
    apply_inverse(inverse, moves[count : count + 1])
    for past in range(count):
        share = shares[past] - dot(changes[past], step) / dot(moves[past], changes[past])
        for i in range(len(step)):
            step[i] += share * moves[past, i]


@summing_kernel
def maximize(
    likelihood: Likelihood,
    state: State,
    point: Floats,
    gradient: Floats,
    log_posterior: float,
    inverse: Inverse,
    tolerance: float,
) -> tuple[float, bool]:
    """Move `point` to the maximum, and give the log posterior there, or NaN for no convergence.

    Also says whether the state's information was renewed. An `inverse` that has rows steers the
    first steps, and then a `log_posterior` that is not NaN vouches for the `gradient`. It stops
    when the step, measured in standard errors, has a squared length under `tolerance`.
    """
    size, renewed = len(point), False
    trial, information = np.empty(size), np.empty((0, 0))
    moves, changes = np.empty((_STEPS_PER_RENEWAL, size)), np.empty((_STEPS_PER_RENEWAL, size))
    for renewal in range(_MOST_RENEWALS):
        if renewal or not len(inverse.places):
            information, places, renewed = np.zeros((size, size)), np.empty(size, np.int64), True
            log_posterior = evaluate(
                likelihood, state, point, gradient, np.float64(_ROUGH), information
            )
            for i in range(size):
                places[i] = i
            factored = Factor(np.empty((size, size)), np.empty(size, np.int64))
            factor_somehow(information, factored)
            inverse = Inverse(factored, places, moves[:0], moves[:0])
        elif np.isnan(log_posterior):
            log_posterior = evaluate(likelihood, state, point, gradient, np.float64(0), information)
        if not np.isfinite(log_posterior):
            break
        for count in range(_STEPS_PER_RENEWAL):
            _direct(inverse, gradient, moves, changes, count)
            step, change = moves[count], changes[count]
            promise, length = dot(step, gradient), 1.0
            if promise < tolerance:
                for i in range(size):
                    point[i] += step[i] * (abs(step[i]) < 0.1)  # a flat direction stays put
                return log_posterior + promise / 2, renewed
            for i in range(size):
                length = min(length, _LONGEST_STEP / abs(step[i]))
            for _ in range(_MOST_HALVINGS):
                for i in range(size):
                    trial[i] = point[i] + length * step[i]
                reached = evaluate(likelihood, state, trial, change, np.float64(0), information)
                # Rounding in a sum over many persons can hide a gain that is truly there.
                if reached >= log_posterior + 1e-4 * length * promise - 1e-13 * abs(log_posterior):
                    break
                length /= 2
            else:
                break
            log_posterior = reached
            for i in range(size):
                point[i], step[i] = trial[i], length * step[i]
                gradient[i], change[i] = change[i], gradient[i] - change[i]
            if not dot(step, change) > 1e-3 * length * length * promise:
                break
    return np.nan, renewed
