"""The optimizers. In their formulas g is the gradient, and t counts the steps from 1."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ..parameters import Flag, Number, Rule
from ..typing import Floats
from .arrays import StepRule
from .base import RATE_RULES, LearningRate, Optimizer

DECAY = Number(0, 1, open_high=True)


class SGD(Optimizer):
    """Gradient descent: ``w -= rate * g``.

    Parameters
    ----------
    learning_rate : float, Schedule or callable, default=0.01
        The rate, or a function of the number of steps already taken.
    momentum : float, default=0.0
        Above zero, ``v = momentum * v - rate * g`` and ``w += v``. The slot is "velocity".
    nesterov : bool, default=False
        Whether to look ahead instead, with ``w += momentum * v - rate * g``.
    decay : float, default=0.0
        The rate is divided by ``1 + decay * (t - 1)``.
    """

    _rules: ClassVar[Mapping[str, Rule]] = RATE_RULES | {
        "momentum": DECAY,
        "nesterov": Flag(),
        "decay": Number(0),
    }

    def __init__(
        self,
        learning_rate: LearningRate = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        decay: float = 0.0,
    ) -> None:
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.nesterov = nesterov
        self.decay = decay

    def rule(self) -> StepRule:
        """Return the rule for the kernels."""
        if not self.momentum:
            return StepRule("sgd")
        return StepRule("nesterov" if self.nesterov else "momentum", self.momentum)

    def rates(self, first: int, count: int) -> Floats:
        """Return the rates, divided for `decay`."""
        rates = super().rates(first, count)
        return rates / (1 + self.decay * np.arange(first, first + count)) if self.decay else rates

    def _slots(self) -> dict[str, float]:
        return {"velocity": 0.0} if self.momentum else {}


class Adagrad(Optimizer):
    """A rate for each weight: ``a += g**2`` and ``w -= rate * g / sqrt(a)``.

    Parameters
    ----------
    learning_rate : float, Schedule or callable, default=0.1
        The rate, or a function of the number of steps already taken.
    initial_accumulator : float, default=0.1
        The first value of `a`, which is the slot "accumulator".
    """

    _rules: ClassVar[Mapping[str, Rule]] = RATE_RULES | {"initial_accumulator": Number(0)}

    def __init__(self, learning_rate: LearningRate = 0.1, initial_accumulator: float = 0.1) -> None:
        self.learning_rate = learning_rate
        self.initial_accumulator = initial_accumulator

    def rule(self) -> StepRule:
        """Return the rule for the kernels."""
        return StepRule("adagrad")

    def _slots(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator}


class _Moments(Optimizer):
    _rules: ClassVar[Mapping[str, Rule]] = RATE_RULES | {
        "beta1": DECAY,
        "beta2": DECAY,
        "epsilon": Number(0),
    }

    def __init__(
        self,
        learning_rate: LearningRate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        self.learning_rate = learning_rate
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = epsilon


class Adam(_Moments):
    """Steps of the mean gradient over its root mean square.

    ``w -= rate * sqrt(1 - beta2**t) / (1 - beta1**t) * m / (sqrt(v) + epsilon)``, where the slots
    "m" and "v" are moving averages of g and of its square.

    Parameters
    ----------
    learning_rate : float, Schedule or callable, default=0.001
        The rate, or a function of the number of steps already taken.
    beta1, beta2 : float, default=0.9 and 0.999
        The decays of `m` and of `v`.
    epsilon : float, default=1e-8
        Keeps the divisor from zero.
    """

    def rule(self) -> StepRule:
        """Return the rule for the kernels."""
        return StepRule("adam", self.beta1, self.beta2, self.epsilon)

    def rates(self, first: int, count: int) -> Floats:
        """Return the rates, corrected for averages that start at zero."""
        first_share, second_share = (_filled(b, first, count) for b in (self.beta1, self.beta2))
        return super().rates(first, count) * np.sqrt(second_share) / first_share

    def _slots(self) -> dict[str, float]:
        return {"m": 0.0, "v": 0.0}


class Adamax(_Moments):
    """Adam with a decaying peak for its divisor.

    ``u = max(beta2 * u, abs(g))`` and ``w -= rate / (1 - beta1**t) * m / (u + epsilon)``, where
    `m` is a moving average of g. The slots are "m" and "u".

    Parameters
    ----------
    learning_rate : float, Schedule or callable, default=0.001
        The rate, or a function of the number of steps already taken.
    beta1, beta2 : float, default=0.9 and 0.999
        The decays of `m` and of `u`.
    epsilon : float, default=1e-8
        Keeps the divisor from zero.
    """

    def rule(self) -> StepRule:
        """Return the rule for the kernels."""
        return StepRule("adamax", self.beta1, self.beta2, self.epsilon)

    def rates(self, first: int, count: int) -> Floats:
        """Return the rates, corrected for an average that starts at zero."""
        return super().rates(first, count) / _filled(self.beta1, first, count)

    def _slots(self) -> dict[str, float]:
        return {"m": 0.0, "u": 0.0}


class FTRL(Optimizer):
    """Follow the regularised leader, whose L1 penalty gives exact zeros.

    With ``s(a) = a**-learning_rate_power / rate``, a step is ``z += g - (s(a + g**2) - s(a)) * w``
    and ``a += g**2``. Then ``w = (sign(z) * l1 - z) / (s(a) + 2 * l2)`` where ``abs(z) > l1``, and
    0 elsewhere. The slots are "accumulator" for `a` and "linear" for `z`.

    Parameters
    ----------
    learning_rate : float, Schedule or callable, default=0.1
        The rate, or a function of the number of steps already taken. It must stay above zero.
    learning_rate_power : float, default=-0.5
        How each weight's rate falls with `a`. Zero keeps it fixed. The default is the fastest.
    initial_accumulator : float, default=0.1
        The first value of `a`.
    l1_regularization, l2_regularization : float, default=0.0
        The penalties, which stand against the sum of all gradients so far.
    """

    _rules: ClassVar[Mapping[str, Rule]] = RATE_RULES | {
        "learning_rate_power": Number(None, 0),
        "initial_accumulator": Number(0),
        "l1_regularization": Number(0),
        "l2_regularization": Number(0),
    }

    def __init__(
        self,
        learning_rate: LearningRate = 0.1,
        learning_rate_power: float = -0.5,
        initial_accumulator: float = 0.1,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
    ) -> None:
        self.learning_rate = learning_rate
        self.learning_rate_power = learning_rate_power
        self.initial_accumulator = initial_accumulator
        self.l1_regularization = l1_regularization
        self.l2_regularization = l2_regularization

    def rule(self) -> StepRule:
        """Return the rule for the kernels."""
        l1, l2 = self.l1_regularization, self.l2_regularization
        return StepRule("ftrl", power=self.learning_rate_power, l1=l1, l2=l2)

    def rates(self, first: int, count: int) -> Floats:
        """Return the rates, none of which may be zero."""
        rates = super().rates(first, count)
        if np.count_nonzero(rates) < len(rates):
            raise ValueError("FTRL divides by learning_rate, which must stay above zero.")
        return rates

    def _slots(self) -> dict[str, float]:
        return {"accumulator": self.initial_accumulator, "linear": 0.0}


def _filled(decay: float, first: int, count: int) -> Floats:
    """Return the share of a moving average that is no longer its start, after each step."""
    return 1 - float(decay) ** np.arange(first + 1, first + count + 1, dtype=np.float64)
