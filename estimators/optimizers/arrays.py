"""A user's arrays, checked and brought to the step kernel.

`plan_step` refuses whatever could fail, so a list of steps is planned in full before any is taken.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csc_array

from .._core.optimizers import take_step
from ..typing import Array, Integers

Arrays: TypeAlias = Array | list[Array] | tuple[Array, ...]


class StepRule(NamedTuple):
    """An update rule as the kernels take it. `_core/optimizers/rules.pxd` has the formulas."""

    kind: str
    first_decay: float = 0.0
    second_decay: float = 0.0
    epsilon: float = 0.0
    head_start: float = 0.0
    power: float = 0.0
    l1: float = 0.0
    l2: float = 0.0


class Step(NamedTuple):
    """A checked update of one array, or of some distinct `rows` of it."""

    weights: Array
    slots: list[Array]
    gradient: Array
    rows: Integers | None

    def take(
        self,
        rule: StepRule,
        rate: float,
        n_threads: int,
        noise: Array | None = None,
        data_size: float = 1,
    ) -> None:
        """Update the arrays in place. Those of another precision or layout go through copies."""
        arrays, dtype = [self.weights, *self.slots], self.gradient.dtype
        options = n_threads, noise, data_size
        if all(array.dtype == dtype and array.flags.carray for array in arrays):
            take_step(rule, rate, self.weights, self.gradient, self.slots, self.rows, *options)
            return
        chosen = ... if self.rows is None else self.rows
        copies = [np.require(array[chosen], dtype, ["C", "A"]) for array in arrays]
        take_step(rule, rate, copies[0], self.gradient, copies[1:], None, *options)
        for array, copy in zip(arrays, copies, strict=True):
            array[chosen] = copy


def as_list(arrays: Any, is_single: bool, length: int, name: str) -> list[Any]:
    """Return one item per parameter."""
    if is_single:
        return [arrays]
    if not isinstance(arrays, list | tuple) or len(arrays) != length:
        raise ValueError(f"{name} must be a list with one entry for each of {length} parameters.")
    return list(arrays)


def read_parameters(params: Arrays) -> tuple[list[Array], bool]:
    """Return the parameters as a list, and whether they came as a single array."""
    arrays = list(params) if isinstance(params, list | tuple) else [params]
    if not arrays:
        raise ValueError("params is empty: there must be at least one array.")
    for array in arrays:
        if not isinstance(array, np.ndarray) or array.dtype.char not in "efd":
            raise TypeError(
                "params must be a NumPy array of float16, float32 or float64, or a list of them, "
                f"got {getattr(array, 'dtype', '')} {type(array).__name__}."
            )
    return arrays, not isinstance(params, list | tuple)


def working_type(array: Array) -> type[np.floating[Any]]:
    """Return the precision of the arithmetic and of the slots."""
    return np.float64 if array.itemsize == 8 else np.float32


def plan_step(weights: Array, slots: list[Array], gradient: Any, indices: Any) -> Step:
    """Check one parameter's update, and add up the gradients of repeated indices."""
    if not all(array.flags.writeable for array in (weights, *slots)):
        raise ValueError("params and their state are updated in place, but one is read-only.")
    if any(slot.shape != weights.shape for slot in slots):
        raise ValueError(
            f"A parameter has shape {weights.shape}, but its state has shape {slots[0].shape}."
        )
    rows = None if indices is None else _read_indices(indices, weights)
    shape = weights.shape if rows is None else (*rows.shape, *weights.shape[1:])
    gradient = np.asarray(gradient)
    if gradient.dtype.kind not in "biuf":
        raise TypeError(f"A gradient must hold real numbers, got dtype {gradient.dtype}.")
    if gradient.shape != shape:
        raise ValueError(f"A gradient has shape {gradient.shape}, but must have shape {shape}.")
    gradient = np.require(gradient, working_type(weights), ["C", "A"])
    if np.may_share_memory(gradient, weights):
        gradient = gradient.copy()
    if rows is None:
        return Step(weights, slots, gradient, None)
    gradient = gradient.reshape(rows.size, *weights.shape[1:])
    return Step(weights, slots, *_sum_repeats(gradient, rows.ravel()))


def _read_indices(indices: Any, weights: Array) -> Integers:
    rows = np.asarray(indices)
    if rows.size and rows.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, got dtype {rows.dtype}.")
    if not weights.ndim:
        raise ValueError("indices choose rows, which a 0-d parameter does not have.")
    if rows.size and (rows.min() < 0 or rows.max() >= len(weights)):
        raise ValueError(
            f"indices are out of range: they run from {rows.min()} to {rows.max()}, "
            f"but the parameter has {len(weights)} rows."
        )
    return rows.astype(np.intp)


def _sum_repeats(gradient: Array, rows: Integers) -> tuple[Array, Integers]:
    distinct, places = np.unique(rows, return_inverse=True)
    if len(distinct) == len(rows):
        return gradient, rows
    n_rows = len(rows)
    adder = csc_array((np.ones(n_rows, gradient.dtype), places, np.arange(n_rows + 1)))
    sums = adder @ gradient.reshape(n_rows, -1)  # many times quicker than np.add.at on rows
    return sums.reshape(len(distinct), *gradient.shape[1:]), distinct
