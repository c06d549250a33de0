"""A small version of a tall problem, whose solution is a cheap start for Newton's method."""

from dataclasses import replace

import numpy as np

from ..typing import Integers
from .problem import Problem
from .rows import Rows

COARSENING = 16  # it has one row in so many
ROWS_PER_COLUMN = 30  # with fewer, its solution would be too far off to help
LEAST_ROWS = 500


def coarsened(problem: Problem) -> Problem | None:
    """Return the small version, with an L2 penalty alone, if the problem is tall enough for one."""
    n_rows = problem.X.n_rows // COARSENING
    if n_rows < max(ROWS_PER_COLUMN * (problem.X.n_columns + 1), LEAST_ROWS):
        return None
    sample = problem.rows(problem.each(_coarse_rows, problem.seed))
    share = sample.total_weight / problem.total_weight
    return replace(sample, l2=share * (problem.l2 + problem.l1), l1=0.0)


def is_within_sampling_error(sample: Problem, decrement: float, value: float) -> bool:
    """Tell whether to solve the small version any further would say nothing of the large one."""
    n_weights = (sample.X.n_columns + 1) * sample.n_outputs
    return decrement < 0.3 * n_weights / sample.X.n_rows * value


def _coarse_rows(rows: Rows, seed: int) -> Integers:
    """Draw one row from each short run, which sorted rows cannot fool."""
    n_runs = rows.X.n_rows // COARSENING
    jitter = np.random.default_rng(seed).integers(COARSENING, size=n_runs)
    return COARSENING * np.arange(n_runs) + jitter
