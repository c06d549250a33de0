"""Some of the rows that `fit` was given: those that train, or those that are held out."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from .._core.losses import Huber, Likelihood, Pinball, Pinballs
from .._core.trees import Scores
from ..heads import Head
from ..inputs import Labelled, Table
from ..inputs.sampling import spread_sample
from ..typing import Floats, Integers


class Selected(Protocol):
    """Rows of a fit, wherever they are. What it returns from far away may lack its table."""

    @property
    def n_rows(self) -> int: ...

    def sampled(self) -> "Selection":
        """Return the sample that stands for these rows."""

    def thinned(self, most_rows: int, columns: Sequence[int] = ()) -> "Selection":
        """Return evenly spaced rows, with at least these columns of the table."""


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
        return whole if rows is None else whole.take(rows)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put selections end to end, with a table that has no columns."""
        targets, weights, offset = np.concatenate([part.targets for part in parts]), None, None
        if any(part.weights is not None for part in parts):
            each = [np.ones(p.n_rows) if p.weights is None else p.weights for p in parts]
            weights = np.concatenate(each)
        if offsets := [part.offset for part in parts if part.offset is not None]:
            offset = np.concatenate(offsets)
        return cls(Table([], len(targets), 0), None, targets, weights, offset)

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    @property
    def positions(self) -> Integers:
        """The rows' positions in the table."""
        return np.arange(self.n_rows) if self.rows is None else self.rows

    @property
    def total_weight(self) -> float:
        return self.n_rows if self.weights is None else float(self.weights.sum())

    def sampled(self) -> Self:
        """Return the sample that stands for these rows."""
        places = spread_sample(self.n_rows)
        return self if len(places) == self.n_rows else self.take(places)

    def thinned(self, most_rows: int, columns: Sequence[int] = ()) -> Self:
        """Keep evenly spaced rows, if there are more than `most_rows`."""
        step = step_for(self.n_rows, most_rows)
        return self if step == 1 else self.take(np.arange(0, self.n_rows, step))

    def constant_raw(self, head: Head, baseline: Floats) -> Floats:
        """Return the raw scores of a model without trees."""
        offset = np.zeros(self.n_rows) if self.offset is None else self.offset
        return offset[:, np.newaxis] * head.offset_mask + baseline

    def derivatives(
        self, head: Head, raw: Floats, added_hessian: float | None = None
    ) -> tuple[Floats, Floats]:
        """Return the weighted gradients and hessians that trees grow on.

        Where these are not all the rows, `added_hessian` is the `stand_in_hessian` of all.
        """
        if (loss := head.compiled_loss()) is not None:
            gradient, hessian = Scores(loss, self.targets, raw, self.weights, 1).derivatives()
            return gradient, hessian
        gradient, hessian = head.derivatives(self.targets, raw)
        hessian = np.maximum(hessian, 0)
        if added_hessian is not None:
            hessian += added_hessian
        elif not hessian.any():
            hessian += stand_in_hessian(self._flatness(head, raw, gradient))
        weights = 1.0 if self.weights is None else self.weights[:, np.newaxis]
        return gradient * weights, hessian * weights

    def flatness(self, head: Head, raw: Floats) -> Floats:
        """Return the sums that `stand_in_hessian` needs, or NaN if the loss has a hessian here."""
        gradient, hessian = head.derivatives(self.targets, raw)
        return np.full(4, np.nan) if (hessian > 0).any() else self._flatness(head, raw, gradient)

    def level_derivatives(
        self, head: Head, baseline: Floats, sample: "Selection"
    ) -> tuple[Floats, Floats]:
        """Return the derivatives at the baseline by which categorical levels are told apart.

        A robust loss has one gradient for all large residuals, so their ranks stand in for it.
        Ranks and units are those within `sample`, so that all machines agree on them.
        """
        raw, sampled_raw = self.constant_raw(head, baseline), sample.constant_raw(head, baseline)
        loss = head.compiled_loss()
        if loss is None:
            return self.derivatives(head, raw, stand_in_hessian(sample.flatness(head, sampled_raw)))
        if isinstance(loss, Likelihood):
            gradient, hessian = self.derivatives(head, raw)
            units = output_units(*sample.derivatives(head, sampled_raw))
            return gradient / units[:, 0], hessian / units[:, 1]
        if not isinstance(loss, Pinball | Pinballs | Huber):
            return self.derivatives(head, raw)
        pairs = zip((raw - self.targets).T, (sampled_raw - sample.targets).T, strict=True)
        ranks = np.column_stack([_centred_ranks(*pair) for pair in pairs])
        weights = np.ones((self.n_rows, 1)) if self.weights is None else self.weights[:, np.newaxis]
        return ranks * weights, np.broadcast_to(weights, ranks.shape)

    def take(self, places: Integers) -> Self:
        """Select some of these rows."""
        return self._replace(
            rows=places if self.rows is None else self.rows[places],
            targets=self.targets[places],
            weights=None if self.weights is None else self.weights[places],
            offset=None if self.offset is None else self.offset[places],
        )

    def _flatness(self, head: Head, raw: Floats, gradient: Floats) -> Floats:
        loss, weight = head.mean_loss(self.targets, raw, self.weights), self.total_weight
        return np.array([np.square(gradient).sum(), self.n_rows, loss * weight, weight])


def step_for(n_rows: int, most_rows: int) -> int:
    """Return the spacing that leaves at most `most_rows`."""
    return -(-n_rows // max(most_rows, 1))


def stand_in_hessian(flatness: Floats) -> float:
    """For a loss without a hessian, return that whose step would bring a linear loss to zero."""
    squares, n_rows, loss, weight = flatness.tolist()
    if np.isnan(squares):
        return 0.0
    return float(squares / n_rows / abs(loss / weight)) if loss else 1.0


def _centred_ranks(values: Floats, sample: Floats) -> Floats:
    """Return each value's rank within a sample, from -0.5 to 0.5. Ties share theirs."""
    order, ranks, sample = np.argsort(values), np.empty(len(values)), np.sort(sample)
    ordered = values[order]  # which are far quicker to look up
    ranks[order] = np.searchsorted(sample, ordered) + np.searchsorted(sample, ordered, "right")
    return (ranks + 1) / (2 * len(sample)) - 0.5


def output_units(gradient: Floats, hessian: Floats) -> Floats:
    """Return each output's mean size of gradient and of hessian, with shape (n_outputs, 2)."""
    means = np.column_stack([np.abs(gradient).mean(axis=0), hessian.mean(axis=0)])
    return np.where(means > 0, means, 1.0)
