"""What SDCA and online fits send through a Dask cluster, and how close they come to local ones."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client
from sklearn.base import clone

from headwood import OnlineClassifier, SDCAClassifier

from . import generated
from .harness import Options, Report, timed

PARTITIONS = 2  # for each worker


def sdca(options: Options) -> None:
    """Fit to the optimum, with the rows in random order and sorted by label."""
    report = Report(
        f"SDCA on {options.threads} one-thread workers",
        *("case", "iterations", "local", "round trips", "per iteration"),
        *("kB per worker and iteration", "objective / local", "seconds", "local seconds"),
    )
    model = SDCAClassifier(random_state=0)
    for name, _, local, remote, traffic, seconds in _fits(model, options, with_labels=True):
        trips, size = _per(remote.n_iter_, traffic, options)
        ratio = f"{remote.objective_ / local.objective_:.5f}"
        counts = remote.n_iter_, local.n_iter_, traffic.round_trips
        report.add(name, *counts, trips, size, ratio, *seconds)


def online(options: Options) -> None:
    """Make five passes, with the rows in random order and sorted by label."""
    report = Report(
        f"Online learning on {options.threads} one-thread workers",
        *("case", "round trips per pass", "kB per worker and pass", "test loss", "local"),
        *("seconds", "local seconds"),
    )
    model = OnlineClassifier(l2_regularization=1.0, random_state=0)
    for name, data, local, remote, traffic, seconds in _fits(model, options, with_labels=False):
        losses = [one.evaluate(data.X_test, data.y_test)["loss"] for one in (remote, local)]
        rates = _per(remote.n_iter_, traffic, options)
        report.add(name, *rates, *(f"{loss:.4f}" for loss in losses), *seconds)


def _fits(model: Any, options: Options, with_labels: bool) -> Iterator[tuple[Any, ...]]:
    """Fit each case locally and on the cluster, where its rows already lie."""
    cases = {
        "dense": lambda: generated.numeric(1_000_000, 28, options.seed),
        "text": lambda: generated.text(200_000, 50_000, options.seed),
    }
    if with_labels:
        cases["tags"] = lambda: generated.text(40_000, 10_000, options.seed, n_labels=16)
    with _cluster(options.threads) as (client, log):
        clone(model).fit(_place(client, np.eye(64)), np.arange(64) % 2)  # workers import first
        for kind in filter(options.wants, cases):
            data = cases[kind]()
            X, y = data.X_train, data.y_train
            local = timed(partial(clone(model).set_params(n_jobs=options.threads).fit, X, y))
            orders = {"": np.arange(X.shape[0])}
            if y.ndim == 1:
                orders[", sorted by label"] = np.argsort(y, kind="stable")
            for suffix, order in orders.items():
                held = [_place(client, values[order]) for values in (X, y)]
                remote = timed(partial(clone(model).fit, *held))
                name, seconds = data.name + suffix, (remote.seconds, local.seconds)
                yield name, data, local.result, remote.result, log[-1], seconds


@contextmanager
def _cluster(n_workers: int) -> Iterator[tuple[Client, list[logging.LogRecord]]]:
    """Start workers on loopback, and collect the records of traffic that fits log."""
    logger, handler = logging.getLogger("headwood.distributed"), BufferingHandler(1000)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    with Client(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    ) as client:
        yield client, handler.buffer
    logger.removeHandler(handler)


def _place(client: Client, values: Any) -> da.Array:
    """Give each worker a run of neighbouring rows."""
    workers, chunks = sorted(client.nthreads()), []
    for i, rows in enumerate(np.array_split(np.arange(values.shape[0]), PARTITIONS * len(workers))):
        block = values[rows]
        [future] = client.scatter([block], workers=[workers[i // PARTITIONS]], hash=False)
        chunks.append(da.from_delayed(dask.delayed(future), block.shape, meta=block[:0]))
    return da.concatenate(chunks)


def _per(count: int, traffic: Any, options: Options) -> tuple[float, int]:
    size = (traffic.bytes_sent + traffic.bytes_received) / options.threads
    return traffic.round_trips / count, round(size / count / 1000)


SUITES = {"sdca": sdca, "online": online}
