"""The cells' information at the responses that the model expects, and along a few directions.

The observed information is the complete information, which known abilities would give, less what is
lost by not knowing them. With guessing or graded items the first part depends on the responses, and
in a small group need not be positive definite. At the expected responses it always is.
"""

import numpy as np

from difdb.irt.cells import standardize
from difdb.irt.information import add_complete_information
from difdb.irt.likelihood import Likelihood, State, penalize
from difdb.irt.probabilities import log_derivatives, trace
from difdb.model.arrays import Floats
from difdb.numerics.compiling import summing_kernel


@summing_kernel
def expect_responses(likelihood: Likelihood, state: State, complete: Floats) -> None:
    """Write the expected complete information, and put it in place of the state's observed one.

    The state must have kept every cell's counts. They are used up.
    """
    items, persons, _, grid, room, _ = likelihood
    curves, scores, unused = room.curves, room.scores, np.empty(state.gradient.shape[1])
    expected = np.zeros(state.counts.shape[1:])
    for cell in range(len(complete)):
        values, counts = state.values[cell], state.counts[cell]
        trace(items, values, grid, curves)
        log_derivatives(items, curves, grid, scores)
        for j in range(len(counts)):
            for q in range(grid.shape[1]):
                answered = 0.0
                for k in range(items.categories[j]):
                    answered += counts[j, k, q]
                for k in range(items.categories[j]):
                    expected[j, k, q] = answered * curves.probability[j, k, q]
                    counts[j, k, q] = expected[j, k, q] - counts[j, k, q]
        penalize(items, values, persons.shares[cell], unused, complete[cell])
        add_complete_information(items, curves, scores, expected, grid, complete[cell])
        # It is linear in the counts, so that of the expected less the observed makes the change.
        add_complete_information(items, curves, scores, counts, grid, state.information[cell])


@summing_kernel
def move_cells(likelihood: Likelihood, point: Floats, directions: Floats, moves: Floats) -> None:
    """Add to [cell, direction, value] the values' rates along [direction, free parameter]."""
    items, persons, constraints, _, room, _ = likelihood
    which, parameters, rates, _ = room.jacobian
    values = np.empty((len(items.categories), items.width))
    for cell in range(len(moves)):
        slots, terms = constraints.slots[persons.groups[cell]], persons.terms[cell]
        count = standardize(
            items, slots, constraints.constants, terms, point, values, room.jacobian
        )
        for row in range(len(directions)):
            for entry in range(len(rates) - count, len(rates)):
                moves[cell, row, which[entry]] += rates[entry] * directions[row, parameters[entry]]
