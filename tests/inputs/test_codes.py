"""Levels are found and coded alike, whichever way the values take."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from headwood.heads.labels import read_labels
from headwood.inputs import learn_schema
from headwood.inputs.levels import factorize

RNG = np.random.default_rng(0)
WHOLES = RNG.integers(-100, 101, 3000)
WORDS = np.array([f"é{n}" * (n % 4) for n in WHOLES], dtype=object)


@pytest.mark.parametrize("rows", [slice(0), slice(5), slice(None, None, -2)])
@pytest.mark.parametrize(
    "values",
    [WHOLES.astype(dtype) for dtype in ("i1", ">i4", "u8", "f2", "f4", "g", "?", "M8[D]", "S")]
    + [WHOLES * 2**50, WHOLES / 7 * (WHOLES % 2), WORDS, WORDS.astype("U"), WORDS.astype("T")],
    ids=lambda values: str(values.dtype),
)
def test_levels_are_distinct_and_give_the_values_back(values, rows):
    levels, codes = factorize(values[rows])
    assert len(set(levels.tolist())) == len(levels)
    assert levels[codes].tolist() == values[rows].tolist()


def chunked(words):
    return pd.concat([pd.Series(part, dtype="str") for part in np.array_split(words, 3)])


SERIES = {
    "str": chunked,
    "category": lambda words: pd.Series(words, dtype=pd.CategoricalDtype(["?", *set(WORDS)])),
    "objects": lambda words: pd.Series(pd.Categorical(words, pd.Index(set(WORDS), dtype=object))),
    "String": lambda words: pl.Series("a", list(words), pl.String),
    "Categorical": lambda words: pl.Series("a", list(words), pl.Categorical),
    "Enum": lambda words: pl.Series("a", list(words), pl.Enum(["?", *set(WORDS)])),
}


@pytest.mark.parametrize("kind", SERIES)
@pytest.mark.parametrize("n_rows", [0, 40, 3000])
@pytest.mark.parametrize("gaps", [0, 0.1, 1])
def test_strings_in_x(kind, n_rows, gaps):
    words = np.where(RNG.random(3000) < gaps, None, WORDS)[:n_rows]
    schema, _ = learn_schema(SERIES[kind](WORDS[:200]).rename("a").to_frame())
    known = sorted(set(WORDS[:200]))
    (codes,) = schema.read(SERIES[kind](words).rename("a").to_frame()).values
    assert_array_equal(codes, [known.index(word) if word in known else np.nan for word in words])


@pytest.mark.parametrize("kind", SERIES)
def test_strings_in_y(kind):
    classes = read_labels(SERIES[kind](WORDS)).classes
    assert_array_equal(classes.levels[classes.codes], WORDS)
    with pytest.raises(ValueError, match="NaN or None"):
        _ = read_labels(SERIES[kind](np.append(WORDS, None))).classes


def test_categories_may_change_from_call_to_call():
    frame = pd.DataFrame({"a": pd.Categorical(WORDS), "b": WHOLES})
    schema, table = learn_schema(frame)
    turned = frame.assign(a=frame.a.cat.reorder_categories(frame.a.cat.categories[::-1]))
    for X in (frame, frame, turned, frame):
        assert_array_equal(schema.read(X).values, table.values)
    with pytest.raises(ValueError, match="column 'a' holds numbers"):
        schema.read(frame.assign(a=pd.Categorical(WHOLES)))


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2]])
@pytest.mark.parametrize("n_rows", [3, 50])
def test_the_columns_of_a_block_keep_their_places(order, n_rows):
    numbers = RNG.normal(size=(n_rows, 3))
    frame = pd.DataFrame(numbers, columns=list("abc")).iloc[:, order]
    for X in (frame, frame.assign(z=1)):
        schema, table = learn_schema(X)
        for values in (table.values, schema.read(X).values):
            found = np.column_stack(values) if isinstance(values, list) else values
            assert_array_equal(found, X.to_numpy())
