"""Saving and loading a forest, against LightGBM's model file."""

import tempfile
from pathlib import Path

import lightgbm

import headwood

from . import generated
from .harness import OURS, Options, Ratio, Report, race

N_TREES, N_ROWS = 1000, 20_000


def forests(options: Options) -> None:
    """Both have 1,000 full trees. Our save also syncs the file, and our load checks it."""
    report = Report(
        f"Files of {N_TREES:,} trees, in milliseconds and kilobytes",
        *("case", "save", "LightGBM's", "saving ratio", "load", "LightGBM's", "loading ratio"),
        *("size", "LightGBM's", "size ratio"),
    )
    data = generated.numeric(N_ROWS, 30, options.seed)
    for n_leaves in (31, 255):
        if not options.wants(case := f"{n_leaves} leaves"):
            continue
        ours = headwood.BoostedTreesRegressor(
            max_iter=N_TREES,
            learning_rate=0.02,
            max_leaf_nodes=n_leaves,
            min_samples_leaf=20,
            early_stopping=False,
            n_jobs=options.threads,
        ).fit(data.X_train, data.y_train)
        settings = {"num_leaves": n_leaves, "learning_rate": 0.02, "verbose": -1}
        rows = lightgbm.Dataset(data.X_train, data.y_train)
        theirs = lightgbm.train(settings | {"num_threads": options.threads}, rows, N_TREES)
        report.add(case, *_compare(ours, theirs))
    report.summarise()


def _compare(ours: headwood.BoostedTreesRegressor, theirs: lightgbm.Booster) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        mine, other = Path(folder, "ours"), Path(folder, "theirs")
        saves = race({OURS: lambda: ours.save(mine), "peer": lambda: theirs.save_model(other)})
        loads = race(
            {OURS: lambda: headwood.load(mine), "peer": lambda: lightgbm.Booster(model_file=other)}
        )
        pairs = [(1e3 * runs[OURS].seconds, 1e3 * runs["peer"].seconds) for runs in (saves, loads)]
        pairs.append((mine.stat().st_size / 1e3, other.stat().st_size / 1e3))
    return [cell for own, peer in pairs for cell in (own, peer, Ratio(peer / own))]


SUITES = {"forests": forests}
