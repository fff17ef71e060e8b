"""Standard normal numbers, eight abreast. Each takes 32 random bits.

The inverse error function is the approximation known as Giles's, which is right to six decimals.
"""

import math

import numpy as np

from difdb.model.arrays import Floats
from difdb.numerics.bits import Words, fill_words
from difdb.numerics.compiling import formula, kernel
from difdb.numerics.lanes import LANES, fill, load, log, store

_AT_ONCE = 512
# Polynomials in w = -log(1 - x^2): in w - 2.5 below the tail, and in sqrt(w) - 3 within it.
_TAIL, _FARTHEST = 5.0, 17.0
_CENTRAL_TERMS = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_TAIL_TERMS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)


@formula
def _in_tail(w: float) -> float:
    place, total = math.sqrt(min(w, _FARTHEST)) - 3, 0.0
    for term in _TAIL_TERMS:
        total = total * place + term
    return total


@kernel
def fill_normals(states: Words, normals: Floats) -> None:
    """Fill each row from its own generator."""
    words = np.zeros(_AT_ONCE // 2, np.uint64)
    bits = words.view(np.int32)
    values, ws = np.empty(_AT_ONCE), np.empty(_AT_ONCE)
    for row in range(len(states)):
        for start in range(0, normals.shape[1], _AT_ONCE):
            part = normals[row, start : start + _AT_ONCE]
            fill_words(states, row, words, (len(part) + 1) // 2)
            for first in range(0, len(part), LANES):
                x = (load(bits, (first,)) + 0.5) * 2.0**-31
                w = 0 - log((1 - x) * (1 + x))
                total = fill(0.0)
                for term in _CENTRAL_TERMS:
                    total = total * (w - 2.5) + term
                store(values, (first,), math.sqrt(2) * x * total)
                store(ws, (first,), w)
            for index in range(len(part)):
                part[index] = values[index]
                if ws[index] >= _TAIL:
                    x_in_tail = (bits[index] + 0.5) * 2.0**-31
                    part[index] = math.sqrt(2) * x_in_tail * _in_tail(ws[index])
