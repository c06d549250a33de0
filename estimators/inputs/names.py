"""Finding columns by name or position, and comparing names with those seen at fit."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

from .source import Source

MAX_NAMES_SHOWN = 5


def find_column(key: object, source: Source, parameter: str) -> int:
    """Return the position of the column that `parameter` names or numbers."""
    if isinstance(key, str):
        if source.names is None:
            raise ValueError(f"{parameter} names the column {key!r}, but X has no column names.")
        if key not in source.names:
            raise ValueError(f"{parameter} names the column {key!r}, which is not in X.")
        return source.names.index(key)
    if not isinstance(key, Integral) or isinstance(key, bool):
        raise TypeError(f"{parameter} takes column names or positions, got {key!r}.")
    if not -source.n_columns <= int(key) < source.n_columns:
        raise ValueError(f"{parameter} has position {key}, but X has {source.n_columns} columns.")
    return int(key) % source.n_columns


def find_categoricals(categorical_features: Any, source: Source) -> set[int] | None:
    """Return the positions that names, positions or a mask declare, and None for "from_dtype"."""
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return None
    if categorical_features is None:
        return set()
    keys = np.asarray(categorical_features, dtype=object)
    if keys.ndim != 1:
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or a list of column names, "
            f"positions or booleans, got {categorical_features!r}."
        )
    if not len(keys) or not all(isinstance(key, bool | np.bool_) for key in keys):
        return {find_column(key, source, "categorical_features") for key in keys}
    if len(keys) != source.n_columns:
        raise ValueError(
            f"categorical_features is a mask of {len(keys)} booleans, "
            f"but X has {source.n_columns} columns."
        )
    return set(np.flatnonzero(keys).tolist())


def check_names(fitted: tuple[str, ...] | None, given: tuple[str, ...] | None) -> None:
    """Refuse other names or another order, in the wording that scikit-learn's checks require."""
    if fitted == given:
        return
    if fitted is None or given is None:
        warnings.warn(
            "X has feature names, but the model was fitted without feature names"
            if fitted is None
            else "X does not have valid feature names, but the model was fitted with feature names",
            stacklevel=2,
        )
        return
    details = _listing("unseen at fit time", set(given) - set(fitted))
    details += _listing("seen at fit time, yet now missing", set(fitted) - set(given))
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )


def _listing(title: str, names: set[str]) -> str:
    if not names:
        return ""
    shown = sorted(names)[:MAX_NAMES_SHOWN] + ["..."] * (len(names) > MAX_NAMES_SHOWN)
    return f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in shown)
