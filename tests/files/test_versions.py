"""A model saved by any release opens, whole, in this one."""

import json
import pickle
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import headwood
from headwood.base import Estimator
from headwood.files import migrations
from headwood.files.loading import load
from headwood.files.registry import HOMES, class_named
from headwood.files.tree import Packer
from headwood.heads import Head
from headwood.optimizers.config import Configurable
from tests.files.forge import file_of, places, tree_of
from tests.files.samples import SAMPLES, SAVED, TABLES, TARGETS, answers, go_on

VERSIONS = range(1, migrations.current_version() + 1)
BASES = {"Estimator", "Head", "DistributionHead", "Optimizer", "Schedule"}  # of users' classes
ADVICE = (
    "The saved state has changed. Append a step to files/migrations.py, and run "
    "`python -m tests.files.samples`; or add --replace, if no release wrote the current version."
)


def records(version):
    lines = (SAVED / f"v{version}" / "answers.jsonl").read_text().splitlines()
    return [
        pytest.param(version, *row, id=f"v{version}-{row[0]}") for row in map(json.loads, lines)
    ]


def outline(tree):
    """Describe a value by its types. Numbers, lengths and other objects' insides are left out."""
    if isinstance(tree, np.ndarray):
        return f"{tree.dtype}[{tree.ndim}]"
    if isinstance(tree, list):
        return str(sorted(set(map(outline, tree))))
    if not isinstance(tree, dict):
        return type(tree).__name__
    if tree["type"] == "float" or tree["type"] in HOMES:
        return tree["type"]
    if tree["type"] == "dict" and all(type(key) is str for key in tree["value"][0]):
        return str(sorted(zip(tree["value"][0], map(outline, tree["value"][1]), strict=True)))
    return tree["type"] + outline(tree["value"])


def layout(trees):
    """Return the outlines that each attribute of each class takes."""
    found = defaultdict(set)
    for parent, key in places(list(trees)):
        if isinstance(node := parent[key], dict) and node.get("type") in HOMES:
            for name, value in node["value"].items():
                found[f"{node['type']}.{name}"].add(outline(value))
    return dict(found)


@cache
def present_layout():
    return layout(Packer().pack(sample.fit()) for sample in SAMPLES.values())


@pytest.mark.parametrize(
    ("version", "name", "table", "target", "expected"),
    [record for version in VERSIONS for record in records(version)],
)
def test_old_files_answer_as_they_did_and_go_on(version, name, table, target, expected):
    model = load(SAVED / f"v{version}" / f"{name}.headwood")
    found = answers(model, table)
    for method, answer in expected.items():
        if any(isinstance(part[key], float) for part, key in places(answer)):
            assert_allclose(found[method], answer, rtol=1e-9, atol=1e-12)
        else:
            assert found[method] == answer
    assert layout([Packer().pack(model)]).keys() <= present_layout().keys(), ADVICE
    go_on(model, TABLES[table], TARGETS[target])
    assert np.isfinite(model.predict_raw(TABLES[table])).all()


def test_the_state_is_that_of_the_current_version():
    files = (SAVED / f"v{VERSIONS[-1]}").glob("*.headwood")
    assert present_layout() == layout(tree_of(path.read_bytes()) for path in files), ADVICE


def test_the_samples_hold_every_class():
    assert {name.partition(".")[0] for name in present_layout()} == HOMES.keys() - BASES
    for package in (headwood, headwood.heads, headwood.mcmc, headwood.optimizers):
        for name in package.__all__:
            kind = getattr(package, name)
            if isinstance(kind, type) and issubclass(kind, Estimator | Head | Configurable):
                assert class_named(name) is kind


def test_a_step_brings_files_and_pickles_up_to_date(monkeypatch, tmp_path):
    model = SAMPLES["trees_gappy"].fit()
    tree = Packer().pack(model)
    forest = tree["value"]["_forest"]
    forest["type"], forest["value"]["halves"] = "Wood", forest["value"].pop("weights") / 2
    (tmp_path / "old").write_bytes(file_of(tree))
    model.note = [abs, (1, 2)]
    rebuild, (root, version) = model.__reduce__()
    _, own, state, parts = root[2]["_forest"]
    state["halves"] = state.pop("weights") / 2
    root[2]["_forest"] = ("Wood", own, state, parts)

    def step(node):
        if node["type"] == "Wood":
            node["type"], node["value"]["weights"] = "Forest", 2 * node["value"].pop("halves")
        if node["type"] == "Schema":
            assert node["value"]["names"]["type"] == "tuple"  # in both, as a file spells it

    with monkeypatch.context() as later_release:
        later_release.setattr(migrations, "STEPS", [*migrations.STEPS, step])
        for twin in (load(tmp_path / "old"), rebuild(root, version)):
            assert answers(twin, "gappy") == answers(model, "gappy")
        assert twin.note == model.note
        newer = pickle.dumps(model)
    with pytest.raises(ValueError, match="Upgrade headwood"):
        pickle.loads(newer)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_pickle_survives_a_step_that_changes_nothing(monkeypatch, name):
    model = SAMPLES[name].fit()
    data = pickle.dumps(model)
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, lambda node: None])
    assert file_of(Packer().pack(pickle.loads(data))) == file_of(Packer().pack(model))
