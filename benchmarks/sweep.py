"""Every public call, through every container and at three sizes, beside the fastest peer.

The other suites go deep on a few cases. This one goes wide, to find what nobody has tuned: its
table is sorted by ratio, worst first.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import xgboost
from scipy import sparse
from sklearn import linear_model as linear
from sklearn.base import clone, is_classifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC, LinearSVR

import headwood as hw
from headwood import heads

from .harness import OURS, Options, Ratio, Report, fastest_peer, race

SIZES = (200, 20_000, 1_000_000)
N_COLUMNS, ROUNDS = 23, 30
WORST_SHOWN = 8  # of one engine's call
CONTENT_FROM = 3.0  # a speed-up that is not listed among the worst
SLOW_CALL_ROWS = 2000  # for contributions, which take the peers milliseconds a row
CONTAINERS: dict[str, Callable[[np.ndarray], Any]] = {
    "C float64": np.ascontiguousarray,
    "F float64": np.asfortranarray,
    "C float32": lambda X: X.astype(np.float32, order="C"),
    "F float32": lambda X: X.astype(np.float32, order="F"),
    "CSR": lambda X: sparse.csr_matrix(X * (abs(X) > 1)),
    "CSC": lambda X: sparse.csc_matrix(X * (abs(X) > 1)),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
}
PREDICTIONS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
OBJECTIVES = {"squared_error": "l2", "absolute_error": "l1", "huber": "huber"}
OBJECTIVES |= {"poisson": "poisson", "gamma": "gamma"}
LINEAR_PEERS = {
    "squared_error": linear.Ridge(),
    "absolute_error": LinearSVR(),
    "huber": linear.HuberRegressor(),
    "poisson": linear.PoissonRegressor(alpha=1e-4),
}
DISTRIBUTIONS = {
    **dict.fromkeys([heads.NormalHead, heads.LogNormalHead, heads.StudentTHead], "amounts"),
    **dict.fromkeys([heads.PoissonHead, heads.NegativeBinomialHead], "counts"),
    heads.GammaHead: "amounts",
    heads.BetaHead: "share",
    heads.BinomialHead: "trials",
    heads.DirichletHead: "shares",
    heads.DirichletMultinomialHead: "tallies",
    heads.MultivariateNormalHead: "vectors",
}


class Family(NamedTuple):
    """One of our estimators, the kind of target that it gets, and peers that do the same work."""

    name: str
    target: str
    ours: Any
    peers: dict[str, Any]
    is_everywhere: bool = False  # whether it meets every container and the largest size


class Row(NamedTuple):
    """One call's result."""

    ratio: float
    family: str
    call: str
    case: str
    seconds: float
    peer: str


def tree_families(threads: int) -> Iterator[Family]:
    """Yield the trees under each head."""
    size = {"learning_rate": 0.1, "n_jobs": threads}
    trees = size | {"max_iter": ROUNDS, "early_stopping": False, "multi_output": "separate"}
    light = size | {"n_estimators": ROUNDS, "verbose": -1, "force_row_wise": True}
    extreme = size | {"n_estimators": ROUNDS, "grow_policy": "lossguide", "max_leaves": 31}
    classifier = hw.BoostedTreesClassifier(**trees)
    for target in ("binary", "classes", "labels"):
        peers = {"XGBoost": xgboost.XGBClassifier(**extreme, max_depth=0, min_child_weight=3)}
        if target != "labels":
            peers["LightGBM"] = lightgbm.LGBMClassifier(**light)
        yield Family("trees", target, classifier, peers, target == "binary")
    for loss, objective in OBJECTIVES.items():
        peers = {"LightGBM": lightgbm.LGBMRegressor(**light, objective=objective)}
        yield Family(f"trees, {loss}", "amounts", hw.BoostedTreesRegressor(loss, **trees), peers)
    peers = {"LightGBM": lightgbm.LGBMRegressor(**light, objective="tweedie")}
    ours = hw.BoostedTreesRegressor(head=heads.TweedieHead(), **trees)
    yield Family("trees, Tweedie", "counts", ours, peers)
    quantiles = {"objective": "reg:quantileerror", "quantile_alpha": [0.05, 0.5, 0.95]}
    peers = {"XGBoost": xgboost.XGBRegressor(**extreme, **quantiles, max_depth=0)}
    ours = hw.BoostedTreesRegressor(head=heads.QuantileHead(quantiles["quantile_alpha"]), **trees)
    yield Family("trees, quantiles", "amounts", ours, peers)
    for head, target in DISTRIBUTIONS.items():
        ours = hw.BoostedTreesRegressor(head=head(), **trees)
        yield Family(f"trees, {head.__name__}", target, ours, {})


def linear_families(threads: int) -> Iterator[Family]:
    """Yield the three linear engines under their usual heads."""
    logistic, plain = linear.LogisticRegression(), {"max_iter": 1, "tol": None}
    one_pass = {"max_iter": 1, "n_jobs": threads}
    for target in ("binary", "classes", "labels"):
        wrap = OneVsRestClassifier if target == "labels" else clone
        peers, usual = {"scikit-learn": wrap(logistic)}, target == "binary"
        yield Family("SDCA", target, hw.SDCAClassifier(n_jobs=threads), peers, usual)
        peers = {"scikit-learn": wrap(linear.SGDClassifier("log_loss", **plain))}
        yield Family("online", target, hw.OnlineClassifier(**one_pass), peers, usual)
    for loss in ("hinge", "squared_hinge"):
        ours = hw.SDCAClassifier(loss, n_jobs=threads)
        yield Family(f"SDCA, {loss}", "binary", ours, {"scikit-learn": LinearSVC(loss=loss)})
    for loss, peer in LINEAR_PEERS.items():
        ours = hw.SDCARegressor(loss, n_jobs=threads)
        yield Family(f"SDCA, {loss}", "amounts", ours, {"scikit-learn": peer})
    for loss in ("squared_error", "huber"):
        peers = {"scikit-learn": linear.SGDRegressor(loss, **plain)}
        yield Family(f"online, {loss}", "amounts", hw.OnlineRegressor(loss, **one_pass), peers)
    yield Family("Bayes", "amounts", hw.BayesianLinearRegressor(n_jobs=threads), {})
    yield Family("Bayes", "binary", hw.BayesianLinearClassifier(n_jobs=threads), {})


def calls(options: Options) -> None:
    """Time all of it, and print the summary of each call and the worst cases."""
    rows: list[Row] = []
    for n_rows in SIZES:
        X, targets = _generate(n_rows, options.seed)
        for container, hold in CONTAINERS.items():
            held = hold(X)
            for family in (*tree_families(options.threads), *linear_families(options.threads)):
                name, case = f"{family.name}, {family.target}", f"{n_rows:,} rows, {container}"
                is_usual = container == "C float64" and n_rows < SIZES[-1]
                if (family.is_everywhere or is_usual) and options.wants(f"{name}, {case}"):
                    for call, runs in _race_calls(family, held, targets[family.target]):
                        rows.append(_row(name, call, case, runs))
    rows.append(_row("package", "import", "", race(_imports(), budget=15, most_rounds=5)))
    _summarise(rows)


def _generate(n_rows: int, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    random = np.random.default_rng([seed, n_rows])
    X = random.normal(size=(n_rows, N_COLUMNS))
    X[:, 1:] += 0.5 * X[:, :-1]
    scores = X @ random.normal(size=(N_COLUMNS, 5)) / 3 + (X[:, 0] * X[:, 5])[:, np.newaxis] / 2
    noisy = scores + random.logistic(size=scores.shape)
    means = np.exp(np.tanh(scores[:, :3]) + 1)
    amounts, tallies = random.gamma(4, means / 4), 1.0 + random.poisson(means)
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return X, {
        "binary": (noisy[:, 0] > 0).astype(int),
        "classes": noisy.argmax(axis=1),
        "labels": (noisy > 1).astype(int),
        "counts": tallies[:, 0] - 1,
        "amounts": amounts[:, 0].copy(),
        "share": shares[:, 0].copy(),
        "shares": shares,
        "trials": tallies[:, :2],
        "tallies": tallies,
        "vectors": noisy[:, :2],
    }


def _race_calls(family: Family, X: Any, y: np.ndarray) -> Iterator[tuple[str, dict[str, Any]]]:
    models = {name: clone(model) for name, model in {OURS: family.ours, **family.peers}.items()}
    run = partial(race, budget=0.2, most_rounds=5, pause=0)

    def each(method: str, *arguments: Any, **keywords: Any) -> dict[str, Callable[[], Any]]:
        able = {name: model for name, model in models.items() if hasattr(model, method)}
        bound = {name: getattr(model, method) for name, model in able.items()}
        return {name: partial(call, *arguments, **keywords) for name, call in bound.items()}

    yield "fit", run(each("fit", X, y))
    for method in (*PREDICTIONS, "predict_interval", "predict_dist"):
        if hasattr(models[OURS], method):
            yield method, run(each(method, X))
    if family.name != "trees, quantiles":  # whose peer cannot score several
        yield "score", run(each("score", X, y))
    yield "evaluate", run(each("evaluate", X, y))
    if len(y) < SIZES[-1]:
        few = X[:SLOW_CALL_ROWS]
        contenders = each("predict_contributions", few)
        if "LightGBM" in models:
            contenders["LightGBM"] = partial(models["LightGBM"].predict, few, pred_contrib=True)
        yield "contributions", run(contenders)
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and X.dtype == np.float64:
        yield from _race_files(models, run)
    if hasattr(models[OURS], "partial_fit"):
        has_classes = is_classifier(family.ours) and y.ndim == 1
        contenders = each("partial_fit", X, y, **({"classes": np.unique(y)} if has_classes else {}))
        yield "partial_fit", run(contenders if y.ndim == 1 else {OURS: contenders[OURS]})


def _race_files(models: dict[str, Any], run: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """Peers are pickled, since their own formats leave out the scikit-learn wrapper."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in models}

        def save(name: str) -> None:
            paths[name].write_bytes(pickle.dumps(models[name]))

        def load(name: str) -> Any:
            return pickle.loads(paths[name].read_bytes())

        savers, loaders = ({name: partial(act, name) for name in models} for act in (save, load))
        yield "pickle", run(savers)
        yield "unpickle", run(loaders)
        yield "save", run({OURS: partial(models[OURS].save, paths[OURS])})
        yield "load", run({OURS: partial(hw.load, paths[OURS])})


def _imports() -> dict[str, Callable[[], Any]]:
    programs = {
        OURS: "from headwood import BoostedTreesClassifier",
        "LightGBM": "from lightgbm import LGBMClassifier",
        "XGBoost": "from xgboost import XGBClassifier",
    }
    return {
        name: partial(subprocess.run, [sys.executable, "-c", program], check=True)
        for name, program in programs.items()
    }


def _row(family: str, call: str, case: str, runs: dict[str, Any]) -> Row:
    peer, seconds = fastest_peer(runs) if len(runs) > 1 else "", runs[OURS].seconds
    return Row(runs[peer].seconds / seconds if peer else np.nan, family, call, case, seconds, peer)


def _summarise(rows: list[Row]) -> None:
    table = pd.DataFrame(rows)
    table["engine"] = table.family.str.partition(",")[0]
    raced, alone = table[table.peer != ""], table[table.peer == ""]
    headings = "engine", "call", "cases", "geometric mean", "worst", "where", "its ms"
    report = Report("Speed-up by call", *headings)
    for (engine, call), own in raced.groupby(["engine", "call"], sort=False):
        worst = own.loc[own.ratio.idxmin()]
        where = f"{worst.family.partition(', ')[2]}; {worst.case}".strip("; ")
        ratios = geometric_mean(own.ratio), worst.ratio
        report.add(engine, call, len(own), *ratios, where, 1e3 * worst.seconds)
    report = Report("The worst cases", "estimator", "call", "input", "ms", "peer", "speed-up")
    worst = raced.sort_values("ratio").groupby(["engine", "call"]).head(WORST_SHOWN)
    for row in worst[worst.ratio < CONTENT_FROM].itertuples():
        report.add(row.family, row.call, row.case, 1e3 * row.seconds, row.peer, Ratio(row.ratio))
    report = Report("Calls that no peer has: the slowest case", "call", "estimator", "input", "ms")
    for row in alone.loc[alone.groupby(["call", "engine"]).seconds.idxmax()].itertuples():
        report.add(row.call, row.family, row.case, 1e3 * row.seconds)


SUITES = {"calls": calls}
