"""What `predict_dist` returns: the distributions of many rows, under SciPy's names."""

from typing import Any

import numpy as np
from scipy.special import entr

from ...typing import Array, Floats, Seed

Size = int | tuple[int, ...] | None

N_NODES = 1024  # counts at which an entropy's sum is sampled
ROWS_AT_ONCE = 1024


class Batch:
    """One distribution per row. A statistic that does not exist is NaN.

    Attributes
    ----------
    params : dict
        The parameters under SciPy's names, each with the rows along its first axis.
    marginals
        A frozen SciPy distribution of each row's value, or of each of its columns.
    """

    def __init__(self, marginals: Any, params: dict[str, Any]) -> None:
        self.marginals, self.params = marginals, params

    def __len__(self) -> int:
        return len(next(iter(self.params.values())))

    def __repr__(self) -> str:
        return f"<{len(self)} {self._name()} distributions, with {', '.join(self.params)}>"

    def mean(self) -> Floats:
        """Return the means."""
        return np.asarray(self.marginals.mean())

    def var(self) -> Floats:
        """Return the variances."""
        return np.asarray(self.marginals.var())

    def std(self) -> Floats:
        """Return the standard deviations."""
        return np.sqrt(self.var())

    def rvs(self, size: Size = None, random_state: Seed = None) -> Array:
        """Draw once for each row, or `size` times along new first axes.

        As in SciPy, a size that already ends in the number of rows is the whole shape.
        """
        shape = () if size is None else tuple(np.atleast_1d(size).tolist())
        shape += () if shape[-1:] == (len(self),) else (len(self),)
        return self._draw(shape, np.random.default_rng(random_state))

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return np.asarray(self.marginals.rvs(size=shape, random_state=generator)).reshape(shape)

    def _name(self) -> str:
        return type(self).__name__


class Univariate(Batch):
    """A SciPy family with arrays for parameters, and its mode.

    It has all the methods of a frozen SciPy distribution: `logpdf`, `cdf`, `ppf`, `sf` and so on.
    """

    def __init__(self, family: Any, mode: Floats, **params: Any) -> None:
        arrays = dict(zip(params, np.broadcast_arrays(*params.values()), strict=True))
        super().__init__(family(**arrays), arrays)
        self._mode = mode

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "marginals":  # as when it is being unpickled
            raise AttributeError(name)
        return getattr(self.marginals, name)

    def mode(self) -> Floats:
        """Return the most likely values, with NaN where the density has two peaks."""
        return self._mode.copy()

    def _name(self) -> str:
        return str(self.marginals.dist.name)


class Counts(Univariate):
    """The same for a family of counts."""

    def entropy(self) -> Floats:
        """Return the entropies. SciPy's sum gives up after a thousand terms."""
        family, entropies = self.marginals.dist, np.empty(len(self))
        for first in range(0, len(self), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            part = family(**{name: value[rows] for name, value in self.params.items()})
            entropies[rows] = _summed_entropy(part)
        return entropies


def _summed_entropy(counts: Any) -> Floats:
    """Sum over every count at first, and in longer strides where the mass has become smooth."""
    low, high = counts.ppf(1e-13), counts.isf(1e-13)
    steps = np.arange(N_NODES)[:, np.newaxis]
    skipped = np.maximum(high - low - (N_NODES - 1), 0)
    nodes = low + steps + np.floor(skipped * (steps / (N_NODES - 1)) ** 4)
    return np.asarray((entr(counts.pmf(nodes)) * np.gradient(nodes, axis=0)).sum(axis=0))
