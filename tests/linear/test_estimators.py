"""The linear estimators as users meet them."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from threadpoolctl import threadpool_info

from headwood import SDCAClassifier, SDCAClassifierCV, SDCARegressor, SDCARegressorCV
from headwood.feedback import Progress
from headwood.heads import MultiLabelHead
from tests.linear.cases import LOSSES, best_objective, model, table, target, text

ESTIMATORS = [
    SDCAClassifier(),
    SDCARegressor(),
    SDCAClassifierCV(l2_regularizations=[1.0, 0.1], cv=2),
    SDCARegressorCV(l2_regularizations=[1.0, 0.1], cv=2),
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("loss", "X", "y", "weights", "l2", "raw", "mean_loss", "objective"),
    [
        ("hinge", [[1, 1], [1, -1]], [1, 0], [1, 1], 1, [1, -1], 0, 0.25),
        ("hinge", [[1, 0.5], [1, -0.5]], [1, 0], [1, 1], 1, [0.5, -0.5], 0.5, 0.75),
        ("hinge", [[1, 0.5], [1, -0.5]], [1, 0], [3, 1], 1, [1, -0.2], 0.2, 0.4),
        ("squared_error", np.eye(2), [10, -5], [1, 1], 1, [5, -2.5], 125 / 16, 125 / 8),
        ("squared_error", np.eye(2), [10, -5], [20, 10], 5, [8, -10 / 3], 97 / 54, 2175 / 270),
    ],
)
def test_known_solutions(container, loss, X, y, weights, l2, raw, mean_loss, objective):
    X = container(np.array(X, dtype=float))
    fitted = model(loss, l2, fit_intercept=False, tol=1e-12).fit(X, y, weights)
    np.testing.assert_allclose(fitted.predict_raw(X), raw, atol=1e-5)
    assert fitted.evaluate(X, y, weights)["loss"] == pytest.approx(mean_loss, abs=1e-5)
    assert fitted.objective_ == pytest.approx(objective, rel=1e-10)


@pytest.mark.parametrize("X", [table(600, 5), text(600, 300, 10)], ids=["dense", "sparse"])
@pytest.mark.parametrize("loss", LOSSES)
def test_weights_equal_repeated_rows(loss, X):
    y, counts = target(X, loss), np.random.default_rng(0).integers(4, size=600)
    rows = np.repeat(np.arange(600), counts)
    weighted, repeated = model(loss, tol=1e-8).fit(X, y, counts), model(loss, tol=1e-8)
    repeated.fit(X[rows], y[rows])
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=2e-8)
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-2)


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, sparse.csr_matrix, sparse.coo_array, with_long_indices, pd.DataFrame],
)
@pytest.mark.parametrize("loss", ["log_loss", "multinomial"])
def test_containers_agree(loss, convert, dtype):
    X = text(100, 300, 10).toarray().astype(dtype)
    y = target(X, loss)
    plain, other = model(loss, tol=1e-10).fit(X, y), model(loss, tol=1e-10).fit(convert(X), y)
    np.testing.assert_allclose(other.predict_proba(convert(X)), plain.predict_proba(X), atol=1e-4)
    np.testing.assert_allclose(
        other.predict_raw(convert(X[:1])), plain.predict_raw(X)[:1], atol=1e-3
    )


def test_each_level_has_a_coefficient():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"city": rng.choice(["b", "a", "c"], 200), "age": rng.normal(size=200)})
    y = frame["age"] + (frame["city"] == "a") + rng.normal(size=200)
    fitted = model("squared_error").fit(frame, y)
    coded = pd.get_dummies(frame, dtype=float).iloc[:, [1, 2, 3, 0]].to_numpy()
    assert fitted.coef_names_.tolist() == ["city=a", "city=b", "city=c", "age"]
    np.testing.assert_allclose(fitted.coef_, model("squared_error").fit(coded, y).coef_, atol=1e-6)
    unknown = pd.DataFrame({"city": ["z", None], "age": [0.0, 0.0]})
    np.testing.assert_allclose(fitted.predict(unknown), fitted.intercept_)


@pytest.mark.parametrize("X", [table(400, 4), text(400, 300, 10)], ids=["dense", "sparse"])
def test_offset_equals_rates_weighted_by_exposure(X):
    exposure = np.random.default_rng(0).uniform(0.2, 3, 400)
    counts, column = target(X, "poisson"), np.log(exposure)[:, np.newaxis]
    both = sparse.hstack([column, X], format="csr") if sparse.issparse(X) else np.c_[column, X]
    fitted = model("poisson", offset_column=0, tol=1e-10).fit(both, counts)
    rates = model("poisson", tol=1e-10).fit(X, counts / exposure, exposure)
    np.testing.assert_allclose(fitted.coef_, np.r_[1, rates.coef_], atol=1e-3)
    np.testing.assert_allclose(fitted.predict(both), rates.predict(X) * exposure, rtol=1e-3)


def test_class_weights_multiply_the_rows():
    X = table(300, 3)
    y = target(X)
    by_class = model(class_weight={0: 1, 1: 3}).fit(X, y)
    np.testing.assert_allclose(by_class.coef_, model().fit(X, y, 1 + 2 * y).coef_)


def labels(X, count):
    """Return labels that range from common to very rare."""
    rng = np.random.default_rng(0)
    signal = X @ rng.normal(size=(X.shape[1], count))
    noisy = 2 * signal / signal.std(axis=0) + rng.logistic(size=signal.shape)
    return (noisy > np.quantile(noisy, np.linspace(0.5, 0.995, count), axis=0).diagonal()) * 1.0


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("X", [table(400, 5), text(400, 300, 10)], ids=["dense", "sparse"])
@pytest.mark.parametrize(("loss", "l1"), [("log_loss", 0), ("log_loss", 0.2), ("hinge", 0)])
def test_each_label_equals_its_own_fit(loss, l1, X, n_jobs):
    Y = labels(X, 43)
    Y[::3, 5] = Y[100:, 20] = np.nan
    together = model(loss, 0.3, l1, tol=1e-6, n_jobs=n_jobs).fit(X, Y)
    for label in (0, 5, 20, 42):
        known = np.flatnonzero(~np.isnan(Y[:, label]))
        alone = model(loss, 0.3, l1, tol=1e-7).fit(X[known], Y[known, label])
        np.testing.assert_allclose(together.coef_[label], alone.coef_[0], atol=2e-2)


def test_constant_labels_get_no_coefficients():
    X = text(200, 300, 10)
    Y = np.column_stack([target(X), np.zeros(200), np.ones(200), np.full(200, np.nan)])
    fitted = model().fit(X, Y)
    assert not fitted.coef_[1:].any()
    assert -10 < fitted.intercept_[1] < -3
    assert 3 < fitted.intercept_[2] < 10
    assert fitted.objective_ == pytest.approx(model().fit(X, Y[:, 0]).objective_, rel=2e-4)


def test_several_targets_equal_their_own_fits():
    X = table(200, 4)
    Y = np.column_stack([target(X, "huber", seed) * 10**seed for seed in range(3)])
    fitted = model("huber", tol=1e-9).fit(X, Y)
    alone = [model("huber", tol=1e-9).fit(X, y).coef_ for y in Y.T]
    np.testing.assert_allclose(fitted.coef_, alone, rtol=1e-3, atol=1e-3)


def test_tuned_thresholds_help_rare_labels():
    X = text(3000, 300, 10)
    Y = labels(X, 6)[:, 3:5]
    plain, tuned = model(l2=20.0).fit(X, Y), model(l2=20.0, head=MultiLabelHead(threshold="f1"))
    assert tuned.fit(X, Y).predict(X).sum() > 3 * plain.predict(X).sum()
    np.testing.assert_allclose(tuned.coef_, plain.coef_)


@pytest.mark.parametrize("loss", ["log_loss", "multinomial", "squared_hinge"])
def test_warm_start_continues(loss):
    X = text(2000, 500, 15)
    y = target(X, loss)
    fitted = model(loss, 0.1, warm_start=True).fit(X, y)
    cold, coef, before = fitted.n_iter_, fitted.coef_, fitted.coef_.copy()
    assert pickle.loads(pickle.dumps(fitted)).fit(X, y).n_iter_ < cold / 2
    for rows, new_y in [(slice(None), y[::-1]), (slice(500), y[:500])]:  # the duals no longer suit
        expected = model(loss, 0.1).fit(X[rows], new_y).objective_
        assert fitted.fit(X[rows], new_y).objective_ == pytest.approx(expected, rel=2e-4)
    np.testing.assert_array_equal(coef, before)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("loss", ["log_loss", "hinge", "huber"])
@pytest.mark.parametrize(
    "X", [table(30_000, 3), table(20, 40), text(3000, 300, 5)], ids=["tall", "wide", "sparse"]
)
def test_gaps_in_x_are_refused_by_column(X, loss, bad):
    y = target(X, loss)
    fitted = model(loss, tol=0.1).fit(X, y)
    broken = X.tolil() if sparse.issparse(X) else X.copy()
    broken[13, 2] = bad
    for call in (lambda: fitted.fit(broken, y), lambda: fitted.predict(broken[13:14])):
        with pytest.raises(ValueError, match="NaN or infinity in column 2"):
            call()
    assert np.isfinite(fitted.predict_raw(X)).all()


@pytest.mark.parametrize(
    ("estimator", "X", "y", "message"),
    [
        (SDCARegressor("gamma"), [[0.0], [1.0]], [1, 2], "BoostedTreesRegressor"),
        (SDCARegressor(), [[1e200], [-1e200]], [1, 2], "too large"),
        (SDCAClassifier(), [[0.0], [1.0]], [0.1, 1], "continuous|fraction"),
        (SDCAClassifier(l2_regularization=-1), [[0.0], [1.0]], [0, 1], "l2_regularization"),
        (SDCAClassifier(max_iter=0), [[0.0], [1.0]], [0, 1], "max_iter"),
    ],
)
def test_refusals(estimator, X, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)


@pytest.mark.parametrize("n_labels", [1, 40])
def test_interrupt_leaves_the_model_as_it_was(n_labels, monkeypatch):
    X = text(500, 300, 10)
    y = labels(X, 40)[:, :n_labels].squeeze()
    fitted = model(n_jobs=2).fit(X, y)
    before = fitted.predict_raw(X)

    def interrupt(self, *arguments, **figures):
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(X, 1 - y)
    np.testing.assert_array_equal(fitted.predict_raw(X), before)


def test_fits_in_parallel_threads_restore_the_blas_limit():
    X = table(3000, 20)
    y, before = target(X), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: model(n_jobs=2).fit(X, y).coef_, range(8)))
    assert all(np.array_equal(fits[0], coef) for coef in fits)
    assert threadpool_info() == before


@pytest.mark.parametrize("estimator", [SDCAClassifier(), SDCAClassifierCV(l2_regularizations=[1])])
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_x_is_not_copied(estimator, layout):
    X = table(20_000, 200) if layout == "dense" else text(10_000, 3000, 400)
    y = target(X)
    weights = np.arange(len(y)) % 10 > 0
    estimator.set_params(n_jobs=2).fit(X[:50], y[:50])  # imports take memory too
    tracemalloc.start()
    estimator.fit(X, y, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * 8 * X.size


@pytest.mark.parametrize(("l2", "l1"), [(1.0, 0.0), (0.0, 1.0), (0.0, 0.0)])
@pytest.mark.parametrize(
    "X", [np.zeros((30, 2)), sparse.csr_array((30, 300))], ids=["dense", "sparse"]
)
@pytest.mark.parametrize("loss", LOSSES)
def test_empty_columns_leave_the_best_constant(loss, X, l2, l1):
    y, ones = target(table(30, 2), loss), np.ones(30)
    fitted = model(loss, l2, l1).fit(X, y)
    assert not fitted.coef_.any()
    best = best_objective(loss, np.zeros((30, 1)), y, ones, 0, 0)
    assert fitted.objective_ == pytest.approx(best, rel=2e-4)
