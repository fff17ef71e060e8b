"""Random streams, item models, abilities, responses and true effect sizes."""

import lazy_loader

# Names load on first use, so that reading a design does not import Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
