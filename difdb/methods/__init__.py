"""DIF procedures: responses in, per-item statistics out.

Importing this package is cheap. A method's compiled code loads when it first computes.
"""

from difdb.methods.analyses import check_analysis, compute, resolve_analysis
from difdb.methods.own import method
from difdb.methods.registry import installed_version, list_methods, load_modules

__all__ = [
    "check_analysis",
    "compute",
    "installed_version",
    "list_methods",
    "load_modules",
    "method",
    "resolve_analysis",
]
