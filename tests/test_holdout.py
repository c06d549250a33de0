import numpy as np
import pytest
from numpy.testing import assert_array_equal

from headwood.holdout import split_rows
from headwood.inputs import Labelled

either_way = pytest.mark.parametrize("stratify", [False, True])


def labelled(classes, weights=None):
    targets = np.eye(classes.max() + 1)[classes]
    return Labelled(None, targets[:, 1:] if classes.max() == 1 else targets, weights)


@either_way
@pytest.mark.parametrize(("size", "expected"), [(0.07, 7), (0.071, 8), (1, 1), (97, 97)])
def test_a_sorted_partition_of_the_size_asked(stratify, size, expected):
    train, held_out = split_rows(labelled(np.arange(100) % 3), size, 0, stratify)
    assert len(held_out) == expected
    assert_array_equal(train, np.setdiff1d(np.arange(100), held_out))
    assert (np.diff(held_out) > 0).all()


@either_way
def test_weightless_rows_are_as_if_dropped(stratify):
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=200)
    weights = rng.integers(3, size=200) * (classes != 1) * 1.0
    kept = np.flatnonzero(weights)
    found = split_rows(labelled(classes, weights), 0.2, 7, stratify)
    for rows, expected in zip(
        found, split_rows(labelled(classes[kept]), 0.2, 7, stratify), strict=True
    ):
        assert_array_equal(rows, kept[expected])


@pytest.mark.parametrize(
    ("counts", "size", "expected"),
    [([90, 10], 0.1, [9, 1]), ([1, 2, 97], 0.9, [0, 1, 89]), ([1, 1, 1, 3], 0.5, [0, 0, 0, 2])],
)
def test_classes_give_their_share_but_not_their_last_row(counts, size, expected):
    classes = np.repeat(np.arange(len(counts)), counts)
    _, held_out = split_rows(labelled(classes), size, 0, stratify=True)
    assert np.bincount(classes[held_out]).tolist() == expected


@either_way
def test_every_row_has_the_same_chance(stratify):
    data = labelled(np.arange(20) // 10)
    drawn = np.concatenate([split_rows(data, 0.5, seed, stratify)[1] for seed in range(400)])
    assert np.abs(np.bincount(drawn) - 200).max() < 45


@pytest.mark.parametrize(("size", "stratify"), [(3, False), (0.99, False), (1, True)])
def test_too_few_rows(size, stratify):
    with pytest.raises(ValueError, match="validation_fraction"):
        split_rows(labelled(np.arange(3)), size, 0, stratify)
