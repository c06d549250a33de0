"""How long the default method's steps are, from running figures that cancel every unit."""

from libc.math cimport fabs, sqrt

cdef enum:
    MEMORY = 1000  # rows that count as recent
    WILD = 16  # times the mean pull

cdef struct Pace:
    double n_rows
    double norms  # the sum of squared norms of the scaled rows
    double squares  # the sum of squared gradients
    double pull  # the recent mean magnitude of the gradient
    double stiffness  # the recent mean hessian


cdef inline void observe(Pace* pace, double gradient, double pull, double stiffness) noexcept nogil:
    """Count one row, whose own Newton step has the length `pull / stiffness`."""
    pace.n_rows += 1
    pace.squares += gradient * gradient
    cdef double share = 1 / min(pace.n_rows, <double>MEMORY)
    pace.pull += share * (fabs(pull) - pace.pull)
    pace.stiffness += share * (stiffness - pace.stiffness)


cdef inline double tamed(const Pace* pace, double pull) noexcept nogil:
    """Cap a pull, so that a wild target cannot lengthen the steps that follow it."""
    return pull if pace.pull == 0 else min(fabs(pull), WILD * pace.pull)


cdef inline double gradient_factor(const Pace* pace) noexcept nogil:
    """Return the factor that brings gradients to a mean square of one."""
    return sqrt(pace.n_rows / pace.squares) if pace.squares > 0 else 0


cdef inline double reach(const Pace* pace, double max_step) noexcept nogil:
    """Return a typical Newton step in raw score, shared among the entries of a typical row."""
    cdef double distance = pace.pull / pace.stiffness if pace.stiffness > 0 else 1
    return min(distance, max_step) * sqrt(pace.n_rows / pace.norms) if pace.norms > 0 else 0


cdef inline double damped(
    double length, const double* moves, const double* gradient, const double* hessian,
    Py_ssize_t n_rows,
) noexcept nogil:
    """Shorten a step so that it stops before the minimum of the batch's quadratic model.

    A step of length 1 changes the raw scores by `moves`.
    """
    cdef Py_ssize_t i
    cdef double descent = 0, curvature = 0
    for i in range(n_rows):
        descent -= gradient[i] * moves[i]
        curvature += hessian[i] * moves[i] * moves[i]
    return length * descent / (descent + length * curvature) if descent > 0 else length
