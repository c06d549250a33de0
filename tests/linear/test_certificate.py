"""`dual_gap_` bounds the distance to the optimum, whether or not the fit has converged."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.svm import SVC

from tests.linear.cases import (
    CORNERS,
    LOSSES,
    best_objective,
    model,
    objective,
    table,
    target,
    text,
)

PENALTIES = {"l2": (0.5, 0.0), "elastic": (0.5, 0.3), "l1": (0.0, 0.3)}


def check_bound(fitted, loss, X, y, weights, best):
    penalties = fitted.l2_regularization, fitted.l1_regularization
    reached = objective(loss, X, y, weights, *penalties, fitted.coef_, fitted.intercept_)
    assert fitted.objective_ == pytest.approx(reached, rel=1e-11)
    assert fitted.dual_gap_ >= 0
    assert reached - fitted.dual_gap_ <= best * (1 + 1e-13)


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_gap_bounds_the_error(loss, penalty, layout):
    seed = 7 * LOSSES.index(loss) + 2 * list(PENALTIES).index(penalty) + (layout == "dense")
    rng = np.random.default_rng(seed)
    X = table(120, 6, seed) if layout == "dense" else text(150, 270, 8, seed)
    X, y = X.astype(rng.choice(["float32", "float64"])), target(X, loss, seed)
    weights = rng.uniform(0.2, 3, len(y)) if rng.random() < 0.5 else np.ones(len(y))
    fit_intercept = bool(rng.random() < 0.75)
    best = best_objective(loss, X, y, weights, *PENALTIES[penalty], fit_intercept)
    for tol in (1e-2, 1e-4, 1e-10):
        fitted = model(loss, *PENALTIES[penalty], tol=tol, fit_intercept=fit_intercept)
        check_bound(fitted.fit(X, y, weights), loss, X, y, weights, best)
        assert fitted.dual_gap_ <= tol * fitted.objective_
    assert best == pytest.approx(fitted.objective_, rel=1e-3)  # or the reference proves little
    best = min(best, fitted.objective_)
    for max_iter in (1, 3):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted.set_params(max_iter=max_iter).fit(X, y, weights)
        check_bound(fitted, loss, X, y, weights, best)


@pytest.mark.parametrize("n_jobs", [1, 2, 4, 8])
@pytest.mark.parametrize("loss", ["log_loss", "multinomial", "squared_hinge", "poisson"])
def test_threads_repeat_and_agree_on_sorted_rows(loss, n_jobs):
    X = text(8000, 400, 25)
    y = target(X, loss)
    X, y = X[np.argsort(y)], np.sort(y)
    best = model(loss, 0.1, tol=1e-9, n_jobs=1).fit(X, y).objective_
    first, second = (model(loss, 0.1, n_jobs=n_jobs).fit(X, y) for _ in range(2))
    check_bound(first, loss, X, y, np.ones(len(y)), best)
    assert first.n_iter_ < 60
    np.testing.assert_array_equal(first.coef_, second.coef_)


@pytest.mark.parametrize("tol", [1e-4, 1e-10])
@pytest.mark.parametrize("loss", ["log_loss", "multinomial", "squared_error", "poisson"])
def test_tall_unscaled_table_against_newton_solvers(loss, tol):
    X = table(40_000, 8)
    y = target(X, loss)
    X = (X + 3) * np.logspace(-2, 4, 8)
    newton = {"solver": "newton-cholesky", "tol": 1e-10}
    peer = {
        "squared_error": Ridge(1.0),
        "poisson": PoissonRegressor(alpha=1 / len(y), **newton),
    }.get(loss, LogisticRegression(**newton))
    with warnings.catch_warnings(action="ignore"):
        peer.fit(X, y)
    ones = np.ones(len(y))
    best = objective(loss, X, y, ones, 1, 0, peer.coef_, peer.intercept_)
    fitted = model(loss, tol=tol, n_jobs=4).fit(X, y)
    check_bound(fitted, loss, X, y, ones, best)
    assert fitted.objective_ <= best * (1 + tol)
    assert fitted.n_iter_ < 15


def test_hinge_against_libsvm():
    X = table(400, 5)
    y, ones = target(X), np.ones(400)
    peer = SVC(kernel="linear", tol=1e-8).fit(X, y)
    best = objective("hinge", X, y, ones, 1, 0, peer.coef_, peer.intercept_)
    fitted = model("hinge", tol=1e-9).fit(X, y)
    check_bound(fitted, "hinge", X, y, ones, best)
    np.testing.assert_allclose(fitted.coef_, peer.coef_, atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_no_penalty_with_a_repeated_column(loss):
    X = table(300, 4)
    y, ones = target(X, loss), np.ones(300)
    X = np.column_stack([X, X[:, 0], np.zeros(300), ones])
    fitted = model(loss, 0.0).fit(X, y)
    check_bound(fitted, loss, X, y, ones, best_objective(loss, X, y, ones, 0, 0))


@pytest.mark.parametrize("loss", LOSSES)
def test_sparse_beside_unscaled_columns(loss):
    words, numbers = text(1500, 300, 3), table(1500, 3)
    y = target(sparse.hstack([words, numbers]), loss)
    X = sparse.hstack([words, (numbers + 5) * [1e2, 1e4, 1e6]], format="csr")
    rough, fine = model(loss).fit(X, y), model(loss, tol=1e-7).fit(X, y)
    check_bound(rough, loss, X, y, np.ones(len(y)), fine.objective_)


@pytest.mark.parametrize("loss", ["log_loss", "squared_error", "hinge"])
def test_timestamps_in_nanoseconds(loss):
    X = table(2000, 3)
    y = target(X, loss)
    stamped = X * [1, 1, 1e15] + [0, 0, 1.7e18]
    plain = model(loss, 1e-6, tol=1e-8).fit(X, y)
    assert model(loss, 1e-6).fit(stamped, y).objective_ == pytest.approx(plain.objective_, rel=2e-4)


@pytest.mark.parametrize("loss", ["log_loss", "squared_error", *CORNERS])
def test_l1_gives_exact_zeros(loss):
    X = table(500, 30)
    fitted = model(loss, 0.0, 25.0).fit(X, target(X[:, :3], loss))
    assert 0 < np.count_nonzero(fitted.coef_) < 20


def test_separable_classes_without_a_penalty_are_explained():
    with pytest.warns(ConvergenceWarning, match="l2_regularization above zero"):
        fitted = model(l2=0.0).fit([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1])
    assert fitted.predict([[0.5], [2.5]]).tolist() == [0, 1]


def test_too_few_iterations_warn():
    X = text(500, 400, 10)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert model(max_iter=1).fit(X, target(X)).n_iter_ == 1


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
@pytest.mark.parametrize("slope", [0, 1])
def test_perfect_fit_stops_at_rounding(loss, slope):
    X = table(50, 3)
    fitted = model(loss, 0.0).fit(X, slope * X @ [1, 2, 3] + 0.1)
    np.testing.assert_allclose(fitted.coef_, slope * np.array([1, 2, 3]), atol=1e-8)


def test_zero_tolerance_stops_at_rounding():
    X = table(200, 4)
    fitted = model(tol=0).fit(X, target(X))
    assert fitted.dual_gap_ < 1e-13
