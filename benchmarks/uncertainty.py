"""Intervals against conformalised LightGBM, and distributions against NGBoost and constants."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, train_test_split

from headwood import BoostedTreesRegressor, heads

from .harness import OURS, Options, Ratio, Report, race

COVERAGE = 0.9
FOLDED_BELOW = 5_000  # rows; one split of so few is too noisy
REGRESSION = (
    *("uci_yacht", "uci_energy", "uci_concrete", "uci_wine", "ames", "uci_kin8nm", "uci_power"),
    *("california", "uci_protein", "diamonds"),
)
PUBLISHED = {  # the better mean negative log likelihood of NGBoost and xgboost-distribution
    "uci_yacht": 0.75,
    "uci_energy": 0.58,
    "uci_concrete": 3.09,
    "uci_wine": 0.93,
    "uci_power": 2.77,
    "uci_protein": 2.81,
}
SHARES = {
    "budget_food": heads.BetaHead,
    "budget_uk": heads.DirichletHead,
    "batting": heads.DirichletMultinomialHead,
}


class Fold(NamedTuple):
    """Rows to fit, and rows to judge by."""

    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray


def intervals(options: Options) -> None:
    """Cover 90% of new rows, in less width than split-conformal intervals around LightGBM."""
    report = Report(
        "90% intervals: coverage, and width relative to split-conformal LightGBM",
        *("Data", "LightGBM", "Its width", "NormalHead", "Normal width"),
        *("QuantileHead", "Quantile width"),
    )
    contenders = [partial(_our_intervals, head) for head in (heads.NormalHead, heads.QuantileHead)]
    real = ((data.name, _folds(data, options)) for data in options.real(REGRESSION))
    for name, folds in chain(real, _generated(options)):
        y = np.concatenate([fold.y_test for fold in folds])
        cells: list[float] = []
        for predict in (_conformal_lightgbm, *contenders):
            low, high = np.concatenate([predict(fold, options) for fold in folds]).T
            width = np.mean(high - low)
            cells += [
                np.mean((low <= y) & (y <= high)),
                Ratio(width / cells[1]) if cells else width,
            ]
        report.add(name, *cells)
    report.summarise()


def likelihood(options: Options) -> None:
    """Compare `NormalHead`'s ten-fold negative log likelihood with the published figures."""
    report = Report("NormalHead, ten-fold", "Data", "Published", "NLL", "RMSE")
    rows = []
    for data in options.real(PUBLISHED):
        found = [
            _trees(heads.NormalHead, fold, options).evaluate(fold.X_test, fold.y_test)
            for fold in _ten_folds(data, options)
        ]
        rows.append([PUBLISHED[data.name], *pd.DataFrame(found)[["nll", "rmse"]].mean()])
        report.add(data.name, *rows[-1])
    if rows:
        report.add("Mean", *np.mean(rows, axis=0)[:2], "")


def speed(options: Options) -> None:
    """Fit `NormalHead` and NGBoost at their defaults. NGBoost takes minutes on uci_protein."""
    from ngboost import NGBRegressor

    report = Report(
        "Fit at the defaults", "Data", "Seconds", "NGBoost", "Speed-up", "NLL", "Its NLL"
    )
    for data in options.real(name for name in PUBLISHED if options.only or name != "uci_protein"):
        fold = Fold(*map(np.asarray, _ten_folds(data, options)[0]))
        peer = NGBRegressor(verbose=False, random_state=options.seed)
        runs = race(
            {
                OURS: partial(_trees, heads.NormalHead, fold, options),
                "NGBoost": partial(peer.fit, fold.X_train, fold.y_train),
            },
            budget=5.0,
        )
        ours, theirs = runs[OURS].seconds, runs["NGBoost"].seconds
        report.add(
            *(data.name, ours, theirs, Ratio(theirs / ours)),
            runs[OURS].result.evaluate(fold.X_test, fold.y_test)["nll"],
            -peer.pred_dist(fold.X_test).logpdf(fold.y_test).mean(),
        )
    report.summarise()


def shares(options: Options) -> None:
    """Beat the best constant distribution on proportions, compositions and counts."""
    report = Report("Negative log likelihood", "Data", "Head", "Best constant", "Trees")
    for data in options.real(SHARES):
        head, losses = SHARES[data.name], []
        for fold in _folds(data, options):
            model = _trees(head, fold, options)
            seen, new = model.head_.encode(fold.y_train), model.head_.encode(fold.y_test)
            constant = np.tile(model.head_.initial_raw(seen), (len(new), 1))
            found = model.evaluate(fold.X_test, fold.y_test)["nll"]
            losses.append([model.head_.pointwise_loss(new, constant).mean(), found])
        report.add(data.name, head.__name__, *(f"{loss:.3f}" for loss in np.mean(losses, axis=0)))


def _trees(head: type, fold: Fold, options: Options) -> BoostedTreesRegressor:
    model = BoostedTreesRegressor(head=head(), n_jobs=options.threads, random_state=options.seed)
    return model.fit(fold.X_train, fold.y_train)


def _our_intervals(head: type, fold: Fold, options: Options) -> np.ndarray:
    return _trees(head, fold, options).predict_interval(fold.X_test, COVERAGE)


def _conformal_lightgbm(fold: Fold, options: Options) -> np.ndarray:
    """Fit at the defaults on 80% of the rows, and add a quantile of the others' residuals."""
    from lightgbm import LGBMRegressor

    X, X_held, y, y_held = train_test_split(*fold[:2], test_size=0.2, random_state=options.seed)
    model = LGBMRegressor(n_jobs=options.threads, verbose=-1).fit(X, y)
    errors = np.sort(np.abs(y_held - model.predict(X_held)))
    reach = errors[int(np.ceil(COVERAGE * (len(errors) + 1))) - 1]
    return model.predict(fold.X_test)[:, np.newaxis] + [-reach, reach]


def _folds(data: Any, options: Options) -> list[Fold]:
    if len(data.y_train) < FOLDED_BELOW:
        return _ten_folds(data, options)
    return [Fold(data.X_train, np.asarray(data.y_train), data.X_test, np.asarray(data.y_test))]


def _ten_folds(data: Any, options: Options) -> list[Fold]:
    X, y = pd.concat([data.X_train, data.X_test]), np.concatenate([data.y_train, data.y_test])
    splits = KFold(10, shuffle=True, random_state=options.seed).split(y)
    return [Fold(X.iloc[train], y[train], X.iloc[test], y[test]) for train, test in splits]


def _generated(options: Options) -> Iterator[tuple[str, list[Fold]]]:
    """Yield a curved signal under noise of three kinds, in ten small sets or one large one."""
    generator = np.random.default_rng(options.seed)

    def draw(kind: str, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        X = generator.uniform(size=(n_rows, 8))
        noise = {
            "uneven": np.exp(3 * X[:, 3] - 1.5) * generator.normal(size=n_rows),
            "heavy-tailed": generator.standard_t(2.5, n_rows),
            "skewed": np.exp(3 * X[:, 3] - 1.5) * generator.lognormal(size=n_rows),
        }
        return X, 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 10 * X[:, 2] + noise[kind]

    for kind in ("uneven", "heavy-tailed", "skewed"):
        for n_rows, n_sets in ((500, 10), (20_000, 1)):
            if options.wants(name := f"{kind} {n_rows}"):
                yield name, [Fold(*draw(kind, n_rows), *draw(kind, 5000)) for _ in range(n_sets)]


SUITES = {"intervals": intervals, "likelihood": likelihood, "speed": speed, "shares": shares}
