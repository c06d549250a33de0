"""Boosted trees against LightGBM, XGBoost, CatBoost and scikit-learn."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold

from headwood import BoostedTreesClassifier

from . import generated
from .generated import Data
from .harness import OURS, Options, Ratio, Report, extra_memory, fastest_peer, race, timed
from .tree_peers import at_defaults, at_equal_settings, for_many_labels, held_out_loss

DENSE_SHAPES = [
    (5_000, 10, (31, 255)),
    (20_000, 50, (31, 255)),
    (200_000, 12, (31, 255)),
    (10_000, 800, (31,)),
    (50_000, 200, (31, 255)),
    (1_000_000, 28, (31, 255)),
]
TABULAR = (
    *("uci_yacht", "uci_energy", "uci_concrete", "uci_wine", "ames", "uci_kin8nm", "uci_power"),
    *("california", "budget_food", "letter", "amazon_access", "uci_protein", "adult", "diamonds"),
    *("ad_clicks", "credit", "be_mtpl", "flights"),
)
FOLDED_BELOW = 5_000  # rows; one split of so few is too noisy


def dense(options: Options) -> None:
    """Fit and predict on dense numbers at equal settings."""
    cases = (
        (generated.numeric(n_rows, n_columns, options.seed), sizes)
        for n_rows, n_columns, sizes in DENSE_SHAPES
        if options.wants(f"{n_rows}x{n_columns}")
    )
    real = ((_as_array(data), (31, 255)) for data in options.real(["uci_protein", "credit"]))
    _compare_equal("Dense numbers, equal settings", chain(cases, real), options)


def mixed(options: Options) -> None:
    """The same on frames, one-hot columns, text and several classes."""
    makers = {
        "frame": partial(generated.frame, 100_000),
        "one-hot": partial(generated.one_hot, 300_000),
        "text": partial(generated.text, 50_000, 30_000),
        "classes": partial(generated.numeric, 50_000, 30, n_classes=7),
    }
    real = options.real(["ames", "adult", "amazon_access", "flights", "letter", "imdb"])
    cases = ((data, (31,)) for data in chain(_generate(makers, options), real))
    _compare_equal("Frames, one-hot, text and multiclass, equal settings", cases, options)


def defaults(options: Options) -> None:
    """Test loss and fit time with no parameter set."""
    peers = ("CatBoost", "LightGBM", "XGBoost")
    ratios = (f"loss / {name}'s" for name in (*peers, "the best peer"))
    report = Report("Defaults", "data", "loss", *ratios, "fit s", "CatBoost s", "speed-up")
    makers = {"frame": partial(generated.frame, 20_000)} if options.data is None else {}
    for data in chain(_generate(makers, options), options.real(TABULAR)):
        losses, seconds = _run_once(at_defaults, _folds(data), options)
        best = min(losses[name] for name in peers)
        report.add(
            data.name,
            losses[OURS],
            *(Ratio(losses[OURS] / loss) for loss in (*map(losses.get, peers), best)),
            seconds[OURS],
            seconds["CatBoost"],
            Ratio(seconds["CatBoost"] / seconds[OURS]),
        )
    report.summarise()


def labels(options: Options) -> None:
    """Fifty labels or more, with no parameter set."""
    report = Report(
        "Many labels, defaults",
        *("data", "peer", "loss", "its loss", "fit s", "its fit s", "speed-up"),
    )
    makers = {"labels": partial(generated.text, 10_000, 2_000, n_labels=60)}
    for data in chain(_generate(makers, options), options.real(["bibtex", "reuters", "delicious"])):
        losses, seconds = _run_once(for_many_labels, [data], options)
        for peer in list(losses)[1:]:
            times = seconds[OURS], seconds[peer]
            report.add(
                data.name, peer, losses[OURS], losses[peer], *times, Ratio(times[1] / times[0])
            )
    report.summarise()


def memory(options: Options) -> None:
    """Peak memory beyond X and y."""
    report = Report("Memory of a fit", "data", "leaves", "extra MB", "2 per cell + 64 per row")
    for n_rows, n_columns, n_leaves in [
        (1_000_000, 10, 31),
        (100_000, 800, 31),
        (100_000, 800, 255),
        (10_000_000, 28, "auto"),
    ]:
        extra = extra_memory(_dense_fit, n_rows, n_columns, n_leaves, options.threads)
        allowed = n_rows * (2 * n_columns + 64)
        report.add(f"{n_rows:,} x {n_columns}", n_leaves, extra / 1e6, allowed / 1e6)
    report = Report("Memory of a fit on a million sparse columns", "non-zeros", "extra MB")
    for n_rows in (100_000, 400_000):
        report.add(f"{50 * n_rows:,}", extra_memory(_sparse_fit, n_rows, options.threads) / 1e6)


def _compare_equal(title: str, cases: Iterable[tuple[Any, tuple]], options: Options) -> None:
    report = Report(
        title,
        *("data", "leaves", "fit s", "fastest peer", "its fit s", "fit speed-up"),
        *("loss / LightGBM's", "predict ms", "predict speed-up"),
    )
    for data, sizes in cases:
        for n_leaves in sizes:
            fits = race(at_equal_settings(data, n_leaves, options.threads))
            predictions = race(
                {name: partial(fit.result, data.X_test) for name, fit in fits.items()}, budget=1
            )
            peer = fastest_peer(fits)
            ours, plain = (held_out_loss(data, fits[n].result) for n in (OURS, "LightGBM row"))
            report.add(
                *(data.name, n_leaves, fits[OURS].seconds, peer, fits[peer].seconds),
                Ratio(fits[peer].seconds / fits[OURS].seconds),
                Ratio(ours / plain),
                1e3 * predictions[OURS].seconds,
                Ratio(predictions[fastest_peer(predictions)].seconds / predictions[OURS].seconds),
            )
    report.summarise()


def _run_once(
    contenders: Callable[..., dict], splits: Iterable[Any], options: Options
) -> tuple[dict[str, float], dict[str, float]]:
    """Return each contender's mean test loss and mean fit time over the splits."""
    rows = []
    for split in splits:
        for name, fit in contenders(split, options.threads, options.seed).items():
            seconds, predict = timed(fit)
            rows.append((name, held_out_loss(split, predict), seconds))
    means = pd.DataFrame(rows).groupby(0, sort=False).mean()
    return means[1].to_dict(), means[2].to_dict()


def _folds(data: Any) -> Iterator[Any]:
    if len(data.y_train) >= FOLDED_BELOW:
        yield data
        return
    X, y = pd.concat([data.X_train, data.X_test]), np.concatenate([data.y_train, data.y_test])
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        yield Data(data.name, data.task, X.iloc[train], y[train], X.iloc[test], y[test])


def _generate(makers: dict[str, Callable[..., Data]], options: Options) -> Iterator[Data]:
    return (make(seed=options.seed) for name, make in makers.items() if options.wants(name))


def _as_array(data: Any) -> Data:
    X_train, X_test = (np.ascontiguousarray(X, np.float32) for X in (data.X_train, data.X_test))
    return Data(data.name, data.task, X_train, data.y_train, X_test, data.y_test)


def _dense_fit(n_rows: int, n_columns: int, n_leaves: Any, threads: int) -> Callable[[], Any]:
    """With "auto" leaves, the fit has a pilot and held-out rows too."""
    data = generated.numeric(n_rows, n_columns, seed=0)
    model = BoostedTreesClassifier(
        max_iter=5,
        max_leaf_nodes=n_leaves,
        early_stopping="auto" if n_leaves == "auto" else False,
        n_jobs=threads,
    )
    return partial(model.fit, data.X_train, data.y_train)


def _sparse_fit(n_rows: int, threads: int) -> Callable[[], Any]:
    generator = np.random.default_rng(0)
    columns = np.sort((10**6) ** generator.random((n_rows, 50)), axis=1).astype(np.int32)
    columns += np.arange(50, dtype=np.int32)  # no duplicates
    values = generator.random(columns.size, dtype=np.float32)
    X = sparse.csr_array((values, columns.ravel(), np.arange(n_rows + 1, dtype=np.int32) * 50))
    model = BoostedTreesClassifier(max_iter=5, early_stopping=False, n_jobs=threads)
    return partial(model.fit, X, columns[:, 0] > 1)


SUITES = {suite.__name__: suite for suite in (dense, mixed, defaults, labels, memory)}
