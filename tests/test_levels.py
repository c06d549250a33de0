"""The kernels at each instruction-set level, and in a forked process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from headwood import SIMD_LEVEL
from headwood._core.dispatch import available_levels

ROOT = Path(__file__).parents[1]
# Those that hold a kernel against a plain version of it. `make sanitize` runs all at each level.
KERNEL_TESTS = {
    "trees": [f"boosting/test_{name}.py" for name in ("growth", "prediction", "contributions")],
    "linear": [f"linear/test_{name}.py" for name in ("kernels", "layouts", "certificate")],
    "others": ["losses", "optimizers", "bayes/test_scoring.py", "bayes/test_posteriors.py"],
}
DIGEST = """
import hashlib, headwood, numpy as np
from tests.boosting.samples import frame, mixed
digest = hashlib.sha256()
for X, y in (frame(), mixed()):
    for n_classes in (2, 4, 20):
        labels = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
        model = headwood.BoostedTreesClassifier(
            max_iter=10, subsample=0.8, split_noise=3.0, multi_output="shared", random_state=0
        )
        digest.update(model.fit(X, labels).predict_raw(X))
print(headwood.SIMD_LEVEL, digest.hexdigest())
"""
FORK = """
import multiprocessing, headwood
from tests.boosting.samples import smooth
def fit(_):
    X, y = smooth(20_000)
    model = headwood.BoostedTreesRegressor(max_iter=3, early_stopping=False, n_jobs=2)
    return model.fit(X, y).score(X, y)
parent = fit(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(fit, [0]) == [parent], fit(0) == parent)
"""


def run(level, *arguments):
    environment = os.environ | {"HEADWOOD_SIMD": level}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600
    )


@pytest.mark.parametrize("group", KERNEL_TESTS)
@pytest.mark.parametrize("level", [level for level in available_levels() if level != SIMD_LEVEL])
def test_the_kernel_tests_pass_at_the_other_levels(level, group):
    result = run(level, "-m", "pytest", "-qx", *(f"tests/{path}" for path in KERNEL_TESTS[group]))
    assert result.returncode == 0, result.stdout[-5000:]


def test_trees_have_the_same_bits_at_every_level():
    levels = available_levels()
    chosen, digests = zip(
        *(run(level, "-c", DIGEST).stdout.split() for level in levels), strict=True
    )
    assert list(chosen) == levels
    assert len(set(digests)) == 1


def test_an_unknown_level_is_refused():
    assert "HEADWOOD_SIMD must be one of" in run("avx1024", "-c", "import headwood").stderr


def test_a_fork_after_a_threaded_fit_keeps_its_threads():
    assert run(SIMD_LEVEL, "-c", FORK).stdout.split() == ["True", "True"]
