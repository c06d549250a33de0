"""From rows and targets to draws in the user's units, for outputs that share one posterior."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core.losses import Logistic, Loss, Softmax, SquaredError
from ..heads import Head
from ..inputs.design import Design
from ..mcmc import MetropolisHastings
from ..optimizers import SGLD, VariationalSGD
from ..typing import Floats, Integers, Mask
from . import gaussian
from .arrow import ArrowFrame
from .hamiltonian import sample_hamiltonian
from .metropolis import sample_exactly
from .pooling import pooling_factors
from .posterior import MAX_DENSE, Frame, Posterior, laplace, sdca_mode
from .run import Run, StoppedError
from .standard import Prior, Standard, standardise
from .stochastic import sample_in_batches
from .wide import NoisyChains, WideChains

Sampler: TypeAlias = MetropolisHastings | SGLD | VariationalSGD


class Rows(NamedTuple):
    """Training rows. Unlike the engines' usual ones, their weights and offset are never None."""

    design: Design
    y: Floats
    weights: Floats
    offset: Floats

    def known(self, outputs: slice) -> "Rows":
        """Return some outputs, on the rows that say anything about them."""
        y = np.ascontiguousarray(self.y[:, outputs])
        rows = np.flatnonzero((self.weights > 0) & ~np.isnan(y[:, 0]))
        if len(rows) == len(y):
            return self._replace(y=y)
        if not len(rows):
            raise ValueError(f"Column {outputs.start} of y is not known in any row.")
        return Rows(self.design[rows], y[rows], self.weights[rows], self.offset[rows])


class Draws(NamedTuple):
    """Arrays by chain, draw and output. The noise is None unless the loss is the squared error."""

    coef: Floats
    intercept: Floats
    noise: Floats | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """All but the data: `columns` are those of the design that have a coefficient to draw."""

    head: Head
    loss: Loss
    columns: Integers
    prior: Prior
    is_auto: bool  # whether the prior is in units of y's deviation, under the squared error
    has_intercept: bool
    sampler: Sampler
    n_threads: int

    def draw(self, rows: Rows, run: Run, start: tuple[Floats, Floats] | None) -> Draws:
        """Sample the posterior. The search for its mode may `start` from earlier weights."""
        if isinstance(self.loss, SquaredError):
            return self._draw_with_noise(rows, run)
        standard, n_outputs = self._standardise(rows, 1.0), rows.y.shape[1]
        is_pinned = self._runaway_intercepts(rows.y)
        precision, mean = self._prior(standard, n_outputs)
        if self.has_intercept:
            mean[-1] = self.head.baseline(rows.y, rows.weights, rows.offset)
            precision[-1] = is_pinned
            if isinstance(self.loss, Softmax):  # which ignores a shift of all the intercepts
                precision[-1, np.argmax(rows.weights @ rows.y)] = 1
        posterior = self._posterior(standard, rows, precision, mean)
        if not is_pinned.any():
            standard, posterior = self._pool(standard, posterior, run)
        point = (mean if start is None else standard.from_user(*start)).ravel()
        if not is_pinned.any():
            point = sdca_mode(posterior, point, run.seed())
        coef, intercept = _to_user(standard, self._sample(posterior, point, run), n_outputs)
        if isinstance(self.loss, Softmax):
            intercept -= intercept.mean(axis=2, keepdims=True)
        return Draws(coef, intercept)

    def _draw_with_noise(self, rows: Rows, run: Run) -> Draws:
        y = rows.y[:, 0] - rows.offset
        origin, unit = _origin_and_unit(y, rows.weights, self.has_intercept)
        rows = rows._replace(y=((y - origin) / unit)[:, np.newaxis], offset=np.zeros_like(y))
        standard = self._standardise(rows, unit)
        posterior = self._posterior(standard, rows, *self._prior(standard, 1))
        standard, posterior = self._pool(standard, posterior, run)
        points, noise = self._sample_with_noise(posterior, run)
        coef, intercept = _to_user(standard, points, 1)
        coef *= unit
        return Draws(coef, intercept * unit + origin, noise[..., np.newaxis] * unit)

    def _pool(
        self, standard: Standard, posterior: Posterior, run: Run
    ) -> tuple[Standard, Posterior]:
        if not self.prior.pooled:
            return standard, posterior
        standard = standard.narrowed(pooling_factors(posterior, self.prior.pooled, run))
        return standard, replace(posterior, X=standard.X)

    def _sample_with_noise(self, posterior: Posterior, run: Run) -> tuple[Floats, Floats]:
        if posterior.size > MAX_DENSE and isinstance(self.sampler, MetropolisHastings):
            if gaussian.has_few_rows(posterior):
                return gaussian.draw_in_row_space(posterior, run)
            chains = NoisyChains(posterior, self.sampler, run)
            points = _unless_stopped(partial(sample_hamiltonian, chains), chains.frame, run)
            return points, chains.noise_draws()
        expansion = gaussian.Expansion(posterior)
        noise = gaussian.draw_noise(expansion, run)
        if isinstance(self.sampler, MetropolisHastings):
            return gaussian.draw_points(expansion, noise, run), noise
        posterior = gaussian.at_mean_noise(posterior, noise)
        return self._sample(posterior, expansion.frame.centre, run), noise

    def _sample(self, posterior: Posterior, near_mode: Floats, run: Run) -> Floats:
        if posterior.size > MAX_DENSE and isinstance(self.sampler, MetropolisHastings):
            chains = WideChains(posterior, near_mode, self.sampler, run)
            return _unless_stopped(partial(sample_hamiltonian, chains), chains.frame, run)
        frame = laplace(posterior, near_mode)
        if isinstance(self.sampler, MetropolisHastings):
            sample = partial(sample_exactly, posterior, frame, self.sampler, run)
        else:
            sample = partial(sample_in_batches, posterior, frame, self.sampler, run)
        return _unless_stopped(sample, frame, run)

    def _standardise(self, rows: Rows, unit: float) -> Standard:
        prior = self.prior if self.is_auto else self.prior._replace(scales=self.prior.scales / unit)
        return standardise(rows.design, self.columns, rows.weights, prior, self.has_intercept)

    def _prior(self, standard: Standard, n_outputs: int) -> tuple[Floats, Floats]:
        """Return the precision and the mean by column and output, with flat intercepts."""
        precision = np.zeros((standard.X.shape[1], n_outputs))
        precision[: len(self.columns)] = 1
        return precision, np.zeros_like(precision)

    def _posterior(
        self, standard: Standard, rows: Rows, precision: Floats, mean: Floats
    ) -> Posterior:
        data, prior = (rows.y, rows.weights, rows.offset), (precision.ravel(), mean.ravel())
        return Posterior(standard.X, self.loss, *data, *prior, self.has_intercept, self.n_threads)

    def _runaway_intercepts(self, y: Floats) -> Mask:
        """Mark the outputs that never vary, for which a flat prior would leave no posterior."""
        is_always = isinstance(self.loss, Logistic) & y.all(axis=0)
        return np.asarray((~y.any(axis=0) | is_always) & self.has_intercept)


def _unless_stopped(sample: Callable[[], Floats], frame: Frame | ArrowFrame, run: Run) -> Floats:
    try:
        return sample()
    except StoppedError:
        message = "Sampling was stopped, so the draws are of the normal curve at the mode."
        warnings.warn(message, ConvergenceWarning, stacklevel=8)
        shape = run.n_chains, run.n_draws, len(frame.centre)
        return frame.points(run.random.standard_normal(shape))


def _to_user(standard: Standard, points: Floats, n_outputs: int) -> tuple[Floats, Floats]:
    return standard.to_user(points.reshape(*points.shape[:2], -1, n_outputs))


def _origin_and_unit(y: Floats, weights: Floats, has_intercept: bool) -> tuple[float, float]:
    """Return the mean and deviation of y, or zero and its root mean square."""
    origin = float(y[0] + np.average(y - y[0], weights=weights)) if has_intercept else 0.0
    if not (largest := float(np.abs(y - origin).max())):
        return origin, abs(origin) or 1.0
    return origin, largest * float(
        np.average(((y - origin) / largest) ** 2, weights=weights)
    ) ** 0.5
