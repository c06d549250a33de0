"""From an estimator to a file."""

import os
from io import TextIOBase
from typing import IO

from ..typing import File
from .atomic import write_atomically
from .container import write_tree
from .migrations import current_version
from .tree import Packer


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
