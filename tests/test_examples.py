"""Every example and docstring runs."""

import doctest
import importlib
import pkgutil
import runpy
from pathlib import Path

import pytest

import headwood

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert any(character.isdigit() for character in printed)
    assert "nan" not in printed.lower().split()


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(headwood.__path__, "headwood.")]
    results = [
        doctest.testmod(importlib.import_module(name)) for name in names if "._core." not in name
    ]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)
