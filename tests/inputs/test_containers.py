"""The same values give the same table, whatever holds them."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from headwood.inputs import learn_schema, read_weights
from tests.toy import dense

DAY = 86_400
CELLS = {
    "a[0]": [1.5, None, np.inf, -2.0],
    "x,y": ["b", "a", None, "ü"],
    "größe": [3, None, 5, -1],
    "flag": [True, None, False, True],
    "when": [
        datetime.datetime(1970, 1, 2, 0, 0, 1, 500_000),
        None,
        *[datetime.datetime(1969, 12, 31)] * 2,
    ],
    "day": [datetime.date(1970, 1, 3), datetime.date(1970, 1, 1), None, datetime.date(1970, 1, 2)],
    "span": [datetime.timedelta(seconds=90), None, datetime.timedelta(0), datetime.timedelta(-1)],
    "price": [Decimal("1.25"), None, Decimal("2.00"), Decimal("0.50")],
}
EXPECTED = np.array(
    [
        [1.5, nan, np.inf, -2],
        [1, 0, nan, 2],
        [3, nan, 5, -1],
        [1, nan, 0, 1],
        [DAY + 1.5, nan, -DAY, -DAY],
        [2 * DAY, 0, nan, DAY],
        [90, nan, 0, -DAY],
        [1.25, nan, 2, 0.5],
    ]
).T
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda cells: pd.DataFrame(cells, dtype=object),
    "pandas nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "pandas on arrow": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
}
ARRAYS = {
    "lists": lambda cells: [list(row) for row in zip(*cells.values(), strict=True)],
    "objects": lambda cells: np.array(list(cells.values()), dtype=object).T,
}
every_frame = pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)


@pytest.mark.parametrize("family", [FRAMES, ARRAYS])
def test_any_container_reads_any_other(family):
    for make in family.values():
        schema, table = learn_schema(make(CELLS))
        assert_array_equal(dense(table), EXPECTED)
        assert {j: levels.tolist() for j, levels in schema.levels.items()} == {1: ["a", "b", "ü"]}
        schema = pickle.loads(pickle.dumps(schema))
        for other in family.values():
            assert_array_equal(dense(schema.read(other(CELLS))), EXPECTED)


@every_frame
@pytest.mark.parametrize("n_columns", [4, len(CELLS)])
def test_single_rows_and_no_rows(make, n_columns):
    cells = dict(list(CELLS.items())[:n_columns])
    schema, _ = learn_schema(make(cells))
    for i, expected in enumerate(EXPECTED[:, :n_columns]):
        assert_array_equal(dense(schema.read(make(cells)[i : i + 1])), [expected])
        alone = make({name: values[i : i + 1] for name, values in cells.items()})
        assert_array_equal(dense(schema.read(alone)), [expected])
    assert dense(schema.read(make(cells)[:0])).shape == (0, n_columns)
    many = make({name: values * 10 for name, values in cells.items()})
    assert_array_equal(dense(schema.read(many)), np.tile(EXPECTED[:, :n_columns], (10, 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arrays_are_not_copied(dtype):
    X = np.arange(24, dtype=dtype).reshape(6, 4)
    X.flags.writeable = False
    for view in [X, np.asfortranarray(X), X[::-2, 1::2]]:
        schema, table = learn_schema(view)
        assert table.values is view
        assert schema.read(view).values is view


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float_columns_are_not_copied(make):
    frame = make({"a": np.arange(50.0), "b": np.arange(50, dtype=np.float32)})
    for name, values in zip("ab", learn_schema(frame)[1].values, strict=True):
        assert np.shares_memory(values, frame[name].to_numpy())


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", ">f4", ">f8", "g", "O"])
def test_other_dtypes_become_native_floats(dtype):
    X = np.eye(3).astype(dtype)
    schema, table = learn_schema(X)
    for values in [*table.values, *schema.read(X).values]:
        assert values.dtype in (np.float32, np.float64)
    assert_array_equal(dense(table), np.eye(3))


def test_unaligned_masked_and_sparse_columns():
    unaligned = np.zeros(33, dtype=np.uint8)[1:].view(np.float64).reshape(2, 2)
    schema, _ = learn_schema(np.eye(2))
    assert schema.read(unaligned).values.flags.aligned
    for dtype in [int, float]:
        masked = np.ma.masked_equal(np.array([[1, 9], [3, 4]], dtype), 9)
        assert_array_equal(dense(schema.read(masked)), [[1, nan], [3, 4]])
    frame = pd.DataFrame({"a": pd.arrays.SparseArray([0, 2, 0])})
    assert_array_equal(dense(learn_schema(frame)[1]), [[0], [2], [0]])


def test_a_time_is_the_same_in_any_unit_and_zone():
    times = pd.Series(pd.date_range("2024-03-30", periods=40, freq="3601123ms"))
    schema, table = learn_schema(times.dt.as_unit("ns").to_frame("t"))
    assert_array_equal(dense(table)[:, 0], [time.timestamp() for time in times])
    zoned = times.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    for same in [times.dt.as_unit("ms"), times.dt.as_unit("us"), zoned, zoned.astype(object)]:
        frame = same.to_frame("t")
        for X in [frame, pl.from_pandas(frame), pa.Table.from_pandas(frame)]:
            assert_array_equal(dense(schema.read(X)), dense(table))
    seconds = times.dt.as_unit("s").to_frame("t")
    assert_array_equal(dense(schema.read(seconds)), np.floor(dense(table)))


def test_periods_times_of_day_and_the_ends_of_time():
    frame = pd.DataFrame(
        {
            "month": pd.period_range("1970-01", periods=2, freq="M"),
            "clock": [datetime.time(0, 1, 30), None],
            "ends": [pd.Timestamp.min, pd.Timestamp.max],
        }
    )
    expected = [[0, 31 * DAY], [90, nan], [-(2**63) / 1e9, 2**63 / 1e9]]
    assert_allclose(dense(learn_schema(frame)[1]).T, expected, rtol=1e-15)


@pytest.mark.parametrize(("dtype", "base"), [("i8", 2**62), ("i8", -(2**63)), ("u8", 2**64 - 9)])
def test_large_integers_stay_distinct_on_request(dtype, base):
    X = np.array([[base + 3], [base + 1], [base + 2]], dtype=dtype)
    for container in [np.asarray, pd.DataFrame, pl.DataFrame]:
        schema, table = learn_schema(container(X), shift_large_integers=True)
        assert_array_equal(dense(table), [[1], [-1], [0]])
        assert_array_equal(dense(schema.read(container(X - 1))), [[0], [-2], [-1]])
    assert_array_equal(dense(learn_schema(X)[1]), X.astype(float))


def test_large_integers_with_gaps():
    frame = pl.DataFrame({"id": [2**60 + 1, None, 2**60, 0]})
    _, table = learn_schema(frame, shift_large_integers=True)
    assert_array_equal(dense(table), [[1], [nan], [0], [-(2.0**60)]])


@every_frame
def test_names_must_match(make):
    schema, _ = learn_schema(make({"a": [1.0], "b": [2.0]}))
    assert schema.describe(1) == "column 'b'"
    with pytest.raises(ValueError, match="same order"):
        schema.read(make({"b": [1.0], "a": [2.0]}))
    with pytest.raises(ValueError, match="unseen at fit time:\n- c"):
        schema.read(make({"a": [1.0], "c": [2.0]}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        schema.read(np.ones((1, 2)))


@every_frame
@pytest.mark.parametrize("n_rows", [1, 20])
def test_a_column_must_keep_its_kind(make, n_rows):
    samples = [1.0, "1", datetime.datetime(2020, 1, 1), datetime.timedelta(1)]
    for fitted in samples:
        schema, _ = learn_schema(make({"a": [fitted]}))
        for other in set(samples) - {fitted}:
            with pytest.raises(ValueError, match=r"column 'a' holds \w+, but it held \w+ at fit"):
                schema.read(make({"a": [other] * n_rows}))


@pytest.mark.parametrize("key", ["exposure", 1, -1])
def test_offset(key):
    frame = pd.DataFrame({"a": ["x", "y"], "exposure": np.float32([0.5, 2])})
    schema, table = learn_schema(frame, offset_column=key)
    assert schema.offset_position == 1
    assert table.offset.dtype == np.float64
    assert_array_equal(table.offset, [0.5, 2])
    assert_array_equal(schema.read(frame[1:]).offset, [2])
    with pytest.raises(ValueError, match=r"offset_column \(column 'exposure'\).*row 1"):
        schema.read(frame.assign(exposure=[0, np.inf]))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones(3), {}, "Reshape your data"),
        ([[10**400]], {}, "column 0 of X.*too large"),
        (None, {}, "got NoneType"),
        (pl.LazyFrame({"a": [1]}), {}, "LazyFrame"),
        ([[1, 2], [3]], {}, "same length"),
        (np.ones((0, 2)), {}, "0 sample"),
        (pd.DataFrame(index=[0]), {}, "0 feature"),
        (pd.DataFrame({"z": [1j]}), {}, "Complex.*'z'"),
        (pd.DataFrame({"m": [1, "a"]}), {}, r"'m' of X \(int and str\)"),
        (pd.DataFrame({"m": [[1], [2]]}), {}, "'m' of X"),
        (pl.DataFrame({"m": [[1], [2]]}), {}, "'m' of X"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "same name"),
        (pd.DataFrame([[1, 2]], columns=["a", 0]), {}, "all strings or none"),
        (np.ones((2, 2)), {"offset_column": "a"}, "offset_column.*no column names"),
        (np.ones((2, 2)), {"offset_column": 2}, "offset_column.*2 columns"),
        (pd.DataFrame({"a": [1]}), {"offset_column": "b"}, "'b', which is not in X"),
        (pd.DataFrame({"a": ["x"]}), {"offset_column": "a"}, "plain numbers"),
        (np.ones((2, 2)), {"categorical_features": "auto"}, "categorical_features"),
        (np.ones((2, 2)), {"categorical_features": [0.5]}, "categorical_features"),
        (np.ones((2, 2)), {"categorical_features": [True]}, "mask of 1"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn_schema(X, **options)


def test_weights():
    weights = np.array([0.0, 2.0])
    assert read_weights(weights, 2) is weights
    assert read_weights(None, 2) is None
    assert_array_equal(read_weights(3, 2), [3, 3])
    for same in [
        [0, 2],
        pd.Series([0, 2], dtype="Int8"),
        pl.Series([0, 2]),
        weights.repeat(2)[::2],
    ]:
        assert read_weights(same, 2).tobytes() == weights.tobytes()


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, nan], "NaN"),
        ([1, None], "NaN"),
        ([np.inf, -np.inf], "infinity"),
        ([1e308, 1e308], "overflows"),
        ([2, -1], "negative"),
        ([0, 0], "zero"),
        ([1], "shape"),
        ([[1], [1]], "shape"),
        (["1", "2"], "numbers"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
        read_weights(weights, 2)
