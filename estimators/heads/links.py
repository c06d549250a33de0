"""From raw scores to probabilities and classes, at a cost that suits a fast predictor."""

import numpy as np

from .._core.losses import links
from ..typing import Array, Floats, Integers

MAX_EXPONENT = 600.0  # far enough from overflow to add many such terms
MAX_LOGIT = 36.0  # the sigmoid of anything much larger rounds to 1
MANY_CLASSES = 32  # from which NumPy's search along a row pays for its start


def sigmoid(raw: Floats) -> Floats:
    """Return probabilities strictly between 0 and 1."""
    chances = np.empty(np.shape(raw))
    links.sigmoid(_plain(raw), chances, -MAX_EXPONENT, MAX_LOGIT)
    return chances


def sigmoid_pair(raw: Floats) -> Floats:
    """Return both classes' probabilities. Neither is 1 minus the other, so small ones are exact."""
    chances = np.empty((raw.size, 2))
    links.sigmoid_pair(_plain(raw), chances, MAX_EXPONENT)
    return chances


def log_sigmoid(raw: Floats) -> Floats:
    """Return log probabilities, which stay exact where the probabilities would underflow."""
    logs = np.empty(raw.shape)
    links.log_sigmoid(_plain(raw), logs)
    return logs


def log_sigmoid_pair(raw: Floats) -> Floats:
    """Return both classes' log probabilities."""
    logs = np.empty((raw.size, 2))
    links.log_sigmoid_pair(_plain(raw), logs)
    return logs


def softmax(raw: Floats, *, in_logs: bool = False) -> Floats:
    """Return each row's class probabilities, or their logarithms."""
    answers = np.empty(raw.shape)
    links.softmax(_rows(raw), answers, in_logs)
    return answers


def argmax(raw: Floats) -> Integers:
    """Return the first class of the highest score in each row."""
    scores, positions = _rows(raw), np.empty(len(raw), np.intp)
    if scores.shape[1] >= MANY_CLASSES:
        return scores.argmax(axis=1, out=positions)
    links.argmax(scores, positions)
    return positions


def _plain(raw: Array) -> Floats:
    return np.ascontiguousarray(raw, np.float64)


def _rows(raw: Array) -> Floats:
    if raw.ndim != 2 or not raw.shape[1]:
        raise ValueError(f"Raw scores must have a column per class, got shape {raw.shape}.")
    return _plain(raw)
