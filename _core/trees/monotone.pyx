"""Hold a finished tree to its monotone constraints."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from headwood._core.elementary cimport clip
from headwood._core.memory cimport address
from headwood._core.trees.rules cimport Rules
from headwood._core.trees.split cimport Split

import numpy as np


def make_monotone(splits, double[:, ::1] values, const uint32_t[::1] counts, Rules rules):
    """Clip a one-output tree's values so that it keeps to the monotone constraints exactly.

    Below a constrained split, one side stays under the midpoint of the two sides' means and the
    other over it. The grower has already chosen splits that need little clipping.
    """
    cdef const Split* split = <Split*>address(splits)
    cdef Py_ssize_t j, left, right, n_splits = len(splits)
    cdef double[::1] means = values[:, 0].copy(), sizes = np.array(counts, np.float64)
    cdef double[::1] middles = np.empty(n_splits)
    cdef double[::1] low = np.full(n_splits + 1, -INFINITY), high = np.full(n_splits + 1, INFINITY)
    for j in range(n_splits - 1, -1, -1):  # undo the splits, merging each new leaf into its parent
        left, right = split[j].leaf, j + 1
        middles[j] = (means[left] + means[right]) / 2
        sizes[left] += sizes[right]
        means[left] += (means[right] - means[left]) * sizes[right] / sizes[left]
    for j in range(n_splits):
        left, right = split[j].leaf, j + 1
        low[right], high[right] = low[left], high[left]
        if rules.directions[split[j].feature] > 0:
            high[left] = low[right] = clip(middles[j], low[left], high[left])
        elif rules.directions[split[j].feature] < 0:
            low[left] = high[right] = clip(middles[j], low[left], high[left])
    for j in range(n_splits + 1):
        values[j, 0] = clip(values[j, 0], low[j], high[j])
