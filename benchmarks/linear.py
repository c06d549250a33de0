"""Time to within 1e-4 of the optimum: the linear estimators against the fastest peer.

Ours runs at its defaults, so its time includes validation and the certificate. Each peer climbs a
ladder of iteration counts or tolerances and is timed at the cheapest rung that reaches the target.
It is not charged for the search, for converting X, or for proving anything. A peer that penalises
its intercept is judged on its own objective. A ratio marked ">" is a lower bound: every peer was
cut off before it reached the target.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse, special
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, normalize
from sklearn.svm import LinearSVC

from headwood import SDCAClassifier, SDCAClassifierCV, SDCARegressor

from .harness import OURS, Options, Ratio, Report, extra_memory, fastest_peer, race, timed

TARGET = 1e-4
ITERATIONS = sorted({round(1.25**power) for power in range(36)})
TOLERANCES = [10 ** (-power / 2) for power in range(-1, 20)]
CUT_OFF = 15  # times our own time, or...
LONGEST_RUN = 3.0  # ...these seconds if that is less, but always a few times our own
PENALTIES = (1.0, 0.1, 0.01)
HEADINGS = ("case", "l2", "iterations", "ours, ms", "fastest peer", "peer, ms", "speed-up")

Weights = tuple[Any, Any]  # coefficients and intercepts


@dataclass(frozen=True, eq=False)
class Case:
    """One problem. Classes are numbered from 0, and labels are the columns of a 0/1 matrix."""

    name: str
    X: Any
    y: Any
    loss: str = "log_loss"
    l2: float = 1.0

    @cached_property
    def is_multinomial(self) -> bool:
        return self.loss == "log_loss" and self.y.max() > 1

    def ours(self, threads: int, **parameters: Any) -> Any:
        kind = SDCARegressor if self.loss in ("squared_error", "poisson") else SDCAClassifier
        return kind(
            self.loss, l2_regularization=self.l2, n_jobs=threads, random_state=0, **parameters
        )

    def objective(self, weights: Weights, penalises_intercept: bool) -> float:
        coef, intercept = (
            np.atleast_2d(weights[0]).astype(float),
            np.ravel(weights[1]).astype(float),
        )
        raw, y = self.X @ coef.T + intercept, self.y.reshape(len(self.y), -1)
        if self.is_multinomial:
            losses = special.logsumexp(raw, axis=1) - np.take_along_axis(raw, y, axis=1)[:, 0]
        else:
            losses = {
                "log_loss": lambda: np.logaddexp(0, (1 - 2.0 * y) * raw),
                "hinge": lambda: np.maximum(0, 1 + (1 - 2.0 * y) * raw),
                "squared_error": lambda: (y - raw) ** 2 / 2,
                "poisson": lambda: special.kl_div(y, np.exp(raw)),
            }[self.loss]()
        squares = np.sum(coef**2) + penalises_intercept * np.sum(intercept**2)
        return float(losses.sum() + self.l2 / 2 * squares)

    def optimum(self, penalises_intercept: bool, threads: int) -> float:
        """Return the objective of a far tighter fit, which its certificate vouches for."""
        model = self.ours(threads, tol=TARGET / 100, fit_intercept=not penalises_intercept)
        X, ones = self.X, np.ones((len(self.y), 1), dtype=self.X.dtype)
        if penalises_intercept:
            X = sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.c_[X, ones]
        return model.fit(X, self.y).objective_ * len(self.y)


class Peer(NamedTuple):
    name: str
    fit: Callable[[Any], Weights]  # takes a rung
    ladder: Sequence[float] = ITERATIONS
    penalises_intercept: bool = False


# The peers, likeliest winner first: the earlier a leader is found, the sooner others are cut off.


def peers(case: Case, threads: int) -> list[Peer]:
    found = list(_scikit_learn(case))
    is_binary = case.loss in ("log_loss", "hinge") and not case.is_multinomial
    if is_binary and find_spec("snapml"):
        found.insert(0 if sparse.issparse(case.X) else len(found), _snap_ml(case, threads))
    if is_binary and find_spec("liblinear") and (sparse.issparse(case.X) or case.X.size < 2e7):
        found.insert(1 if sparse.issparse(case.X) else len(found), _multicore(case, threads))
    is_glm = case.loss != "hinge" and not case.is_multinomial
    if is_glm and find_spec("glum") and case.X.shape[1] < 2000:
        found.append(_glum(case))
    return found


def _fitting(make: Callable[[Any], Any], X: Any, y: Any) -> Callable[[Any], Weights]:
    def fit(rung: Any) -> Weights:
        model = make(rung).fit(X, y)
        return model.coef_, model.intercept_

    return fit


def _scikit_learn(case: Case) -> Iterator[Peer]:
    def peer(name: str, kind: Any, ladder: Sequence[float] = ITERATIONS, **settings: Any) -> Peer:
        fit = _fitting(lambda rung: kind(max_iter=rung, tol=1e-15, **settings), case.X, case.y)
        return Peer(f"sklearn {name}", fit, ladder, "liblinear" in name)

    is_sparse, c = sparse.issparse(case.X), 1 / case.l2
    n_weights = case.X.shape[1] * (case.y.max() + 1 if case.is_multinomial else 1)
    newton = ["newton-cholesky"] if n_weights < 2000 else []
    if case.loss == "hinge":
        yield peer("liblinear dual", LinearSVC, C=c, loss="hinge", dual=True, random_state=0)
    elif case.loss == "squared_error":
        yield peer("cholesky", Ridge, [1], alpha=case.l2, solver="cholesky")
        yield peer("lsqr", Ridge, alpha=case.l2, solver="lsqr")
    elif case.loss == "poisson":
        for solver in [*newton, "lbfgs"]:
            yield peer(solver, PoissonRegressor, alpha=case.l2 / len(case.y), solver=solver)
    else:
        logistic = partial(LogisticRegression, C=c, random_state=0)
        if is_sparse and not case.is_multinomial:
            yield peer("liblinear dual", logistic, solver="liblinear", dual=True)
        for solver in [*newton, "lbfgs", "newton-cg", "saga"]:
            yield peer(solver, logistic, solver=solver)


def _snap_ml(case: Case, threads: int) -> Peer:
    import snapml

    kind = snapml.SupportVectorMachine if case.loss == "hinge" else snapml.LogisticRegression
    settings = {"regularizer": case.l2, "fit_intercept": True, "n_jobs": threads, "tol": 1e-12}
    fit = _fitting(lambda rung: kind(max_iter=rung, **settings), case.X.astype(np.float32), case.y)
    return Peer("Snap ML", fit, penalises_intercept=True)


def _multicore(case: Case, threads: int) -> Peer:
    from liblinear import liblinearutil

    problem = liblinearutil.problem(2.0 * case.y - 1, sparse.csr_matrix(case.X, dtype=float))
    problem.set_bias(1)
    is_dual = case.loss == "hinge"

    def fit(tol: float) -> Weights:
        flags = f"{'-s 3' if is_dual else '-s 0 -R'} -c {1 / case.l2} -e {tol} -B 1 -m {threads} -q"
        model = liblinearutil.train(problem, liblinearutil.parameter(flags))
        weights = np.ctypeslib.as_array(model.w, (case.X.shape[1] + 1,)) * model.get_labels()[0]
        return weights[:-1], weights[-1]

    return Peer("liblinear-multicore", fit, TOLERANCES if is_dual else TOLERANCES[3:], is_dual)


def _glum(case: Case) -> Peer:
    from glum import GeneralizedLinearRegressor

    family = {"log_loss": "binomial", "squared_error": "normal", "poisson": "poisson"}[case.loss]
    settings = {"family": family, "alpha": case.l2 / len(case.y), "gradient_tol": 1e-12}
    make = partial(GeneralizedLinearRegressor, **settings)
    return Peer("glum", _fitting(lambda rung: make(max_iter=rung), case.X, case.y))


def _one_vs_rest(case: Case, threads: int, dual: bool) -> Peer:
    X = case.X.astype(float)  # once, and not for each label

    def fit(tol: float) -> Weights:
        settings = {"C": 1 / case.l2, "solver": "liblinear", "dual": dual, "max_iter": 1000}
        jobs = (delayed(LogisticRegression(tol=tol, **settings).fit)(X, y) for y in case.y.T)
        models = Parallel(threads, prefer="threads")(jobs)
        return np.vstack([m.coef_ for m in models]), np.hstack([m.intercept_ for m in models])

    ladder = TOLERANCES if dual else TOLERANCES[3:]
    return Peer(f"LIBLINEAR {'dual' if dual else 'primal'}", fit, ladder, True)


# The race.


def cheapest_rung(peer: Peer, case: Case, optimum: float, limit: float) -> tuple[Any, float]:
    """Return the lowest rung that reaches the target and its time, or None and the time lost."""
    missed, reached, place, best = -1, None, 0, math.inf
    while True:
        seconds, weights = timed(partial(peer.fit, peer.ladder[place]))
        if case.objective(weights, peer.penalises_intercept) <= optimum * (1 + TARGET):
            reached, best = place, seconds
        else:
            missed = place
            is_over = (seconds > limit and place > 0) or seconds > 3 * limit  # the first warms up
            if reached is None and (is_over or place == len(peer.ladder) - 1):
                return None, seconds
        if reached == missed + 1:
            return peer.ladder[reached], best
        place = min(place + 3, len(peer.ladder) - 1) if reached is None else (missed + reached) // 2


def compare(report: Report, case: Case, threads: int) -> None:
    """Add a row that sets our fit against the fastest peer."""
    ours = partial(case.ours(threads).fit, case.X, case.y)
    ours()
    seconds = timed(ours).seconds
    limit = max(min(CUT_OFF * seconds, LONGEST_RUN), 3 * seconds)
    optimum = cache(partial(case.optimum, threads=threads))
    calls, least_lost = {OURS: ours}, math.inf
    for peer in peers(case, threads):
        rung, seconds = cheapest_rung(peer, case, optimum(peer.penalises_intercept), limit)
        if rung is None:
            least_lost = min(least_lost, seconds)
        elif len(calls) == 1 or seconds < 1.5 * limit:
            calls[peer.name], limit = partial(peer.fit, rung), min(limit, seconds)
    _add_row(report, case, race(calls, budget=1.0), least_lost)


def _add_row(report: Report, case: Case, runs: dict[str, Any], least_lost: float) -> None:
    seconds, model = runs[OURS]
    peer = fastest_peer(runs) if len(runs) > 1 else "> all cut off"
    theirs = runs[peer].seconds if len(runs) > 1 else least_lost
    cells = f"{case.l2:g}", model.n_iter_, 1e3 * seconds, peer, 1e3 * theirs
    report.add(case.name, *cells, Ratio(theirs / seconds))


# Generated inputs.


def words(rng: np.random.Generator, n_rows: int, n_columns: int, length: int) -> Any:
    """Return TF-IDF rows of documents about 30 topics, whose words follow Zipf's law."""
    rows = np.repeat(np.arange(n_rows), 1 + rng.geometric(1 / length, n_rows))
    ranks = (10 * (n_columns / 10 + 1) ** rng.random(len(rows)) - 10).astype(int)
    shift = rng.integers(30, size=n_rows)[rows] * 97 * (rng.random(len(rows)) < 0.2)
    columns = rng.permutation(n_columns)[(ranks + shift) % n_columns]
    X = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(n_rows, n_columns))
    X.data = (1 + np.log(X.data)) * np.log(n_rows / np.bincount(X.indices)[X.indices])
    return normalize(X)


def one_hot(rng: np.random.Generator, n_rows: int, sizes: Sequence[int]) -> Any:
    levels = (np.array(sizes) * rng.random((n_rows, len(sizes))) ** 3).astype(int)
    return OneHotEncoder().fit_transform(levels)


def numbers(rng: np.random.Generator, n_rows: int, n_columns: int, kind: str) -> Any:
    X = rng.normal(size=(n_rows, n_columns))
    if kind != "independent":
        X += rng.normal(size=(n_rows, 5)) @ rng.normal(size=(5, n_columns))
        X /= X.std(axis=0)
    if kind == "unscaled":
        X = (X + rng.uniform(0, 3, n_columns)) * 10 ** rng.uniform(-1, 3, n_columns)
    return X


def labelled(rng: np.random.Generator, name: str, X: Any, loss: str = "log_loss") -> Case:
    """Return a case whose target depends linearly on X, through noise."""
    scale = 1 if sparse.issparse(X) else X.std(axis=0)[:, np.newaxis]
    signal = X @ (rng.normal(size=(X.shape[1], 8 if loss == "multinomial" else 1)) / scale)
    signal = (signal - signal.mean(axis=0)) / signal.std(axis=0)
    if loss == "multinomial":
        return Case(name, X, np.argmax(2 * signal + rng.gumbel(size=signal.shape), axis=1))
    if loss == "poisson":
        return Case(name, X, rng.poisson(np.exp(signal[:, 0] / 2)).astype(float), loss)
    y = 3 * signal[:, 0] + rng.logistic(size=len(signal))
    return Case(name, X, y if loss == "squared_error" else (y > 1).astype(int), loss)


def real_case(data: Any) -> Case:
    """Return a real set as numbers that every peer takes: gaps imputed, categories one-hot."""
    X = data.X_train
    if hasattr(X, "columns"):
        categories = OneHotEncoder(), make_column_selector(dtype_include="category")
        X = make_column_transformer(categories, remainder=SimpleImputer()).fit_transform(X)
    X = sparse.csr_matrix(X) if sparse.issparse(X) else np.ascontiguousarray(X)
    loss = {"regression": "squared_error", "count": "poisson"}.get(data.task, "log_loss")
    return Case(data.name, X, data.y_train, loss)


def _sparse_cases(options: Options) -> Iterator[Case]:
    makers = {
        "long texts 50k x 50k": lambda rng: words(rng, 50_000, 50_000, 100),
        "short texts 100k x 20k": lambda rng: words(rng, 100_000, 20_000, 15),
        "one-hot 50k x 12": lambda rng: one_hot(rng, 50_000, [3, 10, 30, 100, 1000, 5000] * 2),
    }
    for name in filter(options.wants, makers):
        rng = np.random.default_rng(options.seed)
        yield labelled(rng, name, makers[name](rng))
    yield from map(real_case, options.real(["imdb", "amazon_access"]))


def _dense_cases(options: Options) -> Iterator[Case]:
    for n_rows, n_columns, kind, loss in [
        (1000, 10, "independent", "log_loss"),
        (10_000, 100, "correlated", "log_loss"),
        (20_000, 800, "independent", "log_loss"),
        (1_000_000, 10, "independent", "log_loss"),
        (200_000, 50, "unscaled", "log_loss"),
        (30_000, 40, "correlated", "multinomial"),
        (200_000, 50, "correlated", "squared_error"),
        (100_000, 30, "unscaled", "poisson"),
    ]:
        if options.wants(name := f"{n_rows:,} x {n_columns} {kind} {loss}"):
            rng = np.random.default_rng(options.seed)
            yield labelled(rng, name, numbers(rng, n_rows, n_columns, kind), loss)
    yield from map(real_case, options.real(["credit", "letter", "uci_protein"]))


# The suites.


def sparse_suite(options: Options) -> None:
    report = Report("Sparse text and one-hot data, log loss", *HEADINGS)
    for case in _sparse_cases(options):
        for l2 in PENALTIES:
            compare(report, replace(case, l2=l2), options.threads)
    report.summarise()


def other_sparse_suite(options: Options) -> None:
    report = Report("Sparse text, other losses", *HEADINGS)
    for loss in ("hinge", "multinomial"):
        if options.wants(name := f"texts 30k x 20k {loss}"):
            rng = np.random.default_rng(options.seed)
            compare(
                report, labelled(rng, name, words(rng, 30_000, 20_000, 50), loss), options.threads
            )
    for data in options.real(["newsgroups"]):
        compare(report, real_case(data), options.threads)
    report.summarise()


def dense_suite(options: Options) -> None:
    report = Report("Dense data", *HEADINGS)
    for case in _dense_cases(options):
        compare(report, case, options.threads)
    report.summarise()


def labels_suite(options: Options) -> None:
    """The peer's tolerance is chosen on a few labels, on the sum of their objectives."""
    report, threads = Report("Many labels, against one-vs-rest", *HEADINGS), options.threads
    cases = list(map(real_case, options.real(["reuters", "goemotions", "bibtex", "delicious"])))
    if options.wants(name := "texts 10k x 10k, 64 labels"):
        rng = np.random.default_rng(options.seed)
        X = words(rng, 10_000, 10_000, 50)
        noisy = X @ rng.normal(0, 3, (10_000, 64)) + rng.logistic(size=(10_000, 64))
        cases.insert(0, Case(name, X, (noisy - noisy.mean(axis=0) > np.linspace(3, 9, 64)) * 1))
    for case in cases:
        few = replace(case, y=case.y[:, :: max(1, case.y.shape[1] // 12)])
        optimum, found = few.optimum(True, threads), {}
        for dual in (True, False):
            rung, seconds = cheapest_rung(
                _one_vs_rest(few, threads, dual), few, optimum, LONGEST_RUN
            )
            found[math.inf if rung is None else seconds] = dual, rung or TOLERANCES[-1]
        dual, rung = found[min(found)]
        peer = _one_vs_rest(case, threads, dual)
        calls = {
            OURS: partial(case.ours(threads).fit, case.X, case.y),
            peer.name: partial(peer.fit, rung),
        }
        _add_row(report, case, race(calls), math.inf)
    report.summarise()


def search_suite(options: Options) -> None:
    """The peer keeps its default tolerance and iteration limit, though they miss the target."""
    headings = "case", "ours, s", "GridSearchCV, s", "our log loss", "its log loss", "speed-up"
    report, path = Report("A search over 10 values and 5 folds", *headings), np.logspace(2, -2, 10)
    makers = {
        "texts 20k x 20k": lambda rng: words(rng, 20_000, 20_000, 60),
        "correlated 50k x 50": lambda rng: numbers(rng, 50_000, 50, "correlated"),
    }
    rng, threads = np.random.default_rng(options.seed), options.threads
    cases = [labelled(rng, name, makers[name](rng)) for name in filter(options.wants, makers)]
    for case in [*cases, *map(real_case, options.real(["amazon_access"]))]:
        ours = SDCAClassifierCV(l2_regularizations=path, n_jobs=threads, random_state=0)
        grid = GridSearchCV(
            LogisticRegression(), {"C": 1 / path}, scoring="neg_log_loss", n_jobs=threads
        )
        grid.fit(case.X[:200], case.y[:200])  # starts its workers
        runs = race(
            {OURS: partial(ours.fit, case.X, case.y), "grid": partial(grid.fit, case.X, case.y)}
        )
        times = runs[OURS].seconds, runs["grid"].seconds
        losses = -float(ours.scores_.mean(axis=0).max()), -float(grid.best_score_)
        report.add(case.name, *times, *losses, Ratio(times[1] / times[0]))
    report.summarise()


def _memory_case(name: str, seed: int) -> Case:
    rng = np.random.default_rng(seed)
    X = (
        words(rng, 100_000, 100_000, 100)
        if "texts" in name
        else numbers(rng, 500_000, 50, "unscaled")
    )
    return labelled(rng, name, X)


def _prepare_fit(name: str, seed: int, threads: int) -> Callable[[], Any]:
    case = _memory_case(name, seed)
    case.ours(threads).fit(case.X[:500], case.y[:500])
    return partial(case.ours(threads).fit, case.X, case.y)


def memory_suite(options: Options) -> None:
    report = Report("Memory beyond X during a fit", "case", "X, MB", "extra, MB", "bytes per row")
    for name in filter(options.wants, ["texts 100k x 100k", "unscaled 500k x 50"]):
        X = _memory_case(name, options.seed).X
        size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
        extra = extra_memory(_prepare_fit, name, options.seed, options.threads)
        report.add(name, size / 1e6, extra / 1e6, extra / X.shape[0])


SUITES = {
    "sparse": sparse_suite,
    "losses": other_sparse_suite,
    "dense": dense_suite,
    "labels": labels_suite,
    "search": search_suite,
    "memory": memory_suite,
}
