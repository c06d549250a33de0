"""One-row `predict` through the public estimator, checks included."""

import time
from collections.abc import Callable, Iterator, Mapping
from statistics import median
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import xgboost
from scipy.sparse import csr_array
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import headwood

from .harness import OURS, Options, Ratio, Report

N_ROWS, N_TREES, N_LEAVES = 5000, 100, 31
N_ASKED, N_TURNS = 100, 5  # different rows, so that no branch is learnt by heart


def arrays(options: Options) -> None:
    """100 trees, against LightGBM's bare Booster."""
    report = _report("One row of an array through 100 trees")
    for n_columns in (10, 30, 100):
        if options.wants(case := f"{n_columns} columns"):
            X, y = _numbers(n_columns, options.seed)
            calls = {OURS: _our_trees(X, y), "LightGBM Booster": _booster(X, y)}
            _compare(report, case, calls, X)
    report.summarise()


def frames(options: Options) -> None:
    """100 trees, against each library that takes the frame."""
    report = _report("One row of a frame through 100 trees")
    for case, X, y in _frames(options):
        calls, text = {OURS: _our_trees(X, y)}, _text_columns(X)
        if "strings" not in case:
            calls["LightGBM Booster"] = _booster(X, y)
            peer = xgboost.XGBClassifier(
                n_estimators=N_TREES, max_depth=5, enable_categorical=True, n_jobs=1
            )
            calls["XGBoost"] = peer.fit(X, y).get_booster().inplace_predict
        cat = catboost.CatBoostClassifier(
            N_TREES, depth=5, cat_features=text, verbose=0, allow_writing_files=False
        ).fit(X, y)
        calls["CatBoost"] = lambda row, cat=cat: cat.predict(row, thread_count=1)
        _compare(report, case, calls, X)
    report.summarise()


def linear(options: Options) -> None:
    """Against scikit-learn, behind a one-hot encoder where the frame needs one."""
    report = _report("One row through a linear model")
    dense, y = _numbers(30, options.seed)
    columns = np.random.default_rng(options.seed).integers(2**16, size=dense.size)
    hashed = csr_array((dense.ravel(), (np.arange(dense.size) // 30, columns)), (N_ROWS, 2**16))
    hashed.indices, hashed.indptr = hashed.indices.astype(np.int32), hashed.indptr.astype(np.int32)
    plain = [(case, X, y) for case, X in (("array", dense), ("CSR", hashed)) if options.wants(case)]
    for case, X, y in (*plain, *_frames(options)):
        for ours, theirs in (
            (headwood.SDCAClassifier(), linear_model.LogisticRegression()),
            (headwood.SDCARegressor(), linear_model.Ridge()),
            (headwood.OnlineClassifier(), linear_model.SGDClassifier()),
        ):
            name = type(theirs).__name__
            if text := _text_columns(X):
                encoder = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
                theirs = make_pipeline(encoder, theirs)
            calls = {OURS: ours.fit(X, y).predict, name: theirs.fit(X, y).predict}
            _compare(report, f"{type(ours).__name__}, {case}", calls, X)
    report.summarise()


def _numbers(n_columns: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(N_ROWS, n_columns))
    return X, (X[:, 0] * X[:, 1] + X[:, 2:8].sum(axis=1) > generator.logistic(size=N_ROWS)) * 1


def _frames(options: Options) -> Iterator[tuple[str, Any, np.ndarray]]:
    X, y = _numbers(14, options.seed)
    numbers = pd.DataFrame(X).add_prefix("x")
    strings = numbers.assign(
        **{
            f"x{j}": pd.qcut(X[:, j], n_levels, labels=False).astype(str)
            for j, n_levels in enumerate((2, 5, 7, 14, 16, 40, 200, 1000))
        }
    )
    cases = {
        "pandas, 14 numbers": numbers,
        "pandas, 8 categoricals of 14": strings.astype(
            dict.fromkeys(_text_columns(strings), "category")
        ),
        "pandas, 8 strings of 14": strings,
        "polars, 14 numbers": pl.from_pandas(numbers),
    }
    return ((case, frame, y) for case, frame in cases.items() if options.wants(case))


def _text_columns(X: Any) -> list[str]:
    return list(X.select_dtypes(exclude="number")) if isinstance(X, pd.DataFrame) else []


def _our_trees(X: Any, y: np.ndarray) -> Callable[[Any], Any]:
    model = headwood.BoostedTreesClassifier(
        max_iter=N_TREES, learning_rate=0.1, max_leaf_nodes=N_LEAVES, early_stopping=False
    )
    return model.fit(X, y).predict


def _booster(X: Any, y: np.ndarray) -> Callable[[Any], Any]:
    settings = {"objective": "binary", "num_leaves": N_LEAVES, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), N_TREES)
    return lambda row: booster.predict(row, num_threads=1)


def _report(title: str) -> Report:
    return Report(f"{title}, in microseconds", "case", OURS, "fastest peer", "its time", "ratio")


def _compare(report: Report, case: str, calls: Mapping[str, Callable[[Any], Any]], X: Any) -> None:
    """Add each contender's median call, from the best of several turns."""
    rows = [X[i : i + 1] for i in range(N_ASKED)]
    turns = [{name: _median(call, rows) for name, call in calls.items()} for _ in range(N_TURNS)]
    best = {name: 1e6 * min(turn[name] for turn in turns) for name in calls}
    ours = best.pop(OURS)
    peer = min(best, key=best.__getitem__)
    report.add(case, ours, peer, best[peer], Ratio(best[peer] / ours))


def _median(call: Callable[[Any], Any], rows: list[Any]) -> float:
    seconds = []
    for row in rows:
        start = time.perf_counter()
        call(row)
        seconds.append(time.perf_counter() - start)
    return median(seconds)


SUITES = {suite.__name__: suite for suite in (arrays, frames, linear)}
