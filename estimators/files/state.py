"""An object as a dictionary of its attributes, and back."""

from functools import cached_property, lru_cache
from typing import Any

from sklearn.base import BaseEstimator


def state_of(instance: Any) -> Any:
    """Return a new dictionary of an object's attributes, without what it has cached from them.

    A user's `__getstate__` may return something else, which is passed on.
    """
    if isinstance(instance, tuple):
        return instance._asdict()  # type: ignore[attr-defined]
    state = instance.__getstate__() or {}
    if not isinstance(state, dict):
        return state
    state = dict(state)
    for name in _cached_names(type(instance)):  # type: ignore[arg-type]
        state.pop(name, None)
    return state


def restore(kind: type, state: dict[str, Any]) -> Any:
    """Undo `state_of`."""
    if issubclass(kind, tuple):
        return kind(**state)
    instance: Any = object.__new__(kind)
    # BaseEstimator's does nothing more for classes outside scikit-learn, and takes longer.
    if getattr(kind, "__setstate__", None) in (None, BaseEstimator.__setstate__):
        vars(instance).update(state)
    else:
        instance.__setstate__(state)
    return instance


@lru_cache(maxsize=256)
def _cached_names(kind: type) -> list[str]:
    return [name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)]
