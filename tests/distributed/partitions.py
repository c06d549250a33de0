"""Helpers for the tests on Dask."""

import os
import signal
import time
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np


def cut(data, bounds, known=True):
    """Return an array or sparse matrix as a Dask array whose chunks end at `bounds`."""
    blocks = [data[start:stop] for start, stop in pairwise([0, *bounds, data.shape[0]])]
    return da.concatenate(
        [
            da.from_delayed(
                dask.delayed(block, traverse=False),
                (block.shape[0] if known else np.nan, *data.shape[1:]),
                meta=data[:0],
            )
            for block in blocks
        ]
    )


def cut_frame(data, bounds):
    """Return a frame or series as a Dask one, leaving its objects as they are."""
    blocks = [data.iloc[start:stop] for start, stop in pairwise([0, *bounds, len(data)])]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(b) for b in blocks], meta=data.iloc[:0])


def kill_a_worker(client):
    """Kill one of the test cluster's own workers. Its nanny starts another."""
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


def is_released(client):
    """Tell whether the workers come to hold no result and no actor."""
    for _ in range(200):
        held = client.run(lambda dask_worker: len(dask_worker.data) + len(dask_worker.state.actors))
        if not any(held.values()):
            return True
        time.sleep(0.05)
    return False
