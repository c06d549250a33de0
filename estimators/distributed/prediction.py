"""Predicting partition by partition. These are ordinary graphs, which need no client."""

from copy import copy, deepcopy
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from ..base import Estimator
from ..typing import Features, Floats, Target, Weights
from .blocks import join_rows, row_blocks
from .dispatch import is_dask


def predict_lazily(
    estimator: Estimator,
    method: str,
    X: Features,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    """Return a method's answers as a Dask array, or as a lazy object for each partition of X."""
    blocks, model = row_blocks(X, "X"), _Model(estimator)
    per_row = {
        name: _like(blocks, value, name) for name, value in keywords.items() if _varies(value)
    }
    fixed = {name: value for name, value in keywords.items() if name not in per_row}
    example = model.answer(method, _without_rows(X), *arguments, **fixed)  # bad input fails now
    held = delayed(model, traverse=False)
    answers = [
        delayed(_Model.answer)(
            held, method, block, *arguments, **fixed, **{k: v[i] for k, v in per_row.items()}
        )
        for i, block in enumerate(blocks)
    ]
    if not hasattr(example, "dtype"):
        return answers
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    return da.concatenate(
        [
            da.from_delayed(answer, (length, *example.shape[1:]), meta=example)
            for answer, length in zip(answers, lengths, strict=True)
        ]
    )


def score_remotely(
    estimator: Estimator, method: str, X: Features, y: Target, sample_weight: Weights
) -> Any:
    """Return a score, from one task that gets all the raw scores and targets but none of X.

    Areas under curves cannot be put together from those of the partitions.
    """
    estimator._read_table(_without_rows(X))
    held = delayed(_Model(estimator), traverse=False)
    raw = [delayed(_Model.answer)(held, "_predict_raw", block) for block in row_blocks(X, "X")]
    y, sample_weight = (
        row_blocks(data, name) if is_dask(data) else [delayed(data, traverse=False)]
        for name, data in (("y", y), ("sample_weight", sample_weight))
    )
    return delayed(_Model.score)(held, method, raw, y, sample_weight).compute()


class _Model:
    """An estimator as it is now. Dask runs a task on each thread, so a task takes only one."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = deepcopy(estimator)  # an online model changes its weights in place
        self.estimator.n_jobs = max(estimator.n_jobs or 1, 1)

    def answer(self, method: str, X: Features, *arguments: Any, **keywords: Any) -> Any:
        answer = getattr(self.estimator, method)(X, *arguments, **keywords)
        return np.fromiter(answer, object, len(answer)) if isinstance(answer, list) else answer

    def score(self, method: str, raw: list[Floats], y: list[Target], weights: list[Weights]) -> Any:
        stand_in = copy(self.estimator)
        vars(stand_in)["_predict_raw"] = np.asarray
        return getattr(stand_in, method)(join_rows(raw), join_rows(y), join_rows(weights))


def _without_rows(X: Features) -> Features:
    if not isinstance(X, da.Array):
        return X._meta
    if X.ndim != 2:
        raise ValueError(f"X must be a 2-D array, got a Dask array of shape {X.shape}.")
    return np.empty((0, X.shape[1]), X.dtype)


def _varies(value: Any) -> bool:
    return is_dask(value) or np.size(value) > 1


def _like(blocks: list[Delayed], value: Any, name: str) -> list[Delayed]:
    """Return the partitions of an argument that has a value for each row."""
    if not is_dask(value) or len(own := row_blocks(value, name)) != len(blocks):
        raise ValueError(f"{name} must be one number, or a Dask collection partitioned as X is.")
    return own
