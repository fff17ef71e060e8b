"""Validate a design file and expand it into concrete conditions."""

import lazy_loader

# Names load on first use, so that writing a starter design imports almost nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
