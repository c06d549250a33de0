"""From raw scores to probabilities.

NumPy's vectorised exp is several times quicker than SciPy's expit and softmax, which matters
beside a fast predictor. A row's result never depends on the other rows in the call.
"""

import numpy as np
from scipy.special import softmax as careful_softmax

from ..typing import Floats

MAX_EXPONENT = 600.0  # far enough from overflow to add many such terms
MAX_LOGIT = 36.0  # the sigmoid of anything much larger rounds to 1


def sigmoid(raw: Floats) -> Floats:
    """Return probabilities strictly between 0 and 1."""
    exponents = np.negative(raw)
    return _invert_odds(np.maximum(exponents, -MAX_LOGIT, out=exponents))


def sigmoid_pair(raw: Floats) -> Floats:
    """Return both classes' probabilities. Neither is 1 minus the other, so small ones are exact."""
    exponents = np.empty((len(raw), 2))
    exponents[:, 0] = raw
    np.negative(raw, out=exponents[:, 1])
    return _invert_odds(exponents)


def log_sigmoid(raw: Floats) -> Floats:
    """Return log probabilities, which stay exact where the probabilities would underflow."""
    logs: Floats = np.minimum(raw, 0.0)
    logs -= _log_tail(raw)
    return logs


def log_sigmoid_pair(raw: Floats) -> Floats:
    """Return both classes' log probabilities."""
    logs, tail = np.empty((len(raw), 2)), _log_tail(raw)
    np.subtract(np.minimum(raw, 0.0), tail, out=logs[:, 1])
    tail += np.maximum(raw, 0.0)
    np.negative(tail, out=logs[:, 0])
    return logs


def softmax(raw: Floats) -> Floats:
    """Return each row's class probabilities. Only extreme rows pay for finding their maximum."""
    shares = np.minimum(raw, MAX_EXPONENT)
    np.exp(shares, out=shares)
    totals = np.einsum("ij->i", shares)
    extreme = (totals < 1e-20) | (totals > 1e200)
    if np.count_nonzero(extreme):
        shares[extreme], totals[extreme] = careful_softmax(raw[extreme], axis=1), 1.0
    shares /= totals[:, np.newaxis]
    return shares


def _log_tail(raw: Floats) -> Floats:
    """Return log(1 + exp(-abs(raw)))."""
    tail = np.copysign(raw, -1.0)
    return np.log1p(np.exp(tail, out=tail), out=tail)


def _invert_odds(exponents: Floats) -> Floats:
    """Overwrite each x with 1 / (1 + exp(x))."""
    np.minimum(exponents, MAX_EXPONENT, out=exponents)
    np.exp(exponents, out=exponents)
    exponents += 1.0
    return np.reciprocal(exponents, out=exponents)
