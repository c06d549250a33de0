"""One fit's hold on the current Dask cluster."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self

from dask.delayed import Delayed
from distributed import Future, get_client, wait

PATIENCE = 0.5  # seconds of silence after which the scheduler is asked who is still there
RESTART_SECONDS = 60  # for which a cluster without workers is given time to start one

logger = logging.getLogger("headwood.distributed")


@dataclass
class Traffic:
    """What has passed between the client and all the shards."""

    round_trips: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    shards_rebuilt: int = 0


class Cluster:
    """Runs tasks on the current client, and releases all their results when its block ends."""

    def __init__(self) -> None:
        try:
            self.client = get_client()
        except ValueError:
            raise ValueError(
                "Fitting on a Dask collection needs a distributed.Client. Start one with "
                "`client = distributed.Client()`, or pass X.compute()."
            ) from None
        self.traffic = Traffic()
        self._held: list[Future[Any]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A traceback keeps futures alive, so their release cannot be left to the collector.
        self.release(self._held)
        logger.info("%s", self.traffic, extra=asdict(self.traffic))

    def compute(self, blocks: Sequence[Delayed]) -> list[Future[Any]]:
        """Start on some lazy values, in one graph so that they share their common steps."""
        futures = list(self.client.compute(list(blocks), optimize_graph=False))
        self._held += futures
        return futures

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future[Any]:
        """Start one task."""
        self._held.append(self.client.submit(function, *arguments, pure=False, **options))
        return self._held[-1]

    def map(self, function: Callable[..., Any], *lists: Any, **shared: Any) -> list[Future[Any]]:
        """Start a task for each item of the lists."""
        futures = list(self.client.map(function, *map(list, lists), pure=False, **shared))
        self._held += futures
        return futures

    def collect(self, function: Callable[..., Any], *lists: Any, **shared: Any) -> list[Any]:
        """Do as `map`, but return the results and keep none on the cluster."""
        futures = self.map(function, *lists, **shared)
        self.wait(futures)
        results = list(self.client.gather(futures))
        self.release(futures)
        return results

    def wait(self, futures: Sequence[Future[Any]]) -> None:
        """Wait for tasks and raise their first error, or give up if no worker is left."""
        while not all(future.done() for future in futures):
            try:
                wait(futures, timeout=PATIENCE)
            except TimeoutError:
                self.workers()
        for future in futures:
            if future.status in ("error", "cancelled"):
                future.result()

    def workers(self) -> dict[str, int]:
        """Return each worker's number of threads, waiting a while if there is no worker."""
        if not (threads := self.client.nthreads()):
            with suppress(TimeoutError):
                self.client.wait_for_workers(1, timeout=RESTART_SECONDS)
            threads = self.client.nthreads()
        if not threads:
            raise RuntimeError(f"The Dask cluster has had no worker for {RESTART_SECONDS} seconds.")
        return dict(sorted(threads.items()))

    def homes(self, futures: Sequence[Future[Any]]) -> list[Collection[str]]:
        """Return the workers that hold each result."""
        holders = self.client.who_has(futures)
        return [holders.get(future.key, ()) for future in futures]

    def release(self, futures: Sequence[Future[Any]]) -> None:
        """Let the cluster forget some results, once no task that is still wanted needs them."""
        for future in futures:
            future.release()
