"""Rules that do not settle on an optimum: their weights wander over a posterior."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from .._core.optimizers import shared_rate
from ..parameters import Flag, Integer, Number, Rule
from ..typing import Floats
from .arrays import Arrays, Step, StepRule
from .base import RATE_RULES, LearningRate, Optimizer, OptimizerState

SAMPLER_RULES: dict[str, Rule] = {"preconditioner_decay_rate": Number(0, 1), "burnin": Integer(0)}


class GradientSampler(Optimizer):
    """An optimizer whose steps after `burnin` are draws from a posterior."""

    preconditioner_decay_rate: float
    burnin: int

    def rule_from_zeros(self) -> StepRule:
        """Refuse an engine that keeps one set of weights."""
        raise ValueError(
            f"{type(self).__name__} draws from a posterior, and an online estimator keeps only one "
            "set of weights. Pass it as the sampler of BayesianLinearClassifier or "
            "BayesianLinearRegressor."
        )


class SGLD(GradientSampler):
    """Preconditioned stochastic gradient Langevin dynamics (Li et al. 2016).

    With the slot "rms" a moving average of ``g**2`` that starts at 1, and
    ``h = rate / sqrt(rms + diagonal_bias)``, a step is
    ``w += sqrt(h) * normal - h / 2 * data_size * g``. Here g is the mean gradient of a batch's
    negative log likelihood, plus that of the negative log prior over `data_size`.

    Parameters
    ----------
    learning_rate : float, Schedule or callable, default=0.1
        The rate, or a function of the number of steps already taken. Draws spread too widely
        unless `h` is well below the posterior's variance. The default suits a variance near 1,
        which the Bayesian estimators arrange.
    preconditioner_decay_rate : float, default=0.95
        The decay of "rms". At 1 there is no preconditioning.
    data_size : float, default=1
        The number of rows that a mean gradient stands for. Estimators use their own.
    burnin : int, default=25
        The number of first steps that add no noise.
    diagonal_bias : float, default=1e-8
        Keeps the divisor from zero.
    random_state : int, optional
        Seeds the noise, through the state that `init` returns. Estimators use their own seed.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RATE_RULES,
        **SAMPLER_RULES,
        "data_size": Number(1),
        "diagonal_bias": Number(0),
        "random_state": Integer(0, also=(None,)),
    }

    def __init__(
        self,
        learning_rate: LearningRate = 0.1,
        preconditioner_decay_rate: float = 0.95,
        data_size: float = 1,
        burnin: int = 25,
        diagonal_bias: float = 1e-8,
        random_state: int | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.preconditioner_decay_rate = preconditioner_decay_rate
        self.data_size = data_size
        self.burnin = burnin
        self.diagonal_bias = diagonal_bias
        self.random_state = random_state

    def init(self, params: Arrays) -> OptimizerState:
        """Return the state for some parameters, with the seed of its noise."""
        state = super().init(params)
        return replace(state, seed=int(np.random.default_rng(self.random_state).integers(2**63)))

    def rule(self) -> StepRule:
        """Return the rule for the kernels."""
        decay, bias = self.preconditioner_decay_rate, self.diagonal_bias
        return StepRule("langevin", decay, epsilon=bias)

    def _slots(self) -> dict[str, float]:
        return {"rms": 1.0}

    def _take(self, steps: list[Step], state: OptimizerState, n_threads: int) -> None:
        rule, rate = self.rule(), self.rates(state.step, 1).item()
        random = np.random.default_rng([state.seed, state.step])
        for step in steps:
            shape, dtype = step.gradient.shape, step.gradient.dtype
            noise = None if state.step < self.burnin else random.standard_normal(shape, dtype)
            step.take(rule, rate, n_threads, noise, self.data_size)


class VariationalSGD(GradientSampler):
    """SGD at the rate that makes its own noise approximate the posterior (Mandt et al. 2017).

    The slots "mean" and "variance" follow the mean gradient g of a batch. A step is
    ``w -= min(2 * batch_size / (total_num_examples * c), max_learning_rate) * g``, where
    ``c = batch_size * variance`` is the variance of one row's gradient.

    Parameters
    ----------
    batch_size : int, optional
        The rows in a batch. It cancels in the step, so only estimators read it. They take a
        twentieth of the rows by default.
    total_num_examples : float, optional
        The rows in the data. `update` needs it, and estimators use their own.
    max_learning_rate : float, default=1.0
        The highest rate after the burn-in.
    preconditioner_decay_rate : float, default=0.95
        The decay of both slots.
    burnin : int, default=25
        The number of first steps, during which the slots fill.
    burnin_max_learning_rate : float, default=1e-6
        The highest rate of those steps.
    use_single_learning_rate : bool, default=False
        Whether the weights of an array share one rate, from their mean variance.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SAMPLER_RULES,
        "batch_size": Integer(1, also=(None,)),
        "total_num_examples": Number(1, also=(None,)),
        "max_learning_rate": Number(0),
        "burnin_max_learning_rate": Number(0),
        "use_single_learning_rate": Flag(),
    }

    learning_rate = 0.0  # unused: the rule finds its own

    def __init__(
        self,
        batch_size: int | None = None,
        total_num_examples: float | None = None,
        max_learning_rate: float = 1.0,
        preconditioner_decay_rate: float = 0.95,
        burnin: int = 25,
        burnin_max_learning_rate: float = 1e-6,
        use_single_learning_rate: bool = False,
    ) -> None:
        self.batch_size = batch_size
        self.total_num_examples = total_num_examples
        self.max_learning_rate = max_learning_rate
        self.preconditioner_decay_rate = preconditioner_decay_rate
        self.burnin = burnin
        self.burnin_max_learning_rate = burnin_max_learning_rate
        self.use_single_learning_rate = use_single_learning_rate

    def rule(self) -> StepRule:
        """Return the rule for the kernels."""
        return StepRule("variational", self.preconditioner_decay_rate)

    def rates(self, first: int, count: int) -> Floats:
        """Return the highest rate that each step may take."""
        is_early = np.arange(first, first + count) < self.burnin
        return np.where(is_early, self.burnin_max_learning_rate, float(self.max_learning_rate))

    def _slots(self) -> dict[str, float]:
        return {"mean": 0.0, "variance": 0.0}

    def _take(self, steps: list[Step], state: OptimizerState, n_threads: int) -> None:
        if (size := self.total_num_examples) is None:
            raise ValueError("VariationalSGD needs total_num_examples, the rows in the data.")
        rule, highest = self.rule(), self.rates(state.step, 1).item()
        for step in steps:
            if not self.use_single_learning_rate:
                step.take(rule, highest, n_threads, data_size=size)
                continue
            step.take(rule, 0.0, n_threads)  # moves only the slots
            variances = step.slots[1][... if step.rows is None else step.rows]
            rate = shared_rate(rule, highest, size, variances.sum() / max(variances.size, 1))
            step._replace(slots=[]).take(StepRule("sgd"), rate, n_threads)
