"""Some of the rows that `fit` was given: those that train, or those that are held out."""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import rankdata

from .._core.losses import Huber, Likelihood, Pinball, Pinballs
from .._core.trees import Scores
from ..heads import Head
from ..inputs import Labelled, Table
from ..typing import Floats, Integers


class Selection(NamedTuple):
    """Rows of `table`, or all of them if `rows` is None, with their own part of everything else."""

    table: Table
    rows: Integers | None
    targets: Floats
    weights: Floats | None
    offset: Floats | None

    @classmethod
    def of(cls, data: Labelled, rows: Integers | None = None) -> Self:
        """Select the given rows, or else all those whose weight is not zero."""
        whole = cls(data.table, None, data.targets, data.weights, data.table.offset)
        if rows is None and data.weights is not None and not data.weights.all():
            rows = np.flatnonzero(data.weights)
        return whole if rows is None else whole._take(rows)

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    @property
    def positions(self) -> Integers:
        """The rows' positions in the table."""
        return np.arange(self.n_rows) if self.rows is None else self.rows

    def thinned(self, most_rows: int) -> Self:
        """Keep evenly spaced rows, if there are more than `most_rows`."""
        step = -(-self.n_rows // max(most_rows, 1))
        return self if step == 1 else self._take(np.arange(0, self.n_rows, step))

    def constant_raw(self, head: Head, baseline: Floats) -> Floats:
        """Return the raw scores of a model without trees."""
        offset = np.zeros(self.n_rows) if self.offset is None else self.offset
        return offset[:, np.newaxis] * head.offset_mask + baseline

    def derivatives(self, head: Head, raw: Floats) -> tuple[Floats, Floats]:
        """Return the weighted gradients and hessians that trees grow on."""
        if (loss := head.compiled_loss()) is not None:
            gradient, hessian = Scores(loss, self.targets, raw, self.weights, 1).derivatives()
            return gradient, hessian
        gradient, hessian = head.derivatives(self.targets, raw)
        hessian = np.maximum(hessian, 0)
        if not hessian.any():  # take the step that would bring a linear loss to zero
            size = abs(head.mean_loss(self.targets, raw, self.weights))
            hessian += np.square(gradient).sum(axis=1).mean() / size if size else 1.0
        weights = 1.0 if self.weights is None else self.weights[:, np.newaxis]
        return gradient * weights, hessian * weights

    def level_derivatives(self, head: Head, baseline: Floats) -> tuple[Floats, Floats]:
        """Return the derivatives at the baseline by which categorical levels are told apart.

        A robust loss has one gradient for all large residuals, so their ranks stand in for it.
        """
        raw = self.constant_raw(head, baseline)
        loss = head.compiled_loss()
        if isinstance(loss, Likelihood):
            gradient, hessian = self.derivatives(head, raw)
            units = output_units(gradient, hessian)
            return gradient / units[:, 0], hessian / units[:, 1]
        if not isinstance(loss, Pinball | Pinballs | Huber):
            return self.derivatives(head, raw)
        ranks = rankdata(raw - self.targets, axis=0) / self.n_rows - 0.5
        weights = np.ones((self.n_rows, 1)) if self.weights is None else self.weights[:, np.newaxis]
        return ranks * weights, np.broadcast_to(weights, ranks.shape)

    def _take(self, places: Integers) -> Self:
        return self._replace(
            rows=places if self.rows is None else self.rows[places],
            targets=self.targets[places],
            weights=None if self.weights is None else self.weights[places],
            offset=None if self.offset is None else self.offset[places],
        )


def output_units(gradient: Floats, hessian: Floats) -> Floats:
    """Return each output's mean size of gradient and of hessian, with shape (n_outputs, 2)."""
    means = np.column_stack([np.abs(gradient).mean(axis=0), hessian.mean(axis=0)])
    return np.where(means > 0, means, 1.0)
