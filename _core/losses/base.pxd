"""The interface between losses and engines.

A loss works on blocks of rows, so a virtual call is spread over many cells and its loop
vectorises. Arrays are row-major, with one cell per row and output. Class targets are 0 or 1.

A dual variable is minus the gradient at the optimum, and the conjugate of a loss at `dual` is
the largest value of `-dual * raw - loss(y, raw)` over all `raw`.
"""

from libc.math cimport sqrt


cdef struct Block:
    const double* y  # NaN marks an unknown cell
    const double* raw
    const double* weights  # one per row, or NULL for ones
    Py_ssize_t n_rows
    Py_ssize_t n_outputs


cdef class Loss:
    cdef readonly bint has_dual  # whether `conjugates` and `ascend` are defined
    cdef readonly double quantile  # of the residuals that minimises the loss, or NaN
    cdef readonly Py_ssize_t n_outputs  # that a block must have, or 0 for any number
    cdef readonly double max_step  # in raw score, beyond which a Newton step means nothing

    # What each loss defines. These ignore weights, and write anything in unknown cells.
    cdef void values(self, Block block, double* out) noexcept nogil
    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil
    cdef void score(self, Block block, double* gradient, double* hessian) noexcept nogil
    cdef void guard_hessian(self, Block block, double* hessian) noexcept nogil
    cdef void conjugates(self, Block block, const double* dual, double* out) noexcept nogil
    cdef void ascend(self, Block block, const double* curvature, double* dual,
                     double* gaps) noexcept nogil
    cdef double quantile_of(self, Py_ssize_t output) noexcept nogil


cdef void weigh(Block block, double* cells) noexcept nogil
cdef Block block_of(Loss loss, const double[:, ::1] y, const double[:, ::1] raw) except *


cdef inline double curvature_between(double start, double goal) noexcept nogil:
    """Return the curvature that a dual step should assume, given that at its two ends.

    The curvature changes exponentially along the way. If it falls, this is just above the
    logarithmic mean, with which a step stops short of the best one. If it rises, this is two
    thirds of the largest or more, and any step under twice the safest one still gains.
    """
    cdef double falling = (start + goal) * (1 / 6.0) + sqrt(start * goal) * (2 / 3.0)
    return falling if goal < start else start * (1 / 3.0) + goal * (2 / 3.0)


cdef inline Py_ssize_t n_cells(Block block) noexcept nogil:
    return block.n_rows * block.n_outputs


cdef inline Block rows_of(Block block, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
    """Return up to `n_rows` rows of a block, from row `start` on."""
    block.y += start * block.n_outputs
    block.raw += start * block.n_outputs
    if block.weights != NULL:
        block.weights += start
    block.n_rows = min(n_rows, block.n_rows - start)
    return block
