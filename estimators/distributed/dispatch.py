"""Noticing Dask collections, without importing Dask."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def is_dask(data: object) -> bool:
    """Tell whether something is a Dask collection."""
    return hasattr(type(data), "__dask_graph__")


def per_partition(method: Method) -> Method:
    """Make a method that answers row by row return a lazy answer for a Dask X."""

    @wraps(method)
    def dispatch(self: Any, X: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *arguments, **keywords)
        from .prediction import predict_lazily

        return predict_lazily(self, method.__name__, X, arguments, keywords)

    return cast(Method, dispatch)


def over_partitions(method: Method) -> Method:
    """Make a method that scores predictions against y run on the cluster for a Dask X."""

    @wraps(method)
    def dispatch(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        if not is_dask(X):
            return method(self, X, y, sample_weight)
        from .prediction import score_remotely

        return score_remotely(self, method.__name__, X, y, sample_weight)

    return cast(Method, dispatch)
