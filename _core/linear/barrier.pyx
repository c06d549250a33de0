"""A corner, rounded by a logarithmic barrier.

The hinge, the pinball loss and the L1 penalty are each `middle * r + |z|`, where `r` is a residual
and `z = half * r`. Their dual variable is `middle + half * slope`, with the slope in [-1, 1]. The
barrier replaces |z| by the least value of `t - height * log(t**2 - z**2)`, which is at
`t = height + sqrt(height**2 + z**2)` and has the slope `z / t`.
"""

from libc.math cimport fabs, sqrt

from headwood._core.elementary cimport clip, log
from headwood._core.linear.matrix cimport checked_address
from headwood._core.losses.base cimport Block, Loss, n_cells, weigh

import numpy as np

cdef double BOLDNESS = 0.95  # the share of the way to its bound that a slope may move at once

cdef struct Corner:
    double half
    double middle
    double height
    bint is_margin


cdef inline double target_of(Corner corner, double y) noexcept nogil:
    return 2 * y - 1 if corner.is_margin else y


cdef inline double middle_of(Corner corner, double y) noexcept nogil:
    return corner.middle * (2 * y - 1 if corner.is_margin else 1)


cdef inline double root_of(Corner corner, double z) noexcept nogil:
    return sqrt(corner.height * corner.height + z * z)


cdef class Barrier(Loss):
    """The rounded loss whose dual variables lie in [low, high], and which is zero at the corner.

    If `is_margin`, y is 0 or 1, the corner is at a margin of 1 and the bounds are those for y = 1.
    """

    cdef Corner corner

    def __init__(self, double low, double high, bint is_margin, double height):
        self.has_dual = False
        self.corner = Corner((high - low) / 2, (high + low) / 2, height, is_margin)

    def __reduce__(self):
        middle, half = self.corner.middle, self.corner.half
        return Barrier, (middle - half, middle + half, self.corner.is_margin, self.corner.height)

    @property
    def height(self):
        return self.corner.height

    @height.setter
    def height(self, double height):
        self.corner.height = height

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Corner corner = self.corner
        cdef Py_ssize_t i
        cdef double residual, z, t
        for i in range(n_cells(block)):
            residual = target_of(corner, block.y[i]) - block.raw[i]
            z = corner.half * residual
            t = corner.height + root_of(corner, z)
            out[i] = middle_of(corner, block.y[i]) * residual + z * z / t
            out[i] -= corner.height * log(t * (0.5 / corner.height))

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        cdef Corner corner = self.corner
        cdef Py_ssize_t i
        cdef double z, root, t
        for i in range(n_cells(block)):
            z = corner.half * (target_of(corner, block.y[i]) - block.raw[i])
            root = root_of(corner, z)
            t = corner.height + root
            gradient[i] = -middle_of(corner, block.y[i]) - corner.half * (z / t)
            hessian[i] = corner.half * corner.half * corner.height / (root * t)

    def linearise(self, y, raw, row_weights, slopes):
        """Return each cell's weighted curvature under `slopes`, and the duality gap of rounding."""
        cdef Corner corner = self.corner
        cdef Block block = block_of(y, raw, row_weights)
        cdef const double* slope = <double*>checked_address(slopes, y.shape)
        results = np.empty((2, *y.shape))
        cdef double* curvature = <double*>checked_address(results, results.shape)
        cdef double* gaps = curvature + n_cells(block)
        cdef Py_ssize_t i
        cdef double z, root, t
        with nogil:
            for i in range(n_cells(block)):
                z = corner.half * (target_of(corner, block.y[i]) - block.raw[i])
                root = root_of(corner, z)
                t = corner.height + root
                curvature[i] = corner.half * corner.half * (1 - slope[i] * z / root) / t
                gaps[i] = fabs(z) * (1 - fabs(z) / t)
            weigh(block, curvature)
            weigh(block, gaps)
        return results[0], float(results[1].sum())

    def follow(self, y, raw, new_raw, slopes):
        """Move `slopes`, in place, by the Newton step that takes `raw` to `new_raw`."""
        cdef Corner corner = self.corner
        cdef Block block = block_of(y, raw, None)
        cdef const double* moved = <double*>checked_address(new_raw, y.shape)
        cdef double* slope = <double*>checked_address(slopes, y.shape)
        cdef Py_ssize_t i
        cdef double z, root, goal, kept, boldness = BOLDNESS
        with nogil:
            for i in range(n_cells(block)):
                z = corner.half * (target_of(corner, block.y[i]) - block.raw[i])
                root = root_of(corner, z)
                goal = z + (1 - slope[i] * z / root) * corner.half * (block.raw[i] - moved[i])
                kept = (1 - boldness) * slope[i]
                slope[i] = clip(goal / (corner.height + root), kept - boldness, kept + boldness)


cdef Block block_of(y, raw, row_weights) except *:
    n_rows, n_outputs = shape = y.shape
    cdef const double* weights = <double*>checked_address(row_weights, (n_rows,))
    cdef const double* targets = <double*>checked_address(y, shape)
    return Block(targets, <double*>checked_address(raw, shape), weights, n_rows, n_outputs)
