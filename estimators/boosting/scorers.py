"""Early stopping on a scikit-learn scorer rather than on the loss."""

import math
from copy import copy
from typing import Any

from ..typing import Features, Floats
from .booster import Booster
from .selection import step_for
from .stopping import Measure
from .tracking import Followed

TRAINING_ROWS = 10_000  # on which the training score is taken


def scorer_measure(estimator: Any, scorer: Any, booster: Booster, rows: Followed) -> Measure:
    """Measure a scorer on tracked rows.

    The scorer gets those rows as the user gave them, and a stand-in for the fitted estimator that
    already knows their raw scores.
    """
    n_rows = rows.selection.n_rows
    step = step_for(n_rows, TRAINING_ROWS) if rows is booster.train else rows.least_step
    X, y = booster.site.as_given(rows.selection, step)
    weights = rows.scored(step).weights
    arguments = {} if weights is None else {"sample_weight": weights}
    stand_in = copy(estimator)

    def predict_raw(asked: Features) -> Floats:
        if asked is X:
            return rows.scored(step).raw
        stand_in._forest = booster.forest(booster.weights, booster.weight_updates)
        return type(stand_in)._predict_raw(stand_in, asked)  # type: ignore[no-any-return]

    def measure() -> float:
        try:
            score = float(scorer(stand_in, X, y, **arguments))
            if math.isnan(score):
                raise ValueError("The score is NaN.")
        except ValueError as error:
            raise ValueError(
                f"scoring={estimator.scoring!r} failed on the {-(-n_rows // step)} rows that "
                f"early stopping watches, which may lack a rare class: {error}"
            ) from error
        return score

    stand_in._predict_raw = predict_raw
    return measure
