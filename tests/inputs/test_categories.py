"""Levels are stored by value, however a container codes them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from headwood.inputs import learn_schema
from tests.toy import dense

ORDER = ["unused", "c", "new", "b", "a"]
CODINGS = {
    "pandas strings": lambda cells: pd.DataFrame({"c": cells}),
    "pandas categorical": lambda cells: pd.DataFrame({"c": pd.Categorical(cells, ORDER)}),
    "pandas dictionary": lambda cells: dictionary(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars categorical": lambda cells: pl.DataFrame({"c": cells}, {"c": pl.Categorical}),
    "polars enum": lambda cells: pl.DataFrame({"c": cells}, {"c": pl.Enum(ORDER)}),
    "arrow chunks": lambda cells: pa.concat_tables([dictionary(cells[:2]), dictionary(cells[2:])]),
    "arrow views": lambda cells: pa.table({"c": pa.array(cells, pa.string_view())}),
}


def dictionary(cells):
    return pa.table({"c": pa.array(cells).dictionary_encode()})


def codes(table):
    return dense(table)[:, 0]


@pytest.mark.parametrize("at_fit", CODINGS.values(), ids=CODINGS)
@pytest.mark.parametrize("repeats", [1, 10])
def test_coding_does_not_matter(at_fit, repeats):
    schema, table = learn_schema(at_fit(["c", "a", None, "b"]))
    assert schema.levels[0].tolist() == ["a", "b", "c"]
    assert_array_equal(codes(table), [2, 0, nan, 1])
    for at_predict in CODINGS.values():
        table = schema.read(at_predict(["b", None, "new", "c"] * repeats))
        assert_array_equal(codes(table), [1, nan, nan, 2] * repeats)


@pytest.mark.parametrize("repeats", [1, 10])
def test_numeric_levels_match_by_value(repeats):
    for X in [pd.DataFrame({"c": pd.Categorical([10, -1, 2])}), dictionary([10, -1, 2])]:
        schema, _ = learn_schema(X)
        assert schema.levels[0].tolist() == [-1, 2, 10]
        for cells in [[2, -1, 7, None], [2.0, -1.0, 2.5, nan]]:
            table = schema.read(pl.DataFrame({"c": cells * repeats}))
            assert_array_equal(codes(table), [1, 0, nan, nan] * repeats)


@pytest.mark.parametrize("declared", [[1], ["b"], [False, True], np.array([1]), pd.Index(["b"])])
def test_declared_codes(declared):
    X = pd.DataFrame({"a": pd.Categorical([5, 5, 7, 7, 9]), "b": [3, -1, 0, nan, 3]})
    schema, table = learn_schema(X, categorical_features=declared)
    assert {j: levels.tolist() for j, levels in schema.levels.items()} == {1: [0, 3]}
    assert_array_equal(dense(table).T, [[5, 5, 7, 7, 9], [1, nan, 0, nan, 1]])


def test_declaring_leaves_the_array_alone():
    X = np.array([[7.0, 1.0], [3.0, 2.0]])
    schema, table = learn_schema(X, categorical_features=[0])
    assert_array_equal(dense(table), [[1, 1], [0, 2]])
    assert_array_equal(dense(schema.read(X)), dense(table))
    assert_array_equal(X, [[7, 1], [3, 2]])


@pytest.mark.parametrize("declared", [None, []])
def test_strings_need_no_declaration(declared):
    for X in [np.array([["b"], ["a"]]), np.array([[b"b"], [b"a"]]), [["b"], ["a"]]]:
        schema, table = learn_schema(X, categorical_features=declared)
        assert schema.levels[0].tolist() == ["a", "b"]
        assert_array_equal(codes(table), [1, 0])


def test_intervals_booleans_and_times_as_levels():
    X = pd.DataFrame(
        {
            "bin": pd.cut([5, 1, 99], [0, 2, 9]),
            "flag": pd.Categorical([True, False, None]),
            "day": pd.Categorical(pd.to_datetime(["2021-01-01", "1960-01-01", None])),
        }
    )
    schema, table = learn_schema(X)
    assert_array_equal(dense(table).T, [[1, 0, nan]] * 3)
    assert_array_equal(dense(schema.read(X[:1])), [[1, 1, 1]])


def test_rows_of_weight_zero_add_no_levels():
    schema, table = learn_schema([["b"], ["a"], ["c"]], sample_weight=[1, 0, 2])
    assert schema.levels[0].tolist() == ["b", "c"]
    assert_array_equal(codes(table), [0, nan, 1])


def test_a_wholly_missing_column_takes_anything_later():
    schema, table = learn_schema([[None], [None]])
    assert_array_equal(codes(table), [nan, nan])
    for later in ["a", 1.0]:
        assert_array_equal(codes(schema.read([[later]])), [nan])


def test_many_levels():
    ids = np.random.default_rng(0).integers(50_000, size=100_000)
    for cells in [ids, ids * 1e6, ids.astype(str)]:
        schema, table = learn_schema(pl.DataFrame({"c": cells}), categorical_features=[0])
        levels, expected = np.unique(cells, return_inverse=True)
        assert_array_equal(schema.levels[0], levels)
        assert_array_equal(codes(table), expected)
