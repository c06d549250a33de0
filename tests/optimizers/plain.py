"""The update rules in plain NumPy, as their docstrings state them."""

import numpy as np

from headwood.optimizers import FTRL, SGD, Adagrad, Adam, Adamax, ExponentialDecay

OPTIMIZERS = [
    SGD(0.05),
    SGD(0.05, decay=0.1),
    SGD(0.02, momentum=0.8),
    SGD(0.02, momentum=0.8, nesterov=True),
    Adagrad(0.3),
    Adagrad(ExponentialDecay(0.3, 5, 0.9), initial_accumulator=1.0),
    Adam(0.03),
    Adamax(0.03, beta1=0.5),
    FTRL(0.3),
    FTRL(0.3, l1_regularization=0.4, l2_regularization=0.2),
    FTRL(0.3, learning_rate_power=-0.3, l1_regularization=0.1),
]


def start(optimizer, shape):
    """Return the two slots."""
    return np.full(shape, getattr(optimizer, "initial_accumulator", 0.0)), np.zeros(shape)


def rate_at(optimizer, t):
    """Return the rate of step t, counted from 1."""
    rate = optimizer.learning_rate
    rate = rate(t - 1) if callable(rate) else rate
    if isinstance(optimizer, SGD):
        return rate / (1 + optimizer.decay * (t - 1))
    if isinstance(optimizer, Adam):
        return rate * np.sqrt(1 - optimizer.beta2**t) / (1 - optimizer.beta1**t)
    return rate / (1 - optimizer.beta1**t) if isinstance(optimizer, Adamax) else rate


def divisor(optimizer, a, b):
    """Return what a steady gradient is divided by."""
    if isinstance(optimizer, SGD):
        return 1 - optimizer.momentum
    if isinstance(optimizer, Adagrad):
        return np.sqrt(a)
    return (np.sqrt(b) if isinstance(optimizer, Adam) else b) + optimizer.epsilon


def step(optimizer, t, g, w, a, b, penalised=1):
    """Return the weights and both slots after step t."""
    rate = rate_at(optimizer, t)
    if isinstance(optimizer, SGD):
        a = optimizer.momentum * a - rate * g
        return w + (optimizer.momentum * a - rate * g if optimizer.nesterov else a), a, b
    if isinstance(optimizer, Adagrad):
        return w - rate * g / np.sqrt(a + g**2), a + g**2, b
    if isinstance(optimizer, FTRL):
        l1, l2 = penalised * optimizer.l1_regularization, penalised * optimizer.l2_regularization
        before, after = (x**-optimizer.learning_rate_power / rate for x in (a, a + g**2))
        b = b + g - (after - before) * w
        return np.where(abs(b) > l1, (np.sign(b) * l1 - b) / (after + 2 * l2), 0), a + g**2, b
    a = optimizer.beta1 * a + (1 - optimizer.beta1) * g
    if isinstance(optimizer, Adam):
        b = optimizer.beta2 * b + (1 - optimizer.beta2) * g**2
    else:
        b = np.maximum(optimizer.beta2 * b, abs(g))
    return w - rate * a / divisor(optimizer, a, b), a, b
