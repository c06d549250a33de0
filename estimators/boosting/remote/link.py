"""Steps that every shard runs on values of its own, and the log that rebuilds a lost shard."""

import weakref
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

from ...distributed.cluster import Cluster
from ...distributed.reading import Dataset
from ...distributed.shards import Part, Shards


class Name(NamedTuple):
    """Stands, in a step, for a value that each shard keeps."""

    number: int


TRAINING, VALIDATION, N_THREADS = Name(0), Name(1), Name(2)


class Held:
    """A name whose values the shards keep for as long as the client keeps this."""

    def __init__(self, name: Name) -> None:
        self.name = name


class Step(NamedTuple):
    """A call, whose first argument is a name. A shard with no such rows skips it and has None."""

    function: Callable[..., Any] | None  # None forgets the target
    arguments: tuple[Any, ...]
    target: Name | None = None


class Store:
    """A shard: its values by name."""

    def __init__(self, training: list[Part], *others: Any) -> None:
        *validation, n_threads = others
        self.values = {TRAINING: training, VALIDATION: [*validation, []][0], N_THREADS: n_threads}

    def run(self, steps: Sequence[Step]) -> Any:
        """Run steps in turn, and return the result of the last."""
        result = None
        for function, arguments, target in steps:
            own = [self.values[each] if type(each) is Name else each for each in arguments]
            result = None if function is None or own[0] is None else function(*own)
            if target is not None:
                self.values[target] = result
        return result

    def replay(self, steps: Sequence[Step]) -> None:
        self.run(steps)


class Link:
    """Sends steps to all the shards. Those that need no answer wait for the next that does.

    The log has every step that left a lasting trace, so it grows with the model and not with the
    rows, and those of the round under way. A new shard that runs it is as the lost one was.
    """

    def __init__(self, cluster: Cluster, datasets: Sequence[Dataset], n_jobs: int | None) -> None:
        self._shards = Shards(cluster, datasets, Store, n_jobs, self._recover)
        self._numbers = count(N_THREADS.number + 1)
        self._waiting: list[tuple[Step, bool]] = []  # each with whether it lasts
        self._forgotten: list[Name] = []
        self._log: list[Step] = []
        self._round: list[tuple[Step, bool]] = []

    def __len__(self) -> int:
        return len(self._shards)

    def make(self, function: Callable[..., Any], *arguments: Any) -> Held:
        """Have each shard keep the result of a call."""
        held = Held(Name(next(self._numbers)))
        self._waiting.append((_step(function, arguments, held.name), True))
        weakref.finalize(held, self._forgotten.append, held.name)
        return held

    def tell(self, function: Callable[..., Any], *arguments: Any, lasts: bool = True) -> None:
        """Have each shard make a call, whose effect may matter only until the round ends."""
        self._waiting.append((_step(function, arguments), lasts))

    def ask(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Return the answers of the shards that have rows, to a call that leaves no trace."""
        return self._send(_step(function, arguments))

    def advance(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Do the same for a call whose effect matters until the round ends."""
        step = _step(function, arguments)
        answers = self._send(step)
        self._round.append((step, False))
        return answers

    def begin_round(self) -> None:
        """Drop from the log what only the last round needed."""
        self._log += [step for step, lasts in self._round if lasts]
        self._round = []

    def _send(self, last: Step) -> list[Any]:
        while self._forgotten:
            self._waiting.append((Step(None, (), self._forgotten.pop()), True))
        waiting, self._waiting = self._waiting, []
        answers = self._shards.call(Store.run, [*(step for step, _ in waiting), last])
        self._round += waiting
        return [answer for answer in answers if answer is not None]

    def _recover(self, shard: int) -> None:
        self._shards.call_one(shard, Store.replay, self._log + [step for step, _ in self._round])


def _step(
    function: Callable[..., Any], arguments: tuple[Any, ...], target: Name | None = None
) -> Step:
    named = tuple(each.name if isinstance(each, Held) else each for each in arguments)
    return Step(function, named, target)
