"""From raw scores to answers, in one pass over memory.

All arrays are C-ordered, and float64 but for positions. A row's result never depends on the other
rows in the call.
"""

from libc.math cimport fabs

from headwood._core.elementary cimport exp, log, log1p
from headwood._core.memory cimport address

import numpy as np

cdef enum:
    TILE = 32  # rows that are laid out by class, so that loops vectorise however few the classes

cdef struct Tile:
    double* cells  # a line of TILE for each class
    double* spare  # as much again
    Py_ssize_t n_rows
    Py_ssize_t width


def sigmoid(raw, out, double lowest, double highest):
    """Write the probability of each score, which is first brought within the limits."""
    cdef const double* scores = <double*>address(raw)
    cdef double* chances = <double*>address(out)
    cdef Py_ssize_t i, size = raw.size
    with nogil:
        for i in range(size):
            chances[i] = 1 / (1 + exp(-min(max(scores[i], lowest), highest)))


def sigmoid_pair(raw, out, double limit):
    """Write two probabilities per score: against, and for. Scores count up to the limit."""
    cdef const double* scores = <double*>address(raw)
    cdef double* chances = <double*>address(out)
    cdef Py_ssize_t i, size = raw.size
    cdef double score, odds, likelier
    with nogil:
        for i in range(size):
            score = scores[i]
            odds = exp(-min(fabs(score), limit))
            likelier = 1 / (1 + odds)
            chances[2 * i] = odds * likelier if score > 0 else likelier
            chances[2 * i + 1] = likelier if score > 0 else odds * likelier


def log_sigmoid(raw, out):
    """Write the log probability of each score."""
    cdef const double* scores = <double*>address(raw)
    cdef double* logs = <double*>address(out)
    cdef Py_ssize_t i, size = raw.size
    with nogil:
        for i in range(size):
            logs[i] = min(scores[i], 0.0) - log1p(exp(-fabs(scores[i])))


def log_sigmoid_pair(raw, out):
    """Write two log probabilities per score: against, and for."""
    cdef const double* scores = <double*>address(raw)
    cdef double* logs = <double*>address(out)
    cdef Py_ssize_t i, size = raw.size
    cdef double score, tail
    with nogil:
        for i in range(size):
            score = scores[i]
            tail = log1p(exp(-fabs(score)))
            logs[2 * i], logs[2 * i + 1] = min(-score, 0.0) - tail, min(score, 0.0) - tail


def softmax(raw, out, bint in_logs):
    """Write each row's class probabilities, or their logarithms."""
    cdef const double* scores = <double*>address(raw)
    cdef double* answers = <double*>address(out)
    cdef Py_ssize_t t, n_rows = raw.shape[0], width = raw.shape[1]
    scratch = np.zeros((2, width, TILE))
    cdef double* cells = <double*>address(scratch)
    cdef Tile tile = Tile(cells, cells + width * TILE, 0, width)
    with nogil:
        for t in range((n_rows + TILE - 1) // TILE):
            tile.n_rows = min(n_rows - t * TILE, TILE)
            load(tile, scores + t * TILE * width)
            normalise(tile, in_logs)
            store(tile, answers + t * TILE * width)


def argmax(raw, out):
    """Write the position of the first of each row's largest scores."""
    cdef const double* scores = <double*>address(raw)
    cdef Py_ssize_t* positions = <Py_ssize_t*>address(out)
    cdef Py_ssize_t i, k, position, n_rows = raw.shape[0], width = raw.shape[1]
    cdef double largest
    with nogil:
        for i in range(n_rows):
            largest, position = scores[i * width], 0
            for k in range(1, width):  # by masks, since a branch would be a guess
                position += (k - position) & -<Py_ssize_t>(scores[i * width + k] > largest)
                largest = max(largest, scores[i * width + k])
            positions[i] = position


cdef inline void load(Tile tile, const double* rows) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(tile.width):
        for i in range(tile.n_rows):
            tile.cells[k * TILE + i] = rows[i * tile.width + k]


cdef inline void store(Tile tile, double* rows) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(tile.width):
        for i in range(tile.n_rows):
            rows[i * tile.width + k] = tile.cells[k * TILE + i]


cdef inline void normalise(Tile tile, bint in_logs) noexcept nogil:
    """Turn scores into probabilities, or their logarithms. Lanes without a row do no harm."""
    cdef double[TILE] totals
    cdef Py_ssize_t i, k
    subtract_largest(tile)
    for i in range(tile.width * TILE):
        tile.spare[i] = exp(tile.cells[i])
    for i in range(TILE):
        totals[i] = 0
    for k in range(tile.width):
        for i in range(TILE):
            totals[i] += tile.spare[k * TILE + i]
    if in_logs:
        for i in range(TILE):
            totals[i] = log(totals[i])
        subtract(tile, totals)
        return
    for i in range(TILE):
        totals[i] = 1 / totals[i]
    for k in range(tile.width):
        for i in range(TILE):
            tile.cells[k * TILE + i] = tile.spare[k * TILE + i] * totals[i]


cdef inline void subtract_largest(Tile tile) noexcept nogil:
    cdef double[TILE] largest
    cdef Py_ssize_t i, k
    for i in range(TILE):
        largest[i] = tile.cells[i]
    for k in range(1, tile.width):
        for i in range(TILE):
            largest[i] = max(largest[i], tile.cells[k * TILE + i])
    subtract(tile, largest)


cdef inline void subtract(Tile tile, const double* from_each_row) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(tile.width):
        for i in range(TILE):
            tile.cells[k * TILE + i] -= from_each_row[i]
