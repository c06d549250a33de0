"""Bringing a pickle of another version up to date, by way of the tree that a file would have."""

import math
from typing import Any

from .limits import Budget
from .migrations import upgrade
from .state import restore
from .tree import Packer, Unpacker


def migrate(node: Any, version: int) -> Any:
    """Rebuild a model from a `pickles.Node` of that version."""
    tree = _tree_of(node)
    try:
        upgrade(tree, version)
    except ValueError as error:
        raise ValueError(f"Cannot unpickle a headwood model: {error}.") from error
    return _TrustingUnpacker({}, Budget(math.inf)).unpack(tree)


def _tree_of(node: Any) -> dict[str, Any]:
    name, own, state, parts = node
    pack = _BoxingPacker().pack
    value = {key: _tree_of(item) if key in parts else pack(item) for key, item in state.items()}
    if name == "tuple":
        return {"type": name, "value": list(value.values())}
    return {"type": name, "value": value} | ({} if own is None else {"own": own})


class _BoxingPacker(Packer):
    """Spells what a file would, and boxes the objects that pickle has already built."""

    def refuse(self, value: Any, what: str = "") -> Any:
        return {"type": "boxed", "value": (value,)}

    def _pack_object(self, instance: Any, name: str) -> Any:
        return self.refuse(instance)

    def _pack_stranger(self, value: Any) -> Any:
        return self.refuse(value)


class _TrustingUnpacker(Unpacker):
    """Checks nothing. A pickle can run any code, so it has to be trusted anyway."""

    def _unpack_node(self, node: dict[str, Any]) -> Any:
        return node["value"][0] if node["type"] == "boxed" else super()._unpack_node(node)

    def _own_class(self, name: Any, base: type) -> Any:
        return name

    def _build(self, kind: type, state: dict[str, Any]) -> Any:
        return restore(kind, state)
