"""One round's weighted gradients and hessians, as pairs of float32."""

cimport cython
from libc.math cimport sqrt

from headwood._core.losses.base cimport Block, rows_of
from headwood._core.memory cimport address
from headwood._core.simd cimport inlined
from headwood._core.threads cimport run_tasks
from headwood._core.trees.scores cimport Scores, differentiate

import numpy as np


@cython.final
cdef class Gradients:
    """Pairs for trees that each serve one output or, if `shared`, all of them.

    They are stored as multiples of the two units, which keep them in the range of float32
    whatever the scale of the target and of the weights. Where outputs differ in scale, `units`
    has a further pair of factors for each, and `standardise` must follow `compute`.
    """

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_outputs, bint shared, double gradient_unit,
                 double hessian_unit, units=None):
        self.n_rows, self.n_outputs, self.width = n_rows, n_outputs, n_outputs if shared else 1
        self.gradient_unit, self.hessian_unit = gradient_unit, hessian_unit
        self.memory = Memory()
        self.pairs = <float*>self.memory.zeros(2 * n_rows * n_outputs * sizeof(float))
        if units is not None:
            self.units = <double*>self.memory.hold(units, np.float64)

    def compute(self, Scores scores):
        """Take the derivatives of a compiled loss."""
        cdef void* both[2]
        both[0], both[1] = <void*>self, <void*>scores
        with nogil:
            run_tasks(compute_task, both, (self.n_rows - 1) // scores.block_rows + 1,
                      scores.n_threads)

    def assign(self, const double[:, ::1] gradient, const double[:, ::1] hessian):
        """Take derivatives, already weighted, that a head has computed."""
        self.store(0, self.n_rows, &gradient[0, 0], &hessian[0, 0])

    def moments(self):
        """Return each output's sum of squared gradients and sum of hessians."""
        moments = np.empty((self.n_outputs, 2))
        cdef double* out = <double*>address(moments)
        cdef Py_ssize_t k
        with nogil:
            for k in range(self.n_outputs):
                sum_moments(self.pairs + self.start_of(k), self.n_rows, 2 * self.width, out + 2 * k)
        return moments

    def standardise(self, moments, Py_ssize_t n_rows):
        """Bring each output's mean square gradient and mean hessian over `n_rows` to one unit.

        Return, for each output, what turns a Newton step from these pairs into a raw score.
        """
        units = np.empty(self.n_outputs)
        cdef double* out = <double*>address(units)
        cdef const double* sums = <double*>address(moments)
        cdef float per_gradient, per_hessian
        cdef Py_ssize_t k
        with nogil:
            for k in range(self.n_outputs):
                per_gradient = 1 / sqrt(max(sums[2 * k] / n_rows, 1e-60))
                per_hessian = 1 / max(sums[2 * k + 1] / n_rows, 1e-30)
                rescale(self.pairs + self.start_of(k), self.n_rows, 2 * self.width, per_gradient,
                        per_hessian)
                out[k] = self.units[2 * k] / self.units[2 * k + 1] * (
                    <double>per_hessian / per_gradient
                )
        return units

    cdef const float* of_tree(self, Py_ssize_t first_output) noexcept nogil:
        """Return one tree's pairs, `width` of them for each row."""
        return self.pairs + 2 * first_output * self.n_rows

    cdef void store(self, Py_ssize_t first_row, Py_ssize_t n_rows, const double* gradient,
                    const double* hessian) noexcept nogil:
        cdef Py_ssize_t k
        cdef float* out = self.pairs + 2 * first_row * self.width
        cdef double gradient_unit = self.gradient_unit, hessian_unit = self.hessian_unit
        if self.units != NULL:
            for k in range(self.n_outputs):
                narrow(gradient + k, hessian + k, self.n_outputs, n_rows,
                       gradient_unit * self.units[2 * k], hessian_unit * self.units[2 * k + 1],
                       out + self.start_of(k), self.width)
        elif self.width == self.n_outputs:
            narrow(gradient, hessian, 1, n_rows * self.width, gradient_unit, hessian_unit, out, 1)
        else:
            for k in range(self.n_outputs):
                narrow(gradient + k, hessian + k, self.n_outputs, n_rows, gradient_unit,
                       hessian_unit, out + self.start_of(k), 1)

    cdef Py_ssize_t start_of(self, Py_ssize_t output) noexcept nogil:
        """Return where an output's first pair lies."""
        return 2 * output * (self.n_rows if self.width == 1 else 1)


cdef void compute_task(void* both, Py_ssize_t block, int thread) noexcept nogil:
    compute_block(<Gradients>(<void**>both)[0], <Scores>(<void**>both)[1], block, thread)


cdef void compute_block(Gradients gradients, Scores scores, Py_ssize_t number,
                        int thread) noexcept nogil:
    cdef Py_ssize_t start = number * scores.block_rows
    cdef Block block = rows_of(scores.block, start, scores.block_rows)
    cdef double* gradient = scores.buffer(thread, 0)
    cdef double* hessian = scores.buffer(thread, 1)
    differentiate(scores.loss, block, gradient, hessian)
    gradients.store(start, block.n_rows, gradient, hessian)


cdef inline inlined narrow(const double* gradient, const double* hessian, Py_ssize_t stride,
                           Py_ssize_t count, double gradient_unit, double hessian_unit, float* out,
                           Py_ssize_t pitch) noexcept nogil:
    cdef double per_gradient = 1 / gradient_unit, per_hessian = 1 / hessian_unit
    cdef Py_ssize_t i
    for i in range(count):
        out[2 * i * pitch] = <float>(gradient[i * stride] * per_gradient)
        out[2 * i * pitch + 1] = <float>(max(hessian[i * stride], 0.0) * per_hessian)


cdef void sum_moments(const float* pairs, Py_ssize_t count, Py_ssize_t stride,
                      double* out) noexcept nogil:
    cdef Py_ssize_t i
    cdef double squares = 0, total = 0
    for i in range(count):
        squares += <double>pairs[i * stride] * pairs[i * stride]
        total += pairs[i * stride + 1]
    out[0], out[1] = squares, total


cdef void rescale(float* pairs, Py_ssize_t count, Py_ssize_t stride, float per_gradient,
                  float per_hessian) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        pairs[i * stride] *= per_gradient
        pairs[i * stride + 1] *= per_hessian
