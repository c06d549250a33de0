"""Newton systems, solved by conjugate gradients with as good a preconditioner as they repay.

The hessian is that of a sample of rows, if there are many more than columns. The preconditioner
is exact on a block of the heaviest columns, for each output, and diagonal elsewhere. With few
columns it is the inverse itself. With many, it starts small and grows whenever conjugate gradients
have spent more than a larger one would cost.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from .._core.linear import Matrix
from ..typing import Floats, Integers
from .problem import TINY, Problem, Watcher
from .rows import Extent
from .sample import Sample

LARGEST_BLOCKS = 2**23  # cells in the blocks of all outputs together
LARGEST_BLOCK = 2048  # columns
ROWS_PER_COLUMN = 8  # the fewest from which a dense block is worth building
FORCING = 0.01  # the share of the residual's energy that a rough solution leaves
FREE_COST = 100000  # less than the Python around one Newton step
LEAST_EFFORT, MOST_EFFORT = 4.0, 256.0  # passes over X


class Hessian:
    """The hessian of the stand-in at a point, on about `size` rows, plus a diagonal."""

    def __init__(
        self, problem: Problem, cells: Floats, dual: Floats, size: float, diagonal: Floats
    ) -> None:
        self.problem, self.diagonal, X = problem, diagonal, problem.X
        self.sample = problem.each(Sample, cells, dual, size / X.n_rows, problem.seed)
        n_rows, n_entries, boosts = problem.total(self.sample.sums)
        self.X = Extent(n_rows, n_entries, X.n_columns, X.is_sparse)
        self.boost = boosts / n_rows if n_rows else 1.0  # the mean inverse probability of a row

    def times(self, direction: Floats) -> Floats:
        product = self.problem.total(self.sample.times(direction))
        product += self.diagonal * direction
        return self.problem.freeze(product)


def pass_cost(X: Matrix | Extent, n_outputs: int) -> float:
    """Return the cost of one step of conjugate gradients, in sparse entries read and written."""
    vectors = 1 if n_outputs == 1 else (n_outputs + 7) // 8
    per_entry = vectors if X.is_sparse or n_outputs > 1 else 0.25
    return 15000 + X.n_entries * per_entry + 4 * n_outputs * (X.n_rows + X.n_columns)


def block_cost(X: Extent, size: int, n_rows: float) -> float:
    """Return the cost, in the same units, of building and factorising one output's block."""
    length = X.n_entries / max(X.n_rows, 1)
    per_row = length + min(size, length) ** 2 / 4 if X.is_sparse else size + size**2 / 100
    return n_rows * per_row + size**3 / 80 + 2 * size**2


class Preconditioner:
    """An approximate inverse of a hessian, as good as `budget` pays for."""

    def __init__(self, hessian: Hessian, budget: float) -> None:
        problem, X = hessian.problem, hessian.X
        n_lines, n_outputs = hessian.diagonal.shape
        size, n_rows = _affordable_block(X, n_outputs, budget / n_outputs)
        self.problem = problem
        self.cost = n_outputs * block_cost(X, size, n_rows)
        is_whole = size == n_lines and n_rows >= X.n_rows
        self.is_exact = is_whole and n_outputs == 1
        self.columns = np.arange(n_lines)
        self.diagonal = None
        if not is_whole:
            energy = problem.total(hessian.sample.energy())
            self.diagonal = energy + hessian.diagonal + TINY
            if size < n_lines:
                self.columns = _heaviest((energy**2 / self.diagonal).sum(axis=1), size)
        share = n_rows / X.n_rows if n_rows < X.n_rows else 1.0
        blocks = problem.total(hessian.sample.blocks(self.columns, share, problem.seed + 1))
        self.factors = [self._factor(hessian, output, block) for output, block in enumerate(blocks)]

    def _factor(self, hessian: Hessian, output: int, block: Floats) -> Floats:
        diagonal = block.diagonal() + hessian.diagonal[self.columns, output]
        if self.diagonal is not None:  # a sample may have missed a column's few large values
            diagonal = np.maximum(diagonal, self.diagonal[self.columns, output])
        for line in self.problem.frozen:
            place = self.columns == line
            block[place], block[:, place] = 0, 0
        return cholesky(block, np.where(diagonal > 1e-290, diagonal, 1.0))

    def solve(self, residual: Floats) -> Floats:
        result = np.empty_like(residual) if self.diagonal is None else residual / self.diagonal
        lines = slice(None) if len(self.columns) == len(residual) else self.columns
        for output, factor in enumerate(self.factors):
            result[lines, output] = dpotrs(factor, residual[lines, output])[0]
        if self.problem.is_coupled:
            # Adding the same to every class changes no probability, which the blocks cannot know.
            shiftless = result[-1:] if self.problem.l1 else result
            shiftless -= shiftless.mean(axis=1, keepdims=True)
        return result


def _affordable_block(X: Extent, n_outputs: int, budget: float) -> tuple[int, float]:
    """Return the columns, and the rows, of the best block that the budget pays for."""
    size = min(X.n_columns + 1, LARGEST_BLOCK, int((LARGEST_BLOCKS / n_outputs) ** 0.5))
    if X.is_sparse:
        while size > 1 and block_cost(X, size, X.n_rows) > budget:
            size //= 2
        return size, X.n_rows
    fixed = block_cost(X, size, 0)
    n_rows = min((budget - fixed) / (block_cost(X, size, 1) - fixed), X.n_rows)
    return (size, n_rows) if n_rows >= min(X.n_rows, ROWS_PER_COLUMN * size) else (1, X.n_rows)


def _heaviest(weight: Floats, size: int) -> Integers:
    """Return the intercept and the heaviest other columns, in increasing order."""
    weight[-1] = np.inf
    return np.sort(np.argpartition(weight, -size)[-size:])


def cholesky(lower: Floats, diagonal: Floats) -> Floats:
    """Factorise a block, raising its diagonal as far as rounding makes necessary."""
    for jitter in (1e-14, 1e-11, 1e-8, 1e-4, 1, len(diagonal)):
        lower.flat[:: len(diagonal) + 1] = diagonal * (1 + jitter)
        factor, failure = dpotrf(lower.T, clean=False)
        if not failure:
            break
    return np.asarray(factor)


class NewtonSystems:
    """Solves one system after another, and keeps the preconditioner while it is worth keeping."""

    def __init__(self, watcher: Watcher, effort: float) -> None:
        self.watcher = watcher
        self.effort = effort  # passes that a preconditioner may cost
        self.preconditioner: Preconditioner | None = None
        self.forcing = FORCING
        self.spent = 0.0  # since it was built
        self.was_exact = False  # the last solution; if not, it left `residual`
        self.residual = np.zeros((0, 1))

    def tighten(self) -> None:
        """Make rough solutions less rough from now on."""
        self.forcing = max(self.forcing * FORCING, FORCING**6)

    def solve(
        self, hessian: Hessian, target: Floats, is_enough: Callable[[Floats], bool] | None = None
    ) -> Floats:
        """Solve `hessian @ step = target` roughly, or until `is_enough(residual)` if given."""
        cost = pass_cost(hessian.X, target.shape[1])
        allowance = max(cost, pass_cost(hessian.problem.X, target.shape[1]) / 2)
        self.was_exact = False
        kept = self.preconditioner
        # An exact inverse also saves the few steps that even a good stale one needs.
        if kept is None or self.spent + FREE_COST + 4 * allowance * kept.is_exact >= kept.cost:
            kept = Preconditioner(hessian, self.effort * allowance + FREE_COST)
            self.preconditioner, self.spent, self.was_exact = kept, 0.0, kept.is_exact
            if kept.is_exact:
                return kept.solve(target)
        step, n_steps = self._iterate(hessian, kept, target, is_enough)
        self.spent += n_steps * cost
        if n_steps > 2 * self.effort:
            self.effort, self.preconditioner = min(3 * self.effort, MOST_EFFORT), None
        return step

    def _iterate(
        self,
        hessian: Hessian,
        preconditioner: Preconditioner,
        target: Floats,
        is_enough: Callable[[Floats], bool] | None,
    ) -> tuple[Floats, int]:
        """Run conjugate gradients, for one step more than the effort allows at most."""
        step, direction = np.zeros_like(target), np.zeros_like(target)
        self.residual = residual = target.copy()
        energy, low_enough = np.inf, 0.0
        for n_steps in range(int(2 * self.effort) + 1):
            if is_enough is not None and is_enough(residual):
                return step, n_steps
            smoothed = preconditioner.solve(residual)
            previous, energy = energy, float(np.vdot(residual, smoothed))
            low_enough = low_enough or energy * (self.forcing if is_enough is None else 1e-28)
            if not energy > low_enough:
                return step, n_steps
            direction *= energy / previous
            direction += smoothed
            product = hessian.times(direction)
            curvature = np.vdot(direction, product)
            if not curvature > 0:
                return step, n_steps
            step += energy / curvature * direction
            residual -= energy / curvature * product
            if n_steps % 16 == 15 and self.watcher.wants_stop():
                break
        return step, n_steps + 1
