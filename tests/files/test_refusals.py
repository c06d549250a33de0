"""Damaged, inconsistent and oversized files are refused, with the cause."""

import json
import pickle
import tracemalloc
from functools import cache

import numpy as np
import pytest

from headwood.files.container import HEADER, MAGIC
from headwood.files.limits import MAX_JSON_BYTES, MAX_NESTING
from headwood.files.loading import load
from headwood.files.migrations import current_version
from headwood.files.tree import Packer
from tests.files.forge import file_of, file_with_json, places, tree_of
from tests.files.samples import SAMPLES


@cache
def whole(name):
    return file_of(Packer().pack(SAMPLES[name].fit()))


@pytest.fixture
def refuses(tmp_path):
    def check(data, cause, **options):
        (tmp_path / "model").write_bytes(data)
        with pytest.raises(ValueError, match=f"Cannot load '.*model': .*({cause})"):
            load(tmp_path / "model", **options)

    return check


def array_json(dtype, shape):
    return json.dumps({"$array": {"dtype": dtype, "shape": shape, "order": "C"}}).encode()


def test_cuts_and_changed_bytes(refuses):
    data = whole("sdca_matrix")
    for i in [*range(1, 40), *range(40, len(data), 23), len(data) - 1]:
        refuses(data[:i], "cut short")
        changed = data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :]
        refuses(changed, "checksum" if i >= HEADER.size else "")
    refuses(data + b"\n", "altered")


def test_other_files(refuses):
    refuses(b"", "empty")
    refuses(b"tree\nversion=v4\n", "not a headwood model")
    refuses(pickle.dumps(1), "pickle")
    refuses(whole("sdca_matrix").replace(b"\n", b"\r\n"), "as if it were text")
    refuses(file_of(None, current_version() + 1), "Upgrade headwood")
    refuses(file_of([1]), "no fitted estimator")
    refuses(file_of({"type": "collections.deque", "value": {}}), "no class of headwood")


def test_limits_hold_before_memory_is_taken(refuses):
    wide = tree_of(whole("online_ftrl"))
    wide["value"]["_table"]["value"]["n_columns"] = 2**40
    strings = {"type": "strings", "value": [np.zeros(10**5, np.uint32), np.zeros(0, np.uint8)]}
    cases = [
        (file_with_json(b"[" * 10**4), f"nested more than {MAX_NESTING}"),
        (HEADER.pack(MAGIC, 1, 0, MAX_JSON_BYTES + 1), "JSON takes"),
        (HEADER.pack(MAGIC, 1, 2**63, 2), "max_bytes"),
        (file_with_json(array_json("<f8", [2**20, 2**20])), "max_bytes"),
        (file_with_json(array_json("<f8", [0, 2**50])), "max_bytes"),
        (file_with_json(array_json("|u1", [9]), bytes(10**7)), "does not hold the 9 bytes"),
        (file_with_json(array_json("|O", [1]), bytes(8)), "dtype"),
        (file_with_json(array_json("<U1", [1]), b"\xff" * 4), "no value"),
        (file_of(wide), "max_bytes"),
        (file_of(strings), "max_bytes"),
    ]
    tracemalloc.start()
    try:
        for data, cause in cases:
            refuses(data, cause, max_bytes=4 * 10**6)
        assert tracemalloc.get_traced_memory()[1] < 4 * 10**6
    finally:
        tracemalloc.stop()


def test_what_would_not_load_is_not_saved(tmp_path):
    model = SAMPLES["sdca_matrix"].fit()
    model.note = "x" * MAX_JSON_BYTES
    with pytest.raises(ValueError, match="JSON takes"):
        model.save(tmp_path / "model")
    model.coef_ = model.coef_[:, 1:]
    with pytest.raises(ValueError, match="coef_ must be"):
        model.save(tmp_path / "model")


def split_column(position, number):
    def change(node):
        _, columns = node["value"][0]["value"]
        columns[position][0] = number
        return node

    return change


@pytest.mark.parametrize(
    ("name", "attribute", "change", "cause"),
    [
        ("trees_gappy", "splits", split_column(0, 1), "divides no leaf"),
        ("trees_gappy", "splits", split_column(0, -1), "divides no leaf"),
        ("trees_gappy", "splits", split_column(1, 99), "reads no column"),
        ("trees_gappy", "n_splits", lambda sizes: sizes + 1, "do not add up"),
        ("trees_gappy", "crosses", lambda crosses: crosses + 1, "describes no categorical"),
        ("trees_gappy", "offset_position", lambda _: 7, "offset_position must be"),
        ("trees_classes", "baseline", lambda baseline: baseline[:2], "n_splits must be"),
        ("trees_NormalHead", "_n_targets", lambda _: 1, "_n_targets must be"),
        ("sdca_binary", "coef_", lambda coef: coef[:, 1:], "coef_ must be"),
        ("sdca_binary", "_dual", lambda dual: dual.astype("f4"), "_dual must be"),
        ("online_default", "gaps", lambda gaps: gaps + 1, "outside its columns"),
        ("online_default", "origin", lambda origin: origin[1:], "origin must be"),
    ],
)
def test_inconsistent_state(refuses, name, attribute, change, cause):
    tree = tree_of(whole(name))
    parent = next(parent for parent, key in places(tree) if key == attribute)
    parent[attribute] = change(parent[attribute])
    refuses(file_of(tree), cause)


@pytest.mark.parametrize("attribute", ["predict", "__class__", "_task_rules", "coef_names_"])
def test_state_cannot_hide_what_the_class_defines(refuses, attribute):
    tree = tree_of(whole("sdca_binary"))
    tree["value"][attribute] = 1
    refuses(file_of(tree), "cannot have the attribute")


def test_a_random_state_cannot_point_outside_itself(refuses):
    tree = Packer().pack(np.random.RandomState(0))
    parent, key = next(place for place in places(tree) if repr(place[0][place[1]]) == "624")
    parent[key] = 10**6
    refuses(file_of(tree), "random generator")
