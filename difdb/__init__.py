"""Monte Carlo studies of differential item functioning, stored in SQLite or Postgres."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi and load on first use, to keep commands quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
