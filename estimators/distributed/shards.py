"""An engine's objects on the workers: one for each worker's partitions, called all at once."""

import asyncio
import pickle
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from distributed import Future, get_worker
from distributed.actor import ProxyRPC

from ..inputs import Labelled
from ..threads import count_threads
from ..typing import Array
from .cluster import PATIENCE, Cluster
from .reading import Dataset, count_weighted

MOST_LOSSES = 4  # in a row, during one call


class Part(NamedTuple):
    """A partition, and its `number` in the data set."""

    data: Labelled
    number: int


class Fresh(NamedTuple):
    """A reply that the shard keeps no hold on. It travels uncopied, and arrives as the array."""

    array: Array


class Shards:
    """Holds ``build(*parts, n_threads)`` on each worker that gets a part of the first data set.

    There is a list of `Part` for each data set. A shard keeps its number and its parts for good.
    If its worker is lost, it is built again on another one, `recover` is called with its number,
    and the call that failed is repeated for it alone. `recover` may use `call_one`, or raise
    something that its engine catches. The shards last as long as the block of `cluster`.

    Attributes
    ----------
    owners : list of ndarray
        For each data set, the shard of each part.
    """

    def __init__(
        self,
        cluster: Cluster,
        datasets: Sequence[Dataset],
        build: Callable[..., object],
        n_jobs: int | None,
        recover: Callable[[int], None],
    ) -> None:
        self.cluster, self.datasets, self.recover = cluster, datasets, recover
        self.traffic = cluster.traffic
        self._build = partial(_Host, cloudpickle.dumps(build), n_jobs)
        workers = list(cluster.workers())
        owners = _assign(datasets[0].lengths, cluster.homes(datasets[0].parts), workers)
        used, owners = np.unique(owners, return_inverse=True)
        self._addresses = [workers[i] for i in used]
        self.owners = [owners] + [
            _assign(data.lengths, cluster.homes(data.parts), self._addresses)
            for data in datasets[1:]
        ]
        self._hosts = [self._start(shard) for shard in range(len(used))]
        self._settle(range(len(used)))

    def __len__(self) -> int:
        return len(self._hosts)

    def call(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Return ``function(shard, *arguments)`` for every shard, in one round trip."""
        return self._exchange(dict.fromkeys(range(len(self)), _pack(function, arguments)))

    def call_each(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        """Do the same with a tuple of arguments for each shard."""
        return self._exchange({shard: _pack(function, own) for shard, own in enumerate(arguments)})

    def call_one(self, shard: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call one shard from within `recover`."""
        return self._exchange({shard: _pack(function, arguments)}, may_rebuild=False)[0]

    def _exchange(self, requests: dict[int, bytes], may_rebuild: bool = True) -> list[Any]:
        replies: dict[int, Any] = {}
        for _ in range(MOST_LOSSES + 1):
            waiting = {shard: data for shard, data in requests.items() if shard not in replies}
            replies |= self._round_trip(waiting)
            if not (lost := [shard for shard in requests if shard not in replies]):
                return [replies[shard] for shard in requests]
            if not may_rebuild:
                raise _LostAgainError
            self._rebuild(lost)
        raise _too_many_losses()

    def _round_trip(self, requests: dict[int, bytes]) -> dict[int, Any]:
        """Return the replies of the shards that are still there."""
        answers = self.cluster.client.sync(self._converse, requests)
        self.traffic.round_trips += 1
        self.traffic.bytes_sent += sum(map(len, requests.values()))
        replies = {}
        for shard, answer in answers.items():
            if answer["status"] != "OK":
                raise answer["exception"]
            reply = answer["result"]
            self.traffic.bytes_received += reply.nbytes if type(reply) is np.ndarray else len(reply)
            replies[shard] = reply if type(reply) is np.ndarray else pickle.loads(reply)
        return replies

    async def _converse(self, requests: dict[int, bytes]) -> dict[int, Any]:
        calls = {asyncio.ensure_future(self._ask(*item)): item[0] for item in requests.items()}
        while waiting := (await asyncio.wait(calls, timeout=PATIENCE))[1]:
            present = await self.cluster.client.nthreads()
            for call in waiting:
                if self._addresses[calls[call]] not in present:
                    call.cancel()
        finished = {shard: call.result() for call, shard in calls.items() if not call.cancelled()}
        return {shard: answer for shard, answer in finished.items() if answer is not None}

    async def _ask(self, shard: int, request: bytes) -> Any:
        """Send the message that an `Actor` would, whose own calls cannot be given up."""
        client, address = self.cluster.client, self._addresses[shard]
        is_direct = client.direct_to_workers is not False
        worker = client.rpc(address) if is_direct else ProxyRPC(client.scheduler, address)
        try:
            return await worker.actor_execute(
                actor=self._hosts[shard].key, function="run", args=[request]
            )
        except (OSError, KeyError):  # the worker is gone, or has dropped the actor
            return None

    def _rebuild(self, lost: Sequence[int]) -> None:
        for _ in range(MOST_LOSSES):
            gone = {self._addresses[shard] for shard in lost}
            self.cluster.release([self._hosts[shard] for shard in lost])
            for shard in lost:
                loads, workers = Counter(self._addresses), self.cluster.workers()
                self._addresses[shard] = min(workers, key=lambda w: (w in gone, loads[w]))
                self._hosts[shard] = self._start(shard)
            self._settle(lost)
            self.traffic.shards_rebuilt += len(lost)
            try:
                for shard in lost:
                    self.recover(shard)
            except _LostAgainError:
                continue
            return
        raise _too_many_losses()

    def _start(self, shard: int) -> Future[Any]:
        lists = []
        for data, owners in zip(self.datasets, self.owners, strict=True):
            own = np.flatnonzero(owners == shard).tolist()
            lists.append([[data.parts[i], i, int(data.lengths[i])] for i in own])
        address = self._addresses[shard]
        return self.cluster.submit(
            self._build, *lists, actor=True, workers=[address], allow_other_workers=True
        )

    def _settle(self, shards: Sequence[int]) -> None:
        """Wait for new shards, and note where the scheduler has put them."""
        hosts = [self._hosts[shard] for shard in shards]
        for host in hosts:
            try:
                self.cluster.wait([host])
            except RuntimeError as error:  # one that is lost already is rebuilt at its first call
                if "Actor was lost" not in str(error):
                    raise
        for shard, homes in zip(shards, self.cluster.homes(hosts), strict=True):
            self._addresses[shard] = next(iter(homes), self._addresses[shard])


class _Host:
    """The actor that holds a shard. Messages are pickled here, so that they can be counted."""

    def __init__(self, build: bytes, n_jobs: int | None, *lists: list[Any]) -> None:
        for data, number, n_rows in (entry for entries in lists for entry in entries):
            if count_weighted(data) != n_rows:
                raise RuntimeError(
                    f"Partition {number} was lost, and has other rows now that Dask has computed "
                    "it again. Give its random steps a seed."
                )
        n_threads = count_threads(n_jobs) if (n_jobs or 0) > 0 else get_worker().state.nthreads
        parts = [[Part(*entry[:2]) for entry in entries] for entries in lists]
        self.shard = pickle.loads(build)(*parts, n_threads)

    def run(self, request: bytes) -> bytes | Array:
        function, arguments = pickle.loads(request)
        reply = function(self.shard, *arguments)
        if type(reply) is Fresh:
            return reply.array
        return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)


class _LostAgainError(Exception):
    """A shard was lost while it was being recovered."""


def _too_many_losses() -> RuntimeError:
    return RuntimeError(
        f"The fit lost a Dask worker {MOST_LOSSES} times in a row. The workers may lack memory. If "
        "the client cannot reach them, start it with Client(..., direct_to_workers=False)."
    )


def _pack(function: Callable[..., Any], arguments: Sequence[Any]) -> bytes:
    return bytes(cloudpickle.dumps((function, arguments)))


def _assign(lengths: Array, homes: Sequence[Collection[str]], workers: Sequence[str]) -> Array:
    """Leave each part where it is, unless that overloads its worker: the slowest sets the pace."""
    owners, loads = np.full(len(lengths), -1), np.zeros(len(workers))
    fair, numbers = lengths.sum() / len(workers), {worker: i for i, worker in enumerate(workers)}
    longest_first = np.argsort(-lengths, kind="stable")
    for part in longest_first:
        for home in (numbers[worker] for worker in homes[part] if worker in numbers):
            if owners[part] < 0 and (not loads[home] or loads[home] + lengths[part] / 2 < fair):
                owners[part] = home
                loads[home] += lengths[part]
    for part in longest_first[owners[longest_first] < 0]:
        owners[part] = loads.argmin()
        loads[owners[part]] += lengths[part]
    return owners
