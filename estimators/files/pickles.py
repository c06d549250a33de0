"""What a pickle carries: the same versioned state as a file, with no path into this package.

Only the listed classes are taken apart here, and pickle does the rest. Just a pickle of another
version goes through the tree of a file, on which migrations work.
"""

from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from .migrations import current_version
from .registry import class_named, is_listed, saved_name
from .state import restore, state_of

# The saved name of an object's class, the class itself if it is a user's, the attributes, and
# the names of those that are nodes in turn. A tuple of objects has positions for attributes.
Node: TypeAlias = tuple[str, type | None, dict[Any, Any], list[Any]]

USUAL_TYPES = frozenset({NoneType, bool, int, float, str, list, dict, np.ndarray, np.float64})


def reduce_model(model: object) -> tuple[Any, ...]:
    """Return the call that rebuilds a model, as `__reduce__` must."""
    if (node := _node_of(model)) is None:
        raise TypeError(f"{type(model).__name__}.__getstate__ must return a dict of attributes.")
    return unpickle, (node, current_version())


def unpickle(node: Node, version: int) -> Any:
    """Rebuild a pickled model. Pickles name this function, so it must never move."""
    if version == current_version():
        return _build(node)
    from .old_pickles import migrate  # slow to import, and seldom needed

    return migrate(node, version)


def _node_of(instance: Any) -> Node | None:
    kind: type = type(instance)
    if kind is tuple:
        if not instance or type(instance[0]) in USUAL_TYPES:
            return None
        state = dict(enumerate(instance))
        return "tuple", None, state, _make_nodes(state)
    if (name := saved_name(kind)) is None or not isinstance(state := state_of(instance), dict):
        return None
    return name, None if is_listed(kind) else kind, state, _make_nodes(state)


def _make_nodes(state: dict[Any, Any]) -> list[Any]:
    """Replace the values that have a node by it, and return their keys."""
    nodes = {
        key: node
        for key, value in state.items()
        if type(value) not in USUAL_TYPES
        and not _reduces_itself(type(value))
        and (node := _node_of(value)) is not None
    }
    state.update(nodes)
    return list(nodes)


def _reduces_itself(kind: Any) -> bool:
    return kind.__reduce__ is not object.__reduce__


def _build(node: Node) -> Any:
    name, own, state, parts = node
    if parts:
        state = state | {key: _build(state[key]) for key in parts}
    return tuple(state.values()) if name == "tuple" else restore(own or class_named(name), state)
