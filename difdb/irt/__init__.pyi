from .conditional import ConditionalFit as ConditionalFit
from .conditional import fit_conditional as fit_conditional
from .fits import Fit as Fit
from .fitting import fit as fit
from .layout import Parameters as Parameters
