"""Every snippet in the manual runs, and every link in it leads somewhere.

A page's snippets run in order. They may use the package's public names, and the sample data below.
"""

import re
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from distributed import LocalCluster
from scipy import sparse
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import headwood

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def sample_data(page):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3))
    y = (X[:, 0] + random.normal(size=200) > 0).astype(int)
    frame = pd.DataFrame({"age": X[:, 0], "city": random.choice(["Oslo", "Rome"], 200)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200), "D")
    frame["log_exposure"] = X[:, 1] / 10
    hashed = sparse.csr_array(X)
    trees = headwood.BoostedTreesClassifier(max_iter=5)
    if page == "explanations":
        X = pd.DataFrame(X, columns=list("abc"))
    return {
        **dict.fromkeys(["X", "X_new", "X_val"], X),
        **dict.fromkeys(["y", "y_new", "y_val", "y_test", "claims", "clicks"], y),
        **dict.fromkeys(["frame", "new", "test_frame"], frame),
        "tfidf": sparse.eye_array(3, format="csr"),
        "hashed_chunk": hashed,
        "chunks": [(hashed, y)] * 2,
        "tags": [["grain"] * label + ["oil"] for label in y],
        "model": trees.fit(X, y),
        "grid": {"max_iter": [3, 6]},
        "steps": [("scale", StandardScaler()), ("trees", trees)],
        "log_density": lambda state: -(state**2).sum(axis=1) / 2,
        **{name: np.ones(3) for name in ("params", "grads", "weights")},
        "batches": np.split(np.arange(200), 4),
        "mean_gradient": lambda weights, rows: X[rows].T @ (X[rows] @ weights - y[rows]) / 50,
        "draws": [],
        "LogCosh": type("LogCosh", (headwood.heads.Head,), {}),
    }


@contextmanager
def flights_on_a_cluster(names):
    Path("flights").mkdir()
    names["frame"].assign(status=names["y"]).to_parquet("flights/all.parquet")
    with LocalCluster(n_workers=1, **LOOPBACK) as cluster:
        names["cluster"] = cluster
        yield
        names["client"].close()


def public_names():
    modules = headwood, headwood.heads, headwood.optimizers
    ours = {name: getattr(module, name) for module in modules for name in module.__all__}
    classes = {kind.__name__: kind for kind in (GridSearchCV, KFold, Pipeline)}
    return ours | classes | {"headwood": headwood, "np": np, "pd": pd, "sklearn": sklearn}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPET.search(page.read_text())], ids=lambda page: page.stem
)
@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = public_names() | sample_data(page.stem)
    with flights_on_a_cluster(names) if page.stem == "dask" else nullcontext():
        for snippet in SNIPPET.findall(page.read_text()):
            exec(compile(snippet, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
        words = (re.sub(r"[^\w -]", "", heading).lower().split() for heading in headings)
        assert anchor in map("-".join, words)
