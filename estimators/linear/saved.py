"""What must hold of an SDCA model that is saved or loaded."""

import numpy as np

from ..files.checks import check_coefficients, checks
from ..files.expectations import Shaped, expect, require
from ..parameters import Instance, Number
from .base import LinearModel
from .estimators import SDCAClassifier, SDCARegressor


@checks(LinearModel)
def _check_linear(model: LinearModel) -> None:
    check_coefficients(model)
    if isinstance(model, SDCAClassifier | SDCARegressor):
        expect(model, _dual=Shaped(float, None, model.head_.n_outputs_, optional=True))
        expect(model, _damping=Instance(tuple, also=(None,)))
        is_finite = model._dual is None or np.isfinite(model._dual).all()
        require(model, is_finite, "a dual is not finite")
        is_pair = model._damping is None or [*map(Number(0).accepts, model._damping)] == [True] * 2
        require(model, is_pair, "the damping is not two numbers")
