"""Dual variables whose weighted sum is zero, as an intercept demands of a certificate."""

from headwood._core.linear.matrix cimport checked_address
from headwood._core.linear.rows cimport VECTOR

import numpy as np

cdef enum:  # what is gathered about the positive variables, and then about the negative ones
    MASS, SQUARES, LARGEST, N_FIGURES


def weigh_sides(dual, row_weights):
    """Return what `balance` must know of some rows' dual variables."""
    cdef Py_ssize_t k, n_rows = len(dual), width = dual.shape[1], line = line_for(width)
    cdef const double* cells = <double*>checked_address(dual, (n_rows, width))
    cdef const double* weights = <double*>checked_address(row_weights, (n_rows,))
    cdef double[:, ::1] figures = np.zeros((2 * N_FIGURES + 1, line))
    with nogil:
        gather_sides(cells, weights, n_rows * width, width, line, &figures[0, 0])
        for k in range(width, line):
            add_figures(&figures[0, 0], &figures[0, k], line)
    return figures.base[:2 * N_FIGURES, :width].copy()


def balance(dual, sides, double limit):
    """Scale each output's positive or negative dual variables, in place.

    `sides` lists what `weigh_sides` found in each shard, of which `dual` is one.

    To shrink the heavier side is always feasible. But it costs less to spread the change thinly, so
    a more diffuse lighter side grows instead, if no variable then passes `limit` in size.
    """
    cdef Py_ssize_t k, n_rows = len(dual), width = dual.shape[1], line = line_for(width)
    cdef double* cells = <double*>checked_address(dual, (n_rows, width))
    cdef double[:, ::1] figures = np.zeros((2 * N_FIGURES, width)), factors = np.ones((2, line))
    cdef const double* more
    for side in sides:
        more = <double*>checked_address(side, (2 * N_FIGURES, width))
        for k in range(width):
            add_figures(&figures[0, k], more + k, width)
    with nogil:
        for k in range(width):
            choose_factors(&figures[0, k], width, limit, &factors[0, k], &factors[1, k])
        for k in range(width, line):
            factors[0, k], factors[1, k] = factors[0, 0], factors[1, 0]
        scale_sides(cells, n_rows * width, line, &factors[0, 0], &factors[1, 0])


cdef inline Py_ssize_t line_for(Py_ssize_t width) noexcept nogil:
    """One output is read as several, so that its loops vectorise too."""
    return 16 * VECTOR if width == 1 else width


cdef void gather_sides(
    const double* cells, const double* weights, Py_ssize_t n_cells, Py_ssize_t width,
    Py_ssize_t line, double* figures,
) noexcept nogil:
    cdef Py_ssize_t side, k, count, start = 0
    cdef double size, sign
    cdef double* sums
    cdef double* masses = figures + 2 * N_FIGURES * line  # each cell times its weight
    while start < n_cells:
        count = min(line, n_cells - start)
        for k in range(count):
            masses[k] = cells[start + k]
        for k in range(count if weights != NULL else 0):
            masses[k] *= weights[start + k if width == 1 else start // width]
        for side in range(2):
            sums, sign = figures + side * N_FIGURES * line, 1 - 2 * side
            for k in range(count):
                sums[MASS * line + k] += max(sign * masses[k], 0.0)
            for k in range(count):
                size = max(sign * cells[start + k], 0.0)
                sums[LARGEST * line + k] = max(sums[LARGEST * line + k], size)
                sums[SQUARES * line + k] += size * size
        start += line


cdef void add_figures(double* totals, const double* more, Py_ssize_t line) noexcept nogil:
    cdef Py_ssize_t figure, place
    for figure in range(2 * N_FIGURES):
        place = figure * line
        if figure % N_FIGURES == LARGEST:
            totals[place] = max(totals[place], more[place])
        else:
            totals[place] += more[place]


cdef void choose_factors(
    const double* above, Py_ssize_t line, double limit, double* upper, double* lower
) noexcept nogil:
    cdef const double* light = above
    cdef const double* heavy = above + N_FIGURES * line
    if light[MASS * line] > heavy[MASS * line]:
        light, heavy, upper, lower = heavy, light, lower, upper
    if light[MASS * line] == heavy[MASS * line]:
        return
    cdef double ratio = light[MASS * line] / heavy[MASS * line]
    if light[SQUARES * line] < heavy[SQUARES * line] and light[LARGEST * line] < limit * ratio:
        upper[0] = 1 / ratio
    else:
        lower[0] = ratio


cdef void scale_sides(
    double* cells, Py_ssize_t n_cells, Py_ssize_t line, const double* upper, const double* lower
) noexcept nogil:
    cdef Py_ssize_t k
    while n_cells > 0:
        for k in range(min(line, n_cells)):
            cells[k] = max(cells[k], 0.0) * upper[k] + min(cells[k], 0.0) * lower[k]
        cells, n_cells = cells + line, n_cells - line
