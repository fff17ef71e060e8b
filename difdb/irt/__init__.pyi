from .conditional import ConditionalFit as ConditionalFit
from .conditional import fit_conditional as fit_conditional
from .fits import Fit as Fit
from .fits import Parameters as Parameters
from .fitting import fit as fit
