"""What all losses share: weights, unknown cells, and the same methods on NumPy arrays."""

from libc.math cimport INFINITY, NAN, isnan

cimport headwood._core.simd  # no-cython-lint: asks for a build per level

import numpy as np


cdef class Loss:
    """A function of the raw scores, given the target."""

    def __cinit__(self):
        self.has_dual, self.quantile, self.max_step = True, NAN, INFINITY

    cdef void values(self, Block block, double* out) noexcept nogil:
        """Write each cell's loss."""

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        """Write the gradient and the diagonal of the hessian."""

    cdef void score(self, Block block, double* gradient, double* hessian) noexcept nogil:
        """Write the exact derivatives, for a loss whose `derivatives` steers the engines."""
        self.derivatives(block, gradient, hessian)

    cdef void guard_hessian(self, Block block, double* hessian) noexcept nogil:
        """Raise the hessian where the loss is linear, so that a Newton step has a sane length."""

    cdef void conjugates(self, Block block, const double* dual, double* out) noexcept nogil:
        """Write each cell's conjugate. The dual variables must lie in its domain."""

    cdef void ascend(self, Block block, const double* curvature, double* dual,
                     double* gaps) noexcept nogil:
        """Move each cell's dual variable by a `step` that keeps it in its domain and lowers

            conjugate(dual + step) + step * raw + curvature / 2 * step**2.

        Write to `gaps` an estimate of each cell's `loss + conjugate + dual * raw` before the step.
        It has room for three numbers per cell, so the rest is free to use. A loss that couples
        its outputs takes one row at a time.
        """

    cdef double quantile_of(self, Py_ssize_t output) noexcept nogil:
        """Return `quantile` for one output, where it differs among them."""
        return self.quantile

    def dual_bounds(self, y):
        """Return the least and the greatest value of each dual variable; both broadcast to y."""
        return -INFINITY, INFINITY

    def pointwise(self, const double[:, ::1] y, const double[:, ::1] raw):
        """Return each row's loss, summed over its outputs."""
        cdef Block block = block_of(self, y, raw)
        cdef double[:, ::1] cells = np.empty_like(raw)
        with nogil:
            self.values(block, &cells[0, 0])
            weigh(block, &cells[0, 0])
        return row_sums(cells.base)

    def gradient_hessian(self, const double[:, ::1] y, const double[:, ::1] raw):
        """Return the exact gradient and the diagonal of the hessian, both shaped like `raw`."""
        cdef Block block = block_of(self, y, raw)
        cdef double[:, ::1] gradient = np.empty_like(raw), hessian = np.empty_like(raw)
        with nogil:
            self.score(block, &gradient[0, 0], &hessian[0, 0])
            weigh(block, &gradient[0, 0])
            weigh(block, &hessian[0, 0])
        return gradient.base, hessian.base

    def conjugate(self, const double[:, ::1] y, const double[:, ::1] dual):
        """Return each row's conjugate, summed over its outputs."""
        cdef Block block = block_of(self, y, dual)
        cdef double[:, ::1] cells = np.empty_like(dual)
        with nogil:
            self.conjugates(block, &dual[0, 0], &cells[0, 0])
            weigh(block, &cells[0, 0])
        return row_sums(cells.base)

    def dual_step(self, const double[:, ::1] y, const double[:, ::1] raw, dual, double curvature):
        """Return the dual variables after one step of ascent in each row."""
        cdef double[:, ::1] moved = np.array(dual, dtype=np.float64, order="C")
        cdef Block block = block_of(self, y, raw)
        cdef double[::1] gaps = np.empty(3 * block.n_outputs)
        cdef double[::1] curvatures = np.full(block.n_outputs, curvature)
        cdef Py_ssize_t i
        block_of(self, y, moved)
        for i in range(block.n_rows):
            self.ascend(rows_of(block, i, 1), &curvatures[0], &moved[i, 0], &gaps[0])
        return moved.base


cdef void weigh(Block block, double* cells) noexcept nogil:
    """Zero the unknown cells, and multiply the rest by their row's weight."""
    cdef Py_ssize_t i, k
    cdef double weight
    for i in range(n_cells(block)):
        cells[i] = 0 if isnan(block.y[i]) else cells[i]
    if block.weights == NULL:
        return
    if block.n_outputs == 1:  # vectorises along the rows
        for i in range(block.n_rows):
            cells[i] *= block.weights[i]
        return
    for i in range(block.n_rows):
        weight = block.weights[i]
        for k in range(i * block.n_outputs, (i + 1) * block.n_outputs):
            cells[k] *= weight


cdef Block block_of(Loss loss, const double[:, ::1] y, const double[:, ::1] raw) except *:
    if loss.n_outputs not in (0, raw.shape[1]):
        raise ValueError(f"This loss takes {loss.n_outputs} scores per row, not {raw.shape[1]}.")
    if y.shape[0] != raw.shape[0] or y.shape[1] != raw.shape[1]:
        raise ValueError(f"y has shape {np.shape(y)} but the scores have {np.shape(raw)}.")
    return Block(&y[0, 0], &raw[0, 0], NULL, y.shape[0], y.shape[1])


cdef row_sums(cells):
    return cells[:, 0] if cells.shape[1] == 1 else np.einsum("ij->i", cells)
