"""What all optimizers share: their state, their rates, and steps on plain arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ..parameters import Either, Instance, Number, Rule
from ..threads import count_threads
from ..typing import Array, Floats
from .arrays import Arrays, Step, StepRule, as_list, plan_step, read_parameters, working_type
from .config import Configurable
from .schedules import Schedule

LearningRate: TypeAlias = float | Schedule | Callable[[int], float]

RATE_RULES: dict[str, Rule] = {
    "learning_rate": Either(Number(0), Instance(Schedule, Callable))  # type: ignore[arg-type]
}


@dataclass(eq=False)
class OptimizerState:
    """What an optimizer remembers between steps.

    Attributes
    ----------
    step : int
        The number of updates so far.
    slots : dict
        For each of the rule's slots, an array or a list of arrays shaped like the parameters.
    seed : int
        With `step`, it decides the noise of a rule that adds any.
    """

    step: int
    slots: dict[str, Any]
    seed: int = 0


class Optimizer(Configurable):
    """An update rule. It holds only hyper-parameters: `init` makes the state that `update` takes.

    Examples
    --------
    >>> import numpy as np
    >>> from headwood.optimizers import SGD
    >>> optimizer, weights = SGD(learning_rate=1.0), np.array([1.0, 2.0])
    >>> state = optimizer.init(weights)
    >>> optimizer.update(weights, np.array([5.0, 5.0]), state)
    >>> weights
    array([-4., -3.])
    """

    learning_rate: LearningRate

    _rules: ClassVar[Mapping[str, Rule]] = RATE_RULES

    def init(self, params: Arrays) -> OptimizerState:
        """Return the state for some parameters.

        Parameters
        ----------
        params : ndarray or list of ndarray
            Of float16, float32 or float64. The state of float16 parameters is float32.

        Returns
        -------
        OptimizerState
        """
        self.check()
        arrays, is_single = read_parameters(params)
        slots = {}
        for name, start in self._slots().items():
            filled = [np.full(array.shape, start, working_type(array)) for array in arrays]
            slots[name] = filled[0] if is_single else filled
        return OptimizerState(0, slots)

    def update(
        self,
        params: Arrays,
        grads: Any,
        state: OptimizerState,
        *,
        indices: Any = None,
        constraint: Callable[[Array], Array] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        """Take one step, in place. Unusable arguments are refused before anything changes.

        Parameters
        ----------
        params : ndarray or list of ndarray
            The parameters, shaped as they were for `init`.
        grads : array-like or list of array-like
            Their gradients. None in a list skips that parameter.
        state : OptimizerState
            From `init`.
        indices : array-like of int, or a list of them, optional
            The rows that the gradient holds. Gradients of a repeated row are added, and other
            rows and their state stay as they are. None in a list marks a dense gradient.
        constraint : callable, optional
            Maps each updated array to its allowed values. Not for use with `indices`.
        n_jobs : int, optional
            The most threads to use. The result does not depend on it.
        """
        self.check()
        steps = self._plan(params, grads, state, indices)
        if constraint is not None and not callable(constraint):
            raise TypeError(f"constraint must be callable, got {constraint!r}.")
        if constraint is not None and any(step.rows is not None for step in steps):
            raise ValueError("A constraint acts on whole arrays, so it cannot go with indices.")
        self._take(steps, state, count_threads(n_jobs))
        state.step += 1
        if constraint is not None:
            for step in steps:
                np.copyto(step.weights, constraint(step.weights))

    def check(self) -> None:
        """Raise an error that names the first parameter out of range."""
        super().check()
        if isinstance(self.learning_rate, Schedule):
            self.learning_rate.check()

    # What engines call, after `check`.

    def rule(self) -> StepRule:
        """Return the rule for the kernels, on slots as `init` fills them."""
        raise NotImplementedError

    def rule_from_zeros(self) -> StepRule:
        """Return the same rule, on slots that start at zero."""
        return self.rule()._replace(head_start=self._slots().get("accumulator", 0.0))

    def rates(self, first: int, count: int) -> Floats:
        """Return the rates of the `count` steps that follow `first` steps, or one for them all."""
        schedule = self.learning_rate
        if not callable(schedule):
            return np.array([schedule], dtype=np.float64)
        steps = np.arange(first, first + count)
        if isinstance(schedule, Schedule):
            found = schedule(steps)
        else:
            found = [schedule(step) for step in steps.tolist()]
        rates = np.full(count, found, dtype=np.float64)
        if not (is_valid := np.isfinite(rates) & (rates >= 0)).all():
            raise ValueError(
                f"learning_rate must be finite and not negative, but the schedule gives "
                f"{rates[is_valid.argmin()]} at step {steps[is_valid.argmin()]}."
            )
        return rates

    def _slots(self) -> dict[str, float]:
        """Return the name and the first value of each slot, in the kernel's order."""
        raise NotImplementedError

    def _take(self, steps: list[Step], state: OptimizerState, n_threads: int) -> None:
        rule, rate = self.rule(), self.rates(state.step, 1).item()
        for step in steps:
            step.take(rule, rate, n_threads)

    def _plan(self, params: Arrays, grads: Any, state: OptimizerState, indices: Any) -> list[Step]:
        arrays, is_single = read_parameters(params)
        names, count = self._slots(), len(arrays)
        if not isinstance(state, OptimizerState) or not names.keys() <= state.slots.keys():
            raise ValueError(f"state must come from the init method of {self!r}.")
        slots = [as_list(state.slots[name], is_single, count, "The state") for name in names]
        if not all(isinstance(array, np.ndarray) for slot in slots for array in slot):
            raise ValueError("The state was made for a list of parameters, not for one array.")
        gradients = as_list(grads, is_single, count, "grads")
        rows = [None] * count if indices is None else as_list(indices, is_single, count, "indices")
        if all(gradient is None for gradient in gradients):
            raise ValueError("No gradients were given: every entry of grads is None.")
        return [
            plan_step(arrays[i], [slot[i] for slot in slots], gradients[i], rows[i])
            for i in range(count)
            if gradients[i] is not None
        ]
