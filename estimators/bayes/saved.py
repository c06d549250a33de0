"""What must hold of a Bayesian model that is saved or loaded."""

import numpy as np

from .._core.losses import SquaredError
from ..classifier import Classifier
from ..files.checks import check_coefficients, checks
from ..files.expectations import Shaped, expect, require
from ..parameters import Choice
from .base import BayesianModel


@checks(BayesianModel)
def _check_draws(model: BayesianModel) -> None:
    outputs = check_coefficients(model)
    expect(model, intercept_samples_=Shaped(float, None, None, *outputs))
    shape = model.intercept_samples_.shape
    expect(model, coef_samples_=Shaped(float, *shape, model.coef_.shape[-1]))
    draws = [model.coef_samples_, model.intercept_samples_]
    if not isinstance(model, Classifier):
        has_noise = isinstance(model.head_.compiled_loss(), SquaredError)
        expect(model, noise_samples_=Shaped(float, *shape) if has_noise else Choice(None))
        draws += [vars(model)["noise_samples_"]] * has_noise
    are_finite = all(np.isfinite(part).all() for part in draws)
    require(model, are_finite and 0 not in shape, "the draws are missing or not finite")
