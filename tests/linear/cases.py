"""Seeded problems, and their objectives and optima found without the package."""

import numpy as np
from scipy import optimize, sparse, special

from headwood import SDCAClassifier, SDCARegressor

QUANTILE, DELTA = 0.8, 0.7
CLASSIFIER_LOSSES = ["log_loss", "hinge", "smooth_hinge", "squared_hinge"]
REGRESSOR_LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson"]
LOSSES = [*CLASSIFIER_LOSSES, "multinomial", *REGRESSOR_LOSSES]
CORNERS = ["hinge", "absolute_error", "quantile"]


def model(loss="log_loss", l2=1.0, l1=0.0, **parameters):
    parameters = {"l2_regularization": l2, "l1_regularization": l1, "random_state": 0} | parameters
    if loss in REGRESSOR_LOSSES:
        return SDCARegressor(loss, quantile=QUANTILE, huber_delta=DELTA, **parameters)
    return SDCAClassifier("log_loss" if loss == "multinomial" else loss, **parameters)


def text(n_rows, n_columns, length, seed=0):
    """Return rows of about unit length, whose columns are as unevenly common as words."""
    rng = np.random.default_rng(seed)
    columns = (n_columns * rng.random((n_rows, length)) ** 3).astype(np.int32)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    values = rng.uniform(0.5, 1.5, n_rows * length) / np.sqrt(length)
    return sparse.csr_array((values, (rows, columns.ravel())), shape=(n_rows, n_columns))


def table(n_rows, n_columns, seed=0):
    """Return correlated columns."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))


def target(X, loss="log_loss", seed=0):
    rng = np.random.default_rng(seed + 1000)
    signal = X @ rng.normal(size=(X.shape[1], 3))
    signal = (signal - signal.mean(axis=0)) / signal.std(axis=0)
    if loss == "multinomial":
        return np.argmax(signal + rng.gumbel(size=signal.shape), axis=1)
    if loss == "poisson":
        return rng.poisson(np.exp(signal[:, 0].clip(-3, 3) / 2)).astype(float)
    noisy = 2 * signal[:, 0] + rng.logistic(size=len(signal))
    return noisy + 3 if loss in REGRESSOR_LOSSES else (noisy > 0.5).astype(int)


def loss_and_slope(loss, y, raw):
    """Return each row's loss, and its derivative in the raw scores of shape (n_rows, n_outputs)."""
    if loss == "multinomial":
        chosen = np.eye(raw.shape[1])[y]
        values = special.logsumexp(raw, axis=1) - (chosen * raw).sum(axis=1)
        return values, special.softmax(raw, axis=1) - chosen
    raw, sign = raw[:, 0], 2.0 * y - 1
    short, residual = np.maximum(1 - sign * raw, 0), y - raw
    match loss:
        case "log_loss":
            pair = np.logaddexp(0, -sign * raw), -sign * special.expit(-sign * raw)
        case "hinge":
            pair = short, -sign * (short > 0)
        case "smooth_hinge":
            pair = special.huber(1, short), -sign * np.minimum(short, 1)
        case "squared_hinge":
            pair = short**2, -2 * sign * short
        case "squared_error":
            pair = residual**2 / 2, -residual
        case "absolute_error":
            pair = np.abs(residual), -np.sign(residual)
        case "huber":
            pair = special.huber(DELTA, residual), -residual.clip(-DELTA, DELTA)
        case "quantile":
            pair = residual * (QUANTILE - (residual < 0)), (residual < 0) - QUANTILE
        case "poisson":
            pair = special.kl_div(y, np.exp(raw)), np.exp(raw) - y
    return pair[0], pair[1][:, np.newaxis]


def objective(loss, X, y, weights, l2, l1, coef, intercept):
    coef = np.atleast_2d(coef)
    values, _ = loss_and_slope(loss, y, X.astype(float) @ coef.T + intercept)
    penalty = l2 / 2 * np.sum(coef**2) + l1 * np.abs(coef).sum()
    return (weights @ values + penalty) / weights.sum()


def best_objective(loss, X, y, weights, l2, l1, fit_intercept=True):
    """Return the objective that SciPy reaches, which the optimum cannot exceed."""
    X = sparse.csr_array(X).astype(float)
    find = _corner_optimum if loss in CORNERS else _smooth_optimum
    return objective(loss, X, y, weights, l2, l1, *find(loss, X, y, weights, l2, l1, fit_intercept))


def _smooth_optimum(loss, X, y, weights, l2, l1, fit_intercept):
    """Split the coefficients into positive and negative parts, which makes L1 linear."""
    n_outputs = y.max() + 1 if loss == "multinomial" else 1
    size = n_outputs * X.shape[1]

    def unpack(x):
        return (x[:size] - x[size : 2 * size]).reshape(n_outputs, -1), x[2 * size :] * fit_intercept

    def value_and_gradient(x):
        coef, intercept = unpack(x)
        values, slopes = loss_and_slope(loss, y, X @ coef.T + intercept)
        slopes = slopes * weights[:, np.newaxis]
        gradient = ((X.T @ slopes).T + l2 * coef).ravel()
        value = weights @ values + l2 / 2 * np.sum(coef**2) + l1 * x[: 2 * size].sum()
        return value, np.r_[l1 + gradient, l1 - gradient, slopes.sum(axis=0) * fit_intercept]

    lows = np.r_[np.zeros(2 * size), np.full(n_outputs, -np.inf)]
    found = optimize.minimize(
        value_and_gradient,
        np.zeros(len(lows)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(lows),
        options={"ftol": 0, "gtol": 1e-9, "maxiter": 1000},
    )
    return unpack(found.x)


def _corner_optimum(loss, X, y, weights, l2, l1, fit_intercept):
    """Solve a linear program. With l2, add tangents of w**2 / 2 until they fit (Kelley 1960)."""
    n_rows, n_columns = X.shape
    goal = 2.0 * y - 1 if loss == "hinge" else y
    above, below = {
        "hinge": (y, 1 - y),
        "absolute_error": (1, 1),
        "quantile": (QUANTILE, 1 - QUANTILE),
    }[loss]
    # The unknowns: both parts of w, a bound on each w**2 / 2, the intercept, both residual parts.
    costs = np.r_[np.repeat([l1, l1, l2], n_columns), 0, weights * above, weights * below]
    ones, rows = np.ones((n_rows, 1)), sparse.eye_array(n_rows)
    fit = sparse.hstack([X, -X, sparse.csr_array(X.shape), ones * fit_intercept, rows, -rows])
    bounds = [(0, None)] * len(costs)
    bounds[3 * n_columns] = (None, None)
    tangents, limits = [], []
    for _ in range(14 if l2 else 1):
        cuts = {"A_ub": sparse.vstack(tangents), "b_ub": np.concatenate(limits)} if limits else {}
        x = optimize.linprog(costs, A_eq=fit, b_eq=goal, bounds=bounds, **cuts).x
        coef = x[:n_columns] - x[n_columns : 2 * n_columns]
        slope, rest = sparse.diags_array(coef), sparse.csr_array((n_columns, 1 + 2 * n_rows))
        tangents.append(sparse.hstack([slope, -slope, -sparse.eye_array(n_columns), rest]))
        limits.append(coef**2 / 2)
    return coef, x[3 * n_columns] * fit_intercept


AWKWARD = ["duplicated", "alike", "sorted", "weighted", "shared_columns"]


def awkward_short_rows(kind, loss, n_rows=4101, n_columns=300):
    """Return X, y and weights: enough short rows to be stepped in batches, which they resist."""
    rng = np.random.default_rng(AWKWARD.index(kind))
    X, weights = text(n_rows, n_columns, 6), np.ones(n_rows)
    if kind == "duplicated":
        X = X[np.arange(n_rows) // 200]
    elif kind == "alike":
        X = X[np.zeros(n_rows, dtype=int)] + 0.01 * X
    elif kind == "weighted":
        weights = rng.lognormal(sigma=3, size=n_rows)
    elif kind == "shared_columns":
        X = sparse.hstack([rng.normal(5, 1, size=(n_rows, 3)), X], format="csr")
    y = target(X, loss)
    order = np.argsort(y, kind="stable") if kind == "sorted" else np.arange(n_rows)
    return X[order], y[order], weights
