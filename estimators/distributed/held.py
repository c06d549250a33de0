"""Values that stay on the workers, one in each shard, and handles through which to use them.

What is done with a handle is only noted, much as with `dask.delayed`. The notes travel together
when a value is fetched, so a round trip is spent only where the client needs an answer.
"""

import io
import operator
import pickle
from collections.abc import Callable
from itertools import count
from typing import Any, NoReturn, TypeAlias

import cloudpickle

Note: TypeAlias = tuple[int, bytes | None]  # the call that makes a value, or None to drop it
Values: TypeAlias = dict[int, Any]  # a shard's, by key
ROOT = 0  # the key of the value that a shard starts with


class Notes:
    """What the shards have yet to do. `send` lists what `carry_out` returns in each."""

    def __init__(self, send: Callable[[list[Note], int], list[Any]]) -> None:
        self.pending: list[Note] = []
        self._send, self._keys = send, count(ROOT + 1)

    def call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> "Held":
        """Note a call, with its arguments as they now are. Handles stand for their values."""
        key, file = next(self._keys), io.BytesIO()
        writer: pickle.Pickler = _Writer(file)  # type: ignore[no-untyped-call]
        writer.dump((function, arguments, keywords))
        self.pending.append((key, file.getvalue()))
        return Held(self, key)

    def fetch(self, value: "Held") -> list[Any]:
        """Have all noted calls made, and return the value of each shard."""
        notes, self.pending = self.pending, []
        return self._send(notes, value._key)


class Held:
    """A value in each shard. Its attributes, items and calls are such values too."""

    def __init__(self, notes: Notes, key: int) -> None:
        self._notes, self._key = notes, key

    def __del__(self) -> None:
        if self._key != ROOT:
            self._notes.pending.append((self._key, None))

    def __getattr__(self, name: str) -> "Held":
        if name.startswith("_"):
            raise AttributeError(name)
        return self._notes.call(getattr, self, name)

    def __getitem__(self, index: Any) -> "Held":
        return self._notes.call(operator.getitem, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._notes.call(operator.setitem, self, index, value)

    def __call__(self, *arguments: Any, **keywords: Any) -> "Held":
        return self._notes.call(operator.call, self, *arguments, **keywords)

    def __bool__(self) -> NoReturn:
        raise TypeError("This value is on the workers. Fetch it first.")

    __iter__ = __bool__


def carry_out(values: Values, notes: list[Note], wanted: int) -> Any:
    """Follow the notes in one shard, and return the value that is wanted."""
    for key, call in notes:
        if call is None:
            del values[key]
        else:
            function, arguments, keywords = _Reader(call, values).load()
            values[key] = function(*arguments, **keywords)
    return values[wanted]


class _Writer(cloudpickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        return value._key if isinstance(value, Held) else None


class _Reader(pickle.Unpickler):
    def __init__(self, call: bytes, values: Values) -> None:
        super().__init__(io.BytesIO(call))
        self.values = values

    def persistent_load(self, key: int) -> Any:
        return self.values[key]
