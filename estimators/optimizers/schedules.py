"""Learning rates that change with the number of steps taken."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..parameters import Flag, Number, Rule
from ..typing import Floats
from .config import Configurable

DECAY_RULES: dict[str, Rule] = {"initial": Number(0), "decay_steps": Number(1)}


class Schedule(Configurable):
    """A learning rate as a function of the steps already taken. A subclass defines `rates`."""

    def __call__(self, step: ArrayLike) -> Any:
        """Return the rate at a step, or at each of an array of steps. The first is step 0."""
        self.check()
        return self.rates(np.asarray(step, dtype=np.float64))

    def rates(self, steps: Floats) -> Floats:
        """Return the rate at each step."""
        raise NotImplementedError


class _PeriodicDecay(Schedule):
    def __init__(
        self, initial: float, decay_steps: float, decay_rate: float, staircase: bool = False
    ) -> None:
        self.initial = initial
        self.decay_steps = decay_steps
        self.decay_rate = decay_rate
        self.staircase = staircase

    def _periods(self, steps: Floats) -> Floats:
        return steps // self.decay_steps if self.staircase else steps / self.decay_steps


class ExponentialDecay(_PeriodicDecay):
    """The rate ``initial * decay_rate ** (step / decay_steps)``.

    Parameters
    ----------
    initial : float
        The rate at step 0.
    decay_steps : int
        The length of one period.
    decay_rate : float
        The factor per period, between 0 and 1.
    staircase : bool, default=False
        Whether only whole periods count.

    Examples
    --------
    >>> float(ExponentialDecay(0.1, 3, 0.5, staircase=True)(7))
    0.025
    """

    _rules: ClassVar[Mapping[str, Rule]] = DECAY_RULES | {
        "decay_rate": Number(0, 1),
        "staircase": Flag(),
    }

    def rates(self, steps: Floats) -> Floats:
        """Return the rate at each step."""
        return self.initial * self.decay_rate ** self._periods(steps)


class InverseTimeDecay(_PeriodicDecay):
    """The rate ``initial / (1 + decay_rate * step / decay_steps)``.

    Parameters
    ----------
    initial : float
        The rate at step 0.
    decay_steps : int
        The length of one period.
    decay_rate : float
        What each period adds to the divisor.
    staircase : bool, default=False
        Whether only whole periods count.
    """

    _rules: ClassVar[Mapping[str, Rule]] = DECAY_RULES | {
        "decay_rate": Number(0),
        "staircase": Flag(),
    }

    def rates(self, steps: Floats) -> Floats:
        """Return the rate at each step."""
        return self.initial / (1 + self.decay_rate * self._periods(steps))


class CosineDecay(Schedule):
    """A rate that falls along half a cosine wave, and then stays.

    Parameters
    ----------
    initial : float
        The rate at step 0.
    decay_steps : int
        The step at which the fall ends.
    alpha : float, default=0.0
        The final rate, as a fraction of `initial`.
    """

    _rules: ClassVar[Mapping[str, Rule]] = DECAY_RULES | {"alpha": Number(0, 1)}

    def __init__(self, initial: float, decay_steps: float, alpha: float = 0.0) -> None:
        self.initial = initial
        self.decay_steps = decay_steps
        self.alpha = alpha

    def rates(self, steps: Floats) -> Floats:
        """Return the rate at each step."""
        wave: Floats = (1 + np.cos(np.pi * np.minimum(steps / self.decay_steps, 1))) / 2
        return self.initial * (self.alpha + (1 - self.alpha) * wave)
