"""Names for the types that recur throughout the package."""

import os
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# What users pass comes from libraries that are optional, so it is checked when it is read.
Features: TypeAlias = Any  # an array, a sparse matrix, a data frame or nested lists
Target: TypeAlias = Any  # the same, a series, or a collection of tags per row
Weights: TypeAlias = Any  # None, a number, or one number per row

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
File: TypeAlias = str | os.PathLike[str] | IO[bytes]
