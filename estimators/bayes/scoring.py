"""Rows under every draw: the mean of their predictions, or any summary of their scores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array

from .._core.bayes import DrawScores
from .._core.linear import Matrix
from ..inputs.design import Design
from ..typing import Floats

SUMMARY_CELLS = 1 << 17  # scores that a thread holds at a time
MEAN_CELLS = 1 << 20  # and that it sums in one call, after which Ctrl-C is heard
FEW_ROWS = 8  # for which the products cost less than laying out the draws for the kernel


class Scoring:
    """A design, with coefficients by draw, output and column, and intercepts by draw and output."""

    def __init__(self, design: Design, coef: Floats, intercept: Floats, n_threads: int) -> None:
        self.n_rows, self.shape, self.n_threads = design.shape[0], intercept.shape, n_threads
        design, coef = _narrowed(design, coef)
        self.kernel = DrawScores(Matrix(design.astype(np.float64, copy=False)), coef, intercept)

    def link_of_mean(self, link: str) -> Floats:
        """Return the scores that "exp", "softmax" or "sigmoid" turns into its mean over the draws.

        Neither of the sigmoid's chances is taken from 1, so both keep their precision.
        """

        def block(start: int, stop: int) -> Floats:
            logs: Floats = np.log(self.kernel.means(start, stop, link))
            return np.asarray(logs[0] - logs[1] if link == "sigmoid" else logs[0])

        return self._in_blocks(block, MEAN_CELLS)

    def summarise(self, summary: Callable[[Floats], Floats], as_chances: bool = False) -> Floats:
        """Reduce scores by row, output and draw, or their softmax. `summary` may overwrite them."""
        return self._in_blocks(
            lambda start, stop: summary(self.kernel.each(start, stop, as_chances)), SUMMARY_CELLS
        )

    def _in_blocks(self, call: Callable[[int, int], Floats], n_cells: int) -> Floats:
        step = max(8, n_cells // (self.shape[0] * self.shape[1]))
        starts = range(0, max(self.n_rows, 1), step)
        stops = [*starts[1:], self.n_rows]
        if self.n_threads == 1 or len(starts) < 4:
            return np.concatenate(list(map(call, starts, stops)))
        with ThreadPoolExecutor(self.n_threads) as pool:  # an interrupted map cancels the rest
            return np.concatenate(list(pool.map(call, starts, stops)))


def _narrowed(design: Any, coef: Floats) -> tuple[Design, Floats]:
    """Return a design and coefficients with the same products, and fewer columns if that pays."""
    n_rows, n_columns = design.shape
    if isinstance(design, np.ndarray):
        if n_rows >= min(FEW_ROWS, n_columns):
            return design, coef
        products = coef.reshape(-1, n_columns) @ design.T
        identity = eye_array(n_rows, format="csr")  # whose zeros never meet another row's infinity
        return identity, products.reshape(*coef.shape[:2], n_rows)
    if design.nnz >= n_columns:
        return design, coef
    columns, places = np.unique(design.indices, return_inverse=True)
    arrays = design.data, places, design.indptr
    return csr_array(arrays, shape=(n_rows, len(columns))), coef.take(columns, axis=2)
