"""Train on a folder of Parquet files with Dask, and predict without gathering the rows."""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from headwood import BoostedTreesClassifier


def write_month(folder: Path, month: int, n_rows: int = 20_000) -> None:
    """Make up a month of flights. Each month brings another airport."""
    rng = np.random.default_rng(month)
    airport, hour = rng.integers(40 + month, size=n_rows), rng.integers(24, size=n_rows)
    wind = rng.gamma(2, 5, n_rows)
    risk = np.sin(airport) + (hour > 16) + wind / 10 + rng.logistic(size=n_rows)
    flights = {
        "airport": [f"A{number}" for number in airport],
        "hour": hour,
        "wind": np.where(rng.random(n_rows) < 0.05, np.nan, wind),
        "status": np.where(risk > 2, "late", "on time"),
    }
    pd.DataFrame(flights).to_parquet(folder / f"month-{month}.parquet")


def main(folder: Path) -> None:
    for month in range(1, 7):
        write_month(folder, month)
    flights = dd.read_parquet(folder)
    X, y = flights.drop(columns="status"), flights["status"]

    model = BoostedTreesClassifier(max_iter=30, random_state=0).fit(X, y)
    print(f"{model.n_iter_} rounds on {X.npartitions} partitions")
    print(f"area under the ROC curve: {model.evaluate(X, y)['roc_auc']:.3f}")

    late = model.predict_proba(X)[:, 0]  # a Dask array, of which nothing is computed yet
    print(f"mean chance of a delay: {late.mean().compute():.3f}")

    flight = pd.DataFrame({"airport": ["A2"], "hour": [19], "wind": [25.0]})
    print(f"a windy evening at A2: {model.predict(flight)[0]}")  # the model is a local one


if __name__ == "__main__":  # worker processes import this file too
    # On a real cluster, this is Client("tcp://scheduler:8786").
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as scratch, Client(**local, local_directory=scratch):
        (data := Path(scratch, "flights")).mkdir()
        main(data)
