import numpy as np

SPLIT_DTYPE: np.dtype[np.void]
MOST_LEVELS: int
MOST_BINS: int
