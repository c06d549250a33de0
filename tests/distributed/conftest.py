"""One cluster of two worker processes on loopback, shared by all the tests here."""

import logging

import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="session")
def cluster():
    # Otherwise a timer from one test's kill can retire the nanny while it mends the next test's.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "1 hour"})
    with (
        patience,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as started,
    ):
        yield started


@pytest.fixture
def client(cluster):
    """The current client, once any worker that an earlier test killed has been replaced."""
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected
