"""The package imports an engine only when it is named."""

import pickle
import subprocess
import sys

import pytest

import headwood

PROGRAM = """
import pickle, sys
pickle.dumps(pickle.load(sys.stdin.buffer).fit([[0], [1]], [0, 1]))
print(*sys.modules)
"""
THREADS = """
import sys, headwood
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(len(headwood.__all__)) as pool:
    list(pool.map(lambda name: getattr(headwood, name), headwood.__all__))
"""


def test_threads_may_name_the_engines_at_once():
    done = subprocess.run([sys.executable, "-P", "-c", THREADS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_one_engine_brings_no_other():
    model = pickle.dumps(headwood.OnlineRegressor())
    done = subprocess.run([sys.executable, "-P", "-c", PROGRAM], input=model, capture_output=True)
    modules = set(done.stdout.decode().split())
    assert "headwood.online" in modules, done.stderr
    assert not modules & {"headwood.bayes", "headwood.boosting", "sklearn.model_selection"}


def test_names_are_found_as_in_any_module():
    assert {*headwood.__all__, "heads", "inputs"} <= set(dir(headwood))
    assert all(hasattr(headwood, name) for name in dir(headwood))
    with pytest.raises(AttributeError, match="no attribute 'Forest'"):
        _ = headwood.Forest
