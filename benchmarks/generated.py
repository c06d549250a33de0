"""Generated inputs for the tree suites, each as a split like those of the real sets."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize


class Data(NamedTuple):
    """Training and test rows."""

    name: str
    task: str
    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any


def numeric(n_rows: int, n_columns: int, seed: int, n_classes: int = 2) -> Data:
    """Continuous columns, some skewed, with smooth effects and interactions that fade."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((_with_test_rows(n_rows), n_columns), dtype=np.float32)
    scores = np.column_stack([_signal(X, generator) for _ in range(n_classes)])
    X[:, ::4] = np.exp(X[:, ::4])
    name = f"{_count(n_rows)} x {n_columns}" + (f", {n_classes} classes" if n_classes > 2 else "")
    return _split(name, X, scores, n_rows, generator)


def one_hot(n_rows: int, seed: int) -> Data:
    """Ten continuous columns, and three categoricals spread over 64 dense columns."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((_with_test_rows(n_rows), 10), dtype=np.float32)
    score, blocks = _signal(X, generator), [X]
    for n_levels in (4, 20, 40):
        levels = _zipf(generator, n_levels, len(X))
        score += generator.normal(size=n_levels)[levels]
        blocks.append(np.eye(n_levels, dtype=np.float32)[levels])
    return _split(f"one-hot {_count(n_rows)} x 74", np.hstack(blocks), score, n_rows, generator)


def frame(n_rows: int, seed: int) -> Data:
    """Twelve numeric columns with gaps, and categoricals of 3 to 5,000 levels."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((_with_test_rows(n_rows), 12))
    score = _signal(X, generator)
    X[generator.random(X.shape) < 0.1] = np.nan
    table = pd.DataFrame(X, columns=[f"x{j}" for j in range(12)])
    for n_levels in (3, 8, 25, 200, 5000):
        levels = _zipf(generator, n_levels, len(X))
        score += 0.6 * generator.normal(size=n_levels)[levels]
        table[f"of {n_levels}"] = pd.Categorical(levels)
    return _split(f"frame {_count(n_rows)} x 17", table, score, n_rows, generator)


def text(n_rows: int, n_words: int, seed: int, n_labels: int = 1) -> Data:
    """Rows of 60 draws from a Zipf vocabulary: of unit length, or 0/1 with several rare labels."""
    generator = np.random.default_rng(seed)
    total = _with_test_rows(n_rows)
    rows, words = np.arange(total).repeat(60), _zipf(generator, n_words, 60 * total)
    counts = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, words)), (total, n_words))
    X = normalize(counts.log1p()) if n_labels == 1 else counts.sign()
    effects = (
        generator.standard_t(2, (n_words, n_labels)) / np.arange(3, n_words + 3)[:, None] ** 0.3
    )
    scores = X @ effects
    scores = 3 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    name = f"text {_count(n_rows)} x {_count(n_words)}"
    if n_labels == 1:
        return _split(name, X, scores[:, 0], n_rows, generator)
    y = (scores + generator.logistic(size=scores.shape) > 6).astype(np.int8)
    name = f"{name}, {n_labels} labels"
    return Data(name, "multilabel", X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def _signal(X: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    a, b, c, d, e = X[:, generator.permutation(X.shape[1])[:5]].T
    slopes = generator.normal(size=X.shape[1]) / np.sqrt(2 + np.arange(X.shape[1]))
    return a * b + np.sin(2 * c) + np.abs(d) * (e > 0) + X @ (0.5 * slopes).astype(X.dtype)


def _zipf(generator: np.random.Generator, n_levels: int, size: int) -> np.ndarray:
    shares = 1 / (np.arange(n_levels) + 3.0)
    return generator.choice(n_levels, size, p=shares / shares.sum())


def _split(
    name: str, X: Any, scores: np.ndarray, n_rows: int, generator: np.random.Generator
) -> Data:
    """Draw a class from each row's scores; one score stands for the second of two classes."""
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    y = (scores + generator.gumbel(size=scores.shape)).argmax(axis=1)
    task = "binary" if scores.shape[1] == 2 else "multiclass"
    return Data(name, task, X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def _with_test_rows(n_rows: int) -> int:
    return n_rows + min(max(n_rows // 4, 20_000), 100_000)


def _count(number: int) -> str:
    return f"{number // 10**6}M" if number >= 10**6 else f"{number // 1000}k"
