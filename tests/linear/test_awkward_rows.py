"""Default fits converge on data that defeats the solvers' shortcuts."""

import numpy as np
import pytest

from tests.linear.cases import (
    AWKWARD,
    LOSSES,
    awkward_short_rows,
    model,
    objective,
    table,
    target,
    text,
)

pytestmark = pytest.mark.filterwarnings("error")


def check_solved(fitted, loss, X, y, weights):
    penalties = fitted.l2_regularization, fitted.l1_regularization
    reached = objective(loss, X, y, weights, *penalties, fitted.coef_, fitted.intercept_)
    assert fitted.objective_ == pytest.approx(reached, rel=1e-9)
    assert 0 <= fitted.dual_gap_ <= fitted.tol * fitted.objective_


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("loss", LOSSES)
def test_batches_of_short_rows(loss, kind):
    X, y, weights = awkward_short_rows(kind, loss)
    l1 = 0.3 * ((LOSSES.index(loss) + AWKWARD.index(kind)) % 2)
    fits = [model(loss, l1=l1, n_jobs=n_jobs).fit(X, y, weights) for n_jobs in (1, 8)]
    best = model(loss, l1=l1, tol=1e-6).fit(X.toarray(), y, weights).objective_  # without batches
    for fitted in fits:
        check_solved(fitted, loss, X, y, weights)
        assert fitted.objective_ - fitted.dual_gap_ <= best


@pytest.mark.parametrize("loss", LOSSES)
def test_large_values_that_a_sample_of_dense_rows_misses(loss):
    X = table(8195, 13)
    y = target(X, loss)
    X[:, 3], X[::2, 4] = 0, 0
    X[[1, 7, 1001], 3] = 1e6
    X[:, 4] *= 1e4
    check_solved(model(loss).fit(X, y), loss, X, y, np.ones(len(y)))


@pytest.mark.parametrize("delta", [1e-6, 1e-9])
@pytest.mark.parametrize(("l2", "l1"), [(1e-3, 0), (0, 0.3)])
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_tiny_huber_delta_tends_to_absolute_error(layout, l2, l1, delta):
    X = table(3000, 20) * np.logspace(-2, 3, 20) if layout == "dense" else text(200, 300, 8)
    y = target(X, "huber")
    huber = model("huber", l2 * delta, l1 * delta).set_params(huber_delta=delta).fit(X, y)
    absolute = model("absolute_error", l2, l1).fit(X, y)
    assert huber.objective_ / delta == pytest.approx(absolute.objective_, rel=2e-4)


@pytest.mark.parametrize("l2", [3.0, 0.03])
@pytest.mark.parametrize("loss", ["log_loss", "squared_hinge"])
def test_labels_swept_in_single_precision_match_their_own_fits(loss, l2):
    X, random = text(4200, 600, 12), np.random.default_rng(0)
    signal = X @ random.normal(size=(600, 21)) + 0.3 * random.normal(size=(4200, 21))
    y = signal > [np.quantile(column, 1 - 0.5 * 0.75**k) for k, column in enumerate(signal.T)]
    fitted = model(loss, l2, n_jobs=2).fit(X, y)
    best = sum(model(loss, l2, tol=1e-8).fit(X, label).objective_ for label in y.T)
    assert best * (1 - 1e-7) <= fitted.objective_ <= best + fitted.dual_gap_
    assert fitted.dual_gap_ <= 1e-4 * fitted.objective_


def test_the_ascent_leaves_single_precision_when_rounding_stalls_it(monkeypatch):
    monkeypatch.setattr("headwood.linear.ascent.NARROW_TOL", 0)
    monkeypatch.setattr("headwood.linear.solve.minimise", None)  # which must not be needed
    X = text(2000, 600, 12)
    y = X @ np.random.default_rng(0).normal(size=(600, 12)) > 0.2
    fitted = model(tol=1e-13).fit(X, y)
    assert fitted.dual_gap_ <= 1e-13 * fitted.objective_


@pytest.mark.parametrize(("n_classes", "n_jobs"), [(20, 2), (70, 1)])
def test_a_class_without_rows_leaves_the_softmax_whole(n_classes, n_jobs):
    X = np.random.default_rng(0).normal(size=(1500, 6))
    y = np.argmax(X @ np.random.default_rng(1).normal(size=(6, n_classes)), axis=1)
    y[:n_classes] = np.arange(n_classes)
    fitted = model(class_weight={0: 0}, n_jobs=n_jobs).fit(X, y)
    assert fitted.objective_ == pytest.approx(model().fit(X[y > 0], y[y > 0]).objective_, rel=2e-4)


@pytest.mark.parametrize("scale", [30, 1000])
@pytest.mark.parametrize("loss", ["poisson", "log_loss"])
def test_a_warm_start_survives_rescaled_columns(loss, scale):
    X = text(3000, 400, 12)
    y = target(X, loss)
    warm = model(loss, warm_start=True).fit(X, y).fit(X * scale, y)
    assert warm.objective_ == pytest.approx(model(loss).fit(X * scale, y).objective_, rel=2e-4)
