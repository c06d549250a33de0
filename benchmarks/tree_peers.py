"""The tree libraries, set up to do the same work, and the loss that they are judged by."""

from collections.abc import Callable
from functools import partial
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy.sparse import issparse
from sklearn import ensemble, metrics

import headwood

from .harness import OURS

Predict = Callable[[Any], np.ndarray]
Fit = Callable[[], Predict]
ROUNDS, RATE, L2, MIN_ROWS = 100, 0.1, 1.0, 20
XGBOOST_MEMORY = 8e9  # bytes of histograms, beyond which its multi-output trees are left out


def at_equal_settings(data: Any, n_leaves: int, threads: int) -> dict[str, Fit]:
    """Return a fit for each library and mode: 100 rounds at rate 0.1, 255 bins, no sampling."""
    classifies = data.task != "regression"
    kind = "Classifier" if classifies else "Regressor"
    common = {
        "max_iter": ROUNDS,
        "learning_rate": RATE,
        "max_leaf_nodes": n_leaves,
        "min_samples_leaf": MIN_ROWS,
        "l2_regularization": L2,
        "early_stopping": False,
    }
    models = {
        OURS: getattr(headwood, f"BoostedTrees{kind}")(
            **common, multi_output="separate", n_jobs=threads, random_state=0
        ),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(
            n_estimators=ROUNDS,
            learning_rate=RATE,
            grow_policy="lossguide",
            max_leaves=n_leaves,
            max_depth=0,
            reg_lambda=L2,
            # It limits a leaf's hessian rather than its rows.
            min_child_weight=3 if data.task == "binary" else 1 if classifies else MIN_ROWS,
            enable_categorical=True,
            n_jobs=threads,
        ),
    }
    for layout in ("row", "col"):
        for quantised in (False, True):
            models[f"LightGBM {layout}{' quantised' * quantised}"] = getattr(
                lightgbm, f"LGBM{kind}"
            )(
                n_estimators=ROUNDS,
                learning_rate=RATE,
                num_leaves=n_leaves,
                min_child_samples=MIN_ROWS,
                reg_lambda=L2,
                use_quantized_grad=quantised,
                n_jobs=threads,
                verbose=-1,
                **{f"force_{layout}_wise": True},
            )
    if not issparse(data.X_train) and _most_levels(data.X_train) <= 255:
        models["scikit-learn"] = getattr(ensemble, f"HistGradientBoosting{kind}")(**common)
    return {name: partial(_fit, model, data) for name, model in models.items()}


def at_defaults(data: Any, threads: int, seed: int) -> dict[str, Fit]:
    """Return a fit for each library, told only the loss and which columns are categorical."""
    kind = "Classifier" if data.task in ("binary", "multiclass") else "Regressor"
    counts = data.task == "count"
    models = {
        OURS: getattr(headwood, f"BoostedTrees{kind}")(
            n_jobs=threads, random_state=seed, **({"loss": "poisson"} if counts else {})
        ),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(
            n_jobs=threads, verbose=-1, **({"objective": "poisson"} if counts else {})
        ),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(
            n_jobs=threads,
            enable_categorical=True,
            **({"objective": "count:poisson"} if counts else {}),
        ),
    }
    fits = {name: partial(_fit, model, data) for name, model in models.items()}
    return fits | {"CatBoost": partial(_fit_catboost, kind, data, threads)}


def for_many_labels(data: Any, threads: int, seed: int) -> dict[str, Fit]:
    """Return a fit at defaults for each way of learning many labels."""
    ours = headwood.BoostedTreesClassifier(n_jobs=threads, random_state=seed)
    vectors = xgboost.XGBClassifier(multi_strategy="multi_output_tree", n_jobs=threads)
    fits = {OURS: partial(_fit, ours, data), "LightGBM": partial(_fit_one_vs_rest, data, threads)}
    # XGBoost keeps 16 bytes per bin and label for each of up to 63 nodes.
    n_bins = sum(min(len(set(column)), 256) for column in data.X_train.T.tolil().data)
    if 16 * 63 * n_bins * data.y_train.shape[1] < XGBOOST_MEMORY:
        fits["XGBoost"] = partial(_fit, vectors, data)
    return fits


def held_out_loss(data: Any, predict: Predict) -> float:
    """Return the log loss per label, half the Poisson deviance or half the squared error."""
    y, predicted = data.y_test, predict(data.X_test).astype(np.float64)
    if data.task == "multilabel":
        return metrics.log_loss(y.ravel(), predicted.ravel())
    if data.task in ("binary", "multiclass"):
        return metrics.log_loss(y, predicted / predicted.sum(axis=1, keepdims=True))
    if data.task == "count":
        return metrics.mean_poisson_deviance(y, predicted) / 2
    return metrics.mean_squared_error(y, predicted) / 2


def _fit(model: Any, data: Any) -> Predict:
    model.fit(data.X_train, data.y_train)
    return getattr(model, "predict_proba", model.predict)


def _fit_catboost(kind: str, data: Any, threads: int) -> Predict:
    categorical = _categorical_columns(data.X_train)
    model = getattr(catboost, f"CatBoost{kind}")(
        cat_features=categorical,
        thread_count=threads,
        verbose=0,
        allow_writing_files=False,
        **({"loss_function": "Poisson"} if data.task == "count" else {}),
    )

    def coded(X: Any) -> Any:  # it refuses a missing level, and takes any integer as one
        return X.assign(**{name: X[name].cat.codes for name in categorical}) if categorical else X

    model.fit(coded(data.X_train), data.y_train)
    return lambda X: getattr(model, "predict_proba", model.predict)(coded(X))


def _fit_one_vs_rest(data: Any, threads: int) -> Predict:
    """Bin once for all labels, which is quicker than scikit-learn's wrapper."""
    settings = {"objective": "binary", "num_threads": threads, "verbose": -1}
    rows = lightgbm.Dataset(data.X_train, data.y_train[:, 0], params=settings).construct()
    models = [lightgbm.train(settings, rows.set_label(label)) for label in data.y_train.T]
    return lambda X: np.column_stack([model.predict(X) for model in models])


def _categorical_columns(X: Any) -> list[str]:
    return list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []


def _most_levels(X: Any) -> int:
    return max((len(X[name].cat.categories) for name in _categorical_columns(X)), default=0)
