"""The values that users put in parameters and labels, each spelled in simpler ones.

What is rebuilt from a file is always of a class that is listed here, by its public constructor.
"""

import datetime
from collections import Counter, OrderedDict
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from inspect import signature
from itertools import accumulate, pairwise
from operator import index
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from sklearn import model_selection
from sklearn.utils.metadata_routing import MetadataRequest  # type: ignore[attr-defined]

from ..typing import Array
from .pandas_values import build_pandas_value, is_pandas_value, spell_pandas_value
from .planes import DTYPES

BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"),
    *("RepeatedKFold", "RepeatedStratifiedKFold", "TimeSeriesSplit", "PredefinedSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
    *("LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"),
)
DATE, CLOCK = (
    ("year", "month", "day"),
    ("hour", "minute", "second", "microsecond", "tzinfo", "fold"),
)


class Spelling(NamedTuple):
    """How the values of one class become lists of simpler values, and come back."""

    kind: type | None  # None for classes of a library that may not be installed
    spell: Callable[[Any], list[Any]]
    build: Callable[[list[Any]], Any]


def _collection(kind: type) -> Spelling:
    return Spelling(kind, list, kind)


def _mapping(kind: type) -> Spelling:
    return Spelling(
        kind,
        lambda mapping: [list(mapping), list(mapping.values())],
        lambda parts: kind(dict(zip(*map(_listed, parts), strict=True))),
    )


def _text(kind: type) -> Spelling:
    return Spelling(kind, lambda value: [str(value)], lambda parts: kind(*parts))


def _attributes(kind: type, *names: str) -> Spelling:
    return Spelling(
        kind,
        lambda value: [getattr(value, name) for name in names],
        lambda parts: kind(**dict(zip(names, parts, strict=True))),
    )


def _splitter(kind: type) -> Spelling:
    def spell(splitter: Any) -> list[Any]:
        known = vars(splitter) | getattr(splitter, "cvargs", {})  # where repeated ones keep theirs
        return [{name: known[name] for name in signature(kind).parameters}]

    return Spelling(kind, spell, lambda parts: kind(**parts[0]))


def _spell_timezone(zone: datetime.timezone) -> list[Any]:
    offset, name = zone.utcoffset(None), zone.tzname(None)
    return [offset] if name == datetime.timezone(offset).tzname(None) else [offset, name]


def _spell_zone_info(zone: ZoneInfo) -> list[Any]:
    if zone.key is None:
        raise TypeError("a time zone without a key")
    return [zone.key]


def _spell_random(state: dict[str, Any]) -> list[Any]:
    if state["bit_generator"] not in BIT_GENERATORS:
        raise TypeError(f"the bit generator {state['bit_generator']}")
    return [state]


def _bit_generator(state: dict[str, Any]) -> Any:
    """NumPy reads its buffers at these positions without checking them."""
    name = state["bit_generator"]
    is_inside = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    if name not in BIT_GENERATORS or not is_inside:
        raise ValueError("the state of a random generator is not valid")
    bits = getattr(np.random, name)(0)
    bits.state = state
    return bits


def _build_random_state(parts: list[Any]) -> np.random.RandomState:
    generator = np.random.RandomState(_bit_generator(parts[0]))
    generator.set_state(parts[0])  # which has a spare normal draw as well
    return generator


def _spell_request(request: Any) -> list[Any]:
    methods = {name: getattr(part, "requests", None) for name, part in vars(request).items()}
    return [{name: aliases for name, aliases in methods.items() if aliases}]


def _build_request(parts: list[Any]) -> Any:
    request = MetadataRequest(owner="a loaded estimator")
    for method, aliases in parts[0].items():
        for name, alias in aliases.items():
            vars(request)[method].add_request(param=name, alias=alias)
    return request


def _build_dtype(parts: list[Any]) -> np.dtype[Any]:
    if not DTYPES.fullmatch(parts[0]):
        raise ValueError(f"{parts[0]!r:.40} is no dtype that a model uses")
    return np.dtype(str(parts[0])).newbyteorder("=")


def _build_objects(parts: list[Any]) -> Array:
    shape, items = parts
    if 0 in shape and max(shape) > 1 << 24:
        raise ValueError(f"an array has the shape {shape}")
    return np.fromiter(_listed(items), object).reshape(shape)


def _build_columns(parts: list[Any]) -> Array:
    (columns,) = parts
    (shape,) = {column.shape for column in columns.values()}
    records = np.empty(shape, [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        records[name] = column
    return records


def _spell_items(array: Array) -> list[Any]:
    return [list(array.shape), array.ravel().tolist()]


def _listed(items: Any) -> list[Any]:
    """Refuse an array in place of a list: each of its bytes could become an object."""
    if type(items) is not list:
        raise ValueError(f"a {type(items).__name__} stands where a list should")
    return items


def spell_strings(strings: list[str]) -> list[Any]:
    """Spell a list of strings as their lengths and their UTF-8, which spares the JSON."""
    text = "".join(strings).encode(errors="surrogatepass")
    return [np.fromiter(map(len, strings), np.uint32), np.frombuffer(text, np.uint8)]


def build_strings(lengths: Array, data: Array) -> list[str]:
    """Undo `spell_strings`."""
    text = data.tobytes().decode(errors="surrogatepass")
    if lengths.dtype != np.uint32 or lengths.sum() != len(text):
        raise ValueError("the lengths of some strings do not add up to their text")
    return [text[start:stop] for start, stop in pairwise(accumulate(lengths.tolist(), initial=0))]


def name_of_spelling(value: Any) -> str | None:
    """Return the entry of `SPELLINGS` for a value that is not JSON or a plain array."""
    if type(value) is np.ndarray:
        if value.dtype.names:
            return "columns"
        return {"O": "objects", "T": "texts"}.get(value.dtype.kind)
    if isinstance(value, np.generic):
        return "scalar"
    if is_pandas_value(value):
        return "pandas"
    return "dtype" if isinstance(value, np.dtype) else _NAMES.get(type(value))


SPELLINGS: dict[str, Spelling] = {
    **{kind.__name__: _collection(kind) for kind in (tuple, set, frozenset)},
    **{kind.__name__: _mapping(kind) for kind in (dict, OrderedDict, Counter)},
    **{kind.__name__: _text(kind) for kind in (float, Decimal, UUID)},
    **{name: _splitter(getattr(model_selection, name)) for name in SPLITTERS},
    "bytes": Spelling(
        bytes, lambda data: [np.frombuffer(data, np.uint8)], lambda parts: parts[0].tobytes()
    ),
    "range": Spelling(
        range, lambda steps: [steps.start, steps.stop, steps.step], lambda parts: range(*parts)
    ),
    "Fraction": Spelling(
        Fraction,
        lambda value: [*value.as_integer_ratio()],
        lambda parts: Fraction(*map(index, parts)),
    ),
    "date": _attributes(datetime.date, *DATE),
    "time": _attributes(datetime.time, *CLOCK),
    "datetime": _attributes(datetime.datetime, *DATE, *CLOCK),
    "timedelta": _attributes(datetime.timedelta, "days", "seconds", "microseconds"),
    "timezone": Spelling(
        datetime.timezone, _spell_timezone, lambda parts: datetime.timezone(*parts)
    ),
    "ZoneInfo": Spelling(ZoneInfo, _spell_zone_info, lambda parts: ZoneInfo(*parts)),
    "scalar": Spelling(np.generic, lambda value: [np.asarray(value)], lambda parts: parts[0][()]),
    "dtype": Spelling(np.dtype, lambda dtype: [dtype.newbyteorder("<").str], _build_dtype),
    "objects": Spelling(np.ndarray, _spell_items, _build_objects),
    "texts": Spelling(np.ndarray, _spell_items, lambda parts: _build_objects(parts).astype("T")),
    "columns": Spelling(
        np.ndarray,
        lambda array: [{name: array[name] for name in array.dtype.names}],
        _build_columns,
    ),
    "pandas": Spelling(None, spell_pandas_value, build_pandas_value),
    "RandomState": Spelling(
        np.random.RandomState,
        lambda generator: _spell_random(generator.get_state(legacy=False)),
        _build_random_state,
    ),
    "Generator": Spelling(
        np.random.Generator,
        lambda generator: _spell_random(generator.bit_generator.state),
        lambda parts: np.random.Generator(_bit_generator(parts[0])),
    ),
    "MetadataRequest": Spelling(MetadataRequest, _spell_request, _build_request),
}
_NAMES = {spelling.kind: name for name, spelling in SPELLINGS.items()}
