"""Values that are worked out when they are first asked for."""

from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    lazy = cached_property
else:

    class lazy(cached_property):
        """Without the one lock of Python 3.11's, at which all workers would take turns."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
