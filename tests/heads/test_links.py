"""The compiled links against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from headwood.heads import links


def scores(n_rows, width):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, width)) * rng.choice([0, 1e-9, 1, 30, 1e4], (n_rows, 1))


@pytest.mark.parametrize("n_rows", [0, 1, 203])
def test_sigmoids(n_rows):
    raw = scores(n_rows, 3)[:, ::2]
    both = np.column_stack([-raw[:, 0], raw[:, 0]])
    close = {"rtol": 1e-14, "atol": 1e-250}
    assert_allclose(links.sigmoid(raw), special.expit(raw), **close)
    assert_allclose(links.log_sigmoid(raw), special.log_expit(raw), **close)
    assert_allclose(links.sigmoid_pair(raw[:, 0]), special.expit(both), **close)
    assert_allclose(links.log_sigmoid_pair(raw[:, 0]), special.log_expit(both), **close)
    assert ((links.sigmoid(raw) > 0) & (links.sigmoid(raw) < 1)).all()


@pytest.mark.parametrize("width", [1, 3, 17, 70])
@pytest.mark.parametrize("n_rows", [1, 32, 203])
def test_softmax_and_argmax(n_rows, width):
    raw = np.asfortranarray(scores(n_rows, width))
    assert_allclose(links.softmax(raw), special.softmax(raw, axis=1), rtol=1e-13, atol=1e-300)
    logs = links.softmax(raw, in_logs=True)
    assert_allclose(logs, special.log_softmax(raw, axis=1), rtol=1e-13, atol=1e-15)
    assert_array_equal(links.softmax(raw[-1:]), links.softmax(raw)[-1:])
    assert_array_equal(links.argmax(raw.round()), raw.round().argmax(axis=1))


def test_a_score_that_is_no_number_gives_none():
    raw = np.array([[np.nan, 1.0]])
    for link in (links.sigmoid, links.log_sigmoid, links.sigmoid_pair, links.log_sigmoid_pair):
        assert np.isnan(link(raw)[0, 0])
    assert np.isnan(links.softmax(raw)).all()


@pytest.mark.parametrize("link", [links.softmax, links.argmax])
@pytest.mark.parametrize("shape", [(3,), (3, 0)])
def test_classes_need_columns(link, shape):
    with pytest.raises(ValueError, match="column per class"):
        link(np.zeros(shape))
