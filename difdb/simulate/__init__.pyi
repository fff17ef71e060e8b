from .generator import Generated as Generated
from .generator import generate as generate
from .streams import GENERATOR_VERSION as GENERATOR_VERSION
