"""The two forms of Newton's method, on problems that either can take."""

import numpy as np
import pytest

from tests.linear.cases import model, table, target
from tests.linear.test_certificate import check_bound

SMOOTH = ["log_loss", "multinomial", "squared_error", "poisson"]


@pytest.mark.parametrize("loss", SMOOTH)
@pytest.mark.parametrize("n_rows", [150, 20_000])
@pytest.mark.parametrize("has_outliers", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_each_bounds_the_other(loss, n_rows, has_outliers, fit_intercept, monkeypatch):
    rng = np.random.default_rng(0)
    X = table(n_rows, 5)
    y, weights = target(X, loss), rng.uniform(0.2, 3, n_rows)
    X[::70] *= 300 if has_outliers else 1  # which makes whole steps overshoot
    fits = []
    for is_direct in True, False:
        monkeypatch.setattr("headwood.linear.solve.suits_direct", lambda _, on=is_direct: on)
        fits.append(model(loss, fit_intercept=fit_intercept).fit(X, y, weights))
    for fitted, other in fits, fits[::-1]:
        check_bound(fitted, loss, X, y, weights, other.objective_)
        assert fitted.dual_gap_ <= 1e-4 * fitted.objective_


@pytest.mark.parametrize("loss", SMOOTH)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_an_easy_problem_is_not_handed_over(loss, fit_intercept, monkeypatch):
    monkeypatch.delattr("headwood.linear.solve.minimise")
    X = table(500, 8)
    fitted = model(loss, fit_intercept=fit_intercept).fit(X, target(X, loss))
    assert fitted.n_iter_ <= (1 if loss == "squared_error" else 7)
