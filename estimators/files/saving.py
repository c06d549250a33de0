"""From an estimator to a file, or to what a pickle carries."""

import os
from typing import Any

from .atomic import write_atomically
from .container import write_tree
from .migrations import current_version, upgrade
from .tree import Packer, PicklePacker, PickleUnpacker


def save_model(model: object, path: str | os.PathLike[str]) -> None:
    """Write a model. The disk is not touched until all of it is known to be fit for a file."""
    target = os.fsdecode(path)
    try:
        parts = write_tree(Packer().pack(model), current_version())
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        cause = str(error).removesuffix(".")
        raise kind(f"Cannot save this {type(model).__name__}: {cause}.") from error
    write_atomically(target, parts)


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
