"""A model as a tree of JSON values and plain arrays, and back.

Every dictionary in the tree is a node, with a "type" and a "value". The value of a type in
`SPELLINGS` is a list, and that of a listed class maps attribute names to trees. A user's
subclass has the type of its nearest listed base, and is named under "own".
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from inspect import signature
from itertools import filterfalse
from types import NoneType
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_series, is_pandas_index

from .checks import run_checks
from .limits import MAX_NESTING, Budget
from .planes import is_storable
from .registry import HOMES, class_named, is_listed, saved_name
from .state import restore, state_of
from .values import SPELLINGS, build_strings, name_of_spelling, spell_strings

JSON_TYPES = frozenset({NoneType, bool, int, float, str})
MANY_STRINGS = 64
STRING_SIZE = 80  # bytes for an empty one, and what points to it


class Packer:
    """Makes the tree of a file, or refuses with the name of the attribute at fault."""

    def __init__(self) -> None:
        self.path: list[str] = []
        self.open: set[int] = set()  # the identities of the values that hold the present one

    def pack(self, value: Any) -> Any:
        """Return the tree of any value."""
        kind = type(value)
        if kind in JSON_TYPES and (kind is not float or math.isfinite(value)):
            return value
        if kind in (np.ndarray, np.memmap) and is_storable(value.dtype):
            return value
        if id(value) in self.open or len(self.open) > MAX_NESTING:
            return self.refuse(value, f"a value that holds itself or is {MAX_NESTING} levels deep")
        self.open.add(id(value))
        try:
            return self._pack_parts(value)
        finally:
            self.open.remove(id(value))

    def refuse(self, value: Any, what: str) -> Any:
        """Deal with a value that has no tree."""
        raise TypeError(
            f"{'.'.join(self.path)} holds {what}, which a model file cannot. Replace it, with "
            "set_params if it is a parameter, or use pickle"
        )

    def _pack_parts(self, value: Any) -> Any:
        kind: type = type(value)
        if kind is list:
            return self._pack_list(value)
        if (name := name_of_spelling(value)) is not None:
            try:
                parts = SPELLINGS[name].spell(value)
            except TypeError as error:
                return self.refuse(value, str(error))
            return {"type": name, "value": self._pack_list(parts)}
        name = saved_name(kind)
        return self._pack_stranger(value) if name is None else self._pack_object(value, name)

    def _pack_list(self, items: list[Any]) -> Any:
        if len(items) >= MANY_STRINGS and set(map(type, items)) == {str}:
            return {"type": "strings", "value": spell_strings(items)}
        return [self.pack(item) for item in items]

    def _pack_object(self, instance: Any, name: str) -> Any:
        kind: Any = type(instance)
        state, packed = state_of(instance), {}
        if not isinstance(state, dict) or not all(map(_is_attribute_name, state)):
            return self.refuse(instance, f"a {name} whose state is not plain attributes")
        # scikit-learn's callbacks watch a fit from this process, and are no part of the model.
        for key in filterfalse(_is_callback, state):
            self.path.append(key)
            packed[key] = self.pack(state[key])
            self.path.pop()
        run_checks(instance)  # so that what is saved will load
        own = {} if is_listed(kind) else {"own": kind.__name__}
        return {"type": name, **own, "value": packed}

    def _pack_stranger(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return {"type": "Enum", "own": type(value).__name__, "value": [self.pack(value.value)]}
        if is_pandas_index(value) or is_into_series(value):
            return self.pack(np.asarray(value))
        if type(value) is np.ndarray:
            return self.refuse(value, f"an array of dtype {value.dtype}")
        return self.refuse(value, f"a value of type {type(value).__name__}")


class Unpacker:
    """Builds a file's model from listed classes and `own` ones, checking each object."""

    def __init__(self, own: Mapping[str, type], budget: Budget) -> None:
        self.own, self.budget = own, budget

    def unpack(self, tree: Any) -> Any:
        """Return the value of any tree."""
        if type(tree) is list:
            return [item if type(item) in JSON_TYPES else self.unpack(item) for item in tree]
        return self._unpack_node(tree) if type(tree) is dict else tree

    def _unpack_node(self, node: dict[str, Any]) -> Any:
        name, value = node["type"], node["value"]
        if name == "strings":
            self.budget.take(STRING_SIZE * value[0].size + 8 * value[1].nbytes)
            return build_strings(*value)
        if name in SPELLINGS:
            if type(parts := self.unpack(value)) is not list:
                raise ValueError(f"the value of a {name} is not a list")
            built = SPELLINGS[name].build(parts)
            self.budget.take(8 * len(built) if name == "range" else 0)  # its users make arrays
            return built
        if name == "Enum":
            return self._own_class(node["own"], Enum)(self.unpack(value[0]))
        if name not in HOMES:
            raise ValueError(f"it holds a {name!r:.60}, which is no class of headwood")
        base = class_named(name)
        kind = self._own_class(node["own"], base) if "own" in node else base
        return self._build(kind, {key: self.unpack(item) for key, item in value.items()})

    def _own_class(self, name: Any, base: type) -> type:
        if name not in self.own or not issubclass(self.own[name], base):
            raise ValueError(
                f"it holds {name!r:.60}, a subclass of {base.__name__} that is not part of "
                "headwood. Import that class and pass it in classes=[...]"
            )
        return self.own[name]

    def _build(self, kind: type, state: dict[str, Any]) -> Any:
        for name in state:
            if not _is_attribute_name(name) or (is_listed(kind) and _is_reserved(kind, name)):
                raise ValueError(f"a {kind.__name__} cannot have the attribute {name!r:.60}")
        if issubclass(kind, tuple) or (is_listed(kind) and is_dataclass(kind)):
            _check_fields(kind, state)
        if hasattr(kind, "bytes_for_state"):
            self.budget.take(kind.bytes_for_state(state))
        instance = restore(kind, state)
        run_checks(instance)
        return instance


def _check_fields(kind: Any, state: dict[str, Any]) -> None:
    names = [entry.name for entry in fields(kind)] if is_dataclass(kind) else kind._fields
    if set(names) != set(state):
        raise ValueError(f"a {kind.__name__} has the fields {list(state)}, not {list(names)}")


def _is_attribute_name(name: Any) -> bool:
    return type(name) is str and name.isidentifier() and not name.startswith("__")


def _is_callback(name: Any) -> bool:
    return str(name).startswith(("_skl_callbacks", "_callback_", "_parent_callback_"))


def _is_reserved(kind: type, name: str) -> bool:
    """Tell whether an attribute would hide a method, a cache or a table of the class."""
    is_default = type(getattr(kind, name, None)) in JSON_TYPES
    return _is_callback(name) or not (is_default or name in signature(kind).parameters)
