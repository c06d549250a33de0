"""For every engine: what must not change a model, what must work, and what must be refused."""

import copy
import gc
import multiprocessing
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import headwood as hw
from headwood.mcmc import MetropolisHastings

N_ROWS, N_COLUMNS = 40, 3
TREES = {"max_iter": 4, "min_samples_leaf": 3}
PATH = {"l2_regularizations": [1.0], "cv": 2, "tol": 1e-10}
MODELS = [
    hw.BoostedTreesClassifier(**TREES),
    hw.BoostedTreesRegressor(**TREES),
    hw.SDCAClassifier(tol=1e-10),
    hw.SDCARegressor(tol=1e-10),
    hw.SDCAClassifierCV(**PATH),
    hw.SDCARegressorCV(**PATH),
    hw.OnlineClassifier(max_iter=2),
    hw.OnlineRegressor(max_iter=2),
    hw.BayesianLinearClassifier(sampler=MetropolisHastings(n_warmup=10), n_chains=1, n_draws=8),
    hw.BayesianLinearRegressor(n_chains=1, n_draws=8),
]

pytestmark = [
    pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__),
    pytest.mark.filterwarnings("ignore:The chains have not mixed"),
]
quick = settings(max_examples=8, derandomize=True, database=None, deadline=None)
seeds = st.integers(0, 999)


def is_trees(model):
    return type(model).__name__.startswith("Boosted")


def problem(seed=0, n_rows=N_ROWS):
    """Small whole numbers, which every dtype holds exactly, and labels with gaps between them."""
    rng = np.random.default_rng(seed)
    X = rng.integers(4, size=(n_rows, N_COLUMNS)).astype(np.float64)
    ranks = (X @ [1, -1, 0.5] + rng.normal(size=n_rows)).argsort().argsort()
    return X, np.array([0, 2, 5])[ranks * 3 // n_rows]


def fitted(model, X, y, sample_weight=None, **parameters):
    twin = clone(model).set_params(**{"random_state": 0, "n_jobs": 1, **parameters})
    return twin.fit(X, y, sample_weight=sample_weight)


def assert_same(model, found, expected):
    """Trees have the same bits. Sums in another order, or a solver's path, move the others."""
    assert_allclose(found, expected, rtol=0, atol=0 if is_trees(model) else 1e-3)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def named(X):
    return pd.DataFrame(X).add_prefix("x")


LAYOUTS = [
    np.asfortranarray,
    read_only,
    np.ndarray.tolist,
    lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
]
FRAMES = [named, lambda X: pl.from_pandas(named(X)), lambda X: pa.Table.from_pandas(named(X))]


@quick
@given(seed=seeds, data=st.data(), family=st.sampled_from([LAYOUTS, FRAMES]))
def test_the_container_does_not_matter(model, seed, data, family):
    X, y = problem(seed)
    dtypes = ["f2", "f4", "f8", "u1", "i8"] + ([">f8", "O"] if family is LAYOUTS else [])
    train, test = (
        data.draw(st.sampled_from(family))(X.astype(data.draw(st.sampled_from(dtypes))))
        for _ in range(2)
    )
    expected, twin = fitted(model, X, y).predict_raw(X), fitted(model, train, y)
    assert_same(model, twin.predict_raw(test), expected)
    assert_same(model, twin.predict_raw(test[5:6]), expected[5:6])
    if family is FRAMES or isinstance(test, np.ndarray):
        assert twin.predict_raw(test[:0]).shape == expected[:0].shape


@quick
@given(
    seed=seeds,
    form=st.sampled_from(["csr", "csc", "coo"]),
    kind=st.sampled_from(["array", "matrix"]),
    index_type=st.sampled_from([np.int32, np.int64]),
)
def test_the_sparse_layout_does_not_matter(model, seed, form, kind, index_type):
    X, y = problem(seed)
    # Every cell is stored, zeros too, as two halves and out of order.
    lines = X.T if form == "csc" else X
    order = np.random.default_rng(seed).permutation(np.arange(lines.shape[1]).repeat(2))
    values, indices = lines[:, order].ravel() / 2, np.tile(order, len(lines)).astype(index_type)
    pointer = np.arange(len(lines) + 1, dtype=index_type) * len(order)
    parts = (values, indices, pointer)
    if form == "coo":
        parts = (values, (np.arange(len(X), dtype=index_type).repeat(len(order)), indices))
    matrix = getattr(sparse, f"{form}_{kind}")(parts, shape=X.shape)
    before = matrix.data.copy()
    assert_same(
        model, fitted(model, matrix, y).predict_raw(matrix), fitted(model, X, y).predict_raw(X)
    )
    assert_array_equal(matrix.data, before)


@quick
@given(
    seed=seeds,
    levels=st.lists(st.text(max_size=3), min_size=5, max_size=5, unique=True),
    names=st.permutations(["a[0]", "x,y", "größe"]),
)
def test_the_coding_and_the_names_do_not_matter(model, seed, levels, names):
    X, y = problem(seed)
    strings = pd.DataFrame(X, columns=names)
    strings[names[0]] = np.array(levels, dtype=object)[X[:, 0].astype(int)]
    coded = strings.astype({names[0]: pd.CategoricalDtype(levels[::-1])})
    twin = fitted(model, strings, y)
    expected = twin.predict_raw(strings)
    assert_array_equal(twin.predict_raw(coded), expected)
    assert_array_equal(fitted(model, coded, y).predict_raw(strings), expected)
    unseen, missing = (strings.assign(**{names[0]: level}) for level in (levels[4], None))
    for rows in (slice(1), slice(None)):
        assert_array_equal(twin.predict_raw(unseen[rows]), twin.predict_raw(missing[rows]))
        with pytest.raises(ValueError, match="same order"):
            twin.predict(strings[names[::-1]][rows])


@quick
@given(seed=seeds, units=st.permutations(["s", "ms", "us", "ns"]))
def test_the_unit_of_time_does_not_matter(model, seed, units):
    X, y = problem(seed)
    times = X[:, 0].astype(int).astype("M8[s]")
    train, test = (named(X).assign(x0=times.astype(f"M8[{unit}]")) for unit in units[:2])
    assert_same(
        model, fitted(model, train, y).predict_raw(test), fitted(model, X, y).predict_raw(X)
    )


@quick
@given(seed=seeds, places=st.lists(st.integers(0, N_ROWS), min_size=1, max_size=9))
def test_rows_of_weight_zero_are_as_if_dropped(model, seed, places):
    X, y = problem(seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, N_ROWS)
    more = (
        np.insert(*pair, axis=0)
        for pair in ((X, places, 1.5), (y, places, 9), (weights, places, 0))
    )
    assert_same(
        model, fitted(model, *more).predict_raw(X), fitted(model, X, y, weights).predict_raw(X)
    )


@quick
@given(seed=seeds)
def test_integer_weights_are_repeated_rows(model, seed):
    if not type(model).__name__.startswith("SDCA"):
        pytest.skip("only the test loss agrees, which each engine's own tests check")
    X, y = problem(seed)
    counts = np.random.default_rng(seed).integers(1, 4, N_ROWS)
    repeated = fitted(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert_same(model, fitted(model, X, y, counts).predict_raw(X), repeated.predict_raw(X))


def test_threads_do_not_matter(model):
    X, y = problem(n_rows=9000)
    alone = fitted(model, X, y)
    expected = alone.predict_raw(X)
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda _: fitted(model, X, y, n_jobs=3).predict_raw(X), range(2)))
        rows = list(pool.map(alone.predict_raw, np.split(X[:200], 200)))
    assert_array_equal(*fits)
    assert_same(model, fits[0], expected)
    assert_same(model, np.concatenate(rows), expected[:200])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_after_a_threaded_fit(model):
    X, y = problem(n_rows=9000)
    expected = fitted(model, X, y, n_jobs=2).predict_raw(X)

    def refit():
        signal.alarm(30)
        assert_array_equal(fitted(model, X, y, n_jobs=2).predict_raw(X), expected)

    child = multiprocessing.get_context("fork").Process(target=refit)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_memory_stays_flat(model):
    X, y = problem(n_rows=2000)
    twin, sizes = fitted(model, X, y), []
    tracemalloc.start()
    for _ in range(2):
        for _ in range(3):
            twin.fit(X, y).predict(X)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < X.nbytes


def test_awkward_columns_and_folds(model):
    X, y = problem(n_rows=30)
    frame = named(X).assign(constant=1.0, void=pd.Categorical([None] * 30))
    frame["each"] = list(map(str, range(30)))
    assert np.isfinite(fitted(model, frame, y).predict_raw(frame)).all()
    y[:2] = 7  # a class that the first fold does not train on
    assert np.isfinite(cross_val_score(model, X, y, cv=KFold(3), error_score="raise")).all()


def test_early_stopping_in_a_search(model):
    if "early_stopping" in model.get_params():
        model = clone(model).set_params(early_stopping=True)
    grid = {f"{type(model).__name__.lower()}__random_state": [0, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, error_score="raise")
    assert np.isfinite(search.fit(*problem(n_rows=120)).best_score_)


def spoiled(values, value):
    values = values.astype(np.float64)
    values.flat[3] = value
    return values


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_refusal_names_the_cause_and_keeps_the_model(model, bad):
    X, y = problem()
    twin, ones = fitted(model, X, y, offset_column=2), np.ones(N_ROWS)
    expected, outside, offsets = twin.predict_raw(X), sparse.csr_array(X), X.copy()
    outside.indices[0], offsets[1, 2] = N_COLUMNS, bad
    cases = [
        ((X, spoiled(y, bad), None), "y "),
        ((X, y, spoiled(ones, bad)), "sample_weight"),
        ((X, y, spoiled(ones, -1)), "sample_weight"),
        ((X, y, 0 * ones), "zero"),
        ((offsets, y, None), "offset_column"),
        ((outside, y, None), "outside the matrix"),
        ((X, y[1:], None), "inconsistent"),
    ]
    if not is_trees(model):
        cases.append(((spoiled(X, bad), y, None), "column 0"))
    calls = [twin.fit, *([twin.partial_fit] if hasattr(twin, "partial_fit") else [])]
    for call in calls:
        for (rows, targets, weights), cause in cases:
            with pytest.raises(ValueError, match=cause):
                call(rows, targets, sample_weight=weights)
    if is_classifier(model):
        with pytest.raises(ValueError, match="one class"):
            twin.fit(X, ones)
    assert_array_equal(twin.predict_raw(X), expected)


def test_every_parameter_refuses_a_wrong_type(model):
    X, y = problem()
    twin = fitted(model, X, y)
    for name in model.get_params(deep=False):
        for wrong in (object(), -1.5):
            with pytest.raises((ValueError, TypeError), match=name):
                copy.copy(twin).set_params(**{name: wrong}).fit(X, y)
