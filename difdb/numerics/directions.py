"""Fixed directions for averaging over a sphere."""

from functools import cache

import numpy as np

from difdb.model.arrays import Floats

_MOST_DIRECTIONS = 1024


@cache
def directions(count: int) -> Floats:
    """Give unit vectors spread over half the sphere; the other half are their opposites.

    The multiples of the primes' roots fill the unit cube evenly, and Box and Muller's
    transformation makes them normal. In a plane the angles are exactly evenly spaced.
    """
    size, pairs = min(32 * (count - 1) ** 2, _MOST_DIRECTIONS), (count + 1) // 2
    primes: list[int] = []
    for number in range(2, 4 * count**2):
        if len(primes) < 2 * pairs and all(number % prime for prime in primes):
            primes.append(number)
    places = np.arange(size) + 0.5
    uniforms = np.outer(places, np.sqrt(primes)) % 1
    uniforms[:, 0] = places / size / 2
    angles, radii = 2 * np.pi * uniforms[:, 0::2], np.sqrt(-2 * np.log(uniforms[:, 1::2]))
    normals = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=2)
    vectors = normals.reshape(size, -1)[:, :count]
    return np.ascontiguousarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
