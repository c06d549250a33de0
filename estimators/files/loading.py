"""Open a model file, building only the classes that `registry` lists."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..base import Estimator
from ..parameters import Integer
from ..typing import File
from .checks import rehearse
from .container import read_tree
from .limits import MAX_BYTES, Budget
from .migrations import upgrade
from .saving import check_file
from .tree import Unpacker


def load(path: File, *, classes: Iterable[type] = (), max_bytes: int = MAX_BYTES) -> Any:
    """Open a file that an estimator's `save` wrote, in this release or an earlier one.

    Nothing in the file is run as code.

    Parameters
    ----------
    path : str, path-like or binary file
        The file. An open one is read from its position to its end, and left open.
    classes : list of type, optional
        Your own subclasses that the model holds, such as a head or a schedule.
    max_bytes : int, default=4 GiB
        A file whose contents need more memory than this is refused before they take it.

    Returns
    -------
    estimator
        As it was when it was saved, ready to predict or to go on training.

    Raises
    ------
    ValueError
        If the file is no model, is damaged or inconsistent, has a newer format or passes a limit.
    OSError
        If it cannot be read.
    """
    source, own = check_file(path), _by_name(classes)
    if not (rule := Integer(0)).accepts(max_bytes):
        raise ValueError(f"max_bytes must be {rule.describe()}, got {max_bytes!r}.")
    with open(source, "rb") if isinstance(source, str) else nullcontext(source) as stream:
        try:
            return _read_model(stream, own, Budget(max_bytes))
        except ModuleNotFoundError as error:
            raise ValueError(f"Cannot load {source!r}: its values need {error.name}.") from error
        except Exception as error:  # a wrong tree can fail in any way as it is taken apart
            raise ValueError(f"Cannot load {source!r}: {_describe(error)}.") from error


def _read_model(stream: Any, own: dict[str, type], budget: Budget) -> Estimator:
    tree, version = read_tree(stream, budget)
    upgrade(tree, version)
    with np.errstate(all="ignore"):
        model = Unpacker(own, budget).unpack(tree)
        if not isinstance(model, Estimator) or not model.__sklearn_is_fitted__():
            raise ValueError(f"it holds a {type(model).__name__}, and no fitted estimator")
        rehearse(model)
    return model


def _by_name(classes: Any) -> dict[str, type]:
    is_list = isinstance(classes, Iterable) and not isinstance(classes, type)  # an Enum iterates
    kinds = list(classes) if is_list else [classes]
    if not all(isinstance(kind, type) for kind in kinds):
        raise TypeError(f"classes must be a list of classes, got {classes!r}.")
    named = {kind.__name__: kind for kind in kinds}
    if len(named) < len(set(kinds)):
        raise ValueError(f"classes must have different names, got {kinds}.")
    return named


def _describe(error: Exception) -> str:
    cause = str(error).removesuffix(".")
    if isinstance(error, ValueError):
        return cause
    return f"its contents are inconsistent ({type(error).__name__}: {cause})"
