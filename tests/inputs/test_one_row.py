"""The short cuts for a few rows give what the general path gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, csr_matrix

from headwood import OnlineClassifier, OnlineRegressor, SDCAClassifier, SDCARegressor
from headwood.inputs import learn_schema
from headwood.inputs.design import design_matrix

RNG = np.random.default_rng(0)
N_ROWS = 60


def with_gaps(values, dtype):
    return pd.Series(RNG.choice(np.array([*values, None]), N_ROWS), dtype=dtype)


FRAME = pd.DataFrame(
    {
        "level": with_gaps("abc", "category"),
        "float": RNG.normal(size=N_ROWS),
        "string": with_gaps(["x", "é", ""], "str"),
        "single": RNG.normal(size=N_ROWS).astype(np.float32),
        "void": with_gaps([], "category"),
        "code": with_gaps([5, 2**60, 2**60 + 1], "Int64").astype("category"),
        "object": with_gaps("pq", object),
        "python": with_gaps("uv", "string[python]"),
        "nullable": pd.array(RNG.integers(9, size=N_ROWS), "Int32"),
        "flag": RNG.random(N_ROWS) < 0.5,
        "offset": RNG.normal(size=N_ROWS),
    }
)
CONTAINERS = {
    "pandas": lambda frame: frame,
    "unnamed": lambda frame: frame.set_axis(range(frame.shape[1]), axis=1),
    "polars": lambda frame: pl.from_pandas(frame.drop(columns=["void", "code"])),
    "pyarrow": lambda frame: pa.Table.from_pandas(frame.drop(columns="void")),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("length", [1, 3])
def test_short_frames_read_as_long_ones(container, length):
    X = CONTAINERS[container](FRAME)
    schema, table = learn_schema(X)
    expected = np.column_stack(table.values)
    for start in range(0, N_ROWS, length):
        values = schema.read(X[start : start + length]).values
        assert isinstance(values, np.ndarray)  # the general path gives a list
        assert_array_equal(values, expected[start : start + length])


@pytest.mark.parametrize("cell", [[1, 2], (1, 2), 10**400, "text", pd.Timestamp(0)])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_an_odd_cell_in_a_short_frame_is_refused(cell, dtype):
    schema, _ = learn_schema(pd.DataFrame({"a": [1.0, 2.0]}))
    if dtype == "category" and isinstance(cell, list | int):
        cell = pd.Interval(0, 1)
    with pytest.raises((ValueError, TypeError), match="column 'a'"):
        schema.read(pd.DataFrame({"a": pd.Series([cell], dtype=object).astype(dtype)}))


def test_a_short_frame_may_have_layered_labels():
    frame = pd.DataFrame([[1.0, 2.0]], columns=pd.MultiIndex.from_product([["a"], ["x", "y"]]))
    assert_array_equal(learn_schema(frame)[0].read(frame).values, frame)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_kernel_reads_the_design(order):
    schema, table = learn_schema(FRAME)
    design = design_matrix(table, schema).toarray()
    coef, intercept = np.asarray(RNG.normal(size=(3, design.shape[1])), order=order), np.ones(3)
    for i in range(N_ROWS):
        values = schema.read(FRAME[i : i + 1]).values
        assert_allclose(schema.one_row.scores(values, coef, intercept)[0], coef @ design[i] + 1)
        assert_array_equal(np.bincount(*schema.one_row.entries(values)), [*design[i], 1])
    assert schema.one_row.scores(values, coef[:, 1:], intercept) is None
    assert schema.one_row.scores(values, coef, intercept[1:]) is None


@pytest.mark.parametrize("kind", [SDCAClassifier, SDCARegressor, OnlineClassifier, OnlineRegressor])
@pytest.mark.parametrize("container", [np.float32, np.asfortranarray, csr_array, csr_matrix, None])
def test_one_row_scores_as_it_does_among_many(kind, container):
    numbers = RNG.normal(size=(N_ROWS, 5)) * (RNG.random((N_ROWS, 5)) < 0.4)
    X = FRAME if container is None else container(numbers)
    model = kind(offset_column=-1).fit(X, np.arange(N_ROWS) % 3)
    alone = np.concatenate([model.predict_raw(X[i : i + 1]) for i in range(N_ROWS)])
    assert_allclose(alone, model.predict_raw(X), atol=1e-6 if container is np.float32 else 1e-12)
    if container is not None:
        with pytest.raises(ValueError, match="NaN or infinity in column 1"):
            model.predict(container(np.array([[0, np.inf, 0, 0, 0]])))
