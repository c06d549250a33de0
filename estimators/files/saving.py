"""From an estimator to a file, or to what a pickle carries."""

import os
from io import TextIOBase
from typing import IO, Any, TypeAlias

from .atomic import write_atomically
from .container import write_tree
from .migrations import current_version, upgrade
from .tree import Packer, PicklePacker, PickleUnpacker

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def check_file(path: File) -> str | IO[bytes]:
    """Return a path as a string, or an open binary file as it is."""
    if isinstance(path, str | os.PathLike):
        return os.fsdecode(path)
    if isinstance(path, TextIOBase) or not (hasattr(path, "read") or hasattr(path, "write")):
        raise TypeError(
            "path must be a path or a file opened in binary mode, such as io.BytesIO, "
            f"got {type(path).__name__}."
        )
    return path


def save_model(model: object, path: File) -> None:
    """Write a model. The disk is not touched until all of it is known to be fit for a file."""
    target = check_file(path)
    try:
        parts = write_tree(Packer().pack(model), current_version())
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        cause = str(error).removesuffix(".")
        raise kind(f"Cannot save this {type(model).__name__}: {cause}.") from error
    if isinstance(target, str):
        write_atomically(target, parts)
    else:
        for part in parts:
            target.write(part)


def reduce_model(model: object) -> tuple[Any, ...]:
    """Return the call that rebuilds a model, as `__reduce__` must."""
    if (tree := PicklePacker().pack(model)) is model:
        raise TypeError(f"{type(model).__name__}.__getstate__ must return a dict of attributes.")
    return unpickle, (tree, current_version())


def unpickle(tree: Any, version: int) -> Any:
    """Rebuild a pickled model. Pickles name this function, so it must never move."""
    try:
        upgrade(tree, version)
    except ValueError as error:
        raise ValueError(f"Cannot unpickle a headwood model: {error}.") from error
    return PickleUnpacker().unpack(tree)
