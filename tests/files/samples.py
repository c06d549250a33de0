"""Small models that between them hold every class which a file can.

`python -m tests.files.samples` saves them under saved/v<version>/ with their answers. The rows
here must never change, since the answers of every earlier version were given for them.
"""

import argparse
import json
import shutil
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.model_selection import KFold

import headwood as hw
from headwood import heads, mcmc, optimizers
from headwood.files.migrations import current_version

SAVED = Path(__file__).parent / "saved"
N_ROWS, N_ASKED = 90, 4
METHODS = ("predict", "predict_raw", "predict_proba", "predict_interval")

ROW = np.arange(N_ROWS)
WAVES = np.round(np.sin(np.outer(ROW + 1, [1.0, 2.3, 3.7, 5.1, 7.9])), 3)
NOISY = WAVES[:, 0] + WAVES[:, 1] / 2 + ROW % 3 / 3 + WAVES[:, 4] / 2
POSITIVE = np.exp(np.column_stack([NOISY, WAVES[:, 2] - NOISY, WAVES[:, 3]]))
TABLES = {
    "array": WAVES[:, :3],
    "sparse": csr_array(WAVES[:, :4] * (WAVES[:, :4] > 0)),
    "frame": pd.DataFrame(
        {
            "x": WAVES[:, 0],
            "größe[0]": WAVES[:, 1],
            "few": np.array(["a", "b", "ç"])[ROW % 3],
            "many": pd.Categorical(ROW % 36),
            "offset": WAVES[:, 2] / 10,
        }
    ),
}
TABLES["gappy"] = TABLES["frame"].assign(
    x=np.where(ROW % 7, WAVES[:, 0], np.nan),
    when=pd.to_datetime(ROW * 37 % 90, unit="D"),
    serial=2**60 + ROW * 7 % 90,
)
TARGETS = {
    "real": NOISY,
    "reals": POSITIVE - 1,
    "positive": POSITIVE[:, 0],
    "count": np.floor(3 * POSITIVE[:, 0]),
    "counts": np.floor(3 * POSITIVE),
    "trials": np.ceil(3 * POSITIVE[:, :2]),
    "share": 1 / (1 + POSITIVE[:, 0]),
    "shares": POSITIVE / POSITIVE.sum(axis=1, keepdims=True),
    "binary": NOISY > 0.3,
    "classes": np.array(["low", "mid", "top"])[np.digitize(NOISY, [0, 0.8])],
    "matrix": (POSITIVE > 1).astype(np.int8),
    "tags": [[tag for tag, on in zip("pqr", row, strict=True) if on] for row in POSITIVE > 1],
}


class Sample(NamedTuple):
    model: Any
    table: str
    target: str

    @property
    def data(self):
        return TABLES[self.table], TARGETS[self.target]

    def fit(self):
        model = clone(self.model).set_params(n_jobs=1, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # short runs need not converge
            return model.fit(*self.data)


def trees(kind=hw.BoostedTreesRegressor, **parameters):
    return kind(**{"max_iter": 3, "max_leaf_nodes": 4, "min_samples_leaf": 5, **parameters})


def online(optimizer, kind=hw.OnlineRegressor, **parameters):
    return kind(optimizer=optimizer, max_iter=2, **parameters)


def bayes(kind, sampler, **parameters):
    return kind(sampler=sampler, n_chains=1, n_draws=8, **parameters)


DISTRIBUTIONS = {
    heads.BetaHead: "share",
    heads.BinomialHead: "trials",
    heads.DirichletHead: "shares",
    heads.DirichletMultinomialHead: "counts",
    heads.GammaHead: "positive",
    heads.LogNormalHead: "positive",
    heads.MultivariateNormalHead: "reals",
    heads.NegativeBinomialHead: "count",
    heads.NormalHead: "real",
    heads.PoissonHead: "count",
    heads.QuantileHead: "real",
    heads.StudentTHead: "real",
}
CALIBRATED = (heads.NormalHead, heads.QuantileHead, heads.MultivariateNormalHead)  # it takes time
SAMPLES = {
    "trees_gappy": Sample(trees(offset_column="offset", dropout_rate=0.5), "gappy", "real"),
    "trees_huber": Sample(trees(loss="huber", monotonic_cst=[1, 0, 0]), "array", "real"),
    "trees_tweedie": Sample(trees(head=heads.TweedieHead()), "sparse", "count"),
    "trees_classes": Sample(
        trees(hw.BoostedTreesClassifier, multi_output="separate", class_weight={"top": 2.0}),
        "frame",
        "classes",
    ),
    "trees_tags": Sample(
        trees(
            hw.BoostedTreesClassifier,
            head=heads.MultiLabelHead(threshold="f1"),
            multi_output="shared",
            early_stopping=True,
            scoring=hw.scorer("f1"),
        ),
        "array",
        "tags",
    ),
    "sdca_binary": Sample(hw.SDCAClassifier("hinge", warm_start=True), "sparse", "binary"),
    "sdca_matrix": Sample(hw.SDCAClassifier(l1_regularization=0.5), "array", "matrix"),
    "sdca_counts": Sample(hw.SDCARegressor("poisson", offset_column=-1), "frame", "count"),
    "sdca_cv_classes": Sample(hw.SDCAClassifierCV(l2_regularizations=[1, 9]), "array", "classes"),
    "sdca_cv_reals": Sample(
        hw.SDCARegressorCV(l2_regularizations=[1, 9], cv=KFold(2)), "array", "reals"
    ),
    "online_default": Sample(online(None, hw.OnlineClassifier), "frame", "classes"),
    "online_normal": Sample(online(None, head=heads.NormalHead()), "array", "real"),
    "online_ftrl": Sample(
        online(optimizers.FTRL(l1_regularization=1.0), hw.OnlineClassifier), "sparse", "binary"
    ),
    "online_sgd": Sample(
        online(optimizers.SGD(optimizers.CosineDecay(0.05, 500), momentum=0.5), average=0.9),
        "array",
        "reals",
    ),
    "online_adam": Sample(
        online(optimizers.Adam(optimizers.ExponentialDecay(0.05, 50, 0.9)), l2_regularization=1),
        "sparse",
        "real",
    ),
    "online_adamax": Sample(
        online(optimizers.Adamax(optimizers.InverseTimeDecay(0.05, 50, 0.5))), "array", "real"
    ),
    "online_adagrad": Sample(online(optimizers.Adagrad(), l1_regularization=1), "frame", "real"),
    "bayes_classes": Sample(
        bayes(hw.BayesianLinearClassifier, mcmc.MetropolisHastings(n_warmup=20)), "array", "classes"
    ),
    "bayes_binary": Sample(
        bayes(hw.BayesianLinearClassifier, optimizers.SGLD()), "sparse", "binary"
    ),
    "bayes_real": Sample(
        bayes(hw.BayesianLinearRegressor, "auto", offset_column="offset"), "frame", "real"
    ),
    "bayes_counts": Sample(
        bayes(hw.BayesianLinearRegressor, optimizers.VariationalSGD(), loss="poisson"),
        "array",
        "count",
    ),
    **{
        f"trees_{head.__name__}": Sample(
            trees(head=head(calibrate=head in CALIBRATED)), "array", target
        )
        for head, target in DISTRIBUTIONS.items()
    },
}


def answers(model, table):
    """Return what a model says of the first rows of a table, as lists."""
    X = TABLES[table][:N_ASKED]
    found = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    return {name: value if type(value) is list else value.tolist() for name, value in found.items()}


def go_on(model, X, y):
    """Train further, in every way that the estimator has."""
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y)
    if "warm_start" in model.get_params():
        model.set_params(warm_start=True)
    if hasattr(model, "tree_weights_"):
        model.set_params(max_iter=model.n_iter_ + 2)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y)


def main():
    parser = argparse.ArgumentParser(description="Save the samples of the current format version.")
    parser.add_argument("--replace", action="store_true", help="only for an unreleased version")
    folder = SAVED / f"v{current_version()}"
    if parser.parse_args().replace and folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    lines = []
    for name, sample in SAMPLES.items():
        model = sample.fit()
        model.save(folder / f"{name}.headwood")
        record = [name, sample.table, sample.target, answers(model, sample.table)]
        lines.append(json.dumps(record) + "\n")
    (folder / "answers.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
