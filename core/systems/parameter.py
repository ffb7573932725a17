"""The declaration of an adjustable parameter, shared by ODE systems and PDEs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """An adjustable parameter of an equation.

    Attributes:
        value: The default value.
        low: The lower bound of its range, inclusive.
        high: The upper bound of its range, inclusive.
        label: A short description, used as the label of its slider. It may be empty.
    """

    value: float
    low: float
    high: float
    label: str
