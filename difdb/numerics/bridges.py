"""Upper tails of functionals of B(t), a Brownian bridge with k independent components.

Q(t) is the sum of the components' squares. Each tail is computed, with no table or simulation, and
keeps its relative accuracy far out, where adjusted p-values need it.
"""

import cmath
import math

import numpy as np

from difdb.model.arrays import Floats
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import kernel

_TALBOT_NODES = 20
_NEGLIGIBLE = 1e-20
_LARGEST_COUNT = 20_000


def any_of(tail: float, count: int) -> float:
    """The chance that any of so many independent events happens."""
    return 1.0 if tail >= 1 else -math.expm1(count * math.log1p(-tail))


def largest_value_tail(statistic: float, k: int) -> float:
    """Of the largest |B(t)| in any component: Kolmogorov's distribution, k times over."""
    if statistic < 0.15:
        return 1.0
    tail = 0.0
    for n in range(1, math.ceil(4.5 / statistic) + 1):
        tail -= 2 * (-1) ** n * math.exp(-2 * (n * statistic) ** 2)
    return any_of(tail, k)


@kernel
def mean_square_tail(statistic: float, k: int) -> float:
    """Of the integral of Q(t), whose moment generating function is (z / sin z)^(k/2), z^2 = 2 s.

    The inversion integral runs along a parabola through the saddle point, where it hardly
    oscillates, so that the trapezoid rule is exact to about ten digits.
    """
    if statistic < 0.003:
        return 1.0
    pole = math.pi**2 / 2
    low, high = 0.0, pole
    for _ in range(30):
        saddle = (low + high) / 2
        z = math.sqrt(2 * saddle)
        if k / 2 * (1 / z - 1 / math.tan(z)) / z > statistic + 1 / saddle:
            high = saddle
        else:
            low = saddle
    room = pole - saddle
    step = min(saddle, room / math.sqrt(1 + k / 2)) / 4
    tail = 0.0
    for node in range(100_000):
        height = (node + 0.5) * step
        s = complex(saddle + height**2 / (4 * room), height)
        root = cmath.sqrt(2 * s)
        # Written so, the logarithm of sin z has no jump in the upper half plane.
        log_sine = cmath.log(0.5j) - 1j * root + cmath.log(1 - cmath.exp(2j * root))
        term = cmath.exp(k / 2 * (cmath.log(root) - log_sine) - s * statistic) / s
        tail += (term * complex(height / (2 * room), 1)).imag
        if abs(term) <= 1e-13 * abs(tail):
            break
    return min(max(tail * step / math.pi, 0.0), 1.0)


@kernel
def supremum_tail(statistic: float, k: int, start: float, end: float) -> float:
    """Of the largest Q(t) / (t (1 - t)) for t from `start` to `end`.

    In the log odds of t, half of that ratio is a stationary diffusion with a gamma distribution.
    The time until it first reaches y has a Laplace transform in Kummer's function M(s, k/2, y),
    which is inverted along Talbot's contour.
    """
    at_start = chi_square_tail(statistic, float(k))
    if at_start > 1 - 1e-9 or at_start < 1e-280:
        return at_start
    duration = math.log(end * (1 - start) / (start * (1 - end)))
    shape, y = k / 2, statistic / 2
    radius = 0.4 * _TALBOT_NODES / duration
    inverse = 0.0
    for node in range(_TALBOT_NODES):
        angle = (node + 0.5) * math.pi / _TALBOT_NODES
        cotangent = 1 / math.tan(angle)
        s = radius * angle * complex(cotangent, 1)
        direction = complex(1, angle + (angle * cotangent - 1) * cotangent)
        inverse += (cmath.exp(duration * s) * _kummer_growth(s, shape, y) / s**2 * direction).real
    density = math.exp((shape - 1) * math.log(y) - y - math.lgamma(shape))
    return min(at_start + density * inverse * radius / _TALBOT_NODES, 1.0)


@kernel
def _kummer_growth(s: complex, shape: float, y: float) -> complex:
    """y M'(y) / M(y), by the power series."""
    term, total, derivative = 1 + 0j, 1 + 0j, 0j
    for n in range(1, 100_000):
        term *= (s + n - 1) * (y / (n * (shape + n - 1)))
        total += term
        derivative += n * term
        if n > y - shape and abs(term) < 1e-17 * abs(total):
            break
        if abs(total) > 1e100:
            term, total, derivative = term * 1e-100, total * 1e-100, derivative * 1e-100
    return derivative / total


@kernel
def largest_look_tail(statistic: float, k: int, times: Floats) -> float:
    """Of the largest Q(t) / (t (1 - t)) at some rising `times` between 0 and 1.

    From one time to the next the ratio is noncentral chi-square, and so a Poisson mixture of
    gamma variables. The chances of each Poisson count, on the paths that have stayed under the
    statistic, are carried forward exactly.
    """
    at_one_time = chi_square_tail(statistic, float(k))
    if at_one_time > 1 - 1e-12 or at_one_time < _NEGLIGIBLE:
        return min(at_one_time * len(times), 1.0)
    shape, y = k / 2, statistic / 2
    chances, scale, tail = np.ones(1), 1.0, at_one_time
    for look in range(1, len(times)):
        before, now = times[look - 1], times[look]
        # One minus the squared correlation. Its floor bounds the work, and can only raise the tail.
        fresh = min(max(1 - before * (1 - now) / (now * (1 - before)), y / _LARGEST_COUNT), 0.9999)
        chances = _next_counts(chances, shape, y, scale, (1 - fresh) / fresh)
        scale = fresh
        tail += (chances * _gamma_tails(shape, y / scale, len(chances))).sum()
    return min(tail, 1.0)


@kernel
def _next_counts(chances: Floats, shape: float, y: float, scale: float, rate: float) -> Floats:
    """Give the chance of each Poisson count with the mean `rate` Y, and of Y under y.

    Y is a gamma variable with this scale, whose shape is raised by a count that has `chances`.
    """
    following = np.zeros(int(rate * y + 10 * math.sqrt(rate * y) + 20))
    beyond = _gamma_tails(shape, y * (1 / scale + rate), len(chances) + len(following))
    share = rate * scale / (1 + rate * scale)
    for count in range(len(chances)):
        if chances[count] == 0:
            continue
        # Negative binomial terms, from 12 SDs below their mean to 12 above
        size = shape + count
        mean, reach = size * rate * scale, 12 * math.sqrt(size * share) / (1 - share)
        first, last = max(int(mean - reach), 0), int(mean + reach + 50 / (1 - share))
        log_term = math.lgamma(size + first) - math.lgamma(size) - math.lgamma(first + 1)
        log_term += first * math.log(share) + size * math.log1p(-share)
        term = chances[count] * math.exp(log_term)
        for later in range(first, min(last, len(following))):
            following[later] += term * max(1 - beyond[count + later], 0.0)
            term *= share * (size + later) / (later + 1)
    return following


@kernel
def _gamma_tails(shape: float, y: float, count: int) -> Floats:
    """The chances of exceeding y, for the shapes from `shape` on in steps of 1."""
    tails = np.empty(count)
    tail = chi_square_tail(2 * y, 2 * shape)
    log_term = shape * math.log(y) - y - math.lgamma(shape + 1)
    for index in range(count):
        tails[index] = tail
        tail += math.exp(log_term)
        log_term += math.log(y / (shape + index + 1))
    return tails
