"""A short run of each fuzzer."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("target", ["files", "sparse"])
def test_nothing_crashes_or_hangs(target):
    command = [sys.executable, "-m", "tests.fuzz", target, "--rounds", "200"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert 10 < int(re.search(r"(\d+) answered", run.stdout)[1]) < 190
