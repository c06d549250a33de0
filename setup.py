"""Build the Cython cores. `estimators/` installs as `headwood`, `_core/` as `headwood._core`.

A module that reaches `simd.h` is translated once and compiled once per instruction-set level,
into `_core/compiled/<level>/`. `_core/dispatch.py` chooses among those folders at import.
"""

import os
import platform
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

ROOTS = {"headwood": "estimators", "headwood._core": "_core"}
CYTHON_RUNTIME = "headwood._core._cython_runtime"  # memoryview support, compiled once for all
DIRECTIVES = {
    "auto_pickle": False,
    "binding": False,
    "boundscheck": False,
    "cdivision": True,
    "initializedcheck": False,
    "wraparound": False,
}
FLAGS = [
    "-g0",
    "-pthread",
    "-ffp-contract=off",  # fused multiply-adds would round differently from level to level
    "-fno-math-errno",  # this flag and the next let loops with sqrt or a condition vectorise
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-Wno-attributes",
    "-Wno-psabi",
]
LAST_FLAGS = os.environ.get("HEADWOOD_BUILD_FLAGS", "").split()  # unlike CFLAGS, these overrule
LEVELS = {"portable": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    LEVELS["avx2"] = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt", "-mprfchw"]
    LEVELS["avx512"] = [*LEVELS["avx2"], "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]


def translate():
    """Turn every .pyx into C."""
    # Cython finds a .pxd by folder names, so it gets a copy laid out as installed.
    shutil.rmtree("build/pxd", ignore_errors=True)
    shutil.copytree("_core", "build/pxd/headwood/_core", ignore=shutil.ignore_patterns("*.so"))
    modules = [
        Extension(".".join(("headwood", *source.with_suffix("").parts)), [source.as_posix()])
        for source in sorted(Path("_core").rglob("*.pyx"))
    ]
    return cythonize(
        [*modules, Extension(CYTHON_RUNTIME, ["build/_cython_runtime.c"])],
        include_path=["build/pxd"],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=CYTHON_RUNTIME,
    )


def extension(name, source, flags):
    headers = [header.as_posix() for header in Path("_core").glob("*.h")]
    flags = [*FLAGS, *flags, *LAST_FLAGS]
    return Extension(name, [str(source)], ["_core"], depends=headers, extra_compile_args=flags)


def builds(module):
    """Yield the extensions that one translated module becomes."""
    source = Path(module.sources[0])
    if '#include "simd.h"' not in source.read_text(encoding="utf-8"):
        yield extension(module.name, source, ["-O2"])
        return
    for level in os.environ.get("HEADWOOD_BUILD_LEVELS", " ".join(LEVELS)).split():
        name = module.name.replace("._core.", f"._core.compiled.{level}.")
        Path(*name.split(".")[1:-1]).mkdir(parents=True, exist_ok=True)  # for in-place builds
        # Object files are named after their source, so each level compiles its own copy.
        copy = shutil.copy2(source, source.with_suffix(f".{level}.c"))
        yield extension(name, copy, ["-O3", *LEVELS[level]])


setup(
    package_dir=ROOTS,
    packages=[*ROOTS, *(f"{top}.{sub}" for top in ROOTS for sub in find_packages(ROOTS[top]))],
    include_package_data=False,
    exclude_package_data={"headwood": ["_core.pyi"]},
    ext_modules=[build for module in translate() for build in builds(module)],
    options={"build_ext": {"parallel": True}},
)
