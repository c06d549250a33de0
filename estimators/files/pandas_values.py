"""The pandas scalars that end up as labels: `pd.cut` gives intervals, for one.

pandas is imported only to load a file that holds one.
"""

from datetime import tzinfo
from importlib import import_module
from typing import Any

from narwhals.dependencies import get_pandas

PARTS = {
    "Interval": ("left", "right", "closed"),
    "Period": ("ordinal", "freqstr"),
    "Timedelta": ("asm8",),
    "Timestamp": ("asm8", "tzinfo"),  # the first is in UTC if there is a zone
}


def is_pandas_value(value: Any) -> bool:
    kind = type(value)
    return kind.__name__ in PARTS and kind is getattr(get_pandas(), kind.__name__, None)


def spell_pandas_value(value: Any) -> list[Any]:
    name = type(value).__name__
    return [name, *(getattr(value, part) for part in PARTS[name])]


def build_pandas_value(parts: list[Any]) -> Any:
    pandas = import_module("pandas")
    match parts:
        case ["Interval", left, right, closed]:
            return pandas.Interval(left, right, closed)
        case ["Period", ordinal, frequency]:
            return pandas.Period(ordinal=ordinal, freq=frequency)
        case ["Timedelta", duration]:
            return pandas.Timedelta(duration)
        case ["Timestamp", moment, None]:
            return pandas.Timestamp(moment)
        case ["Timestamp", moment, tzinfo() as zone]:
            return pandas.Timestamp(moment, tz="UTC").tz_convert(zone)
    raise ValueError(f"{parts!r:.60} is no pandas value")
