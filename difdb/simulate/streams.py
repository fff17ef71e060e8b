"""Named random streams. A stream depends on its source and its purpose, and on nothing else."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers

# Stored responses are only checksums. A change that alters any response needs a new version,
# with the old behaviour kept for conditions that carry it: see `distributions.as_of_version`.
GENERATOR_VERSION = 2


class Draws:
    """Random numbers with a row for each source: a study, a condition or a replication.

    Asking for more numbers leaves the first ones as they were.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        self.sources = sources

    def __len__(self) -> int:
        return len(self.sources)

    def states(self, purpose: str) -> NDArray[np.uint64]:
        """Give [source, 4]: the words that start a PCG64DXSM generator."""
        digests = (sha256(f"{source}/{purpose}".encode()).digest() for source in self.sources)
        return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64).reshape(-1, 4)

    def uniforms(self, purpose: str, count: int) -> Floats:
        """Give [source, count], strictly between 0 and 1."""
        from difdb.numerics.bits import fill_uniforms

        uniforms = np.empty((len(self), count))
        fill_uniforms(self.states(purpose), uniforms)
        return uniforms

    def normals(self, purpose: str, count: int) -> Floats:
        """Give [source, count], standard normal. Quicker than quantiles of `uniforms`."""
        from difdb.numerics.normal_draws import fill_normals

        normals = np.empty((len(self), count))
        fill_normals(self.states(purpose), normals)
        return normals

    def sample(self, purpose: str, size: int, count: int) -> Integers:
        """Give [source, count]: indices below `size`, without replacement, in random order."""
        from difdb.numerics.bits import fill_samples

        samples = np.empty((len(self), count), np.int64)
        fill_samples(self.uniforms(purpose, count), np.arange(size, dtype=np.int64), samples)
        return samples


class EvenDraws(Draws):
    """One row of evenly spread points in place of random ones, for integrals with no formula.

    Each purpose steps round the unit interval by the root of a prime of its own.
    """

    def __init__(self) -> None:
        super().__init__([""])
        self._primes: dict[str, int] = {}

    def uniforms(self, purpose: str, count: int) -> Floats:
        if purpose not in self._primes:
            prime = max(self._primes.values(), default=1) + 1
            while any(prime % earlier == 0 for earlier in self._primes.values()):
                prime += 1
            self._primes[purpose] = prime
        # Counted from the middle, the points are symmetric about one half.
        steps = np.arange(count) - (count - 1) / 2
        points = (0.5 + steps * self._primes[purpose] ** 0.5) % 1
        return np.asarray(np.clip(points, 0.25 / count, 1 - 0.25 / count)[None])

    def normals(self, purpose: str, count: int) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(self.uniforms(purpose, count)))
