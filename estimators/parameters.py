"""Declarative rules for constructor parameters, which are checked when `fit` is called."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from numbers import Integral, Real
from types import NoneType
from typing import Any, ClassVar

import numpy as np

CONSTANT_TYPES = frozenset({NoneType, bool, int, float, str})


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or is out of range."""


class Rule(ABC):
    """The values that one parameter may take."""

    @abstractmethod
    def accepts(self, value: Any) -> bool:
        """Tell whether the value is allowed."""

    @abstractmethod
    def describe(self) -> str:
        """Complete the sentence "It must be ..."."""


class Choice(Rule):
    """One of a few constants."""

    def __init__(self, *options: object) -> None:
        self.options = options

    def accepts(self, value: Any) -> bool:
        if isinstance(value, np.generic):
            value = value.item()
        # Types are compared first: 1 is not True, and an array has no single truth value.
        return any(isinstance(value, type(option)) and value == option for option in self.options)

    def describe(self) -> str:
        return " or ".join(map(repr, self.options))


class Flag(Choice):
    """True or False."""

    def __init__(self) -> None:
        super().__init__(True, False)


class Instance(Rule):
    """An object of one of some types, or one of the constants in `also`."""

    def __init__(self, *types: type, also: tuple[object, ...] = ()) -> None:
        self.types = types
        self.also = also

    def accepts(self, value: Any) -> bool:
        return isinstance(value, self.types) or Choice(*self.also).accepts(value)

    def describe(self) -> str:
        kinds = (f"of type {kind.__name__}" for kind in self.types)
        return " or ".join([*kinds, *map(repr, self.also)])


@dataclass(frozen=True, eq=False)
class Number(Rule):
    """A finite number between two bounds (None for no bound), or a constant in `also`."""

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    open_low: bool = False
    open_high: bool = False
    also: tuple[object, ...] = ()

    kind: ClassVar[type] = Real
    noun: ClassVar[str] = "a number"

    def accepts(self, value: Any) -> bool:
        is_number = isinstance(value, self.kind) and not isinstance(value, bool)
        return (is_number and self._contains(value)) or Choice(*self.also).accepts(value)

    def describe(self) -> str:
        bounds = []
        if self.low is not None:
            bounds.append(f" {'>' if self.open_low else '>='} {self.low}")
        if self.high is not None:
            bounds.append(f" {'<' if self.open_high else '<='} {self.high}")
        return " or ".join([self.noun + " and".join(bounds), *map(repr, self.also)])

    def _contains(self, value: float) -> bool:
        above = self.low is None or (value > self.low if self.open_low else value >= self.low)
        below = self.high is None or (value < self.high if self.open_high else value <= self.high)
        return above and below and abs(value) < math.inf and int(value).bit_length() < 1024


class Integer(Number):
    """A whole number between two bounds (None for no bound), or a constant in `also`."""

    kind = Integral
    noun = "an integer"


class Either(Rule):
    """Whatever one of several rules accepts."""

    def __init__(self, *rules: Rule) -> None:
        self.rules = rules

    def accepts(self, value: Any) -> bool:
        return any(rule.accepts(value) for rule in self.rules)

    def describe(self) -> str:
        return ", or ".join(rule.describe() for rule in self.rules)


def check_parameters(owner: object, rules: Mapping[str, Rule]) -> None:
    """Raise `ParameterError` for the first attribute of `owner` that breaks its rule."""
    for name, rule in rules.items():
        value = getattr(owner, name)
        if not (_accepts(rule, value) if type(value) in CONSTANT_TYPES else rule.accepts(value)):
            raise ParameterError(
                f"The {name!r} parameter of {type(owner).__name__} must be {rule.describe()}, "
                f"got {value!r}."
            )


@lru_cache(maxsize=1024, typed=True)
def _accepts(rule: Rule, constant: object) -> bool:
    """Remember verdicts, since fit after fit brings the same few values."""
    return rule.accepts(constant)
