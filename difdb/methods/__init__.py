"""DIF procedures: responses in, per-item statistics out.

The names in __init__.pyi load on first use, and a method's compiled code when it first computes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
