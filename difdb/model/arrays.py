"""Names for the kinds of array that every layer uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Once it has freed a block this large, glibc keeps smaller ones for reuse (mallopt(3), on its
# dynamic threshold). Otherwise each chunk's arrays go back to the system while other threads wait.
np.empty(16_000_000, np.uint8)
