"""How speed holds up: in searches, on few rows, at ten times the size, and on a lesser machine."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV

import headwood as hw

from . import generated
from .harness import OURS, Options, Ratio, Report, Timed, extra_memory, fastest_peer, race
from .tree_peers import at_equal_settings

REPEATS = 50  # of a call that is too short to time alone
TREES = {"max_iter": 100, "learning_rate": 0.1, "early_stopping": False}
BASE = {"rows": 20_000, "columns": 20, "labels": 1, "levels": 0, "rounds": 30}
GROWTHS = {"rows": 20_000, "columns": 20, "labels": 5, "levels": 500, "rounds": 30}
ENGINES: dict[str, Callable[[int], Any]] = {
    "trees": lambda rounds: hw.BoostedTreesClassifier(max_iter=rounds, early_stopping=False),
    "SDCA": lambda rounds: hw.SDCAClassifier(),
    "online": lambda rounds: hw.OnlineClassifier(max_iter=rounds // 10),
}


def searches(options: Options) -> None:
    """`GridSearchCV(n_jobs=2)` over four settings and five folds, with its workers running."""
    report = Report("Grid searches", "engine", "data", "seconds", "peer", "its seconds", "speed-up")
    table = generated.numeric(30_000, 25, options.seed)
    text = generated.text(60_000, 30_000, options.seed)
    leaves, strengths = [7, 15, 31, 63], np.logspace(-1, 0.5, 4)
    light = lightgbm.LGBMClassifier(verbose=-1, use_quantized_grad=True, n_jobs=1)
    extreme = xgboost.XGBClassifier(learning_rate=0.1, max_depth=0, grow_policy="lossguide")
    plain = SGDClassifier("log_loss", max_iter=5, tol=None)
    logistic = {
        solver: (LogisticRegression(solver=solver, dual=solver == "liblinear"), "C", 1 / strengths)
        for solver in ("liblinear", "lbfgs")
    }
    cases = {
        "trees": {
            OURS: (hw.BoostedTreesClassifier(**TREES), "max_leaf_nodes", leaves),
            "LightGBM": (light, "num_leaves", leaves),
            "XGBoost": (extreme, "max_leaves", leaves),
        },
        "SDCA": {OURS: (hw.SDCAClassifier(), "l2_regularization", strengths), **logistic},
        "online": {
            OURS: (hw.OnlineClassifier(max_iter=5), "l2_regularization", strengths),
            "SGDClassifier": (plain, "alpha", strengths / len(text.y_train)),
        },
    }
    for engine in filter(options.wants, cases):
        data = table if engine == "trees" else text
        grids = {
            name: GridSearchCV(model, {key: values}, n_jobs=options.threads)
            for name, (model, key, values) in cases[engine].items()
        }
        for grid in grids.values():  # each worker imports the library once
            grid.fit(data.X_train[:200], data.y_train[:200])
        runs = race({n: partial(grid.fit, data.X_train, data.y_train) for n, grid in grids.items()})
        ours, peer = runs[OURS].seconds, fastest_peer(runs)
        theirs = runs[peer].seconds
        report.add(engine, data.name, ours, peer, theirs, Ratio(theirs / ours))
    report.summarise()


def few_rows(options: Options) -> None:
    """Predict 1 to 1,000 rows with 100 trees, against the peers' quickest calls."""
    sizes = {"1 row": 1, "10 rows": 10, "100 rows": 100, "1,000 rows": 1000}
    report = Report("Few rows", "data", "leaves", "one row, microseconds", *sizes)
    narrow, wide = (generated.numeric(20_000, n, options.seed) for n in (17, 400))
    cases = (narrow, 31), (narrow, 255), (wide, 31), (generated.frame(20_000, options.seed), 31)
    for data, n_leaves in (*cases, (generated.text(10_000, 20_000, options.seed), 31)):
        fits = at_equal_settings(data, n_leaves, options.threads)
        ours, light, extreme = (fits[name]() for name in (OURS, "LightGBM col", "XGBoost"))
        predictors = {
            OURS: ours,
            "LightGBM": partial(light.__self__.booster_.predict, num_threads=options.threads),
            "LightGBM alone": partial(light.__self__.booster_.predict, num_threads=1),
            "XGBoost": extreme.__self__.get_booster().inplace_predict,
        }
        races = [_race_repeated(predictors, data.X_test[:n_rows]) for n_rows in sizes.values()]
        ratios = (Ratio(runs[fastest_peer(runs)].seconds / runs[OURS].seconds) for runs in races)
        report.add(data.name, n_leaves, races[0][OURS].seconds * 1e6 / REPEATS, *ratios)
    report.summarise()


def growth(options: Options) -> None:
    """What ten times as much of one thing costs in a fit."""
    report = Report("Ten times the size", "engine", "of", "from", "times the time", "the memory")
    for engine in filter(options.wants, ENGINES):
        for what, amount in GROWTHS.items():
            if what == "rounds" and engine == "SDCA":
                continue
            sizes = [BASE | {what: amount * factor} for factor in (1, 10)]
            fits = [partial(_sized_fit, engine, size, options.seed) for size in sizes]
            small, large = (race({OURS: fit()}, 1, pause=0)[OURS].seconds for fit in fits)
            # Below a megabyte, resident memory says more about the allocator than about the fit.
            little, much = (max(extra_memory(fit), 2**20) for fit in fits)
            report.add(engine, what, f"{amount:,}", large / small, much / little)


def machines(options: Options) -> None:
    """Fit with a core taken by another process, and with the AVX2 kernels."""
    headings = "one core taken, over one thread", "AVX2, over AVX-512"
    report = Report("Lesser machines", "engine", "seconds", *headings)
    for engine in filter(options.wants, ENGINES):
        best, alone = (_seconds_apart(engine, threads) for threads in (options.threads, 1))
        narrow: float | str = "needs AVX-512"
        if hw.SIMD_LEVEL == "avx512":
            narrow = _seconds_apart(engine, options.threads, HEADWOOD_SIMD="avx2") / best
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                crowded = _seconds_apart(engine, options.threads)
            finally:
                rival.kill()
        report.add(engine, best, crowded / alone, narrow)


def _race_repeated(predictors: dict[str, Callable[..., Any]], X: Any) -> dict[str, Timed]:
    def repeat(predict: Callable[..., Any]) -> None:
        for _ in range(REPEATS):
            predict(X)

    return race({name: partial(repeat, each) for name, each in predictors.items()}, 1, pause=0.01)


def _sized_fit(engine: str, size: dict[str, int], seed: int) -> Callable[[], Any]:
    random = np.random.default_rng(seed)
    X = random.normal(size=(size["rows"], size["columns"]))
    signal = X @ random.normal(size=(size["columns"], size["labels"])) * 2 / size["columns"] ** 0.5
    if size["levels"]:
        levels = random.integers(size["levels"], size=len(X))
        signal += random.normal(size=(size["levels"], 1))[levels]
        X = pd.DataFrame(X).add_prefix("x").assign(level=pd.Categorical(levels))
    y = np.squeeze(signal + random.logistic(size=signal.shape) > 0)
    return partial(ENGINES[engine](size["rounds"]).fit, X, y)


def _seconds_apart(engine: str, threads: int, **environment: str) -> float:
    """Time a fit in a new process, since the level of the kernels is chosen at import."""
    program = f"from {__name__} import time_fit; time_fit({engine!r}, {threads})"
    command = [sys.executable, "-c", program]
    return float(subprocess.check_output(command, env=os.environ | environment))


def time_fit(engine: str, threads: int) -> None:
    """Print the seconds of one engine's typical fit."""
    make, n_columns = (generated.numeric, 30) if engine == "trees" else (generated.text, 100_000)
    data = make(100_000, n_columns, seed=0)
    model = ENGINES[engine](50).set_params(n_jobs=threads)
    print(race({OURS: partial(model.fit, data.X_train, data.y_train)}, 1, pause=0)[OURS].seconds)


SUITES = {suite.__name__: suite for suite in (searches, few_rows, growth, machines)}
