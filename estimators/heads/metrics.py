"""The figures that `evaluate` reports. One that the rows at hand do not define is NaN."""

import numpy as np
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

from ..typing import Array, Floats, Mask
from .statistics import weighted_mean, weighted_sum


def regression_metrics(y: Floats, predicted: Floats, weights: Floats | None) -> dict[str, float]:
    """Return errors averaged over the columns."""
    errors = predicted - y
    defined = len(y) > 1 and np.isfinite(errors).all()
    return {
        "rmse": float(np.sqrt(weighted_mean(errors**2, weights)).mean()),
        "mae": float(weighted_mean(np.abs(errors), weights).mean()),
        "r2": float(r2_score(y, predicted, sample_weight=weights)) if defined else np.nan,
    }


def decision_metrics(
    targets: Floats, raw: Floats, chosen: Mask, weights: Floats | None
) -> dict[str, float]:
    """Return the figures of yes-or-no decisions, pooled over all known cells."""
    known = ~np.isnan(targets)
    cell_weights = None
    if weights is not None:
        cell_weights = np.broadcast_to(weights[:, np.newaxis], targets.shape)[known]
    actual, scores, chosen = targets[known] == 1, raw[known], chosen[known]
    hits, n_actual, n_chosen, n_agreed, total = (
        float(weighted_sum(cells, cell_weights))
        for cells in (actual & chosen, actual, chosen, actual == chosen, np.ones_like(actual))
    )
    roc_auc = average_precision = np.nan
    if n_actual > 0 and weighted_sum(~actual, cell_weights) > 0:
        roc_auc = roc_auc_score(actual, scores, sample_weight=cell_weights)
        average_precision = average_precision_score(actual, scores, sample_weight=cell_weights)
    return {
        "accuracy": n_agreed / total if total else np.nan,
        "precision": float(_ratio(hits, n_chosen)),
        "recall": float(_ratio(hits, n_actual)),
        "f1": float(_ratio(2 * hits, n_actual + n_chosen)),
        "roc_auc": float(roc_auc),
        "average_precision": float(average_precision),
    }


def macro_f1(targets: Floats, chosen: Mask, weights: Floats | None) -> float:
    """Return the mean F1 score of the labels that occur or are predicted."""
    actual, chosen = targets == 1, chosen & ~np.isnan(targets)
    sizes = weighted_sum(actual, weights) + weighted_sum(chosen, weights)
    scores = _ratio(2 * weighted_sum(actual & chosen, weights), sizes)
    return float(_ratio(scores.sum(), int(np.count_nonzero(sizes))))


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
