"""The record of a split, as NumPy sees it."""

import numpy as np

SPLIT_DTYPE = np.dtype([
    ("also_right", np.uint64),
    ("gain", np.float64),
    ("leaf", np.int32),
    ("feature", np.int32),
    ("last_left", np.int32),
    ("categorical", np.int32),
])
MOST_LEVELS, MOST_BINS = MAX_LEVELS, LAST_BIN

assert SPLIT_DTYPE.itemsize == sizeof(Split)
