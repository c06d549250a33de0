"""Short ways to say what an object's attributes must be."""

from typing import Any

import numpy as np

from ..parameters import Integer, Rule

COUNT, SEED = Integer(0, 2**62), Integer(0, 2**32 - 1)


class Shaped(Rule):
    """An array of some dtype (None for any) and shape (None for any length), or a constant."""

    def __init__(self, dtype: Any, *shape: int | None, optional: bool = False) -> None:
        self.dtype, self.shape, self.optional = dtype, shape, optional

    def accepts(self, value: Any) -> bool:
        if not isinstance(value, np.ndarray):
            return self.optional and value is None
        lengths = zip(self.shape, value.shape, strict=False)
        return (
            value.ndim == len(self.shape)
            and all(wanted in (None, length) for wanted, length in lengths)
            and (self.dtype is None or value.dtype == self.dtype)
        )

    def describe(self) -> str:
        dtype = "" if self.dtype is None else f"dtype {np.dtype(self.dtype)} and "
        return f"an array of {dtype}shape {self.shape}".replace("None", "any")


def exactly(count: int) -> Integer:
    """Return the rule that accepts one integer."""
    return Integer(count, count)


def expect(instance: object, /, **rules: Rule) -> None:
    """Raise ValueError for the first attribute that is missing or breaks its rule."""
    for name, rule in rules.items():
        require(instance, hasattr(instance, name), f"it lacks {name}")
        if not rule.accepts(value := getattr(instance, name)):
            is_array = isinstance(value, np.ndarray)
            found = f"{value.dtype} of shape {value.shape}" if is_array else f"{value!r:.80}"
            require(instance, False, f"{name} must be {rule.describe()}, got {found}")


def require(instance: object, holds: Any, fault: str) -> None:
    """Raise ValueError, naming the object's class and the fault, unless something holds."""
    if not holds:
        raise ValueError(f"in its {type(instance).__name__}, {fault}")


def all_within(values: Any, low: Any, high: Any) -> bool:
    """Tell whether every value lies from `low` up to, and not at, `high`."""
    return bool(np.all((low <= values) & (values < high)))
