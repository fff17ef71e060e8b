"""From the free parameters to a cell's values, and derivatives back.

A cell's natural values are the items' [item, parameter] in a row, then the ability's: each mean,
each log SD, and in two dimensions the artanh of the correlation. Each is a free parameter or a
constant, plus a free parameter times each covariate. With theta = mean + L z, the values for the
cell's standard normal z have the slopes L' a and the intercepts d + a' mean.
"""

from typing import NamedTuple

import numpy as np

from difdb.irt.sample import Items
from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import inner_kernel


class Constraints(NamedTuple):
    slots: Integers
    """[group, term, natural value]. Which free parameter it is; -1 for none."""
    constants: Floats
    """[natural value]. Its value where the first term has no free parameter."""
    size: int


class Jacobian(NamedTuple):
    """Its entries that are not 0 stand at the end of these arrays."""

    values: Integers
    parameters: Integers
    rates: Floats
    natural: Floats
    """Room for the cell's natural values."""


def new_jacobian(terms: int, count: int, dimensions: int) -> Jacobian:
    """Make room for that of `count` natural values."""
    room = count * (terms + 1) * (1 + 2 * dimensions)
    return Jacobian(
        np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room), np.empty(count)
    )


@inner_kernel
def standardize(
    items: Items,
    slots: Integers,
    constants: Floats,
    terms: Floats,
    point: Floats,
    values: Floats,
    jacobian: Jacobian,
) -> int:
    """Write a cell's [item, parameter] values and their Jacobian. Give its number of entries."""
    which, source, rates, natural = jacobian
    for i in range(len(natural)):
        natural[i] = constants[i] if slots[0, i] < 0 else 0.0
        for term in range(len(terms)):
            if slots[term, i] >= 0:
                natural[i] += terms[term] * point[slots[term, i]]
    dimensions, width = items.dimensions, items.width
    means, sds = len(values) * width, len(values) * width + dimensions
    for m in range(dimensions):
        natural[sds + m] = np.exp(natural[sds + m])
    r = np.tanh(natural[-1]) if dimensions == 2 else 0.0
    s = np.sqrt(1 - r * r)
    count = 0  # first by natural values
    for j in range(len(values)):
        for k in range(width):
            at, is_slope = j * width + k, k < dimensions
            values[j, k] = 0.0 if is_slope else natural[at]
            if not is_slope:
                which[count], source[count], rates[count] = at, at, 1.0
                count += 1
            if k >= dimensions + items.categories[j] - 1:
                continue
            for m in range(k if is_slope else 0, dimensions):
                a, sd, mean = natural[j * width + m], natural[sds + m], natural[means + m]
                rate = sd * ((s if k else r) if m else 1.0) if is_slope else mean
                values[j, k] += a * rate
                which[count], source[count], rates[count] = at, j * width + m, rate
                which[count + 1], source[count + 1] = at, (sds if is_slope else means) + m
                rates[count + 1] = a * rate if is_slope else a
                count += 2
                if is_slope and m:
                    which[count], source[count] = at, len(natural) - 1
                    rates[count] = a * sd * s * (-r if k else s)
                    count += 1
    kept = 0  # then by free parameters
    for entry in range(count):
        value, i, rate = which[entry], source[entry], rates[entry]
        for term in range(len(terms)):
            if slots[term, i] >= 0 and rate * terms[term] != 0:
                kept += 1
                which[-kept], source[-kept], rates[-kept] = (
                    value,
                    slots[term, i],
                    rate * terms[term],
                )
    return kept


@inner_kernel
def gather_gradient(jacobian: Jacobian, count: int, by_value: Floats, gradient: Floats) -> None:
    values, parameters, rates, _ = jacobian
    for entry in range(len(rates) - count, len(rates)):
        gradient[parameters[entry]] += rates[entry] * by_value[values[entry]]


@inner_kernel
def gather_information(
    jacobian: Jacobian, count: int, by_value: Floats, rows: Integers, half: Floats, matrix: Floats
) -> None:
    """Add a cell's information to that of the free parameters, to first order.

    `rows` gives each one's row of `matrix`, or -1. `half` has as many rows, all 0, and a column
    more than `by_value`; it is left as it came.
    """
    values, parameters, rates, _ = jacobian
    first, last, size = np.uint64(len(rates) - count), np.uint64(len(rates)), len(by_value)
    for entry in range(first, last):
        if rows[parameters[entry]] >= 0:
            target, source, rate = (
                half[rows[parameters[entry]]],
                by_value[values[entry]],
                rates[entry],
            )
            for value in range(size):
                target[value] += rate * source[value]
            target[size] = 1.0  # marks the row as used
    for row in range(len(matrix)):
        if half[row, size]:
            for entry in range(first, last):
                product = rates[entry] * half[row, np.uint64(values[entry])]
                matrix[row, np.uint64(parameters[entry])] += product
            for value in range(size + 1):
                half[row, value] = 0.0


def natural_values(constraints: Constraints, point: Floats) -> Floats:
    """Give [..., group, term, natural value] for [..., free parameter]."""
    slots = constraints.slots
    values = np.where(slots >= 0, point[..., slots], 0.0)
    values[..., 0, :] += (slots[:, 0] < 0) * constraints.constants
    return values


def second_order_information(
    items: Items, slots: Integers, terms: Floats, natural: Floats, gradient: Floats
) -> tuple[Integers, Integers, Floats]:
    """Give the rows, columns and amounts of the information that the Jacobian's own change adds.

    All arguments are by cell: `natural` values, and the `gradient` by [item, parameter] values.
    Each pair of parameters comes once, to be added at both of its places.
    """
    cells, count, width = gradient.shape
    dimensions, means = items.dimensions, count * width
    is_intercept = np.arange(width - dimensions) < items.categories[:, None] - 1
    by_shift = (gradient[..., dimensions:] * is_intercept).sum(axis=2)
    pairs = []  # two natural values, and the second derivative, each by item
    for m in range(dimensions):
        slope, log_sd = np.arange(count) * width + m, np.full(count, means + dimensions + m)
        a, sd = natural[:, slope], np.exp(natural[:, log_sd])
        by_scale = sd * gradient[..., 0]
        if m:
            r, z = np.tanh(natural[:, -1:]), np.full(count, natural.shape[1] - 1)
            s, first, second = np.sqrt(1 - r**2), by_scale, sd * gradient[..., 1]
            by_scale, by_z = r * first + s * second, s * (s * first - r * second)
            bend = s * ((2 * r**2 - 1) * second - 2 * r * s * first)
            pairs += [(slope, z, by_z), (log_sd, z, a * by_z), (z, z, a * bend / 2)]
        pairs += [(slope, log_sd - dimensions, by_shift), (slope, log_sd, by_scale)]
        pairs += [(log_sd, log_sd, a * by_scale / 2)]
    one, other, amounts = (np.concatenate(each, axis=-1) for each in zip(*pairs, strict=True))
    products = (terms[:, :, None] * terms[:, None, :])[..., None]
    rows, columns = np.broadcast_arrays(slots[:, :, None, one], slots[:, None, :, other])
    free = (rows >= 0) & (columns >= 0)
    return rows[free], columns[free], -(products * amounts.reshape(cells, 1, 1, -1))[free]
