"""Seeded fuzzers, to be run in a process of their own: `python -m tests.fuzz files --rounds 9000`.

Each round must end in an answer, a ValueError or a TypeError, within a cap on memory and time.
A crash or a hang prints the stack, and `--verbose` names each round before it runs.
"""

import argparse
import copy
import faulthandler
import os
import resource
import sys
import tempfile
import traceback
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

import headwood as hw
from headwood.files.loading import load
from tests.files import forge
from tests.files.samples import SAMPLES, answers, go_on

MEMORY_CAP = 4 << 30  # bytes of data
SECONDS_PER_ROUND = 20
INTEGERS = (0, 1, 2, -1, 3, 63, 255, 256, 2**31 - 1, -(2**31), 2**32, 2**62, -(2**63))
FLOATS = (0.0, -1.0, 0.5, 1e-320, 1e30, 1e300, np.inf, -np.inf, np.nan)
ODDITIES = (None, True, "", "auto", "f1", [], [1], {}, 10**30, 0.5, -1e300, *INTEGERS)
FORMS = ("csr", "csr", "csc", "coo", "bsr", "dia", "lil", "dok")
DTYPES = ("?", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "U2", "M8[s]")


def pick(rng, options):
    return options[rng.integers(len(options))]


def change_array(rng, array):
    action = rng.integers(8)
    if action == 0:
        return np.ones(array.shape).astype(np.int64).astype(pick(rng, DTYPES))
    if action == 1:
        return pick(rng, (array[np.newaxis], array[..., np.newaxis], array.ravel(), array.T))
    if action == 2 and array.ndim:
        axis = rng.integers(array.ndim)
        length = array.shape[axis]
        kept = np.arange(max(0, pick(rng, (0, 1, length - 1, length + 1, 2 * length))))
        return array.take(kept, axis, mode="wrap") if length else array
    if action == 3 and array.ndim:
        return rng.permutation(array)
    array = array.copy()
    if array.size and array.dtype.kind in "biuf":
        value = np.array(pick(rng, FLOATS if array.dtype.kind == "f" else INTEGERS))
        array.flat[slice(None) if action == 4 else rng.integers(array.size)] = value.astype(
            array.dtype
        )
    return array


@cache
def saved(name, folder):
    SAMPLES[name].fit().save(folder / "whole")
    return (folder / "whole").read_bytes()


def change_tree(rng, tree, donor):
    places = list(forge.places(tree))
    arrays = [(parent, key) for parent, key in places if isinstance(parent[key], np.ndarray)]
    parent, key = pick(rng, arrays if arrays and rng.random() < 0.4 else places or [([0], 0)])
    old, action = parent[key], rng.integers(8)
    if action == 0:
        del parent[key]
    elif action in (1, 2):  # a part of another model, of the same name if there is one
        parts = list(forge.places(donor))
        source, name = pick(rng, [part for part in parts if part[1] == key] or parts)
        parent[key] = copy.deepcopy(source[name])
    elif isinstance(old, np.ndarray) and action < 7:
        parent[key] = change_array(rng, old)
    elif type(old) is int and action < 5:
        parent[key] = old + pick(rng, (-1, 1))
    else:
        parent[key] = copy.deepcopy(pick(rng, ODDITIES))
    return f"{key}: {old!r:.60} -> {'nothing' if action == 0 else repr(parent[key])[:60]}"


def fuzz_files(rng, folder):
    name = pick(rng, list(SAMPLES))
    data, sample = saved(name, folder), SAMPLES[name]
    if rng.random() < 0.1:
        changed = bytearray(data[:-32])
        changed[place := rng.integers(len(changed))] ^= 1 << int(rng.integers(8))
        data, changes = forge.signed(bytes(changed)), [f"byte {place}"]
    else:
        tree, donor = forge.tree_of(data), forge.tree_of(saved(pick(rng, list(SAMPLES)), folder))
        changes = [change_tree(rng, tree, donor) for _ in range(pick(rng, (1, 1, 1, 2)))]
        data = forge.file_of(tree)
    (folder / "changed").write_bytes(data)
    yield f"{name}, {changes}"
    model, (X, y) = load(folder / "changed", max_bytes=1 << 28), sample.data
    yield lambda: answers(model, sample.table)
    yield lambda: (model.predict(X[:1]), model.predict(X), model.evaluate(X, y))
    for method in ("predict_contributions", "apply", "predict_dist"):
        if hasattr(model, method):
            yield lambda method=method: getattr(model, method)(X[:3])
    # A parameter may honestly ask for endless work.
    if not any(type(value) is int and value > 10**4 for value in vars(model).values()):
        yield lambda: go_on(model, X, y).predict(X)


@cache
def sparse_models():
    X, y = sparse.eye_array(6).tocsr(), np.arange(6) % 2
    kinds = (hw.BoostedTreesClassifier, hw.SDCAClassifier, hw.OnlineClassifier)
    models = [kind(max_iter=2, n_jobs=1).fit(X, y) for kind in kinds]
    return [models[0].set_params(min_samples_leaf=1).fit(X, y), *models[1:]]


def change_matrix(rng, matrix):
    parts = vars(matrix)
    if matrix.format == "dok":
        key = (pick(rng, INTEGERS), pick(rng, INTEGERS))
        parts["_dict"][key] = 1.0  # as the inherited dictionary methods can
        return f"key {key}"
    names = [name for name in ("data", "indices", "indptr", "offsets", "rows") if name in parts]
    name = pick(rng, names + ["coords"] * 2 * ("coords" in parts))
    old = parts[name]
    if name == "coords":
        parts[name] = tuple(change_array(rng, axis) if rng.random() < 0.5 else axis for axis in old)
    elif not isinstance(old, np.ndarray) or rng.random() < 0.05:
        parts[name] = pick(rng, (None, [0, 1]))
    elif old.dtype == object and old.ndim == 1 and len(old) and rng.random() < 0.8:
        old[rng.integers(len(old))] = [pick(rng, ODDITIES) for _ in range(rng.integers(4))]
    else:
        parts[name] = change_array(rng, old)
    return f"{name}: {parts[name]!r:.200}"


def fuzz_sparse(rng, folder):
    n_rows, form = pick(rng, (1, 2, 6)), pick(rng, FORMS)
    dense = rng.integers(-1, 2, (n_rows, 6)).astype(pick(rng, ("f4", "f8", "i8", "?")))
    matrix = getattr(sparse, f"{form}_{pick(rng, ('array', 'matrix'))}")(dense)
    changes = [change_matrix(rng, matrix) for _ in range(pick(rng, (1, 1, 2)))]
    yield f"{form} of {n_rows} rows, {changes}"
    model = copy.deepcopy(pick(rng, sparse_models()))
    yield lambda: model.predict(matrix)
    yield lambda: model.fit(matrix, np.arange(n_rows) % 2)
    yield lambda: model.fit(np.eye(n_rows), matrix)


def run_round(steps, verbose):
    """Take a fuzzer's steps. Return how many gave an answer, and whether one went wrong."""
    n_answers, description = 0, next(steps)
    if verbose:
        print(description, flush=True)
    try:
        for step in steps:
            try:
                step()
                n_answers += 1
            except (ValueError, TypeError):
                pass
    except (ValueError, TypeError):
        pass
    except Exception:
        print(description, traceback.format_exc(limit=-2), sep="\n")
        return n_answers, True
    return n_answers, False


def main():
    fuzzers = {"files": fuzz_files, "sparse": fuzz_sparse}
    parser = argparse.ArgumentParser()
    parser.add_argument("target", choices=fuzzers)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first round")
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--verbose", action="store_true")
    given = parser.parse_args()
    if "asan" not in os.environ.get("LD_PRELOAD", ""):  # which reserves terabytes
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    faulthandler.enable()
    warnings.simplefilter("ignore")
    n_answered = n_faults = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(given.first, given.first + given.rounds):
            faulthandler.dump_traceback_later(SECONDS_PER_ROUND, exit=True)
            steps = fuzzers[given.target](np.random.default_rng(seed), Path(folder))
            if given.verbose:
                print(seed, end=" ", flush=True)
            n_answers, is_fault = run_round(steps, given.verbose)
            n_answered, n_faults = n_answered + bool(n_answers), n_faults + is_fault
    print(f"{given.rounds} rounds, {n_answered} answered, {n_faults} faults")
    sys.exit(bool(n_faults))


if __name__ == "__main__":
    main()
