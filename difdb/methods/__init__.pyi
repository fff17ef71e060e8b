from .analyses import check_analysis as check_analysis
from .analyses import compute as compute
from .analyses import resolve_analysis as resolve_analysis
from .own import method as method
from .registry import installed_version as installed_version
from .registry import list_methods as list_methods
from .registry import load_modules as load_modules
