"""Recognising the classes of optional libraries, without importing them.

narwhals has such tests too, but they take as long as predicting a few rows.
"""

import sys


def is_pandas(value: object, name: str) -> bool:
    """Tell whether a value is of the class that pandas calls `name`."""
    return isinstance(value, getattr(sys.modules.get("pandas"), name, ()))


def is_polars(value: object, name: str) -> bool:
    """Tell whether a value is of the class that polars calls `name`."""
    return isinstance(value, getattr(sys.modules.get("polars"), name, ()))
