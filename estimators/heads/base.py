"""The interface between heads and engines, which is also the class that users extend."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._core.losses import Loss
from ..inputs.columns import read_floats
from ..typing import Array, Floats, Target
from .statistics import find_zero, weighted_mean

MAX_SWEEPS = 20  # over the outputs, in the search for the best constant


class Head(BaseEstimator):
    """The meaning of a target. Subclass it to train on a loss of your own, written in NumPy.

    A subclass defines `pointwise_loss` and `gradient_hessian`, and may define `encode`,
    `initial_raw`, `predict` and `metrics`. In all of them, `y` and `raw` are float64 with one row
    per sample, and 1-D if they have a single column. For a classifier, subclass `BinaryHead`,
    `MultiClassHead` or `MultiLabelHead`, which bring the labels and the link.

    Attributes
    ----------
    n_outputs_ : int
        Raw scores per row: one per column of y, or per entry if `initial_raw` returns an array.

    Examples
    --------
    >>> import numpy as np
    >>> class LogCosh(Head):
    ...     def pointwise_loss(self, y, raw):
    ...         return np.logaddexp(raw - y, y - raw) - np.log(2)
    ...
    ...     def gradient_hessian(self, y, raw):
    ...         return np.tanh(raw - y), np.ones_like(raw)
    >>> round(LogCosh().initial_raw(np.array([1.0, 2.0, 3.0])).item(), 6)
    2.0
    """

    n_outputs_: int

    # What a subclass defines.

    def pointwise_loss(self, y: Floats, raw: Floats) -> Floats:
        """Return the unweighted loss of each row, or of each cell."""
        raise self._lacks("pointwise_loss")

    def gradient_hessian(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """Return the loss's first and second derivative in each cell of `raw`, unweighted."""
        raise self._lacks("gradient_hessian")

    def encode(self, y: Target) -> Floats:
        """Check y, and turn it into the numbers that the loss takes."""
        return read_finite(y)

    def initial_raw(self, y: Floats, weights: Floats | None = None) -> Floats | float:
        """Return the raw score that training starts from: by default, the best constant."""
        return self._best_constant(as_columns(y), weights, None)

    def predict(self, raw: Floats) -> Any:
        """Turn raw scores into predictions: by default, the scores themselves."""
        return raw

    def metrics(self, y: Floats, raw: Floats, weights: Floats | None = None) -> dict[str, float]:
        """Return the figures that `evaluate` reports. "loss" is added if it is left out."""
        return {"loss": self.mean_loss(as_columns(y), as_columns(raw), weights)}

    # What engines call. Here targets and raw scores are always C-ordered and 2-D.

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn what the head needs to know of y. Rows of weight zero leave no trace."""
        targets = self.targets(y)
        self.n_outputs_ = targets.shape[1]
        if self._overrides(Head, "initial_raw"):
            self.n_outputs_ = len(self.baseline(targets, weights, None))
        return self

    def targets(self, y: Target) -> Floats:
        """Return y encoded, with shape (n_rows, n_targets). It may be the caller's own array."""
        encoded = read_floats(self.encode(y), "y")
        if encoded.ndim not in (1, 2) or 0 in encoded.shape[1:]:
            raise ValueError(f"y must be one column or several, got shape {encoded.shape}.")
        return as_columns(encoded)

    def compiled_loss(self) -> Loss | None:
        """Return the loss that kernels can call, or None if it is written in NumPy."""
        return None

    def row_losses(self, targets: Floats, raw: Floats) -> Floats:
        """Return each row's unweighted loss, summed over its outputs."""
        if (loss := self.compiled_loss()) is not None:
            return loss.pointwise(targets, raw)
        losses = self.pointwise_loss(_lend(targets), _lend(raw))
        shape = raw.shape if np.ndim(losses) == 2 else (len(raw), 1)
        cells = self._checked(losses, shape, targets, "loss from pointwise_loss")
        return np.asarray(cells.sum(axis=1))

    def mean_loss(self, targets: Floats, raw: Floats, weights: Floats | None) -> float:
        """Return the "loss" that `evaluate` reports."""
        return float(weighted_mean(self.row_losses(targets, raw), weights))

    def derivatives(self, targets: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """Return the unweighted gradient and diagonal hessian, both shaped like `raw`."""
        if (loss := self.compiled_loss()) is not None:
            return loss.gradient_hessian(targets, raw)
        pair = self.gradient_hessian(_lend(targets), _lend(raw))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(f"{type(self).__name__}.gradient_hessian must return two arrays.")
        return (
            self._checked(pair[0], raw.shape, targets, "gradient from gradient_hessian"),
            self._checked(pair[1], raw.shape, targets, "hessian from gradient_hessian"),
        )

    def baseline(self, targets: Floats, weights: Floats | None, offset: Floats | None) -> Floats:
        """Return the finite constant raw scores that, added to `offset`, fit the targets best."""
        if weights is not None and not weights.all():
            rows = weights > 0
            targets, weights = targets[rows], weights[rows]
            offset = None if offset is None else offset[rows]
        if not self._overrides(Head, "initial_raw"):
            return self._best_constant(targets, weights, offset)
        start = self._own_start(targets, np.ones(len(targets)) if weights is None else weights)
        return start if offset is None else self._search_constant(targets, weights, offset, start)

    def evaluate(self, targets: Floats, raw: Floats, weights: Floats | None) -> dict[str, float]:
        """Return `metrics` as plain floats, with "loss" first."""
        weights = np.ones(len(raw)) if weights is None else weights
        metrics = {"loss": None, **self.metrics(_lend(targets), _lend(raw), weights)}
        return {
            name: self.mean_loss(targets, raw, weights) if value is None else float(value)
            for name, value in metrics.items()
        }

    @property
    def tunes_thresholds(self) -> bool:
        """Whether the engine must pass held-out raw scores to `tune_thresholds`."""
        return False

    @property
    def calibrates(self) -> bool:
        """Whether the head corrects its uncertainty on held-out rows."""
        return False

    @property
    def needs_held_out(self) -> bool:
        """Whether the engine must pass held-out raw scores to `learn_held_out`."""
        return self.tunes_thresholds or self.calibrates

    @property
    def offset_mask(self) -> Floats:
        """What multiplies the offset in each output; it broadcasts to (n_outputs,)."""
        return np.ones(1)

    @property
    def spreads(self) -> slice:
        """The outputs that say how wide a distribution is."""
        return slice(0, 0)

    @property
    def side_outputs(self) -> range:
        """The outputs that `predict` does not depend on."""
        return range(0)

    @property
    def stratifies(self) -> bool:
        """Whether the targets are exclusive classes, by which a split should be stratified."""
        return False

    def tune_thresholds(self, targets: Floats, raw: Floats, weights: Floats | None) -> None:
        """Set `thresholds_` from the raw scores of rows that the model did not train on."""
        raise TypeError(f"{type(self).__name__} has no thresholds to tune.")

    def learn_held_out(self, targets: Floats, raw: Floats, weights: Floats | None) -> None:
        """Learn what the head must from the raw scores of rows that the model did not train on."""
        self.tune_thresholds(targets, raw, weights)

    def _best_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        return self._search_constant(targets, weights, offset, np.zeros(targets.shape[1]))

    def _search_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None, start: Floats
    ) -> Floats:
        """Bring the mean gradient to zero for one output after another, until none moves."""
        constant = start.copy()
        base = np.zeros((len(targets), 1)) if offset is None else offset[:, np.newaxis]
        base = base * self.offset_mask

        def slope(value: float, output: int) -> float:
            constant[output] = value
            gradient, _ = self.derivatives(targets, base + constant)
            return float(weighted_mean(gradient[:, output], weights))

        for _ in range(MAX_SWEEPS if len(constant) > 1 else 1):
            before = constant.copy()
            for output in range(len(constant)):
                constant[output] = find_zero(slope, constant[output], output)
            if np.allclose(constant, before, rtol=1e-8, atol=1e-12):
                break
        return constant

    def _own_start(self, targets: Floats, weights: Floats) -> Floats:
        start = np.array(self.initial_raw(_lend(targets), weights), dtype=np.float64)
        if not start.size or not np.isfinite(start).all():
            raise ValueError(f"{type(self).__name__}.initial_raw must be finite, got {start}.")
        return start.ravel() if start.ndim else start.repeat(targets.shape[1])

    def _checked(self, values: Any, shape: tuple[int, ...], targets: Floats, what: str) -> Floats:
        """Copy what a subclass computed: it may be a view of its input, or a reused buffer."""
        array = np.array(values, dtype=np.float64, order="C")
        expected = shape[:1] if shape[1] == 1 else shape
        if array.shape not in (shape, expected):
            raise ValueError(
                f"In {type(self).__name__}, the {what} has shape {array.shape}, not {expected}."
            )
        array = array.reshape(shape)
        if shape == targets.shape:
            array[np.isnan(targets)] = 0.0
        if not np.isfinite(array).all():
            raise ValueError(f"In {type(self).__name__}, the {what} contains NaN or infinity.")
        return array

    def _overrides(self, parent: type, method: str) -> bool:
        return getattr(type(self), method) is not getattr(parent, method)

    def _lacks(self, method: str) -> TypeError:
        return TypeError(f"The head {type(self).__name__} must define {method}(y, raw).")


class CompiledHead(Head):
    """A head whose loss is one of the core's, unless a subclass replaces it in NumPy."""

    def pointwise_loss(self, y: Floats, raw: Floats) -> Floats:
        """Return the unweighted loss of each row, summed over its outputs."""
        return self._core_loss().pointwise(as_columns(y), as_columns(raw))

    def gradient_hessian(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """Return the loss's first and second derivative in each cell of `raw`, unweighted."""
        gradient, hessian = self._core_loss().gradient_hessian(as_columns(y), as_columns(raw))
        return gradient.reshape(np.shape(raw)), hessian.reshape(np.shape(raw))

    def compiled_loss(self) -> Loss | None:
        """Return the loss that kernels can call, or None if it is written in NumPy."""
        methods = ("pointwise_loss", "gradient_hessian")
        replaced = any(self._overrides(CompiledHead, method) for method in methods)
        return None if replaced else self._core_loss()

    def _best_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        constant = self._core_constant(targets, weights, offset)
        if self.compiled_loss() is None:
            return self._search_constant(targets, weights, offset, constant)
        return constant

    def _refine_column(
        self, y: Floats, weights: Floats | None, offset: Floats | None, start: float
    ) -> float:
        """Find the best constant for one output of the core's loss, where no formula gives it."""
        loss, targets = self._core_loss(), as_columns(y)
        base = np.zeros_like(targets) if offset is None else as_columns(offset)

        def slope(value: float) -> float:
            return float(weighted_mean(loss.gradient_hessian(targets, base + value)[0], weights)[0])

        return find_zero(slope, start)

    def _core_loss(self) -> Loss:
        raise NotImplementedError

    def _core_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        raise NotImplementedError


def read_finite(y: Target) -> Floats:
    """Read y as numbers, none of which is missing or infinite."""
    values = read_floats(y, "y")
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0, 0]
        raise ValueError(f"y contains NaN or infinity, first in row {row}.")
    return values


def as_columns(values: Array) -> Floats:
    """Return values as C-ordered float64 of shape (n_rows, n_columns)."""
    array = np.ascontiguousarray(values, dtype=np.float64)
    return array[:, np.newaxis] if array.ndim == 1 else array


def drop_single_axis(values: Floats) -> Floats:
    """Return a single column as a 1-D array, and several as they are."""
    return values[:, 0] if values.shape[1] == 1 else values


def _lend(values: Floats) -> Floats:
    """Show an engine's array to a user's method, which must not change it."""
    view = drop_single_axis(values).view()
    view.flags.writeable = False
    return view
