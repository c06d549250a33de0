"""How long the default method's steps are, from running figures that cancel every unit.

A step waits for its gradient and for nothing else here: the figures are brought up to date only
now and then, and a step is shortened only behind a branch.
"""

from libc.math cimport fabs, sqrt

from headwood._core.simd cimport keep_scalar

cdef enum:
    MEMORY = 1000  # rows that count as recent
    WILD = 16  # times the mean pull
    PATIENCE = 32  # steps for which the factors are kept, unless the gradients change much

cdef struct Pace:
    double n_rows
    double squares  # the sum of squared gradients
    double pull  # the recent mean magnitude of the gradient
    double stiffness  # the recent mean hessian

    # What `refresh` has found.
    double n_measured  # rows
    double norms  # the sum of their squared norms, when scaled
    double factor  # brings gradients to a mean square of one
    double reach  # a typical Newton step in raw score, shared among the entries of a typical row
    double stale_rows  # the figures beyond which it must look again
    double stale_squares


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


cdef inline bint is_stale(const Pace* pace) noexcept nogil:
    """Tell whether the rows or the squares have grown by much since the last `refresh`."""
    return pace.n_rows > pace.stale_rows or pace.squares > pace.stale_squares


cdef inline void refresh(Pace* pace, double n_rows, double norms, double max_step) noexcept nogil:
    """Work out the factors again, given the latest batch's rows and their squared norms."""
    keep_scalar()
    pace.n_measured += n_rows
    pace.norms += norms
    cdef double distance = pace.pull / pace.stiffness if pace.stiffness > 0 else 1
    pace.factor = sqrt(pace.n_rows / pace.squares) if pace.squares > 0 else 0
    pace.reach = min(distance, max_step) * sqrt(pace.n_measured / pace.norms) if pace.norms else 0
    pace.stale_rows = pace.n_rows + min(pace.n_rows / PATIENCE, <double>PATIENCE)
    pace.stale_squares = pace.squares * (1 + 1.0 / PATIENCE)


cdef inline double damped(
    double length, const double* moves, const double* gradient, const double* hessian,
    Py_ssize_t n_rows,
) noexcept nogil:
    """Shorten a step so that it goes at most halfway to the minimum of the batch's quadratic model.

    A step of length 1 lowers the raw scores by `moves`.
    """
    cdef Py_ssize_t i
    cdef double descent = 0, curvature = 0
    for i in range(n_rows):
        descent += gradient[i] * moves[i]
        curvature += 2 * hessian[i] * moves[i] * moves[i]
    if length * curvature > descent > 0:
        keep_scalar()
        return descent / curvature
    return length
