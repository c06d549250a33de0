"""Early stopping on a scikit-learn scorer rather than on the loss."""

import math
from copy import copy
from typing import Any

from sklearn.utils import _safe_indexing, indexable  # both public, despite the underscore

from ..typing import Features, Floats, Integers, Target
from .booster import Booster
from .stopping import Measure
from .tracking import Tracked

TRAINING_ROWS = 10_000  # on which the training score is taken


def scorer_measure(
    estimator: Any,
    scorer: Any,
    given: tuple[Features, Target],
    booster: Booster,
    rows: Tracked,
) -> Measure:
    """Measure a scorer on tracked rows, which were selected from the `given` X and y.

    The scorer gets those rows as the user gave them, and a stand-in for the fitted estimator that
    already knows their raw scores.
    """
    step = -(-rows.selection.n_rows // TRAINING_ROWS) if rows is booster.train else 1
    X, y = (_take(part, rows.selection.positions[::step]) for part in given)
    weights = rows.selection.weights
    arguments = {} if weights is None else {"sample_weight": weights[::step]}
    stand_in = copy(estimator)

    def predict_raw(asked: Features) -> Floats:
        if asked is X:
            return rows.raw[::step].copy()
        stand_in._forest = booster.forest(booster.weights, booster.weight_updates)
        return type(stand_in)._predict_raw(stand_in, asked)  # type: ignore[no-any-return]

    def measure() -> float:
        try:
            score = float(scorer(stand_in, X, y, **arguments))
            if math.isnan(score):
                raise ValueError("The score is NaN.")
        except ValueError as error:
            raise ValueError(
                f"scoring={estimator.scoring!r} failed on the {len(rows.raw[::step])} rows that "
                f"early stopping watches, which may lack a rare class: {error}"
            ) from error
        return score

    stand_in._predict_raw = predict_raw
    return measure


def _take(data: Any, rows: Integers) -> Any:
    return _safe_indexing(indexable(data)[0], rows)
