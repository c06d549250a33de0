"""One column of any dtype, read into `Numbers` or `Categories`."""

import datetime
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import repeat
from math import nan
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np

from ..typing import Array, Floats, Mask
from .levels import factorize

Kind: TypeAlias = Literal["numbers", "datetimes", "durations", "strings"]

FLOAT_TYPES = (np.dtype(np.float32), np.dtype(np.float64))
NUMBER_TYPES = (Real, Decimal, np.bool_)
LARGEST_EXACT_INTEGER = 2**53
FEW_LEVELS = 64  # which are looked up sooner than the unused ones are found
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12}


@dataclass(slots=True, eq=False)
class Numbers:
    """Values on a scale; times are in seconds. Gaps are NaN, or marked in `missing`."""

    values: Array
    kind: Kind = "numbers"
    missing: Mask | None = None

    def is_empty(self) -> bool:
        """Tell whether every value is missing."""
        return bool(np.isnan(self.floats()).all())

    def floats(self, origin: int = 0) -> Array:
        """Return the values less `origin` as float32 or float64, with NaN for gaps."""
        values = _subtract(self.values, origin) if origin else as_floats(self.values)
        return values if self.missing is None else np.where(self.missing, np.nan, values)

    def origin(self, rows: Mask | None) -> int:
        """Return the median if some values are integers that float64 would round, and else 0."""
        if not _is_wide_integer(self.values.dtype):
            return 0
        if self.missing is not None:
            rows = ~self.missing if rows is None else rows & ~self.missing
        values = self.values if rows is None else self.values[rows]
        if not exceeds_floats(values):
            return 0
        middle = len(values) // 2  # not the least value, which may be a far-off code for a gap
        return int(np.partition(values, middle)[middle])

    def as_numbers(self) -> "Numbers":
        return self

    def as_categories(self) -> "Categories":
        levels, codes = factorize(self.values)
        if self.missing is not None:
            codes = np.where(self.missing, -1, codes)
        return Categories(levels, codes, self.kind)


@dataclass(slots=True, eq=False)
class Categories:
    """Positions among levels, -1 for a gap. The levels are in any order, and some may be unused."""

    levels: Array
    codes: Array
    kind: Kind
    _used: Mask | None = field(default=None, init=False)

    def is_empty(self) -> bool:
        """Tell whether every value is missing."""
        return bool((self.codes < 0).all())

    def used(self, rows: Mask | None = None) -> Mask:
        """Mark the levels that occur in the given rows."""
        if rows is not None:
            return _occurring(self.codes[rows], len(self.levels))
        if self._used is None:
            self._used = _occurring(self.codes, len(self.levels))
        return self._used

    def recode(self, positions: dict[Any, int]) -> Array:
        """Return each row's entry in `positions` as a float, and NaN if it has none."""
        return self.look_up(positions).take(self.codes)

    def look_up(self, positions: dict[Any, int]) -> Array:
        """Return what `recode` gives for each level that is used, and last for a gap."""
        dtype = np.float32 if len(positions) <= 2**24 else np.float64
        if len(self.levels) <= FEW_LEVELS:
            return np.array([*map(positions.get, self.levels.tolist(), repeat(nan)), nan], dtype)
        used, table = self.used(), np.full(len(self.levels) + 1, nan, dtype)
        table[:-1][used] = [*map(positions.get, self.levels[used].tolist(), repeat(nan))]
        return table

    def as_numbers(self) -> Numbers:
        if not len(self.levels):
            return Numbers(np.full(len(self.codes), np.nan))
        return Numbers(self.levels.take(self.codes), self.kind, self.codes < 0)

    def as_categories(self) -> "Categories":
        return self


Column: TypeAlias = Numbers | Categories


def read_column(values: Array, name: str) -> Column:
    """Read a 1-D array. Strings become categories, and all else numbers."""
    if values.dtype.kind in "mM":
        return Numbers(_seconds(values), "datetimes" if values.dtype.kind == "M" else "durations")
    if values.dtype.kind not in "OSTU":
        check_real(values.dtype, name)
        return Numbers(values)
    try:
        distinct, codes = factorize(values)
    except TypeError as error:
        raise _unreadable(name, str(error)) from None
    try:
        column = _read_objects(distinct.tolist(), codes, name)
    except OverflowError as error:
        raise ValueError(f"Cannot read {name}: {error}.") from None
    return column if column.kind == "strings" else column.as_numbers()


def read_categorical(levels: Array, codes: Array, name: str) -> Categories:
    """Read a column that is declared categorical. Levels such as intervals go by their text."""
    if levels.dtype.kind in "OSTU":
        items = levels.tolist()
        if set(map(type, items)) != {str}:
            items = [item if _kind_of(item) or is_missing(item) else str(item) for item in items]
        return _read_objects(items, codes, name)
    numbers = read_column(levels, name).as_categories()
    return Categories(numbers.levels, np.append(numbers.codes, -1).take(codes), numbers.kind)


def read_floats(values: Any, name: str) -> Floats:
    """Read numbers of any shape as C-ordered float64, with NaN for gaps."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.carray:
        return values
    try:
        array = as_array(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        column = read_column(array.ravel(), name)
        if column.kind != "numbers" and not column.is_empty():
            raise ValueError(f"{name} must hold numbers, but it holds {column.kind}.")
        array = column.as_numbers().floats().reshape(array.shape)
    return np.require(array, np.float64, ["C", "A"])


def as_array(values: Any) -> Array:
    """Convert to an array, without turning numbers among strings into text or dropping a mask."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        if values.dtype.kind == "f":
            return np.asarray(values.filled(np.nan))
        return np.where(values.mask, np.array(None), values.data.astype(object))
    array = np.asarray(values)
    if array.dtype.kind in "SU" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)
    return array


def as_floats(values: Array) -> Array:
    """Return real numbers as aligned, native float32 or float64, copying only if they are not."""
    if values.dtype in FLOAT_TYPES and values.flags.aligned:
        return values
    return values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)


def check_real(dtype: np.dtype[Any], name: str) -> None:
    """Refuse any dtype but booleans, integers and floats."""
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {name} has dtype {dtype}.")
    if dtype.kind not in "biuf":
        raise _unreadable(name, f"dtype {dtype}")


def _is_wide_integer(dtype: np.dtype[Any]) -> bool:
    """Tell whether the dtype has integers that float64 cannot hold."""
    return dtype.kind in "iu" and dtype.itemsize == 8


def exceeds_floats(values: Array) -> bool:
    """Tell whether an array holds integers so large that float64 may round them."""
    if not _is_wide_integer(values.dtype) or not values.size:
        return False
    return max(-int(values.min()), int(values.max())) > LARGEST_EXACT_INTEGER


def is_missing(item: Any) -> bool:
    """Recognise None, NaN, NaT and pandas' NA."""
    try:
        return item is None or bool(item != item)
    except TypeError:  # NA has no truth value
        return True


def _occurring(codes: Array, n_levels: int) -> Mask:
    marks = np.zeros(n_levels + 1, dtype=bool)  # a gap takes the last
    marks[codes[:1024]] = True  # which mostly settles it, if the levels are few
    if len(codes) > 1024 and not marks[:-1].all():
        marks[codes.astype(np.intp, copy=False)] = True
    return marks[:-1]


def _read_objects(items: list[Any], codes: Array, name: str) -> Categories:
    """Read distinct Python objects, which must all be of one kind or missing."""
    if set(map(type, items)) == {str}:  # the usual case, and there may be very many
        return Categories(np.array(items, dtype=object), codes, "strings")
    present = np.array([not is_missing(item) for item in items], dtype=bool)
    if not present.all():
        codes = np.append(np.where(present, np.cumsum(present) - 1, -1), -1).take(codes)
        items = [item for item, keep in zip(items, present, strict=True) if keep]
    examples = {type(item): item for item in items}
    kinds = set(map(_kind_of, examples.values())) or {"strings"}
    kind = kinds.pop()
    if kind is None or kinds:
        raise _unreadable(name, " and ".join(sorted(kind.__name__ for kind in examples)))
    return Categories(_convert_objects(items, kind), codes, kind)


def _kind_of(item: object) -> Kind | None:
    if isinstance(item, str | bytes):
        return "strings"
    if isinstance(item, datetime.date | np.datetime64):
        return "datetimes"
    if isinstance(item, datetime.timedelta | np.timedelta64 | datetime.time):
        return "durations"
    return "numbers" if isinstance(item, NUMBER_TYPES) else None


def _convert_objects(items: list[Any], kind: Kind) -> Array:
    if kind == "strings":
        texts = [
            item.decode(errors="surrogateescape") if isinstance(item, bytes) else str(item)
            for item in items
        ]
        return np.array(texts, dtype=object)
    if kind != "numbers":
        return _seconds(np.array([_as_numpy_time(item) for item in items]))
    if all(isinstance(item, Integral) and abs(int(item)) < 2**63 for item in items):
        return np.array(items, dtype=np.int64)
    return np.array(items, dtype=np.float64)


def _as_numpy_time(item: Any) -> Any:
    if hasattr(item, "to_numpy"):  # pandas' scalars, which have nanoseconds
        return item.to_numpy()
    if isinstance(item, datetime.time):
        item = datetime.datetime.combine(datetime.date.min, item, None) - datetime.datetime.min
    if isinstance(item, datetime.datetime) and item.tzinfo is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return np.timedelta64(item)
    return np.datetime64(item)


def _seconds(times: Array) -> Floats:
    """Convert to seconds in such a way that one time gives one float, whatever its unit."""
    unit, _ = np.datetime_data(times.dtype)
    unit = unit if unit in TICKS_PER_SECOND else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    whole, rest = np.divmod(ticks, TICKS_PER_SECOND[unit])
    return np.where(np.isnat(times), np.nan, whole + rest / TICKS_PER_SECOND[unit])


def _subtract(values: Array, origin: int) -> Floats:
    if not _is_wide_integer(values.dtype):
        return values.astype(np.float64) - float(origin)
    # By halves, which neither overflow nor round before the one final addition.
    high, low = (values >> 32).astype(np.int64), (values & 0xFFFFFFFF).astype(np.int64)
    difference: Floats = (high - (origin >> 32)) * 2.0**32 + (low - (origin & 0xFFFFFFFF))
    return difference


def _unreadable(name: str, found: str) -> TypeError:
    return TypeError(
        f"Cannot read {name} ({found}): the values of this argument must be all strings, "
        "all numbers, all datetimes or all durations, apart from missing ones."
    )
