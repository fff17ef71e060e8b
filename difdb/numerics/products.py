"""Products of long vectors, in plain loops.

BLAS would start threads of its own beside difdb's workers, and its sums, and so the last digits
of stored results, depend on how many it starts.
"""

from difdb.model.arrays import Floats
from difdb.numerics.compiling import summing_kernel


@summing_kernel
def dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total
