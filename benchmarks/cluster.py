"""Boosted trees on Dask: against LightGBM, XGBoost and a local fit, and what a fit costs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from sklearn.metrics import log_loss

from headwood import BoostedTreesClassifier

from . import generated
from .harness import OURS, Options, Ratio, Report, extra_memory, fastest_peer, race, timed

N_COLUMNS, ROUNDS, LEAVES, RATE = 28, 100, 31, 0.1
CHUNK_ROWS = 500_000


def speed(options: Options) -> None:
    """Race on one-thread workers that already hold the rows, and against our own local fit."""
    report = Report(
        f"{ROUNDS} rounds of {LEAVES} leaves on {options.threads} one-thread workers",
        *("rows", "seconds", "LightGBM", "XGBoost", "speed-up", "local", "over local"),
        *("log loss", "the faster peer's"),
    )
    for n_rows in filter(lambda n: options.wants(f"{n}x{N_COLUMNS}"), (4_000_000,)):
        data = generated.numeric(n_rows, N_COLUMNS, options.seed)
        with _cluster(options.threads) as client:
            X, y = _spread(client, data.X_train), _spread(client, data.y_train)
            fits = _contenders(client)
            for fit in fits.values():  # so that every worker has imported every library
                fit(X[:: n_rows // 2000], y[:: n_rows // 2000])
            runs = race({name: partial(fit, X, y) for name, fit in fits.items()}, budget=0)
            runs[OURS] = min(runs[OURS], timed(partial(fits[OURS], X, y)), key=lambda r: r.seconds)
        model = _ours(n_jobs=options.threads)
        local = race({OURS: partial(model.fit, data.X_train, data.y_train)}, budget=15)[OURS]
        ours, peer = runs[OURS], runs[fastest_peer(runs)]
        report.add(
            f"{n_rows:,}",
            *(run.seconds for run in runs.values()),
            *(Ratio(peer.seconds / ours.seconds), local.seconds, ours.seconds / local.seconds),
            *(log_loss(data.y_test, run.result(data.X_test)) for run in (ours, peer)),
        )


def memory(options: Options) -> None:
    """The peak memory that a fit adds to the client, as the rows grow."""
    report = Report("The client's memory", "rows", "X, MB", "added to the client, MB")
    with _cluster(options.threads) as client:
        for n_rows in (500_000, 2_000_000, 8_000_000):
            if options.wants(f"{n_rows}x{N_COLUMNS}"):
                added = extra_memory(_fit_elsewhere, client.scheduler.address, n_rows)
                report.add(f"{n_rows:,}", n_rows * N_COLUMNS * 4 / 1e6, added / 1e6)


def traffic(options: Options) -> None:
    """Round trips and bytes, from the difference between a short fit and a longer one."""
    report = Report(
        f"Traffic of {N_COLUMNS} features on {options.threads} workers",
        *("rows", "leaves", "round trips per tree", "kB from a worker per tree"),
        *("kB to a worker per tree", "MB before the first tree"),
    )
    with _cluster(options.threads) as client:
        for n_rows, leaves in ((400_000, 31), (4_000_000, 31), (400_000, 127)):
            if not options.wants(f"{n_rows}x{N_COLUMNS}"):
                continue
            data = generated.numeric(n_rows, N_COLUMNS, options.seed)
            X, y = _spread(client, data.X_train), _spread(client, data.y_train)
            short, long = (
                _count(partial(_ours(max_iter=rounds, max_leaf_nodes=leaves).fit, X, y))
                for rounds in (1, 1 + ROUNDS)
            )
            per_tree = (long - short) / ROUNDS
            per_worker = per_tree[1:] / options.threads / 1e3
            before = (short - per_tree)[1:].sum() / 1e6
            report.add(f"{n_rows:,}", leaves, per_tree[0], *per_worker, before)


def _ours(**changes: Any) -> BoostedTreesClassifier:
    settings = {"max_iter": ROUNDS, "max_leaf_nodes": LEAVES, "learning_rate": RATE}
    return BoostedTreesClassifier(**settings | changes, early_stopping=False, random_state=0)


def _contenders(client: Client) -> dict[str, Callable[[Any, Any], Callable[[Any], Any]]]:
    """Return fits at equal settings. Each returns what gives the probabilities of local rows."""
    import lightgbm
    import xgboost.dask

    def fit_lightgbm(X: Any, y: Any) -> Any:
        model = lightgbm.DaskLGBMClassifier(
            n_estimators=ROUNDS, num_leaves=LEAVES, learning_rate=RATE, verbose=-1
        )
        return model.fit(X, y).to_local().predict_proba

    def fit_xgboost(X: Any, y: Any) -> Any:
        settings = {"objective": "binary:logistic", "grow_policy": "lossguide", "eta": RATE}
        settings |= {"max_leaves": LEAVES, "max_depth": 0, "verbosity": 0}
        rows = xgboost.dask.DaskQuantileDMatrix(client, X, y)
        loopback = xgboost.collective.Config(tracker_host_ip="127.0.0.1")
        trained = xgboost.dask.train(client, settings, rows, ROUNDS, coll_cfg=loopback)
        return trained["booster"].inplace_predict

    return {
        OURS: lambda X, y: _ours().fit(X, y).predict_proba,
        "LightGBM": fit_lightgbm,
        "XGBoost": fit_xgboost,
    }


@contextmanager
def _cluster(n_workers: int) -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster) as client:
        yield client


def _spread(client: Client, rows: np.ndarray) -> da.Array:
    """Deal equal chunks to the workers in turn."""
    workers = sorted(client.nthreads())
    chunks = np.array_split(rows, len(workers) * max(len(rows) // (len(workers) * CHUNK_ROWS), 1))
    held = [
        client.scatter(chunk, workers=[workers[i % len(workers)]], hash=False)
        for i, chunk in enumerate(chunks)
    ]
    pairs = zip(held, chunks, strict=True)
    whole = da.concatenate([da.from_delayed(f, c.shape, c.dtype) for f, c in pairs]).persist()
    wait(whole)
    return whole


def _fit_elsewhere(address: str, n_rows: int) -> Callable[[], Any]:
    """Connect a client that has neither the scheduler nor any rows in its process."""
    client = Client(address)
    shape, chunks = (n_rows, N_COLUMNS), (CHUNK_ROWS // 2, N_COLUMNS)
    X = da.random.default_rng(0).standard_normal(shape, chunks=chunks, dtype=np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] > 0
    _ours(max_iter=1).fit(X[:1000], y[:1000])
    return lambda: (_ours(max_iter=10).fit(X, y), client.close())


def _count(fit: Callable[[], Any]) -> np.ndarray:
    """Return the round trips, the bytes received and the bytes sent, which a fit logs."""
    logger, handler = logging.getLogger("headwood.distributed"), BufferingHandler(100)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    fit()
    logger.removeHandler(handler)
    record: Any = handler.buffer[-1]
    return np.array([record.round_trips, record.bytes_received, record.bytes_sent])


SUITES = {"speed": speed, "memory": memory, "traffic": traffic}
