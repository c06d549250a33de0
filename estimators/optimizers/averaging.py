"""A moving average of parameters."""

import numpy as np

from ..parameters import Flag, Number, check_parameters
from ..threads import count_threads
from .arrays import Arrays, StepRule, as_list, plan_step, read_parameters, working_type

RULES = {"decay": Number(0, 1), "warm_up": Flag()}


class ExponentialMovingAverage:
    """The average ``value = decay * value + (1 - decay) * params``, from the first `params` on.

    Parameters
    ----------
    decay : float, default=0.99
        The share of the average that an update keeps, between 0 and 1.
    warm_up : bool, default=False
        Whether to forget the start sooner: after n updates, the decay is at most
        ``(1 + n) / (10 + n)``.

    Attributes
    ----------
    value : ndarray, list of ndarray or None
        The average, which later updates change in place. That of float16 is float32.
    n_updates : int
        The number of updates so far.

    Examples
    --------
    >>> import numpy as np
    >>> average = ExponentialMovingAverage(decay=0.25)
    >>> average.update(np.array([10.0, 11.0]))
    >>> average.update(np.array([1.0, 2.0]))
    >>> average.value
    array([3.25, 4.25])
    """

    def __init__(self, decay: float = 0.99, warm_up: bool = False) -> None:
        self.decay = decay
        self.warm_up = warm_up
        self.value: Arrays | None = None
        self.n_updates = 0
        check_parameters(self, RULES)

    def update(self, params: Arrays, *, n_jobs: int | None = None) -> None:
        """Take in the parameters' present values.

        Parameters
        ----------
        params : ndarray or list of ndarray
            Of the same shapes at every update. They are not changed.
        n_jobs : int, optional
            The most threads to use. The result does not depend on it.
        """
        check_parameters(self, RULES)
        if self.value is None:
            arrays, is_single = read_parameters(params)
            copies = [np.array(array, working_type(array), order="C") for array in arrays]
            self.value = copies[0] if is_single else copies
        else:
            averages, is_single = read_parameters(self.value)
            pairs = zip(averages, as_list(params, is_single, len(averages), "params"), strict=True)
            for step in [plan_step(average, [], array, None) for average, array in pairs]:
                step.take(StepRule("average"), 1 - self._next_decay(), count_threads(n_jobs))
        self.n_updates += 1

    def _next_decay(self) -> float:
        limit = (1 + self.n_updates) / (10 + self.n_updates) if self.warm_up else 1.0
        return min(self.decay, limit)
