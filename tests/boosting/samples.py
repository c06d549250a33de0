"""Small generated problems for the tree tests."""

import numpy as np
import pandas as pd

FIXED = {"max_iter": 20, "early_stopping": False, "random_state": 0}


def smooth(n_rows=1000, n_columns=6, seed=0, noise=0.3):
    """Return X and a noisy function of its first four columns."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, n_columns))
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * (X[:, 3] > 0)
    return X, signal + noise * generator.normal(size=n_rows)


def mixed(n_rows=3000, seed=0):
    """Return columns that call for every kind of storage, and a target that depends on each."""
    generator = np.random.default_rng(seed)
    dense = generator.normal(size=(n_rows, 20))
    dense[generator.random(dense.shape) < 0.05] = np.nan
    one_hot = np.eye(30)[generator.integers(30, size=n_rows)]
    small = generator.integers(-1, 2, size=(n_rows, 6))
    rare = generator.normal(size=(n_rows, 60)) * (generator.random((n_rows, 60)) < 0.04)
    rare[generator.random(rare.shape) < 0.002] = np.nan
    X = np.hstack([dense, one_hot, small, rare])
    weights = np.random.default_rng(0).normal(size=X.shape[1]) * np.repeat([0.3, 2], [20, 96])
    return X, np.nan_to_num(X) @ weights + generator.normal(size=n_rows)


def frame(n_rows=2000, seed=0):
    """Return a table of strings, ids, dates and gaps, and a target."""
    generator = np.random.default_rng(seed)
    colour, shop = generator.integers(4, size=n_rows), generator.integers(150, size=n_rows)
    size, day = generator.normal(size=n_rows), generator.integers(300, size=n_rows)
    effects = np.random.default_rng(0).normal(size=150)
    y = 2.0 * (colour % 2) + effects[shop] + size + (day > 100) + generator.normal(size=n_rows) / 4
    X = pd.DataFrame(
        {
            "colour": np.array(["blue", "green", "red", "white"])[colour],
            "shop": [f"s{number}" for number in shop],
            "size": np.where(generator.random(n_rows) < 0.03, np.nan, size),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
        }
    )
    return X, y
