"""Monotone and interaction constraints, from the forms that scikit-learn takes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..inputs import Schema
from ..typing import Array, Mask

NAMED_INTERACTIONS = {"no_interactions": 1, "pairwise": 2}


@dataclass(frozen=True, eq=False)
class Constraints:
    """Constraints on the columns of X; None where there are none.

    Attributes
    ----------
    directions : ndarray of shape (n_columns,)
        1 where predictions may only rise with the column, -1 where they may only fall, else 0.
    groups : ndarray of shape (n_columns, n_groups)
        Which groups each column is in. The columns on a path from the root share a group.
    most_columns : int
        How many distinct columns a path may have.
    """

    directions: Array | None
    groups: Mask | None
    most_columns: int | None

    def may_interact(self, first: int, second: int) -> bool:
        """Tell whether two columns may lie on one path."""
        if self.groups is None:
            return self.most_columns != 1
        return bool((self.groups[first] & self.groups[second]).any())


def read_constraints(monotonic_cst: Any, interaction_cst: Any, schema: Schema) -> Constraints:
    """Check the two parameters against the columns."""
    most = NAMED_INTERACTIONS.get(interaction_cst) if isinstance(interaction_cst, str) else None
    return Constraints(
        None if monotonic_cst is None else _read_directions(monotonic_cst, schema),
        None if most or interaction_cst is None else _read_groups(interaction_cst, schema),
        most,
    )


def _read_directions(given: Any, schema: Schema) -> Array | None:
    if isinstance(given, Mapping):
        positions = {_position(key, schema, "monotonic_cst"): given[key] for key in given}
        given = [positions.get(position, 0) for position in range(schema.n_columns)]
    directions = np.array(given, dtype=object)
    if directions.shape != (schema.n_columns,):
        raise ValueError(
            f"monotonic_cst has shape {directions.shape}, but X has {schema.n_columns} features."
        )
    if wrong := [value for value in directions if value not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst must hold only -1, 0 or 1, got {wrong[0]!r}.")
    for position in schema.levels:
        if directions[position]:
            raise ValueError(
                f"monotonic_cst constrains {schema.describe(position)}, which is categorical "
                "and so has no order."
            )
    return directions.astype(np.int8) if directions.any() else None


def _read_groups(given: Any, schema: Schema) -> Mask:
    if not (_is_collection(given) and all(map(_is_collection, given))):
        raise ValueError(
            "interaction_cst must be 'pairwise', 'no_interactions' or a list of groups of "
            f"columns, such as [[0, 1], [2, 3]]; got {given!r}."
        )
    listed = [[_position(key, schema, "interaction_cst") for key in group] for group in given]
    groups = np.zeros((schema.n_columns, len(listed) + 1), dtype=bool)
    for number, group in enumerate(listed):
        groups[group, number] = True
    groups[:, -1] = ~groups.any(axis=1)  # columns that are not listed may interact with each other
    return groups


def _is_collection(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _position(key: Any, schema: Schema, parameter: str) -> int:
    if isinstance(key, Integral) and 0 <= int(key) < schema.n_columns:
        return int(key)
    if schema.names is not None and key in schema.names:
        return schema.names.index(key)
    known = "X has no column names" if schema.names is None else "it is not a column's name"
    raise ValueError(
        f"{parameter} mentions {key!r}, but {known}, and positions run from 0 to "
        f"{schema.n_columns - 1}."
    )
