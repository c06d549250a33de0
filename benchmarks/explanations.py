"""Shapley values of boosted trees against LightGBM's and XGBoost's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import xgboost

import headwood

from . import generated
from .harness import OURS, Options, Ratio, Report, fastest_peer, race

ROUNDS, RATE, MIN_ROWS = 100, 0.1, 20
# The data, the leaves per tree, and the rows in a batch. The peers take seconds for each batch.
CASES = {
    "dense": (partial(generated.numeric, 50_000, 30), 31, 4000),
    "deep": (partial(generated.numeric, 50_000, 30), 255, 500),
    "frame": (partial(generated.frame, 50_000), 31, 4000),
    "classes": (partial(generated.numeric, 20_000, 30, n_classes=7), 31, 500),
    "text": (partial(generated.text, 10_000, 2_000), 31, 500),
}


def contributions(options: Options) -> None:
    """Each library explains its own model, of 100 rounds at equal settings."""
    report = Report(
        "Contributions",
        *("data", "leaves", "rows", "ms", "fastest peer", "its ms", "speed-up"),
        *("one row, ms", "one-row speed-up", "largest error of a sum"),
    )
    for name, (make, n_leaves, n_rows) in CASES.items():
        if not options.wants(name):
            continue
        data = make(seed=options.seed)
        model, explainers = _fit_all(data, n_leaves, options.threads)
        rows = data.X_test[:n_rows]
        many, one = (
            race({who: partial(call, X) for who, call in explainers.items()}, budget=1)
            for X in (rows, rows[:1])
        )
        peer = fastest_peer(many)
        report.add(
            *(data.name, n_leaves, rows.shape[0], 1e3 * many[OURS].seconds),
            *(peer, 1e3 * many[peer].seconds, Ratio(many[peer].seconds / many[OURS].seconds)),
            1e3 * one[OURS].seconds,
            Ratio(one[fastest_peer(one)].seconds / one[OURS].seconds),
            np.abs(many[OURS].result.sum(axis=-1) - model.predict_raw(rows)).max(),
        )
    report.summarise()


def _fit_all(data: Any, n_leaves: int, threads: int) -> tuple[Any, dict[str, Callable[[Any], Any]]]:
    """Return our model, and each library's way from rows to contributions."""
    shared = {"learning_rate": RATE, "n_jobs": threads}
    models = (
        headwood.BoostedTreesClassifier(
            max_iter=ROUNDS,
            max_leaf_nodes=n_leaves,
            min_samples_leaf=MIN_ROWS,
            early_stopping=False,
            multi_output="separate",
            **shared,
        ),
        lightgbm.LGBMClassifier(
            n_estimators=ROUNDS,
            num_leaves=n_leaves,
            min_child_samples=MIN_ROWS,
            verbose=-1,
            **shared,
        ),
        xgboost.XGBClassifier(
            n_estimators=ROUNDS,
            grow_policy="lossguide",
            max_leaves=n_leaves,
            max_depth=0,
            min_child_weight=3,  # it limits a leaf's hessian rather than its rows
            enable_categorical=True,
            **shared,
        ),
    )
    ours, light, extreme = (model.fit(data.X_train, data.y_train) for model in models)
    booster = extreme.get_booster()
    return ours, {
        OURS: ours.predict_contributions,
        "LightGBM": partial(light.booster_.predict, pred_contrib=True, num_threads=threads),
        "XGBoost": lambda X: booster.predict(
            xgboost.DMatrix(X, enable_categorical=True, nthread=threads), pred_contribs=True
        ),
    }


SUITES = {"contributions": contributions}
