"""The kinds of value that several tables of a design take."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from difdb.design import limits
from difdb.design.parameters import Distribution, Number, Spaced
from difdb.design.validation import either


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError(
            f"cannot be {name!r}. Use up to 100 letters, digits and the marks _ - . +, "
            "starting with a letter or a digit."
        )
    return name


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w{0,59}", name, re.ASCII):
        raise ValueError(f"cannot be {name!r}. Use letters, digits and _, starting with a letter.")
    return name


Variable = Annotated[str, AfterValidator(_check_variable)]
"""The name of a trait or a covariate, which formulas can use."""
Name = Annotated[str, AfterValidator(_check_name)]
Size = Annotated[int, Field(ge=2, le=limits.GROUP_SIZE)]
Share = Annotated[float, Field(ge=0, le=1)]
ItemEntry = Annotated[Any, either(number=int, text=str)]
Code = Annotated[Any, either(number=float, text=str)]
Scalar = Annotated[Any, either(number=Number, table=Distribution)]
Axis = Annotated[list[Number], Field(min_length=1)]
Values = Annotated[
    Any, either(number=Number, list=Axis, table=Distribution, **{"from": Spaced, "to": Spaced})
]
Listed = Annotated[Any, either(number=Number, list=Axis, table=Spaced)]
