"""The figures that `evaluate` reports. One that the rows at hand do not define is NaN."""

from typing import Literal

import numpy as np

from ..typing import Array, Floats, Mask
from .statistics import weighted_mean, weighted_sum


def regression_metrics(y: Floats, predicted: Floats, weights: Floats | None) -> dict[str, float]:
    """Return errors averaged over the columns."""
    errors = predicted - y
    squared = weighted_mean(errors**2, weights)
    return {
        "rmse": float(np.sqrt(squared).mean()),
        "mae": float(weighted_mean(np.abs(errors), weights).mean()),
        "r2": r_squared(y, squared, weights),
    }


def r_squared(y: Floats, squared_errors: Floats, weights: Floats | None) -> float:
    """Return R² from each column's mean squared error. A constant column scores 1 or 0."""
    if len(y) < 2 or not np.isfinite(squared_errors).all():
        return np.nan
    deviations = y - weighted_mean(y, weights)
    variances = weighted_mean(np.square(deviations, out=deviations), weights)
    unexplained = np.where(variances > 0, _ratio(squared_errors, variances), squared_errors > 0)
    return 1 - float(unexplained.mean())


def decision_metrics(
    targets: Floats, raw: Floats, chosen: Mask, weights: Floats | None
) -> dict[str, float]:
    """Return the figures of yes-or-no decisions, pooled over all known cells."""
    if weights is not None and weights.min() == weights.max():
        weights = None
    yes, no = (_Ranking(raw, targets == answer, weights) for answer in (1, 0))
    hits, false_alarms = (_weight_of(chosen & (targets == answer), weights) for answer in (1, 0))
    total = yes.weight + no.weight
    roc_auc, average_precision = _areas(yes, no) if yes.weight and no.weight else (np.nan, np.nan)
    return {
        "accuracy": _weight_of(chosen == targets, weights) / total if total else np.nan,
        "precision": float(_ratio(hits, hits + false_alarms)),
        "recall": float(_ratio(hits, yes.weight)),
        "f1": float(_ratio(2 * hits, yes.weight + hits + false_alarms)),
        "roc_auc": roc_auc,
        "average_precision": average_precision,
    }


class _Ranking:
    """The sorted scores of some cells, without those of weight zero."""

    def __init__(self, raw: Floats, cells: Mask, weights: Floats | None) -> None:
        self.weight = _weight_of(cells, weights)
        self.weights: Floats | None = None
        if weights is None:
            self.scores = np.sort(raw.compress(cells.ravel()))
            return
        places = np.flatnonzero(cells & (weights > 0)[:, np.newaxis])
        places = places[np.argsort(raw.take(places))]
        self.scores, self.weights = raw.take(places), weights[places // raw.shape[1]]
        self._tails = np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)

    def beyond(self, limits: Floats, side: Literal["left", "right"]) -> Array:
        """Return the weight of the scores from each limit up ("left"), or above it ("right")."""
        places = np.searchsorted(self.scores, limits, side)
        return len(self.scores) - places if self.weights is None else self._tails[places]


def _areas(yes: _Ranking, no: _Ranking) -> tuple[float, float]:
    """Return the ROC AUC and the average precision, which are both means over the positives."""
    hits, false_alarms = yes.beyond(yes.scores, "left"), no.beyond(yes.scores, "left")
    outranking = (false_alarms + no.beyond(yes.scores, "right")) / 2  # a tie counts half
    return (
        float(np.clip(1 - weighted_mean(outranking, yes.weights) / no.weight, 0, 1)),
        float(min(weighted_mean(hits / (hits + false_alarms), yes.weights), 1)),
    )


def _weight_of(cells: Mask, weights: Floats | None) -> float:
    return float(np.count_nonzero(cells) if weights is None else weighted_sum(cells, weights).sum())


def macro_f1(targets: Floats, chosen: Mask, weights: Floats | None) -> float:
    """Return the mean F1 score of a label matrix, over its known cells."""
    actual, chosen = targets == 1, chosen & ~np.isnan(targets)
    sizes = weighted_sum(actual, weights) + weighted_sum(chosen, weights)
    return mean_f1(weighted_sum(actual & chosen, weights), sizes)


def mean_f1(hits: Array, sizes: Array) -> float:
    """Average over the labels whose size, the weight that has or is given them, is not zero."""
    return float(_ratio(_ratio(2 * hits, sizes).sum(), int(np.count_nonzero(sizes))))


def best_f1_cutoff(y: Floats, raw: Floats, weights: Floats | None) -> float | None:
    """Return the raw score above which saying yes has the best F1, or None with no positives."""
    weights = np.ones(len(y)) if weights is None else weights
    rows = np.flatnonzero((weights > 0) & ~np.isnan(y))
    rows = rows[np.argsort(-raw[rows])]
    scores, hits = raw[rows], np.cumsum(weights[rows] * y[rows])
    if not len(rows) or hits[-1] == 0:
        return None
    below = np.append(scores[1:], scores[-1] - 2 * max(1.0, abs(scores[-1])))
    f1 = 2 * hits / (np.cumsum(weights[rows]) + hits[-1])
    best = np.where(scores > below, f1, -1).argmax()  # a cut cannot fall between equal scores
    return float(min((scores[best] + below[best]) / 2, np.nextafter(scores[best], -np.inf)))


def _ratio(part: Array | float, whole: Array | float) -> Array:
    """Divide, with 0 for 0 / 0, as scikit-learn does for precision and recall."""
    return np.asarray(part / np.where(np.greater(whole, 0), whole, 1))
