"""Run benchmark suites. A module lists its own in a dict of functions, `SUITES`."""

import argparse
import importlib
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from .harness import Options

MODULES = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("*.py"))
    if "\nSUITES = " in path.read_text(encoding="utf-8")  # importing them all would need every peer
]


def main() -> None:
    """Run the suites that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"any of {MODULES}, or `module.suite`")
    parser.add_argument("--data", type=Path, help="a folder of real sets, with real_data.py")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0, help="of the generated inputs")
    parser.add_argument("--only", nargs="+", default=[], help="words that case names must contain")
    given = parser.parse_args()
    options = Options(given.data, given.threads, given.seed, tuple(given.only))
    for request in given.suites or MODULES:
        module, _, name = request.partition(".")
        suites = (
            importlib.import_module(f".{module}", __package__).SUITES if module in MODULES else {}
        )
        if not suites or (name and name not in suites):
            parser.error(f"no suite {request!r}; choose from {list(suites or MODULES)}")
        with threadpool_limits(options.threads), warnings.catch_warnings(action="ignore"):
            for suite in [suites[name]] if name else suites.values():
                suite(options)


if __name__ == "__main__":
    main()
