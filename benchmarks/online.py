"""The online estimators and the optimizers, beside SGDClassifier and Vowpal Wabbit."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from headwood import OnlineClassifier
from headwood.optimizers import FTRL, SGD, Adam

from .harness import OURS, Options, Ratio, Report, extra_memory, race, timed

BINARY_SETS = ("flights", "credit", "adult", "amazon_access", "ad_clicks", "imdb")
HASHED_CASES = ((18, 80), (20, 40), (22, 40), (24, 80))  # bits, and non-zeros per row
HASHED_ENTRIES = 8_000_000
ADAM_SIZE = 10_000_000
STREAM_ROWS = 100_000_000
CHUNK_ROWS = 100_000


def hashed_rows(n_rows: int, n_entries: int, bits: int, seed: int) -> tuple[csr_array, np.ndarray]:
    """Return rows of Zipf tokens, with a quarter of rare crosses, hashed into 2**bits columns."""
    generator = np.random.default_rng(seed)
    shape, vocabulary = (n_rows, n_entries), 100_000
    tokens = (vocabulary ** generator.random(shape)).astype(np.intp) - 1
    is_rare = generator.random(shape) < 0.25
    effects = generator.normal(size=vocabulary)[tokens] * ~is_rare
    y = generator.random(n_rows) < expit(2 * (effects - effects.mean()).sum(1) / n_entries**0.5)
    hashes = generator.integers(2**bits, size=vocabulary)[tokens]
    indices = np.where(is_rare, generator.integers(2**bits, size=shape), hashes).astype(np.int32)
    pointer = np.arange(n_rows + 1, dtype=np.int32) * n_entries
    X = csr_array((np.ones(indices.size, np.float32), indices.ravel(), pointer), (n_rows, 2**bits))
    X.sum_duplicates()
    return X, y.astype(np.int64)


def wabbit_lines(X: csr_array, y: np.ndarray) -> Iterator[str]:
    """Write rows as Vowpal Wabbit reads them. It takes numeric names as they are, unhashed."""
    for label, (start, stop) in zip(y.tolist(), pairwise(X.indptr.tolist()), strict=True):
        entries = zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True)
        cells = " ".join(f"{j}" if value == 1 else f"{j}:{value:.7g}" for j, value in entries)
        yield f"{2 * label - 1} | {cells}\n"


def run_wabbit(arguments: str) -> None:
    """Run Vowpal Wabbit over its input, at its defaults but for the logistic loss."""
    from vowpalwabbit import Workspace

    workspace = Workspace(f"--quiet --loss_function logistic {arguments}")
    workspace.run_parser()
    workspace.finish()


@contextmanager
def wabbit_file(X: csr_array, y: np.ndarray) -> Iterator[Path]:
    """Hold the rows in a temporary text file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        with path.open("w") as file:
            file.writelines(wabbit_lines(X, y))
        yield path


def hashed_pass(options: Options) -> None:
    """One unshuffled pass. SGDClassifier has no penalty, and the better of its two precisions."""
    report = Report(
        "One pass over hashed rows, in ns per non-zero",
        *("case", "default", "FTRL", "SGDClassifier", "VW from cache"),
        *("speed-up on SGDClassifier", "speed-up on VW"),
    )
    for bits, n_entries in HASHED_CASES:
        if options.wants(case := f"2^{bits} columns, {n_entries} per row"):
            X, y = hashed_rows(HASHED_ENTRIES // n_entries, n_entries, bits, options.seed)
            costs = {name: run.seconds / X.nnz * 1e9 for name, run in _race_pass(X, y).items()}
            ours, plain, wabbit = costs[OURS], min(costs["SGD 32"], costs["SGD 64"]), costs["VW"]
            ratios = Ratio(plain / ours), Ratio(wabbit / ours)
            report.add(case, ours, costs["FTRL"], plain, wabbit, *ratios)
    report.summarise()


def _race_pass(X: csr_array, y: np.ndarray) -> dict[str, Any]:
    wide, bits = X.astype(np.float64), X.shape[1].bit_length() - 1
    once = {"max_iter": 1, "shuffle": False}
    plain = SGDClassifier("log_loss", penalty=None, tol=None, **once)
    with wabbit_file(X, y) as path:
        cached = f"-b {bits} --cache_file {path}.cache"
        run_wabbit(f"{cached} -d {path}")
        runs = race(
            {
                OURS: lambda: OnlineClassifier(**once).fit(X, y).n_iter_,
                "SGD 32": lambda: plain.fit(X, y),
                "SGD 64": lambda: plain.fit(wide, y),
            }
        )
        runs["VW"] = race({OURS: lambda: run_wabbit(cached)}, budget=1.5)[OURS]
    sparse = OnlineClassifier(optimizer=FTRL(l1_regularization=1.0), **once)
    return runs | {"FTRL": race({OURS: lambda: clone(sparse).fit(X, y).n_iter_}, budget=0.5)[OURS]}


def as_matrices(data: Any) -> tuple[csr_array, csr_array]:
    """Give every contender the same numbers: one-hot levels, medians in gaps, and no scaling."""
    parts = data.X_train, data.X_test
    if not issparse(data.X_train):
        medians = data.X_train.median(numeric_only=True)
        levels = OneHotEncoder(handle_unknown="ignore")
        encoder = make_column_transformer(
            (levels, make_column_selector(dtype_include="category")), remainder="passthrough"
        ).fit(data.X_train)
        parts = (encoder.transform(part.fillna(medians)) for part in parts)
    train, test = (csr_array(part, dtype=np.float64) for part in parts)
    return train, test


def wabbit_probabilities(train: csr_array, y: np.ndarray, test: csr_array) -> np.ndarray:
    """Predict after one pass, with a table large enough that columns do not collide."""
    bits = max(18, train.shape[1].bit_length() + 1)
    with wabbit_file(train, y) as path, wabbit_file(test, np.ones(test.shape[0], int)) as unseen:
        run_wabbit(f"-b {bits} -d {path} -f {path}.model")
        run_wabbit(f"-t -i {path}.model -d {unseen} -p {path}.scores")
        return expit(np.loadtxt(f"{path}.scores"))


def one_pass_loss(options: Options) -> None:
    """Test log loss at each library's defaults. SGDClassifier also gets its better scaler."""
    report = Report(
        "Test log loss after one pass",
        *("set", OURS, "SGDClassifier", "SGDClassifier, scaled", "VW", "ours over VW"),
    )
    for data in options.real(BINARY_SETS):
        (train, test), y = as_matrices(data), data.y_train
        plain = SGDClassifier("log_loss", max_iter=1, tol=None, random_state=options.seed)
        scalers = (MaxAbsScaler().fit(train), StandardScaler(with_mean=False).fit(train))
        scaled = [(scaler.transform(train), scaler.transform(test)) for scaler in scalers]
        unscaled, *rescaled = (
            log_loss(data.y_test, plain.fit(seen, y).predict_proba(unseen))
            for seen, unseen in [(train, test), *scaled]
        )
        model = OnlineClassifier(max_iter=1, random_state=options.seed).fit(train, y)
        ours = log_loss(data.y_test, model.predict_proba(test))
        wabbit = log_loss(data.y_test, wabbit_probabilities(train, y, test))
        losses = (f"{loss:.5f}" for loss in (ours, unscaled, min(rescaled), wabbit))
        report.add(data.name, *losses, Ratio(ours / wabbit))
    report.summarise()


def one_row(options: Options) -> None:
    """The median cost of `partial_fit` on one sparse row."""
    report = Report("One-row partial_fit, in microseconds", "columns", OURS, "SGDClassifier")
    for bits in (10, 24):
        X, y = hashed_rows(3000, 40, bits, options.seed)
        rows = [(X[i : i + 1], y[i : i + 1]) for i in range(len(y))]
        ours = _median_call(OnlineClassifier(), rows)
        report.add(f"2^{bits}", ours, _median_call(SGDClassifier("log_loss"), rows[:20]))


def _median_call(model: Any, rows: list[tuple[csr_array, np.ndarray]]) -> float:
    model.partial_fit(*rows[0], classes=[0, 1])
    return 1e6 * float(np.median([timed(lambda r=r: model.partial_fit(*r)).seconds for r in rows]))


def adam_step(options: Options) -> None:
    """Adam reads four arrays and writes three. Two yardsticks are scaled to those seven streams.

    One is NumPy's in-place addition, which has three, on one thread. The other is our own momentum
    step, which has five and next to no arithmetic, on the same threads as Adam.
    """
    report = Report(
        f"A dense Adam step on {ADAM_SIZE:,} float32, in ms",
        *("threads", "Adam", "traffic alone", "Adam over traffic"),
    )
    weights, gradient = np.random.default_rng(options.seed).random((2, ADAM_SIZE), np.float32)
    for n_jobs in sorted({1, options.threads}):
        calls = {
            OURS: _stepper(Adam(), weights, gradient, n_jobs),
            "momentum": _stepper(SGD(momentum=0.9), weights, gradient, n_jobs),
            "addition": lambda: np.add(weights, gradient, out=weights),
        }
        best = {name: 1e3 * min(timed(c).seconds for _ in range(15)) for name, c in calls.items()}
        traffic = 7 * min(best["momentum"] / 5, best["addition"] / 3)
        report.add(n_jobs, best[OURS], traffic, best[OURS] / traffic)


def _stepper(optimizer: Any, weights: Any, gradient: Any, n_jobs: int) -> Callable[[], None]:
    state = optimizer.init(weights)
    return lambda: optimizer.update(weights, gradient, state, n_jobs=n_jobs)


def prepare_stream(n_rows: int, chunk_rows: int, seed: int) -> Callable[[], None]:
    """Return a call that streams rows, each chunk shifted to other columns, into a fresh model."""
    X, y = hashed_rows(chunk_rows, 8, 19, seed)

    def stream() -> None:
        model = OnlineClassifier(shuffle=False)
        shifts = np.random.default_rng(seed).integers(2**19, size=n_rows // chunk_rows)
        for shift in shifts.tolist():
            chunk = csr_array((X.data, X.indices + shift, X.indptr), (chunk_rows, 2**20))
            model.partial_fit(chunk, y, classes=[0, 1])

    return stream


def stream_memory(options: Options) -> None:
    """The peak memory that a stream adds, at two lengths."""
    report = Report("Memory over a stream into 2^20 columns", "rows", "peak MB")
    for n_rows in (STREAM_ROWS // 100, STREAM_ROWS):
        peak = extra_memory(prepare_stream, n_rows, CHUNK_ROWS, options.seed)
        report.add(f"{n_rows:,}", peak / 1e6)


SUITES = {
    "pass": hashed_pass,
    "loss": one_pass_loss,
    "row": one_row,
    "adam": adam_step,
    "memory": stream_memory,
}
